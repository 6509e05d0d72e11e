import {
  type AnyActorRef,
  type AnyEventObject,
  type AnyStateMachine,
  createActor,
  fromPromise,
  SimulatedClock,
} from "xstate";
import { transitionId } from "../../../actors/observe/chart.js";
import { activeNodes } from "../../../machines/active-nodes.js";
import { type MachineId, machines } from "../../../machines/index.js";
import { leavesOf } from "../../../machines/state-value.js";
import type { Story } from "../page/drawing.js";

/** An event, the end of the invoked promise, a timer, or the chart's own start. */
type Happening = AnyEventObject | { done: unknown } | { after: string } | undefined;

export interface Script {
  title: string;
  /** The charts that take part, each with its input. */
  inputs: Partial<Record<MachineId, unknown>>;
  /** What has happened when the story begins. */
  before?: [MachineId, Happening][];
  beats: [chart: MachineId, what: Happening, reached: string, sentence: string][];
}

/** Plays a script on the real charts, with their own guards. Throws if a beat ends in another state than it names. */
export function playStory({ title, inputs, before = [], beats }: Script): Story {
  const taken = new Map<string, string[]>();
  const actors = new Map<string, AnyActorRef>();
  for (const [id, input] of Object.entries(inputs)) {
    const chart: AnyStateMachine = machines[id as MachineId];
    // The script says when an invoked promise ends.
    const pending = Object.keys(chart.implementations.actors).map((name) => [
      name,
      fromPromise(() => new Promise(() => {})),
    ]);
    const actor = createActor(chart.provide({ actors: Object.fromEntries(pending) }), {
      input,
      clock: new SimulatedClock(),
      inspect(step) {
        if (step.type === "@xstate.microstep")
          taken.set(id, [...(taken.get(id) ?? []), ...step._transitions.map(transitionId)]);
      },
    });
    actors.set(id, actor.start());
  }

  function happen(id: MachineId, what: Happening) {
    const actor = actors.get(id) as AnyActorRef;
    if (!what) return "xstate.init";
    taken.delete(id);
    const event = eventOf(actor, what);
    actor.send(event);
    return event.type;
  }

  for (const [id, what] of before) happen(id, what);
  return {
    title,
    beats: beats.map(([machine, what, reached, sentence], seq) => {
      const event = happen(machine, what);
      const snapshot = actors.get(machine)?.getSnapshot();
      if (!snapshot.matches(reached))
        throw new Error(
          `"${title}" expects ${machine} in ${reached} after ${event}, and it is in ${leavesOf(snapshot.value)}.`,
        );
      return { machine, event, value: snapshot.value, transitions: taken.get(machine) ?? [], seq, count: 1, sentence };
    }),
  };
}

function eventOf(actor: AnyActorRef, what: NonNullable<Happening>): AnyEventObject {
  if ("type" in what) return what;
  const prefix = "after" in what ? `xstate.after.${what.after}.` : "xstate.done.actor.";
  const types = activeNodes(actor.getSnapshot()).flatMap((node) => [...node.transitions.keys()]);
  return {
    type: types.find((type) => type.startsWith(prefix)) ?? prefix,
    ...("done" in what && { output: what.done }),
  };
}

import {
  type AnyActorRef,
  type AnyEventObject,
  type AnyMachineSnapshot,
  type AnyStateMachine,
  type ExecutableActionObject,
  initialTransition,
  transition,
} from "xstate";
import { messageOf } from "../errors.js";
import { positionOf } from "./chart.js";
import {
  type ChartPosition,
  RunFault,
  type StepKind,
  type StepRecord,
  type StepResult,
  type Timer,
} from "./records.js";
import { stepName } from "./status.js";
import { isSchema, kindOf } from "./steps.js";
import { storedCopy } from "./storable.js";
import { logicOf, NO_MESSAGES, refusalOfActor } from "./undurable.js";

/** Open steps, and pending timers, of one run. */
const MOST_OPEN = 1000;

export interface NewStep extends Pick<StepRecord, "id" | "src" | "kind" | "input"> {
  /** Taken out of a prompt's input, since it cannot be stored. */
  schema?: unknown;
}

/** What one event makes of the user's chart. Nothing of it has been done yet. */
export interface Advance {
  snapshot: AnyMachineSnapshot;
  position: ChartPosition;
  timers: Timer[];
  started: NewStep[];
  /** The ids of earlier steps that the chart has left. */
  stopped: string[];
  emitted: AnyEventObject[];
  /** The chart's own actions and its logs, to be performed once the rest is stored. */
  actions: ExecutableActionObject[];
}

/** `lastSerial` numbers the children that the chart gives no id. */
interface Standing {
  timers: Timer[];
  lastSerial: number;
  now: number;
}

type Params = { id?: string; src: unknown; input: unknown; sendId: string; event: AnyEventObject; delay?: unknown };

export const resultEvent = ({ id }: StepRecord, result: StepResult): AnyEventObject =>
  result.ending === "done"
    ? { type: `xstate.done.actor.${id}`, actorId: id, output: result.output }
    : { type: `xstate.error.actor.${id}`, actorId: id, error: result.error };

/** An error of a built-in step is no `Error`, but has a message as well. */
export const describeError = (error: unknown) =>
  typeof error === "object" && error !== null && "message" in error ? String(error.message) : messageOf(error);

export const firstAdvance = (machine: AnyStateMachine, input: unknown, now: number): Advance =>
  interpret(initialTransition(machine, input), undefined, { timers: [], lastSerial: 0, now });

/** `ended` is the step whose result the event is. Throws whatever the chart throws. */
export function advance(from: AnyMachineSnapshot, event: AnyEventObject, standing: Standing, ended?: string): Advance {
  const { [ended ?? ""]: _, ...children } = from.children;
  const before = { ...from, children };
  const [snapshot, effects] = transition(from.machine, before, event);
  if (snapshot.status === "error" && ended !== undefined) {
    const message = `The step ${stepName(ended)} failed, and no onError took it: ${describeError(snapshot.error)}`;
    throw new RunFault("step_failed", message, ended);
  }
  return interpret([snapshot, effects], before, standing);
}

function interpret(
  [snapshot, effects]: [AnyMachineSnapshot, unknown[]],
  before: AnyMachineSnapshot | undefined,
  { timers: earlier, lastSerial, now }: Standing,
): Advance {
  if (snapshot.status === "error") throw snapshot.error;
  const spawned = new Map<unknown, Params>();
  const [stopped, emitted, actions]: [string[], AnyEventObject[], ExecutableActionObject[]] = [[], [], []];
  let timers = [...earlier];
  for (const effect of effects as ExecutableActionObject[]) {
    const params = effect.params as Params & { actorRef?: AnyActorRef };
    if (effect.type === "xstate.spawnChild") spawned.set(params.actorRef ?? params, params);
    else if (effect.type === "xstate.stopChild") {
      // The parameters are the child itself. One that came and went within this event never starts.
      if (params?.id !== undefined && !spawned.delete(params)) stopped.push(params.id);
    } else if (effect.type === "xstate.raise") {
      if (typeof params.delay === "number") timers.push(timerFor(params, now + params.delay));
    } else if (effect.type === "xstate.cancel") timers = timers.filter(({ id }) => id !== params.sendId);
    else if (effect.type === "xstate.emit") emitted.push(storedCopy(params.event, "An emitted event"));
    else if (effect.type === "xstate.sendTo") throw new RunFault("not_durable", `${NO_MESSAGES}.`);
    else actions.push(effect);
  }
  const { undefined: _unnamed, ...children } = snapshot.children as Record<string, unknown>;
  const unseen = Object.keys(children).find(
    (id) => children[id] !== before?.children[id] && !spawned.has(children[id]),
  );
  const isDone = snapshot.status === "done";
  const started = isDone
    ? []
    : [...spawned.values()].map((params, at) => newStep(snapshot, params, lastSerial + at + 1));
  if (unseen !== undefined)
    throw new RunFault("not_durable", "spawn inside assign or the context starts no durable step. Use spawnChild.");
  if (Math.max(Object.keys(children).length, started.length, timers.length) > MOST_OPEN)
    throw new RunFault("limit", `A run can have ${MOST_OPEN} steps and ${MOST_OPEN} timers open. Work in batches.`);
  const position = positionOf(snapshot);
  return { snapshot, position, timers: isDone ? [] : timers, started, stopped, emitted, actions };
}

function timerFor({ id, event }: Params, dueAt: number): Timer {
  if (!Number.isFinite(dueAt)) throw new RunFault("not_durable", `The delay of ${event.type} is not a finite number.`);
  return { id, event: storedCopy(event, `The delayed event ${event.type}`), dueAt };
}

function newStep({ machine }: AnyMachineSnapshot, { src, input, ...params }: Params, serial: number): NewStep {
  const id = String(params.id ?? `step-${serial}`);
  const refusal =
    typeof src === "string" ? refusalOfActor(machine, src) : "name its actor in setup({ actors }), and spawn that name";
  if (refusal || typeof src !== "string") throw new RunFault("not_durable", `The step ${id} cannot run: ${refusal}.`);
  const logic = logicOf(machine, src);
  const kind = (logic && kindOf(logic)) as StepKind;
  const { schema, ...rest } = Object(input);
  const subject = `The input of the step ${id}`;
  if (kind === "prompt" && isSchema(schema)) return { id, src, kind, input: storedCopy(rest, subject), schema };
  return { id, src, kind, input: storedCopy(input, subject) };
}

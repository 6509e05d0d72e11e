import type { SnapshotFrom } from "xstate";
import type { runLoopMachine } from "../../../machines/session/run-loop.js";
import type { Move } from "../charts/model.js";
import { runLoopModel } from "../charts/run-loop.js";
import { POLICY } from "../charts/session.js";
import type { Step } from "../histories/steps.js";
import type { Script } from "./script.js";

type Snapshot = SnapshotFrom<typeof runLoopMachine>;
type Trail = readonly Move<Snapshot>[];

const { timeouts } = POLICY;
const wait = (ms: number): Step => ({ do: "wait", ms });
const talkFor = (ms: number): Step[] =>
  Array.from({ length: 40 }, (): Step[] => [wait(ms / 40), { do: "sayLate" }]).flat();

const thisRun = (trail: Trail) => trail.slice(trail.findLastIndex(({ snapshot }) => snapshot.matches("idle")) + 1);
const hasOpenTool = (trail: Trail): boolean =>
  thisRun(trail).findLast(({ name, ignored }) => name === "progress" && !ignored)?.event.usingTool ?? false;

const FIXED: Record<string, Step[]> = {
  // An agent that has spoken late gets a quiet period first.
  start: [{ do: "send", mode: "queue", temper: "stubborn" }, wait(250)],
  asked: [{ do: "ask" }],
  answered: [{ do: "deny" }],
  overflow: [{ do: "flood" }],
  cancel: [{ do: "cancel" }],
  ended: [{ do: "end", as: "reply" }],
  close: [{ do: "shutdown" }, wait(timeouts.drain)],
  "done:discardLoan": [{ do: "open", gate: "end" }],
  "after:lull": [wait(2000)],
  "after:longestActivity": talkFor(60_000),
  "after:restOfTurn": talkFor(timeouts.turn),
  "after:silence": [wait(timeouts.silence)],
  "after:toolSilence": [wait(timeouts.toolSilence)],
  "after:cancelGrace": [{ do: "hold", gate: "end" }, wait(timeouts.cancelGrace)],
  "after:killDeadline": [wait(timeouts.control)],
};

export const runLoopScript: Script<typeof runLoopMachine> = {
  model: {
    ...runLoopModel,
    situation: (context, trail) => [runLoopModel.situation?.(context, trail), hasOpenTool(trail)],
    allows({ name, event }, snapshot, trail) {
      if (name === "answered") return event.usingTool === hasOpenTool(trail);
      if (name === "progress") return !(snapshot.matches("idle") && event.usingTool);
      // The session passes on only the first cancel of a run.
      return name !== "cancel" || !thisRun(trail).some((move) => move.name === name);
    },
  },
  session: () => "a",
  prepare: () => [{ do: "send", mode: "queue", temper: "quick" }],
  steps({ name, event }, trail) {
    if (name !== "progress") return FIXED[name];
    if (event.usingTool === hasOpenTool(trail)) return [wait(1), { do: "sayLate" }];
    return [{ do: event.usingTool ? "startTool" : "endTool" }];
  },
};

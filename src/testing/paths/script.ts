import type { AnyStateMachine, SnapshotFrom } from "xstate";
import type { ChartModel, Move, Stimulus } from "../charts/model.js";
import type { SessionName, Step } from "../histories/steps.js";

/** How the paths of a chart inside a session are brought about from outside, as the steps of a history. */
export interface Script<Machine extends AnyStateMachine = AnyStateMachine> {
  /** Limited to what a user, an agent and a disk can cause. */
  model: ChartModel<Machine>;
  session(path: readonly Move<SnapshotFrom<Machine>>[]): SessionName;
  /** What comes before the path's start. */
  prepare(start: Move<SnapshotFrom<Machine>>): Step[];
  /** Nothing for a move that only a race between actors produces. `trail` is what came before. */
  steps(
    move: Stimulus & { snapshot: SnapshotFrom<Machine> },
    trail: readonly Move<SnapshotFrom<Machine>>[],
  ): Step[] | undefined;
}

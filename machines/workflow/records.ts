import type { StateValue } from "xstate";
import { z } from "zod";
import { ChatTarget } from "../chat/options.js";

export const RunEnding = z.enum(["done", "failed", "cancelled"]);
export type RunEnding = z.output<typeof RunEnding>;

/** A `stopping` run has its ending, and is cancelling its steps and closing its sessions. */
export const RunState = z.enum(["running", "parked", "stopping", ...RunEnding.options]);
export type RunState = z.output<typeof RunState>;

export const hasEnded = ({ state }: { state: RunState }) => RunEnding.safeParse(state).success;

/** Why a run failed or is parked. `step` is the id of the step that failed. */
export const RunError = z.object({
  reason: z.enum([
    "step_failed",
    "threw",
    "not_durable",
    "limit",
    "deadline",
    "budget",
    "code_changed",
    "record_damaged",
  ]),
  message: z.string(),
  step: z.string().optional(),
});
export type RunError = z.output<typeof RunError>;

/** Ends a run as failed. */
export class RunFault extends Error {
  constructor(
    readonly reason: RunError["reason"],
    message: string,
    readonly step?: string,
  ) {
    super(message);
  }
}

const ChartEvent = z.looseObject({ type: z.string() });
const Value = z.custom<StateValue>((value) => typeof value === "string" || (typeof value === "object" && !!value));

/** Where the user's chart stands. */
export const ChartPosition = z.object({
  value: Value,
  /** JSON, so that nothing the chart does to its live context changes it. */
  context: z.string().optional(),
  /** What each history state remembers, as ids of states. */
  history: z.record(z.string(), z.array(z.object({ id: z.string() }))),
  /** What the active states invoke, and their delays, as the code had them. */
  invokes: z.array(z.string()),
  delays: z.array(z.string()),
});
export type ChartPosition = z.output<typeof ChartPosition>;

export const Timer = z.object({ id: z.string().optional(), event: ChartEvent, dueAt: z.number() });
export type Timer = z.output<typeof Timer>;

export const StepKind = z.enum(["prompt", "command", "question", "promise"]);
export type StepKind = z.output<typeof StepKind>;

export const StepResult = z.union([
  z.object({ ending: z.literal("done"), output: z.unknown().optional() }),
  z.object({ ending: z.literal("failed"), error: z.unknown().optional() }),
]);
export type StepResult = z.output<typeof StepResult>;

/** One visit of an invoke, or one spawned child, until the chart has taken its result. */
export const StepRecord = z.object({
  /** Never given twice within a run. */
  serial: z.int(),
  /** The chart's id for it, which a later visit has again. */
  id: z.string(),
  src: z.string(),
  kind: StepKind,
  input: z.unknown().optional(),
  /** The text of the invoke's function that gave `input`, by which a retry knows that it was edited. */
  inputCode: z.string().optional(),
  startedAt: z.number(),
  /** Of a prompt with a schema, which cannot be stored: the number of the transition that makes it again. */
  origin: z.int().optional(),
  /** The id of the session that only this step uses. */
  session: z.string().optional(),
  /** Its command may have been started. */
  isBegun: z.boolean().optional(),
  /** The chart has left it, and it is being cancelled. */
  isAbandoned: z.boolean().optional(),
  /** It ended while the chart could not take that in. */
  result: StepResult.optional(),
});
export type StepRecord = z.output<typeof StepRecord>;

export const keyOf = (run: string, { serial }: Pick<StepRecord, "serial">) => `workflow:${run}:${serial}`;

/** A transition as it can be made again. The initial one has no `from`. */
export const Origin = z.object({ from: ChartPosition.optional(), event: ChartEvent });
export type Origin = z.output<typeof Origin>;

const RunSession = z.object({
  /** Within the run. */
  name: z.string(),
  id: z.string(),
  /** What steps have given it so far. */
  options: z.record(z.string(), z.unknown()),
  /** It was closed with the run, so after a retry a new session goes on in its place. */
  isReleased: z.boolean().optional(),
});

export const RunSummary = z.object({
  id: z.string(),
  workflow: z.string(),
  state: RunState,
  /** The active states of the user's chart. */
  value: Value,
  error: RunError.optional(),
  startedAt: z.number(),
  updatedAt: z.number(),
  endedAt: z.number().optional(),
  /** It has a step open that is not a question. */
  isWorking: z.boolean().optional(),
  /** The number of its latest entry in the history. */
  seq: z.int(),
});
export type RunSummary = z.output<typeof RunSummary>;

/** Who started a run, if a schedule or a chat did. Its questions go to `chat`. */
export const Starter = z.object({
  kind: z.enum(["schedule", "chat"]),
  chat: ChatTarget.optional(),
  /** Only the platform's owners may answer. */
  isForOwners: z.boolean().optional(),
});
export type Starter = z.output<typeof Starter>;

export const RunRecord = RunSummary.extend({
  /** What relative directories in its steps start from. */
  cwd: z.string(),
  /** In a cluster, the node whose files it works on, from its first session or command on. */
  node: z.string().optional(),
  starter: Starter.optional(),
  position: ChartPosition,
  timers: z.array(Timer),
  origins: z.record(z.string(), Origin),
  lastSerial: z.int(),
  sessions: z.array(RunSession),
  /** The start, or the latest retry. The deadline and the two counts begin there. */
  countsFrom: z.number(),
  prompts: z.int(),
  transitions: z.int(),
  /** What a `stopping` run becomes. */
  ending: RunEnding.optional(),
  /** The chart has reached its end, and an action of that last move threw. */
  hasFinished: z.boolean().optional(),
  output: z.unknown().optional(),
});
export type RunRecord = z.output<typeof RunRecord>;

const StepName = z.object({ id: z.string(), key: z.string(), kind: StepKind });

/** One commit of a run: a transition of the user's chart, or a change of the run's own state. */
export const HistoryEntry = z.object({
  seq: z.int(),
  at: z.number(),
  state: RunState,
  value: Value,
  /** The type of the event that the chart took. */
  event: z.string().optional(),
  started: z.array(StepName).optional(),
  ended: z
    .array(StepName.extend({ ending: RunEnding, duration: z.number(), message: z.string().optional() }))
    .optional(),
  /** What the chart passed to `emit`. */
  emitted: z.array(ChartEvent).optional(),
  error: RunError.optional(),
});
export type HistoryEntry = z.output<typeof HistoryEntry>;

export interface StoredRun {
  run: RunRecord;
  /** In order of their serials. */
  steps: StepRecord[];
}

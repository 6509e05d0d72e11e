import type { AnyEventObject } from "xstate";
import { formatDuration } from "../values.js";
import { type Advance, describeError } from "./advance.js";
import { inputCodeOf } from "./edited-input.js";
import type { WorkflowDefinition } from "./options.js";
import {
  type HistoryEntry,
  keyOf,
  RunFault,
  type RunRecord,
  type StepRecord,
  type StepResult,
  type StoredRun,
} from "./records.js";
import { IDLE_LIMIT } from "./run.js";
import { copyIfStorable, storedCopy } from "./storable.js";

const LONGEST_MESSAGE = 2000;

/** What one commit does to a run. */
export interface RunChange {
  run?: Partial<RunRecord>;
  /** New steps, and changed ones. */
  put?: StepRecord[];
  drop?: StepRecord[];
  /** For the history. */
  entry?: Pick<HistoryEntry, "event" | "started" | "ended" | "emitted">;
}

export interface Cause {
  event: AnyEventObject;
  /** The step whose result the event is. */
  ended?: { step: StepRecord; result: StepResult } | undefined;
}

/** A run before its chart's initial transition. */
export const newRun = (identity: Pick<RunRecord, "id" | "workflow" | "cwd" | "starter">, now: number): RunRecord => ({
  ...{ ...identity, state: "running", value: {}, startedAt: now, updatedAt: now, seq: 0 },
  position: { value: {}, history: {}, invokes: [], delays: [] },
  ...{ timers: [], origins: {}, lastSerial: 0, sessions: [], countsFrom: now, prompts: 0, transitions: 0 },
});

const nameOf = (run: RunRecord, step: StepRecord) => ({ id: step.id, key: keyOf(run.id, step), kind: step.kind });

function endOf(run: RunRecord, step: StepRecord, result: StepResult | undefined, now: number) {
  const message = result?.ending === "failed" ? describeError(result.error).slice(0, LONGEST_MESSAGE) : undefined;
  return {
    ...nameOf(run, step),
    ending: result?.ending ?? "cancelled",
    duration: now - step.startedAt,
    message,
  } as const;
}

function assertWithinLimits(
  { prompts, transitions }: Pick<RunRecord, "prompts" | "transitions">,
  limits: WorkflowDefinition,
) {
  const exceeded = (count: number, things: string, option: string) =>
    new RunFault("limit", `The run needs more than ${count} ${things} (${option}), so its chart may be looping.`);
  if (prompts > limits.maxPrompts) throw exceeded(limits.maxPrompts, "prompts", "maxPrompts");
  if (transitions > limits.maxTransitions) throw exceeded(limits.maxTransitions, "transitions", "maxTransitions");
}

/** The chart could not tell the results of two such steps apart. */
function assertDistinct(open: StepRecord[]) {
  const ids = new Set<string>();
  const twin = open.find(({ id }) => ids.size === ids.add(id).size);
  if (twin) throw new RunFault("not_durable", `Two open steps have the id ${twin.id}. Give each its own.`);
}

/** The commit for one transition of the user's chart. `open` has the steps before it, without the abandoned. */
export function changeFor(
  { run, steps: open }: StoredRun,
  { event, ended }: Cause,
  { snapshot, position, timers, stopped, emitted, ...next }: Advance,
  definition: WorkflowDefinition,
  now: number,
): RunChange & { put: StepRecord[] } {
  const isDone = snapshot.status === "done";
  const origin = run.seq + 1;
  const started = next.started.map(({ schema, ...step }, at): StepRecord => {
    const inputCode = inputCodeOf(snapshot.machine, position.value, step);
    const serial = run.lastSerial + at + 1;
    return { ...step, inputCode, serial, startedAt: now, ...(schema !== undefined && { origin }) };
  });
  const others = open.filter(({ serial }) => serial !== ended?.step.serial);
  const left = others.filter(({ id }) => isDone || stopped.includes(id));
  assertDistinct([...others.filter((step) => !left.includes(step)), ...started]);
  const counts = {
    prompts: run.prompts + started.filter(({ kind }) => kind === "prompt").length,
    transitions: run.transitions + 1,
  };
  assertWithinLimits(counts, definition);
  const origins = Object.entries(run.origins).filter(([at]) => others.some((step) => step.origin === Number(at)));
  if (started.some((step) => step.origin)) {
    const from = run.seq > 0 ? run.position : undefined;
    origins.push([String(origin), { from, event: copyIfStorable(event) ?? { type: event.type } }]);
  }
  const endings = [
    ...(ended ? [endOf(run, ended.step, ended.result, now)] : []),
    ...left.map((step) => endOf(run, step, undefined, now)),
  ];
  return {
    run: {
      ...{ ...counts, value: position.value, position, timers, origins: Object.fromEntries(origins) },
      lastSerial: run.lastSerial + started.length,
      // In the same commit, since a chart that has ended cannot be restored.
      ...(isDone && { state: "stopping", ending: "done", output: storedCopy(snapshot.output, "The output") }),
    },
    put: [...started, ...left.map((step) => ({ ...step, isAbandoned: true }))],
    drop: ended ? [ended.step] : [],
    entry: {
      event: event.type,
      ...(started.length > 0 && { started: started.map((step) => nameOf(run, step)) }),
      ...(endings.length > 0 && { ended: endings }),
      ...(emitted.length > 0 && { emitted }),
    },
  };
}

/** A failed run goes on where it stood. A step that had finished keeps its result, and any other gets a new key. */
export function changeForRetry({ run, steps }: StoredRun, now: number): RunChange {
  if (run.hasFinished)
    return {
      run: { state: "stopping", ending: "done", error: undefined, endedAt: undefined, countsFrom: now },
      entry: {},
    };
  const unfinished = steps.filter(({ result, isAbandoned }) => isAbandoned || result?.ending !== "done");
  const put = unfinished
    .filter(({ isAbandoned }) => !isAbandoned)
    .map(({ id, src, kind, input, inputCode, origin }, at): StepRecord => {
      return { id, src, kind, input, inputCode, origin, serial: run.lastSerial + at + 1, startedAt: now };
    });
  const rest = now - (run.endedAt ?? now);
  return {
    run: {
      ...{ state: "running", ending: undefined, error: undefined, endedAt: undefined, origins: run.origins },
      ...{ countsFrom: now, prompts: 0, transitions: 0, lastSerial: run.lastSerial + put.length },
      // Otherwise a step's timeout would have passed before its second try began.
      timers: run.timers.map((timer) => ({ ...timer, dueAt: timer.dueAt + rest })),
    },
    put,
    drop: unfinished,
    entry: { started: put.map((step) => nameOf(run, step)) },
  };
}

export const deadlineOf = (run: RunRecord, { deadline }: WorkflowDefinition) => run.countsFrom + deadline;

/** When a run that needs no actor until then has to be woken. Nothing if it has work now, or soon. */
export function restsUntil(run: RunRecord, steps: number, definition: WorkflowDefinition, now: number) {
  if (steps > 0 || run.state !== "running") return undefined;
  const wakeAt = Math.min(deadlineOf(run, definition), ...run.timers.map(({ dueAt }) => dueAt));
  return wakeAt > now + 2 * IDLE_LIMIT ? wakeAt : undefined;
}

export const overdue = (subject: string, deadline: number) =>
  `${subject} was stopped at its deadline, after ${formatDuration(deadline)}.`;

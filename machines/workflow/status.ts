import {
  keyOf,
  type RunRecord,
  type RunSummary,
  type Starter,
  type StepKind,
  type StepRecord,
  type StoredRun,
} from "./records.js";
import { fromStored } from "./storable.js";

export interface OpenStep {
  /** The chart's id for it. */
  id: string;
  /** Never given twice. It is the id of a prompt's turn. */
  key: string;
  kind: StepKind;
  src: string;
  startedAt: number;
  /** The session of its turn, its question or its command. */
  session?: string | undefined;
}

export interface RunStatus extends RunSummary {
  cwd: string;
  /** In a cluster, the node whose files it works on. */
  node?: string | undefined;
  starter?: Starter | undefined;
  context: unknown;
  /** Of a run that is `done`. */
  output?: unknown;
  /** Of a failed run, those that `retry` takes up. */
  steps: OpenStep[];
  timers: { event: string; dueAt: number }[];
  /** The ids of the sessions that its steps named, which also find them once they are closed. */
  sessions: Record<string, string>;
}

export const summaryOf = (run: RunRecord): RunSummary => {
  const { id, workflow, state, value, error, startedAt, updatedAt, endedAt, isWorking, seq } = run;
  return { id, workflow, state, value, error, startedAt, updatedAt, endedAt, isWorking, seq };
};

/** A step's session is named within the run, or else after the step. A name has no dot, so no two runs share one. */
export const sessionName = (run: string, name: string) => `${run}.${name}`;

export const ownSessionOf = ({ kind, serial }: StepRecord) => `${kind === "question" ? kind : "step"}-${serial}`;

function sessionOf(run: string, step: StepRecord): string | undefined {
  if (step.kind === "promise") return undefined;
  const { session = step.kind === "command" ? undefined : ownSessionOf(step) } = Object(step.input);
  return session && sessionName(run, session);
}

export const statusOf = ({ run, steps }: StoredRun): RunStatus => ({
  ...summaryOf(run),
  cwd: run.cwd,
  node: run.node,
  starter: run.starter,
  context: fromStored(run.position.context),
  output: run.output,
  steps: steps
    .filter(({ isAbandoned }) => !isAbandoned)
    .map((step) => {
      const { id, kind, src, startedAt } = step;
      return { id, key: keyOf(run.id, step), kind, src, startedAt, session: sessionOf(run.id, step) };
    }),
  timers: run.timers.map(({ event, dueAt }) => ({ event: event.type, dueAt })),
  sessions: Object.fromEntries(run.sessions.map(({ name, id }) => [name, id])),
});

/** XState names an invoke without an id by its place, as in `0.(machine).testing`. */
export const stepName = (id: string) => id.replace(/^\d+\.[^.]+\./, "");

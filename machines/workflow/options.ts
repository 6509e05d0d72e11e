import type { AnyStateMachine } from "xstate";
import { z } from "zod";
import { Overrides } from "../agent/options.js";
import { PAGE_LIMIT } from "../session/arguments.js";
import { Duration, Name, PositiveDuration } from "../values.js";
import { RunState } from "./records.js";
import { isMachine, undurableParts } from "./undurable.js";

const Machine = z
  .custom<AnyStateMachine>(isMachine, { error: "expected an XState machine", abort: true })
  .superRefine((machine, check) => {
    for (const message of undurableParts(machine)) check.addIssue({ code: "custom", message });
  });

export const WorkflowOptions = Overrides.pick({ access: true, allowCommands: true, sandbox: true, budget: true })
  .extend({
    machine: Machine.optional(),
    /** A module whose default export is the machine. It is read into `machine` before these options are used. */
    file: z.string().min(1).optional(),
    /** The agent of a session whose first step names none. */
    agent: z.string().min(1).optional(),
    /** For a whole run, its waits included. */
    deadline: PositiveDuration.prefault("30d"),
    /** These two stop a chart that loops for ever. */
    maxPrompts: z.int().positive().default(500),
    maxTransitions: z.int().positive().default(100_000),
  })
  .refine(({ machine, file }) => Boolean(machine) !== Boolean(file), "expected either `machine` or `file`");
export type WorkflowOptions = z.input<typeof WorkflowOptions>;
export type WorkflowDefinition = z.output<typeof WorkflowOptions>;

/** A run's id begins the names of its sessions, so it leaves room for the rest. */
export const RunId = Name.refine((id) => [...id].length <= 80, "expected at most 80 characters");

export const StartArguments = z.strictObject({
  id: RunId.optional(),
  input: z.unknown().optional(),
  cwd: z.string().min(1).optional(),
});

export const SentEvent = z.looseObject({
  type: z
    .string()
    .min(1)
    .refine((type) => !type.startsWith("xstate.") && type !== "*", "only a run's own steps and timers send this event"),
});

export const ListArguments = z.strictObject({
  workflow: z.string().optional(),
  state: RunState.optional(),
  after: z.string().optional(),
  limit: z.int().positive().max(PAGE_LIMIT).default(100),
});

export const HistoryArguments = z.strictObject({
  after: z.int().min(0).default(0),
  timeout: Duration.default(0),
});

import { z } from "zod";
import { Overrides } from "../agent/options.js";
import { ChatTarget } from "../chat/options.js";
import { PAGE_LIMIT } from "../session/arguments.js";
import { Duration, Name, PositiveDuration } from "../values.js";
import { checkSetup, WorktreeOptions } from "../workspace/worktree.js";

export const LONGEST_PROMPT = 500_000;
/** Defaults are numbers, since text would be parsed again for each schedule. */
const MINUTE = 60_000;
const CENTURY = 100 * 365 * 86_400_000;

const TIME_HINT = 'expected a date and a time, such as "2030-05-01 09:00" or "2030-05-01T07:00:00Z"';
const IsoTime = z.iso.datetime({ local: true, offset: true });

/** ISO 8601 text. Without an offset, it is a time in the schedule's zone. */
const Time = z
  .union([z.date().transform((date) => date.toISOString()), z.string()], TIME_HINT)
  .transform((text) =>
    text
      .trim()
      .toUpperCase()
      .replace(/(?: {1,4}|T)(\d?\d:\d\d)(:\d\d)?/, (_, time, seconds = ":00") => `T${time.padStart(5, "0")}${seconds}`)
      // As `date`, git and databases print a zone.
      .replace(/ ?(UTC|GMT|Z)$/, "Z")
      .replace(/ ?([+-]\d\d):?(\d\d)?$/, (_, hours, minutes = "00") => `${hours}:${minutes}`),
  )
  .refine((text) => IsoTime.safeParse(text).success, TIME_HINT);

const Command = z.string().trim().min(1);

const MOST_CHATS = 20;

const withoutRepeats = <Item>(items: Item[]) => [
  ...new Map(items.map((item) => [JSON.stringify(item), item])).values(),
];

const Fields = Overrides.omit({ afterInterruption: true }).extend({
  cron: z.string().trim().min(1).optional(),
  every: Duration.refine((ms) => ms >= 1000 && ms <= CENTURY, 'expected between "1s" and 100 years')
    .transform(Math.round)
    .optional(),
  /** A time at which an interval falls. Without it, the moment when the schedule was defined. */
  anchor: Time.optional(),
  at: Time.optional(),
  timezone: z.string().trim().min(1).optional(),

  prompt: z.string().regex(/\S/, "expected some text").max(LONGEST_PROMPT).optional(),

  agent: z.string().min(1).optional(),
  cwd: z.string().min(1).optional(),
  ...WorktreeOptions.shape,
  /** A shell command that has to pass after a worker's turn, or the run ends in `review`. */
  gate: Command.optional(),

  /** Start this workflow in `cwd`, in place of a worker. */
  workflow: Name.optional(),
  /** The workflow's input. A prompt is added to it as `task`. */
  input: z.record(z.string(), z.json("expected a value that JSON can hold")).optional(),

  session: Name.optional(),
  ifBusy: z.enum(["wait", "skip"]).optional(),
  heartbeat: z.boolean().optional(),
  /** The names that a heartbeat looks at; a final `*` stands for any ending. */
  watch: z
    .array(z.string().regex(/^[^*]+\*?$|^\*$/, 'expected a name, or the start of one and "*"'))
    .min(1)
    .optional(),

  missed: z.enum(["latest", "skip"]).default("latest"),
  /** How late an occurrence may be without counting as missed. */
  grace: Duration.refine((ms) => ms >= 1000, 'expected at least "1s"').default(MINUTE),
  overlap: z.enum(["skip", "queue"]).default("skip"),
  deadline: PositiveDuration.default(60 * MINUTE),
  /** The rest after the second failure in a row. It doubles with each further one. */
  slowDown: Duration.default(5 * MINUTE),
  /** Failures in a row before the schedule pauses itself; 0 for never. */
  pauseAfter: z.int().min(0).default(5),

  /** A shell command that can replace the prompt, or veto the run. */
  promptHook: Command.optional(),
  /** A shell command that is told how a run has ended. */
  resultHook: Command.optional(),
  hookTimeout: PositiveDuration.default(MINUTE / 2),

  /** Results go to each of these chats, and questions to the first. */
  notify: z
    .preprocess((given: ChatTarget | ChatTarget[]) => [given].flat(), z.array(ChatTarget).min(1).max(MOST_CHATS))
    .transform(withoutRepeats)
    .optional(),
});
type Fields = z.output<typeof Fields>;

const WORKER_FIELDS = [
  "agent",
  "cwd",
  "worktree",
  "setup",
  "gate",
  "access",
  "model",
  "options",
  "mcpServers",
  "allowCommands",
  "delegate",
  "budget",
  "sandbox",
] as const;

function checkFields(fields: Fields, check: z.RefinementCtx) {
  const refuse = (field: keyof Fields | undefined, message: string) =>
    check.addIssue({ code: "custom", path: field ? [field] : [], message });
  const triggers = (["cron", "every", "at"] as const).filter((field) => fields[field] !== undefined);
  if (triggers.length > 1 || (triggers.length === 0 && !fields.heartbeat))
    refuse(triggers[1], "expected one of `cron`, `every` and `at`");
  if (fields.anchor && (fields.cron || fields.at)) refuse("anchor", "it goes only with `every`");
  if (!fields.prompt && !fields.heartbeat && !fields.workflow) refuse("prompt", "expected what to tell the agent");
  checkSetup(fields, check);
  if (fields.watch && !fields.heartbeat) refuse("watch", "it goes only with `heartbeat = true`");

  if (fields.input && !fields.workflow) refuse("input", "it goes only with `workflow`");
  if (fields.prompt && fields.input?.task !== undefined) refuse("prompt", "it would replace `input.task`");

  if (fields.workflow) {
    const others = [...WORKER_FIELDS, "budget", "delegate", "session", "ifBusy", "heartbeat"] as const;
    for (const field of others.filter((name) => name !== "cwd" && Object(fields)[name] !== undefined))
      refuse(field as keyof Fields, `it does not go with \`workflow\`, whose own options and steps say how it works`);
    if (!fields.cwd) refuse("cwd", "expected a directory for the workflow");
  } else if (fields.session) {
    for (const field of WORKER_FIELDS.filter((name) => fields[name] !== undefined))
      refuse(field, `it is for a new worker, and the session ${fields.session} has its own settings`);
  } else if (fields.heartbeat) refuse("session", "expected the declared session that the heartbeat prompts");
  else if (!fields.cwd) refuse("cwd", "expected a directory for a new worker, or an existing `session`");
  else if (fields.ifBusy) refuse("ifBusy", "it goes only with `session`; for workers, see `overlap`");
}

export const ScheduleOptions = Fields.superRefine(checkFields);
export type ScheduleOptions = z.input<typeof ScheduleOptions>;
export type Definition = z.output<typeof ScheduleOptions>;

export const RunArguments = z.strictObject({ id: Name.optional() });

export const CancelArguments = z.strictObject({ run: z.string().optional() });

export const WaitArguments = z.strictObject({ timeout: Duration.optional() });

export const ListArguments = z.strictObject({ after: Name.optional(), limit: z.int().positive().optional() });

export const RunsArguments = z.strictObject({
  after: Name.optional(),
  before: Name.optional(),
  failed: z.boolean().optional(),
  newest: z.boolean().optional(),
  limit: z.int().positive().max(PAGE_LIMIT).default(100),
});

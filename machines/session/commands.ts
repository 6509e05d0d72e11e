import { z } from "zod";
import { Prompt } from "../agent/content.js";
import { Values } from "../agent/form.js";
import type { Overrides } from "../agent/options.js";
import { HoldfastError } from "../errors.js";
import { Name, parse } from "../values.js";
import { DiffArguments, type DiffOptions, MergeArguments, type MergeOptions } from "../workspace/changes.js";
import { SETUP_NEEDS_WORKTREE } from "../workspace/worktree.js";
import { ApproveArguments, assertStorable, DenyArguments, defined, SendArguments, SetArguments } from "./arguments.js";
import type { SendMode, SessionRecord } from "./records.js";

export type SessionSettings = z.input<typeof SetArguments>;

export type SendCommand = SeenTurn & {
  type: "send";
  prompt: Prompt;
  id?: string | undefined;
  mode?: SendMode | undefined;
};

export type AnswerCommand = { question: string } & (
  | ({ type: "approve" } & z.output<typeof ApproveArguments>)
  | ({ type: "deny" } & z.output<typeof DenyArguments>)
  | { type: "answer"; values: Values }
);

export type WorkspaceCommand =
  | ({ type: "diff" } & DiffOptions)
  | ({ type: "merge" } & MergeOptions)
  | { type: "discard" }
  /** What `close` does to a worktree, for a session that has closed by itself, or whose worktree was kept. */
  | { type: "clear" };

export const isForWorkspace = (command: Command): command is WorkspaceCommand =>
  ["diff", "merge", "discard", "clear"].includes(command.type);

/** Everything that a client can ask of a session. It is plain data, so that it can be carried to another node. */
export type Command = Request & SeenTurn;

export type SeenTurn = {
  /** The turn that the caller saw running, or null if it saw none. If another runs by now, the command is refused. */
  seenTurn?: string | null | undefined;
};

type Request =
  | SendCommand
  /**
   * Without `turn`, the turn that is running on arrival, or else `next` if that one has started since.
   * With `queued`, it is refused once that turn has left the queue.
   */
  | { type: "cancel"; turn?: string | undefined; next?: string | undefined; queued?: boolean | undefined }
  | { type: "pause" | "play" | "restart" | "reset" }
  /**
   * `hadNoConversation` says that a worker's agent certainly opened none, so `adopt` need not beware of one.
   * `leavesWorktree` leaves that as it is, for a session that may succeed this one.
   * A worker is removed as it closes, unless it `keepsHistory`.
   */
  | { type: "close"; hadNoConversation?: boolean; leavesWorktree?: boolean; keepsHistory?: boolean }
  | { type: "rename"; name: string }
  /** Replaces the prompt of a turn that has not been sent to the agent. */
  | { type: "edit"; turn: string; prompt: Prompt }
  | { type: "set"; settings: SessionSettings }
  | AnswerCommand
  /** Has an open question expire in `deadline` milliseconds, unless it would sooner. */
  | { type: "shorten"; question: string; deadline: number }
  | WorkspaceCommand
  /** Without `id`, all that the session remembers. */
  | { type: "forget"; id?: string | undefined };

export function parseCommand(command: Command): Command {
  if (command.type === "rename") return { type: "rename", name: parse(Name, command.name, "name") };
  if (command.type === "set") return { type: "set", settings: parseSettings(command.settings) };
  if (command.type === "edit") return { ...command, prompt: parse(Prompt, command.prompt, "prompt") };
  if (command.type === "diff" || command.type === "merge") {
    const { type, ...options } = command;
    return { type, ...parse(type === "diff" ? DiffArguments : MergeArguments, options, `${type} options`) };
  }
  if ("question" in command && command.type !== "shorten") return parseAnswer(command);
  if (command.type !== "send") return command;
  const { type, prompt, seenTurn, ...options } = command;
  return { type, seenTurn, prompt: parse(Prompt, prompt, "prompt"), ...parse(SendArguments, options, "send options") };
}

function parseAnswer(command: AnswerCommand): AnswerCommand {
  if (command.type === "answer") return { ...command, values: parse(Values, command.values, "values") };
  const { type, question, ...options } = command;
  return { type, question, ...parse(type === "approve" ? ApproveArguments : DenyArguments, options, "options") };
}

export function parseSignal(signal: unknown): AbortSignal | undefined {
  return signal === undefined ? signal : parse(SignalArgument, { signal }, "options").signal;
}

const SignalArgument = z.object({
  signal: z.custom<AbortSignal>(
    (value) => typeof value === "object" && value !== null && "aborted" in value,
    "expected an AbortSignal",
  ),
});

function parseSettings(input: SessionSettings) {
  const { options: { model, ...options } = {}, ...rest } = parse(SetArguments, input, "settings");
  assertStorable(rest);
  return { ...defined({ model }), ...defined(rest), ...(input.options && { options }) };
}

export function assertSeen({ seenTurn }: SeenTurn, running: string | undefined): void {
  if (seenTurn === undefined || running === undefined || running === seenTurn) return;
  throw new HoldfastError("turn_changed", "Another turn has started since, and was left alone. Look at it first.");
}

/** Whether the command stops what the session is doing, even if no turn of it runs at the moment. */
export function stopsWorkOf(command: Command, running: string | undefined): boolean {
  const isStale = command.seenTurn !== undefined && running !== undefined && running !== command.seenTurn;
  return !isStale && (command.type === "reset" || (command.type === "cancel" && (command.turn ?? running) === running));
}

function omitting(options: Overrides["options"] = {}, ids: object): Overrides["options"] {
  const kept = Object.entries(options).filter(([id]) => !Object.hasOwn(ids, id));
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

/** The model and the options to which `set` gives a value. */
export function valuesIn(settings: SessionSettings): Pick<Overrides, "model" | "options"> {
  const { model, options = {} } = parseSettings(settings);
  const given = Object.entries(options).filter((entry): entry is [string, string] => entry[1] !== null);
  return { model: model ?? undefined, options: Object.fromEntries(given) };
}

/** What `set` changes in a session's record. */
export function changeFor(settings: SessionSettings, record: SessionRecord): Partial<SessionRecord> {
  const { keepAlive = record.keepAlive, setup, model, options = {}, ...overrides } = parseSettings(settings);
  if (setup && !record.worktree) throw new HoldfastError("invalid_argument", `setup: ${SETUP_NEEDS_WORKTREE}.`);
  const { overrides: earlier, chosen } = record;
  // The latest comes last, so that it wins where two ids name one option.
  const merged = { ...omitting(earlier.options, options), ...valuesIn(settings).options };
  return {
    overrides: defined({
      ...earlier,
      ...overrides,
      // `--sandbox` on a later prompt keeps the session's lists.
      ...(overrides.sandbox === true && earlier.sandbox && { sandbox: earlier.sandbox }),
      model: model === null ? undefined : (model ?? earlier.model),
      options: omitting(merged, {}),
    }),
    keepAlive,
    ...(setup && { setup }),
    // What is set from outside replaces what was chosen inside the agent.
    chosen: defined({
      mode: overrides.access || "mode" in options ? undefined : chosen.mode,
      model: model === undefined ? chosen.model : undefined,
      options: omitting(chosen.options, options),
    }),
  };
}

import { z } from "zod";
import { Access } from "./access.js";
import { Usage } from "./content.js";
import { Opened } from "./updates.js";

// What a host notes beside an agent's output for its successor. These are part of the files' format.

const Totals = z.object({ total: z.number(), opening: z.number() });

export const MeterState = z.object({
  earlier: Totals.optional(),
  totals: Totals.optional(),
  hasReported: z.boolean(),
  tokens: Usage,
});
export type MeterState = z.output<typeof MeterState>;

/** What a conversation has learned from its agent. */
export const ConversationState = z.object({
  offered: Opened,
  commands: z.array(z.string()),
  mode: z.string().optional(),
  model: z.string().optional(),
  logMark: z.string().optional(),
  meter: MeterState,
});
export type ConversationState = z.output<typeof ConversationState>;

/** A prompt that is with the agent. */
export const SentPrompt = z.object({ offset: z.int(), request: z.string(), wasCommand: z.boolean() });
export type SentPrompt = z.output<typeof SentPrompt>;

/** Reasons for refusals that the agent has heard: by a further prompt with this `request` id, or else by a steer. */
export const Told = z.object({ reasons: z.array(z.string()), request: z.string().optional() });
export type Told = z.output<typeof Told>;

/** The first line of a loan's note. With a prompt, `state` is as it was before that. */
export const LoanState = z.object({
  agentName: z.string(),
  cwd: z.string(),
  conversation: z.string(),
  shared: z.boolean(),
  access: Access,
  greeting: z.looseObject({ protocolVersion: z.number() }),
  /** Digests: of all that the loan was opened with, and of the part without which its output cannot be read safely. */
  terms: z.string(),
  essentials: z.string(),
  state: ConversationState,
  /** Since when its tools may have left something running. */
  workSince: z.number().optional(),
  /** The agent runs the conversation in a process that can be ended alone. */
  hasOwnProcess: z.boolean().optional(),
  prompt: SentPrompt.optional(),
});
export type LoanState = z.output<typeof LoanState>;

/**
 * `sent`: all of the prompt but its line feed is written. `doubt`: no successor can tell what the agent is doing.
 * `telling`: a reason is on its way, which is a doubt until `told` follows.
 */
const Entry = z.union([
  z.literal("sent"),
  z.literal("doubt"),
  z.literal("telling"),
  z.object({ told: Told }),
  z.object({ answered: LoanState }),
  z.object({ fact: z.unknown() }),
]);
export type NoteEntry = z.output<typeof Entry>;

export interface LoanNote extends LoanState {
  /** The session's own, about its run. */
  facts: unknown[];
  told: Told[];
  /** The loan as it was once the agent had answered the prompt. */
  answered?: LoanState | undefined;
}

/** Whether its host ended while writing a prompt, which the agent therefore cannot have read. */
export const hasUnsentPrompt = ([first, ...rest]: unknown[]) =>
  Object(first).prompt !== undefined && !rest.includes("sent");

export const canEndAlone = ([first]: unknown[]) => LoanState.safeParse(first).data?.hasOwnProcess === true;

/** Nothing, unless a successor can go on from the note. */
export function readNote(lines: unknown[]): LoanNote | undefined {
  const [first, ...rest] = lines;
  const state = LoanState.safeParse(first).data;
  const entries = z.array(Entry).safeParse(rest).data;
  if (!state || !entries || entries.includes("doubt")) return undefined;
  const prompt = hasUnsentPrompt(lines) ? undefined : state.prompt;
  const records = entries.filter((entry) => typeof entry !== "string");
  const [answered] = records.flatMap((entry) => ("answered" in entry ? entry.answered : []));
  const told = records.flatMap((entry) => ("told" in entry ? entry.told : []));
  if (entries.filter((entry) => entry === "telling").length > told.length) return undefined;
  return { ...state, prompt, answered, told, facts: records.flatMap((entry) => ("fact" in entry ? [entry.fact] : [])) };
}

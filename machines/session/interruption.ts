import { commandIn } from "../agent/choices.js";
import { type Prompt, promptText, toBlocks } from "../agent/content.js";
import type { AfterInterruption } from "../agent/options.js";
import { lastsOneTurn } from "./lifetime.js";
import type { Verdict } from "./outcome.js";
import type { Interruption, SessionRecord } from "./records.js";

const CUT_OFF =
  "[Holdfast] Your previous turn was cut off before it had ended, and so were its commands. Its work may be half done, so check the state of things before you rely on it.";

/** The prompt that `afterInterruption = "continue"` sends. */
export const CARRY_ON = `${CUT_OFF} Then carry on with that task.`;

/** A worker has no next turn, and a request to carry on is not repeated when it is cut off in its turn. */
export function reactionTo(turn: string, record: SessionRecord, wanted: AfterInterruption): AfterInterruption {
  const wasContinuation = turn === record.interruption?.continuedBy;
  return lastsOneTurn(record) || (wanted === "continue" && wasContinuation) ? "next" : wanted;
}

/** The verdict, with what follows from it. */
export function withReaction(
  verdict: Verdict,
  { name, interruption }: SessionRecord,
  reaction: AfterInterruption,
): Verdict {
  if (verdict.kind !== "interrupted" || reaction === "next") return verdict;
  if (reaction === "hold")
    return { ...verdict, message: `${verdict.message} The queue is paused until \`holdfast play ${name}\`.` };
  return {
    ...verdict,
    message: `${verdict.message} The agent is asked to carry on.`,
    continuedBy: interruption?.continuedBy,
  };
}

/** What `status` and `list` show. */
export const shownInterruption = ({ interruption }: SessionRecord) =>
  interruption && !interruption.followed ? { turn: interruption.turn, at: interruption.at } : undefined;

/** The prompt for an ACP agent, and what the record says once that has been sent. */
export function mention(interruption: Interruption, turn: string, prompt: Prompt): [Prompt, Interruption | undefined] {
  const followed = { ...interruption, followed: true };
  if (turn === interruption.continuedBy) return [prompt, { ...followed, told: true }];
  if (interruption.told) return [prompt, undefined];
  // Further words would become the command's arguments.
  if (commandIn(promptText(prompt)) !== undefined) return [prompt, followed];
  return [[...toBlocks(prompt), { type: "text", text: `\n\n${CUT_OFF}` }], undefined];
}

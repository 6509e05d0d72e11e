import type { Prompt } from "../agent/content.js";
import { HoldfastError } from "../errors.js";
import type { Limits } from "../options.js";
import { LONGEST_PROMPT_IN_MEMORY, type PendingTurn, RANK } from "./records.js";

export const inRunningOrder = (turns: readonly PendingTurn[]) =>
  turns.toSorted((a, b) => a.rank - b.rank || a.seq - b.seq);

export const enqueue = (queue: readonly PendingTurn[], turn: PendingTurn) =>
  turn.rank === RANK.queued ? queue.concat(turn) : inRunningOrder([...queue, turn]);

/** A turn that was taken and has to run again goes before everything else. */
export const hold = (turn: PendingTurn): PendingTurn => ({ ...turn, rank: RANK.held });

/** A steer that the agent did not take keeps its place, as a turn of its own. */
export const asOwnTurn = (turn: PendingTurn): PendingTurn => ({ ...turn, mode: "queue" });

export const sizeOf = (prompt: Prompt) => (typeof prompt === "string" ? prompt : JSON.stringify(prompt)).length;

export function withPrompt({ prompt: _, ...turn }: PendingTurn, prompt: Prompt): PendingTurn {
  const size = sizeOf(prompt);
  return { ...turn, size, ...(size <= LONGEST_PROMPT_IN_MEMORY && { prompt }) };
}

export const backlogOf = (queue: readonly PendingTurn[]) => ({
  count: queue.length,
  size: queue.reduce((sum, turn) => sum + turn.size, 0),
});

/** Why a prompt of this size does not fit behind the backlog. */
export function overflowOf(name: string, backlog: { count: number; size: number }, size: number, limits: Limits) {
  if (size > limits.promptSize) {
    return new HoldfastError(
      "too_large",
      `The prompt has ${size} characters; limits.promptSize is ${limits.promptSize}.`,
    );
  }
  const limit =
    backlog.count >= limits.queue ? "queue" : backlog.size + size > limits.queueSize ? "queueSize" : undefined;
  if (!limit) return undefined;
  return new HoldfastError(
    "queue_full",
    `The queue of ${name} is full (limits.${limit} is ${limits[limit]}). Wait, or cancel some turns.`,
  );
}

import { z } from "zod";
import { Prompt, Usage } from "../agent/content.js";
import { Charged } from "../agent/cost.js";
import { Overrides } from "../agent/options.js";
import { Worktree } from "../workspace/worktree.js";
import { SharedBudget } from "./budget.js";
import { CancelReason, FailureReason } from "./outcome.js";
import { Remembered } from "./remembered.js";

export const Origin = z.enum(["interactive", "declared", "chat", "scheduled", "delegated", "workflow"]);
export type Origin = z.output<typeof Origin>;

/** A session's latest interrupted turn, for as long as that matters. */
export const Interruption = z.object({
  turn: z.string(),
  at: z.number(),
  /** The turn that asks the agent to carry on. */
  continuedBy: z.string().optional(),
  /** Another prompt has been sent since. */
  followed: z.boolean().optional(),
  /** The agent has heard of it. */
  told: z.boolean().optional(),
});
export type Interruption = z.output<typeof Interruption>;

/** The turn of a session that ended last, and when. */
export const LastTurn = z.object({
  id: z.string(),
  outcome: z.enum(["completed", "cancelled", "failed", "interrupted"]),
  at: z.number(),
});
export type LastTurn = z.output<typeof LastTurn>;

export const SessionRecord = z.object({
  id: z.string(),
  name: z.string(),
  agent: z.string(),
  /** Canonical: absolute, with symbolic links resolved. */
  cwd: z.string(),
  /** With one, `cwd` lies in it. */
  worktree: Worktree.optional(),
  /** It is closed, and `cwd` is or was in its worktree. */
  hadWorktree: z.boolean().optional(),
  setup: z.string().optional(),
  origin: Origin,
  /** In a cluster, the node that holds its directory and its agent. */
  home: z.string().optional(),
  conversation: z.string().optional(),
  /** The preset that the conversation was held with. No other one can continue it. */
  preset: z.string().optional(),
  overrides: Overrides,
  /** What its declaration or schedule last set, so that removing that never widens its access. */
  given: Overrides.omit({ mcpServers: true }).optional(),
  keepAlive: z.boolean().optional(),
  /** What was last chosen inside the agent. */
  chosen: z.object({ mode: z.string().optional(), model: z.string().optional(), options: Overrides.shape.options }),
  /** The agent's own title for the conversation. It is shown, and identifies nothing. */
  title: z.string().optional(),
  charged: Charged.optional(),
  /** The totals of all its turns, and how full the context is. */
  usage: Usage.optional(),
  interruption: Interruption.optional(),
  remembered: z.array(Remembered).optional(),
  /** The ids of the sessions above it, from the root down to its parent. */
  ancestors: z.array(z.string()).min(1).optional(),
  /** What its parent calls it. */
  label: z.string().optional(),
  /** It has started a child. */
  hasDelegated: z.boolean().optional(),
  sharedBudget: SharedBudget.optional(),
});
export type SessionRecord = z.output<typeof SessionRecord>;

/** The groups whose budgets cover a session, apart from its own. */
export const groupsOf = ({ ancestors = [], sharedBudget }: SessionRecord): string[] =>
  sharedBudget ? [sharedBudget.id, ...ancestors] : ancestors;

export const Block = z.object({
  reason: z.enum([...FailureReason.options, "poisoned", "budget_spent"]),
  message: z.string(),
  /** Found while connecting, a block can be probed without spending a prompt. */
  stage: z.enum(["connect", "prompt"]),
  /** Milliseconds until the quota is reset. */
  retryAfter: z.number().optional(),
});
export type Block = z.output<typeof Block>;

/** The queue region's state, as it is stored. */
export const QueueState = z.enum(["open", "paused", "blocked", "closed"]);
export type QueueState = z.output<typeof QueueState>;

export const SendMode = z.enum(["queue", "steer", "interrupt"]);
export type SendMode = z.output<typeof SendMode>;

/** Why a run is being stopped. `pause` and `shutdown` do not end its turn. */
export const StopReason = z.enum([...CancelReason.exclude(["agent"]).options, "pause", "shutdown"]);
export type StopReason = z.output<typeof StopReason>;

/** Turns run by rank, then in order of arrival. */
export const RANK = { continuation: -1, held: 0, next: 1, queued: 2 } as const;

/** A longer prompt waits in the store alone, and is read when it is sent. */
export const LONGEST_PROMPT_IN_MEMORY = 4000;

/** An accepted prompt that has not ended. */
export const PendingTurn = z.object({
  id: z.string(),
  seq: z.number(),
  prompt: Prompt.optional(),
  size: z.number(),
  mode: SendMode,
  rank: z.number(),
});
export type PendingTurn = z.output<typeof PendingTurn>;

/** What is given to make a session. */
export type NewSession = Omit<SessionRecord, "id" | "chosen">;

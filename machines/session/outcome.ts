import { z } from "zod";
import { Usage } from "../agent/content.js";
import { AGENT_FAULTS } from "../agent/port.js";
import type { Reply } from "./messages.js";

export const FailureReason = z.enum([
  ...AGENT_FAULTS,
  "empty_reply",
  /** The model refused or ran into a limit of its own, or a hook blocked the turn. */
  "stopped_early",
  "stalled",
  "record_damaged",
  /** Its worktree could not be made, or `setup` did not pass. The agent never got the prompt. */
  "setup_failed",
]);
export type FailureReason = z.output<typeof FailureReason>;

export const WatchdogLimit = z.enum(["silence", "toolSilence", "turn"]);
export type WatchdogLimit = z.output<typeof WatchdogLimit>;

export const CancelReason = z.enum(["cancel", "interrupt", "restart", "reset", "close", "agent", "budget"]);
export type CancelReason = z.output<typeof CancelReason>;

const Details = z.object({
  /** The agent did not stop when asked, so its process was ended. */
  forced: z.boolean().optional(),
  usage: Usage.optional(),
  /** The permission requests that were refused, by command or title. */
  refused: z.array(z.string()).optional(),
  /** For a steer: the turn that it joined, whose outcome this is. */
  joined: z.string().optional(),
  /** For an interrupted turn: the turn that asks the agent to carry on. */
  continuedBy: z.string().optional(),
});

/** An outcome without its text. */
export const Verdict = z.discriminatedUnion("kind", [
  Details.extend({ kind: z.literal("completed") }),
  Details.extend({ kind: z.literal("cancelled"), reason: CancelReason }),
  Details.extend({
    kind: z.literal("failed"),
    reason: FailureReason,
    message: z.string(),
    limit: WatchdogLimit.optional(),
  }),
  Details.extend({ kind: z.literal("interrupted"), message: z.string() }),
]);
export type Verdict = z.output<typeof Verdict>;

/** `deferred` is never stored: the system closed, and the turn is still to be run or settled at the next start. */
export type Outcome = (Verdict | ({ kind: "deferred" } & z.output<typeof Details>)) & Reply;

import { z } from "zod";
import { Output } from "../agent/content.js";
import type { Outcome } from "./outcome.js";
import { type Answer, AnswerRecord, FormQuestion, Question } from "./question-events.js";
import type { SendMode } from "./records.js";
import type { Need, SessionState, Wait } from "./status.js";

export type { Answer, Question };

/** A file from the agent. `path` is on the machine where its turn ran. */
export const KeptFile = z.object({
  id: z.string(),
  path: z.string(),
  name: z.string(),
  mimeType: z.string(),
  /** In bytes. */
  size: z.number(),
});
export type KeptFile = z.output<typeof KeptFile>;

/** What a turn's transcript holds. */
export const TranscriptEvent = z.discriminatedUnion("type", [
  ...Output.options,
  KeptFile.extend({ type: z.literal("file"), parent: z.string().optional() }),
  Question.extend({ type: z.literal("permission") }),
  FormQuestion.extend({ type: z.literal("question") }),
  AnswerRecord.extend({ type: z.literal("answer") }),
  z.object({
    type: z.literal("notice"),
    /** After `resumed`, a paused turn starts over, and only the text that follows is its reply. */
    code: z.enum([
      "conversation_lost",
      "resumed",
      "blocked",
      "refused",
      "output_damaged",
      "agent_info",
      "agent_warning",
      "agent_not_ended",
      "file_left_out",
      "workspace",
      "shared_directory",
    ]),
    message: z.string(),
  }),
]);
export type TranscriptEvent = z.output<typeof TranscriptEvent>;

export type EventBody =
  | TranscriptEvent
  | { type: "state"; state: SessionState; queued: number; wait: Wait | undefined; needs?: Need | undefined }
  | { type: "outcome"; outcome: Outcome }
  /** The whole of something that the agent said while no turn was open. Its pieces came before, without `turn`. */
  | { type: "activity"; id: string; text: string };

export interface EventSource {
  session: string;
  sessionId: string;
  turn?: string | undefined;
}

export type SessionEvent = EventBody & EventSource;

/** What `follow` adds to a session's events. */
type Milestone =
  /** The prompt is on disk. */
  | { type: "accepted"; mode: SendMode }
  | { type: "started" }
  /** The follower has caught up with the present, at its beginning or after a gap. */
  | { type: "synced" };

export type FollowedEvent = SessionEvent | (Milestone & EventSource);

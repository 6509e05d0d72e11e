import { z } from "zod";

/** A prompt that a session gave one of its descendants. It is stored before the prompt is sent. */
export const Task = z.object({
  /** The descendant's id, and the id of the prompt's turn there. */
  child: z.string(),
  turn: z.string(),
  /** What the session calls the descendant. */
  name: z.string(),
  /** The session wants no result after `withdrawn`. After `cancelled`, somebody else has stopped the work. */
  stop: z.enum(["withdrawn", "cancelled"]).optional(),
  /** The id of the session's turn that brings the result. It is stored before that turn is sent. */
  report: z.string().optional(),
});
export type Task = z.output<typeof Task>;

import { z } from "zod";

export const Worktree = z.object({
  path: z.string(),
  branch: z.string(),
  /** The directory that it was made from. */
  source: z.string(),
  /** Set once it has been made: the commit that it began at, git's own folder for it, and the machine. */
  made: z.object({ base: z.string(), gitDir: z.string(), host: z.string() }).optional(),
});
export type Worktree = z.output<typeof Worktree>;

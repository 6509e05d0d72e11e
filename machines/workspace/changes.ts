import { z } from "zod";

export const DiffArguments = z.strictObject({ stat: z.boolean().optional() });
export const MergeArguments = z.strictObject({
  into: z.string().min(1).optional(),
  message: z.string().trim().min(1).optional(),
  resolve: z.boolean().optional(),
});

export interface DiffOptions {
  /** Leave the patch out. */
  stat?: boolean | undefined;
}

export interface MergeOptions {
  /** Another branch than the one that the worktree came from. */
  into?: string | undefined;
  /** For the commit of what is uncommitted. */
  message?: string | undefined;
  /** On a conflict, bring the conflict into the worktree, and ask the agent to resolve it there. */
  resolve?: boolean | undefined;
}

export interface ChangedFile {
  /** From the top of the repository. */
  path: string;
  change: "added" | "modified" | "deleted" | "renamed";
  /** Its path before a rename. */
  from?: string | undefined;
  /** Numbers of lines. A binary file has none. */
  added?: number | undefined;
  removed?: number | undefined;
}

export interface Diff {
  files: ChangedFile[];
  /** In git's format. It is empty with `stat`. */
  patch: string;
  /** What a reviewer has to know besides, such as what is left out. */
  notes: string[];
}

export type Merge =
  /** `unchanged`: the branch had all of it already. */
  | { state: "merged" | "unchanged"; into: string; commit: string; notes: string[] }
  /** The agent works on the conflicts in `turn`. Nothing has been merged yet. */
  | { state: "resolving"; into: string; conflicts: string[]; turn: string };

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

const MOST_NAMED = 5;

export function naming(paths: readonly string[]): string {
  const more = paths.length > MOST_NAMED ? ` and ${paths.length - MOST_NAMED} more` : "";
  return paths.slice(0, MOST_NAMED).join(", ") + more;
}

export const counted = (count: number, noun: string) => `${count} ${noun}${count === 1 ? "" : "s"}`;

const MARKS = { added: "A", modified: "M", deleted: "D", renamed: "R" };

/** A mark, the path and the size of the change. */
export const statOf = ({ change, path, from, added, removed }: ChangedFile): [string, string, string] => [
  MARKS[change],
  from === undefined ? path : `${from} -> ${path}`,
  added === undefined ? "binary" : `+${added} -${removed}`,
];

export function totalOf(files: readonly ChangedFile[]): string {
  if (files.length === 0) return "No changes.";
  const sum = (side: "added" | "removed") => files.reduce((total, file) => total + (file[side] ?? 0), 0);
  return `${counted(files.length, "file")} changed, +${sum("added")} -${sum("removed")}`;
}

export const resolvePrompt = (into: string, reports: readonly string[]) =>
  `Your changes conflict with newer ones on the branch ${into}. That branch has now been merged into your working directory, and git reports these conflicts, with paths from the top of the repository:

${reports.join("\n")}

Resolve each one so that the intent of both sides is kept, and remove the conflict markers: HEAD is your side. Editing the files is enough, and you need not commit. Then say what you decided.`;

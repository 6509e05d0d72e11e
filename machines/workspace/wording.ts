import type { ChangedFile } from "./changes.js";

// No imports of code, so that a command can print without loading any schema.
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

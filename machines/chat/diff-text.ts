import { revealed, revealedLine } from "../session/question-parts.js";
import type { Diff } from "../workspace/changes.js";
import { statOf, totalOf } from "../workspace/wording.js";
import { literal } from "./split.js";
import { verbatim } from "./wording.js";

const MOST_FILES = 40;
/** About three messages. */
const LONGEST_PATCH = 10_000;

export function diffText(session: string, { files, patch, notes }: Diff): string {
  const lines = files.slice(0, MOST_FILES).map((file) => revealedLine(statOf(file).join("  ")));
  if (files.length > MOST_FILES) lines.push(`and ${files.length - MOST_FILES} more`);
  const isLong = patch.length > LONGEST_PATCH;
  const shown = isLong ? patch.slice(0, patch.lastIndexOf("\n", LONGEST_PATCH) + 1) : patch;
  return [
    `${literal(session)}: ${totalOf(files)}`,
    ...notes.map((note) => literal(revealedLine(note), 1000)),
    lines.length > 0 && verbatim(lines.join("\n")),
    shown && verbatim(revealed(shown.replaceAll("\r\n", "\n")).trimEnd(), "diff"),
    isLong && `That is only its beginning. ${literal(`holdfast diff ${session}`)} shows all of it.`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

export interface Edit {
  path?: string | undefined;
  oldText?: string | undefined;
  newText?: string | undefined;
}

export const diffOf = (edits: readonly Edit[]): string => edits.flatMap(diffLines).join("\n");

/** Agents send both versions of a whole file. What they share at either end is left out. */
function diffLines({ path, oldText, newText }: Edit): string[] {
  if (newText === undefined) return [];
  const linesOf = (text = "") => (text ? text.replace(/\n$/, "").split("\n") : []);
  const [before, after] = [linesOf(oldText), linesOf(newText)];
  const shortest = Math.min(before.length, after.length);
  let head = 0;
  while (head < shortest && before[head] === after[head]) head++;
  let tail = 0;
  while (head + tail < shortest && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const changed = (lines: string[], sign: string) => lines.slice(head, lines.length - tail).map((line) => sign + line);
  return [`--- ${path}`, `+++ ${path}`, ...changed(before, "-"), ...changed(after, "+")];
}

/** The changed lines of each file in a text from `diffOf`. Nothing for any other text, or for a file outside `paths`. */
export function editsIn(diff: string, paths: readonly string[]) {
  const edits: { path: string; oldText: string; newText: string }[] = [];
  const lines = diff.split("\n");
  for (let at = 0; at < lines.length; at++) {
    const [line = "", edit] = [lines[at], edits.at(-1)];
    const path = line.slice("--- ".length);
    if (line.startsWith("--- ") && lines[at + 1] === `+++ ${path}` && paths.includes(path)) {
      edits.push({ path, oldText: "", newText: "" });
      at++;
    } else if (edit && /^[-+]/.test(line)) edit[line[0] === "-" ? "oldText" : "newText"] += `${line.slice(1)}\n`;
    else return undefined;
  }
  return edits;
}

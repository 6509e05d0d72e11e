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

/** In characters: where a piece ends at the next paragraph, at the next line, and at once. */
const ENDS = { atParagraph: 1500, atLine: 6000, anywhere: 8000 };

export interface Cut {
  piece: string;
  rest: string;
  /** The cut is inside a paragraph or a block of code, so no blank line belongs there. */
  isContinued: boolean;
}

/**
 * Cuts the first piece off Markdown that has grown long. Each piece is rendered on its own, so that a long reply costs
 * no more for each word than a short one. A block of code that is cut is opened again.
 */
export function cutPiece(text: string): Cut | undefined {
  if (text.length <= ENDS.atParagraph) return undefined;
  let fence = "";
  let at = 0;
  const cut = (end: number, isContinued: boolean): Cut => ({
    piece: text.slice(0, end),
    rest: (fence && `${fence}\n`) + text.slice(end),
    isContinued,
  });
  for (const line of text.slice(0, ENDS.anywhere).split("\n").slice(0, -1)) {
    at += line.length + 1;
    const [, marks = "", info] = /^\s*(`{3,99}|~{3,99})([^`]*)$/.exec(line) ?? [];
    if (!fence) fence = marks;
    else if (marks.startsWith(fence) && !info?.trim()) fence = "";
    if (at > ENDS.atParagraph && !fence && !line.trim() && /\S/.test(text[at] ?? "")) return cut(at, false);
    if (at > ENDS.atLine) return cut(at, true);
  }
  if (text.length <= ENDS.anywhere) return undefined;
  const afterWord = text.lastIndexOf(" ", ENDS.anywhere) + 1;
  const splitsCharacter = (text.codePointAt(ENDS.anywhere - 1) ?? 0) > 0xffff;
  return cut(afterWord > ENDS.atLine ? afterWord : ENDS.anywhere - Number(splitsCharacter), true);
}

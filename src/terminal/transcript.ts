import type { Block, Look } from "./blocks.js";
import type { FollowedConversation } from "./conversation.js";

interface Place {
  index: number;
  offset: number;
}

/** Earlier turns are asked for this many blocks before the top comes into sight. */
const READ_AHEAD = 10;

/** A window on a conversation. It follows the end until it is scrolled, and draws only the blocks in sight. */
export class TranscriptWindow {
  isExpanded = false;
  /** The first line in sight, unless the window follows the end. */
  #top: { block: Block; offset: number } | undefined;
  #scrolling = 0;
  #height = 0;

  constructor(private readonly conversation: FollowedConversation) {}

  get isAtEnd(): boolean {
    return !this.#top;
  }

  scroll(lines: number): void {
    this.#scrolling += lines;
  }

  page(direction: 1 | -1): void {
    this.scroll(direction * Math.max(1, this.#height - 2));
  }

  toEnd(): void {
    [this.#top, this.#scrolling] = [undefined, 0];
  }

  /** Exactly `height` lines. */
  render(width: number, height: number): string[] {
    if (height <= 0) return [];
    if (this.isAtEnd) this.conversation.forgetEarlier();
    const blocks = this.conversation.turns.flatMap((turn) => turn.blocks);
    const look: Look = { width, isExpanded: this.isExpanded };
    const linesAt = (index: number) => blocks[index]?.lines(look) ?? [];
    function move({ index, offset }: Place, lines: number): Place {
      offset += lines;
      while (offset < 0 && index > 0) offset += linesAt(--index).length;
      while (index < blocks.length && offset >= linesAt(index).length) offset -= linesAt(index++).length;
      return { index, offset: Math.max(0, offset) };
    }
    const last = move({ index: blocks.length, offset: 0 }, -height);
    const held = this.#top ? blocks.indexOf(this.#top.block) : -1;
    const from = held < 0 ? last : { index: held, offset: Math.min(this.#top?.offset ?? 0, linesAt(held).length) };
    const wanted = move(from, this.#scrolling);
    const isAtEnd = (wanted.index - last.index || wanted.offset - last.offset) >= 0;
    const { index, offset } = isAtEnd ? last : wanted;
    const block = blocks[index];
    this.#top = isAtEnd || !block ? undefined : { block, offset };
    [this.#scrolling, this.#height] = [0, height];
    if (isAtEnd ? index + offset === 0 : index < READ_AHEAD) this.conversation.readEarlier();

    const lines = linesAt(index).slice(offset, offset + height);
    for (let next = index + 1; next < blocks.length && lines.length < height; next++)
      lines.push(...linesAt(next).slice(0, height - lines.length));
    return [...lines, ...Array<string>(height - lines.length).fill("")];
  }
}

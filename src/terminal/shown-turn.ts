import type { TurnEntry } from "../../actors/session/api.js";
import { describeAnswer } from "../../machines/session/answer-text.js";
import type { FollowedEvent } from "../../machines/session/events.js";
import type { Outcome } from "../../machines/session/outcome.js";
import { describeOutcome } from "../../machines/session/outcome-wording.js";
import { revealedLine } from "../../machines/session/question-parts.js";
import type { ToolEvent } from "../../machines/session/tool-output.js";
import { usageFigures } from "../../machines/session/usage-wording.js";
import { describeFile, describePrompt } from "../cli/log.js";
import { clip, duration } from "../cli/output.js";
import {
  type Block,
  gapBlock,
  type Plan,
  planBlock,
  promptBlock,
  remarkBlock,
  textBlock,
  thoughtBlock,
  toolBlock,
} from "./blocks.js";
import { cutPiece } from "./markdown-pieces.js";
import { dim, red, yellow } from "./style.js";

/** One turn's events as blocks. Without an entry, it holds what happens between turns. */
export class ShownTurn {
  readonly prompt: string;
  outcome: Outcome | undefined;
  readonly #blocks: Block[] = [];
  readonly #tools = new Map<string, Block<ToolEvent>>();
  readonly #subjects = new Map<string, string>();
  /** Stays below the rest of the turn, and so in sight. */
  #plan: Block<Plan> | undefined;
  #speech: { type: "text" | "thought"; block: Block<string> } | undefined;
  #lastStep: Block | undefined;
  #hasText = false;

  constructor(
    private readonly cwd: string,
    readonly entry?: TurnEntry,
  ) {
    this.prompt = entry ? describePrompt(entry.prompt) : "";
    if (this.prompt) this.add(promptBlock(this.prompt, entry?.outcome?.joined ? "↳" : "❯"));
  }

  get blocks(): Block[] {
    return this.#plan ? [...this.#blocks, this.#plan] : this.#blocks;
  }

  add(block: Block): void {
    this.#blocks.push(block);
    this.#speech = undefined;
  }

  clear(): void {
    this.#blocks.length = 0;
  }

  take(event: FollowedEvent) {
    switch (event.type) {
      case "text":
      case "thought":
        return this.#say(event.type, event.text);
      case "tool": {
        const known = this.#tools.get(event.id);
        if (known) known.content = event;
        else this.#tools.set(event.id, this.#addStep(toolBlock(event, this.cwd)));
        return;
      }
      case "plan":
        this.#plan = planBlock(event.entries);
        return;
      case "permission":
        return void this.#subjects.set(event.id, event.command ?? event.title);
      case "question":
        return void this.#subjects.set(event.id, event.title);
      case "answer": {
        const subject = revealedLine(clip(this.#subjects.get(event.id) ?? "A question", 100));
        return void this.#addStep(remarkBlock("?", `${subject}: ${describeAnswer(event)}`));
      }
      case "file":
        return void this.#addStep(remarkBlock("+", describeFile(event)));
      case "notice":
        return void this.#addStep(remarkBlock("!", event.message, yellow));
      case "outcome":
        return this.end(event.outcome);
    }
  }

  end(outcome: Outcome): void {
    if (outcome.kind === "deferred") return;
    this.outcome = outcome;
    if (outcome.joined) return;
    if (!this.#hasText) this.#say("text", outcome.text);
    if (this.#plan) this.add(this.#plan);
    this.#plan = undefined;
    if (!this.entry || this.entry.mode === "activity") return;
    const { acceptedAt, endedAt = Date.now() } = this.entry;
    const { tokens, cost } = usageFigures(outcome.usage);
    const facts = [describeOutcome(outcome), duration(endedAt - acceptedAt), tokens && `${tokens} tokens`, cost];
    const style = outcome.kind === "completed" ? dim : outcome.kind === "cancelled" ? yellow : red;
    this.add(gapBlock());
    this.add(remarkBlock("─", facts.filter(Boolean).join(" · "), style));
  }

  /** Tools and remarks that follow each other have no blank line between them. */
  #addStep<Step extends Block>(block: Step): Step {
    if (this.#blocks.length === 0 || this.#blocks.at(-1) !== this.#lastStep) this.add(gapBlock());
    this.add(block);
    this.#lastStep = block;
    return block;
  }

  #say(type: "text" | "thought", text: string) {
    const begin = (block: Block<string>) => {
      this.add(block);
      this.#speech = { type, block };
      return block;
    };
    if (this.#speech?.type !== type && !text.trim()) return;
    let block =
      this.#speech?.type === type ? this.#speech.block : begin((type === "text" ? textBlock : thoughtBlock)(""));
    block.content += text;
    if (type === "thought") return;
    this.#hasText = true;
    for (let cut = cutPiece(block.content); cut; cut = cutPiece(block.content)) {
      block.content = cut.piece;
      block = begin(textBlock(cut.rest, cut.isContinued));
    }
  }
}

import type { Usage } from "../../../machines/agent/content.js";
import { type Charged, type Cost, difference, openingTotal } from "../../../machines/agent/cost.js";
import type { MeterState } from "../../../machines/agent/handover.js";
import type { Preset } from "../../../machines/agent/presets/preset.js";

type Totals = Omit<Charged, "conversation">;

export function sumOfTokens(first: Usage | undefined, second: Usage | undefined): Usage | undefined {
  if (!first || !second) return first ?? second;
  const sum = (count: "inputTokens" | "outputTokens" | "totalTokens") =>
    first[count] === undefined ? second[count] : first[count] + (second[count] ?? 0);
  return { inputTokens: sum("inputTokens"), outputTokens: sum("outputTokens"), totalTokens: sum("totalTokens") };
}

/** Turns the running totals of one connection into each turn's own figures. */
export class Meter {
  #totals: Totals | undefined;
  #hasReported = false;
  /** The cost so far of the turn that is running. */
  #ofTurn: number | undefined;
  #tokensSoFar: Usage = {};
  /** What the agent has said it spent since its last total. */
  #spent: number | undefined;

  /** Without `earlier`, nobody knows what the conversation has cost before, as when it was adopted. */
  constructor(
    private readonly preset: Preset,
    private earlier: Totals | undefined,
    private readonly store: (totals: Totals) => void,
  ) {}

  get state(): MeterState {
    return { earlier: this.earlier, totals: this.#totals, hasReported: this.#hasReported, tokens: this.#tokensSoFar };
  }

  restore({ earlier, totals, hasReported, tokens }: MeterState) {
    [this.earlier, this.#totals, this.#hasReported, this.#tokensSoFar] = [earlier, totals, hasReported, tokens];
  }

  beginTurn() {
    this.#ofTurn = 0;
  }

  endTurn() {
    this.#ofTurn = undefined;
  }

  /** Totals alone cannot tell a count that went on from one that began again lower and has passed the old total. */
  spent(amount: number) {
    this.#spent = difference((this.#spent ?? 0) + amount, 0);
  }

  /** The running turn's cost so far, or between turns what has been added. Nothing, if that cannot be known. */
  cost({ amount, currency }: Cost, hasWorked: boolean): Cost | undefined {
    const spent = this.#spent;
    const before = this.#totals ?? this.#open(amount, hasWorked);
    const isKnown =
      this.#hasReported || spent !== undefined || (this.earlier !== undefined && this.#ofTurn !== undefined);
    [this.#hasReported, this.#spent] = [true, undefined];
    const growth = difference(amount, before.total);
    // A total that falls has been counted afresh.
    const added = growth < 0 ? (spent ?? amount) : Math.max(growth, spent ?? 0);
    this.#totals = { total: amount, opening: growth < 0 ? 0 : before.opening };
    if (added > 0 || !isKnown) this.store(this.#totals);
    if (!isKnown) return undefined;
    if (this.#ofTurn !== undefined) this.#ofTurn = difference(this.#ofTurn + added, 0);
    return { amount: this.#ofTurn ?? added, currency };
  }

  tokens(reported: Usage): Usage {
    if (!this.preset.cumulativeUsage) return reported;
    const before = this.#tokensSoFar;
    this.#tokensSoFar = reported;
    const since = (count: "inputTokens" | "outputTokens" | "totalTokens") =>
      reported[count] && Math.max(0, reported[count] - (before[count] ?? 0));
    return {
      inputTokens: since("inputTokens"),
      outputTokens: since("outputTokens"),
      totalTokens: since("totalTokens"),
    };
  }

  #open(reported: number, hasWorked: boolean): Totals {
    const { earlier, preset } = this;
    if (this.#spent !== undefined) {
      const opening = difference(reported, this.#spent);
      return { total: opening, opening };
    }
    // A report that comes before any work is itself the opening total.
    const isOpening = !earlier || this.#ofTurn === undefined;
    const opening = isOpening ? reported : openingTotal(earlier, reported, hasWorked && !preset.keepsCost);
    return { total: opening, opening };
  }
}

import {
  expectedUse,
  hasUnmeasured,
  isFull,
  nextSaving,
  type Saving,
  smallestOf,
} from "../../machines/agent/memory.js";
import { abandonedProcess, crowdedProcess, nextMove } from "../../machines/agent/moves.js";
import { type Caps, hasRoomAhead } from "../../machines/agent/placement.js";
import { conversationsIn } from "../../machines/agent/pool-facts.js";
import { poolReviewMachine } from "../../machines/agent/pool-review.js";
import type { ChartActor } from "../supervisor/chart-actor.js";
import type { Scope } from "../supervisor/scope.js";
import type { AgentProcess, ProcessLoan } from "./process.js";
import type { measureTrees } from "./transport/tree-memory.js";

/** What a review needs of its pool. */
export interface ReviewedPool {
  readonly processes: readonly AgentProcess[];
  readonly caps: Caps;
  readonly hasWaitingLoans: boolean;
  placeWaitingLoans(): void;
  save(saving: Saving<AgentProcess>): void;
  /** Starts one more process like this one. False if it may not. */
  startAhead(like: AgentProcess): boolean;
}

/** Far below the budget, a measurement is good for this long. */
const MEASUREMENT_LASTS = 10_000;

const openConversations = (process: AgentProcess) =>
  conversationsIn(process) - [...process.loans].filter(({ activity }) => activity === "opening").length;

/** Performs the pool's review chart. */
export class PoolReview {
  readonly smallestSeen = new Map<string, number>();
  readonly #actor: ChartActor<typeof poolReviewMachine>;
  #measuredAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly scope: Scope,
    private readonly pool: ReviewedPool,
    private readonly measureAll: typeof measureTrees,
  ) {
    this.#actor = scope.spawn(poolReviewMachine, { effects: this });
  }

  /** Called several times a turn, so the chart hears only what it would act on. */
  noteChange(): void {
    if (this.#actor.getSnapshot().value === "reviewed") this.#actor.send({ type: "changed" });
  }

  /** Measures at once, if that can tell anything new. */
  hurry(): void {
    const hasNews = (process: AgentProcess) =>
      process.phase !== "ending" && openConversations(process) > (process.measured?.conversations ?? 0);
    if (this.pool.processes.some(hasNews)) this.#actor.send({ type: "needed" });
  }

  stop(): void {
    this.#actor.send({ type: "close" });
  }

  async measure() {
    const { caps } = this.pool;
    const processes = this.#started;
    const now = this.scope.clock.now();
    const isRecent = now - this.#measuredAt < MEASUREMENT_LASTS;
    if (isRecent && !hasUnmeasured(processes) && expectedUse(processes) < caps.memory / 2) return;
    this.#measuredAt = now;
    const conversations = processes.map(openConversations);
    const trees = processes.map(({ transport }) => transport.tree);
    const sizes = await this.measureAll(trees, caps.memory);
    for (const [index, process] of processes.entries())
      process.measured = { bytes: sizes[index] ?? 0, conversations: conversations[index] ?? 0 };
    for (const agent of new Set(processes.map(({ agent }) => agent))) {
      const earlier = this.smallestSeen.get(agent);
      this.smallestSeen.set(agent, Math.min(smallestOf(agent, processes), earlier ?? Number.POSITIVE_INFINITY));
    }
  }

  keepLatestSizes() {
    for (const process of this.#started)
      process.measured = { bytes: process.measured?.bytes ?? 0, conversations: openConversations(process) };
  }

  rearrange() {
    const { pool } = this;
    this.#keepWithinBudget();
    pool.placeWaitingLoans();
    if (!pool.hasWaitingLoans) this.#separateContenders();
    // A running turn can grow at any time.
    if (pool.hasWaitingLoans || pool.processes.some(({ turns }) => turns > 0)) this.#actor.send({ type: "changed" });
  }

  /** A process that is starting has not reached its size. */
  get #started() {
    return this.pool.processes.filter(({ phase }) => phase !== "starting");
  }

  #keepWithinBudget() {
    const { pool } = this;
    const saved = new Set<unknown>();
    for (;;) {
      const staying = pool.processes.filter(({ phase }) => phase !== "ending");
      const saving = isFull(staying, pool.caps.memory) && !hasUnmeasured(staying) && nextSaving(staying);
      const subject = saving && (saving.step === "evict" ? saving.process : saving.loan);
      if (!saving || saved.has(subject)) return;
      saved.add(subject);
      pool.save(saving);
    }
  }

  #separateContenders() {
    const { pool } = this;
    abandonedProcess(pool.processes)?.send({ type: "stop" });
    const move = () => nextMove<ProcessLoan, AgentProcess>(pool.processes);
    for (let next = move(); next; next = move()) next.loan.moveTo(next.to);
    // Kind by kind, since one that can get no further process must not hold up the others.
    for (const kind of new Set(pool.processes.map(({ kind }) => kind))) {
      const next = () => crowdedProcess(pool.processes.filter((process) => process.kind === kind));
      for (let crowded = next(); crowded; crowded = next())
        if (!hasRoomAhead(crowded.agent, pool.processes, pool.caps) || !pool.startAhead(crowded)) break;
    }
  }
}

import { messageOf } from "../../machines/errors.js";
import { PAGE_LIMIT } from "../../machines/session/arguments.js";
import { closedError } from "../../machines/session/lifetime.js";
import { overflowOf, sizeOf } from "../../machines/session/queue.js";
import { Sequences } from "../sequence.js";
import type { TurnEntry, TurnsOptions } from "../session/api.js";
import { refusesAsClosed } from "../session/commands.js";
import type { Sessions } from "../session/sessions.js";
import { clusterReads, clusterWrites, type Deposit } from "../store/cluster.js";
import { type SessionRow, sessionReads } from "../store/sessions.js";
import type { Scope } from "../supervisor/scope.js";
import type { ClusterNode } from "./node.js";

/** Prompts for a session on another node. They wait in the store, so they are accepted even while that node is down. */
export class Deposits {
  readonly #order = new Sequences();
  /** By session id: a collection that has not begun, and that will therefore see every deposit made so far. */
  readonly #next = new Map<string, Promise<void>>();
  /** By session id: why its latest collection failed. */
  readonly #troubles = new Map<string, string>();

  constructor(
    private readonly scope: Scope,
    private readonly node: ClusterNode,
    private readonly sessions: Sessions,
  ) {}

  /** Resolves once the deposit is on disk. From then on the session's home has to take the prompt. */
  async make(row: SessionRow, deposit: Deposit): Promise<void> {
    if (row.queue === "closed") throw closedError(row.record ?? row);
    if (row.damage) throw row.damage;
    const backlog = await this.#store.read(clusterReads.backlog(row.id));
    const overflow = overflowOf(row.name, backlog, sizeOf(deposit.prompt), this.sessions.services.options().limits);
    if (overflow) throw overflow;
    await this.#store.commit(clusterWrites.deposit(row.id, deposit));
    this.node.wire.hint({ type: "deposit", to: row.home ?? "", session: row.id });
  }

  /** On the session's home: makes turns of the deposits, in order. A repeat is harmless, since the ids stay the same. */
  collect(session: string): Promise<void> {
    const collection =
      this.#next.get(session) ??
      this.#order.run(session, async () => {
        await Promise.resolve();
        this.#next.delete(session);
        await this.#collect(session);
        this.#troubles.delete(session);
      });
    this.#next.set(session, collection);
    return collection;
  }

  /** For the hints that were lost, and for what waited while this node was down. */
  async collectAll(): Promise<void> {
    const waiting = await this.#store.read(clusterReads.sessionsWithDeposits(this.node.name)).catch(() => []);
    await Promise.all(waiting.map((session) => this.collectOrLog(session)));
  }

  collectOrLog(sessionId: string): Promise<void> {
    return this.collect(sessionId).catch((error) => {
      const cause = messageOf(error);
      const isNews = this.#troubles.get(sessionId) !== cause;
      if (isNews) this.scope.log.warn({ sessionId, cause }, "Prompts from other nodes are still waiting");
      this.#troubles.set(sessionId, cause);
    });
  }

  /** A page of a session's turns, in which its deposits come after those that are `stored`. */
  async page(session: string, options: TurnsOptions, stored: (options: TurnsOptions) => Promise<TurnEntry[]>) {
    const { after, before, newest = before !== undefined, limit = PAGE_LIMIT } = options;
    // First, since each deposit may become a turn at any moment.
    const deposits = await this.#store.read(clusterReads.waitingDeposits(session));
    const [from = -1, until = -1] = [after, before].map((bound) => deposits.findIndex(({ id }) => id === bound));
    const turns = from < 0 ? await stored(until < 0 ? options : { ...options, before: undefined, newest }) : [];
    if (deposits.length === 0 || (before !== undefined && until < 0)) return turns;
    const last = turns.at(-1);
    if (!newest && last && (await stored({ after: last.id, limit: 1 })).length > 0) return turns;
    const known = new Set(turns.map(({ id }) => id));
    const waiting = deposits
      .slice(from + 1, until < 0 ? undefined : until)
      .filter(({ id }) => !known.has(id))
      .map((deposit) => ({ ...deposit, outcome: undefined, endedAt: undefined }));
    return newest ? [...turns, ...waiting].slice(-limit) : [...turns, ...waiting].slice(0, limit);
  }

  get #store() {
    return this.sessions.services.store;
  }

  async #collect(session: string) {
    const [deposits, row] = await Promise.all([
      this.#store.read(clusterReads.deposits(session)),
      this.#store.read(sessionReads.byId(session)),
    ]);
    if (row?.home !== this.node.name) return;
    for (const deposit of deposits) await this.#takeOver(row, deposit);
    await this.#store.commit(...deposits.map(({ id }) => clusterWrites.withdraw(session, id)));
  }

  async #takeOver(row: SessionRow, deposit: Deposit) {
    try {
      const { commands, port } = this.sessions;
      await (await commands.admit(port.know(row), { type: "send", ...deposit }, { acknowledged: true })).done;
    } catch (error) {
      if (row.queue !== "closed" && !refusesAsClosed(error)) throw error;
      // The closing actor numbers turns until it is gone.
      await this.sessions.registry.unloaded(row.id);
      await this.#store.commit(clusterWrites.endUnrun(row.id, deposit.id, this.scope.clock.now()));
      this.sessions.services.hints.publish(row.id, { type: "turn", turn: deposit.id });
    }
  }
}

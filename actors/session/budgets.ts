import { type Budget, type OwnedBudget, type Spending, sumOf, whySpent } from "../../machines/session/budget.js";
import type { SessionPolicy } from "../../machines/session/context.js";
import { groupsOf, type SessionRecord } from "../../machines/session/records.js";
import { spendingOf, tokensOf } from "../../machines/session/usage.js";
import { membersOf } from "../store/members.js";
import type { Store } from "../store/store.js";
import type { Lineage } from "./lineage.js";

const NOTHING: Spending = { tokens: 0, cost: 0 };

const lacksCost = ({ usage = {}, charged }: SessionRecord) => tokensOf(usage) > 0 && !usage.cost && !charged;

/** What the members of one group have spent: a session's descendants, or the sessions that share a budget. */
class Account {
  total = NOTHING;
  readonly #bySession = new Map<string, Spending>();

  /** By session: its agent, while that has reported tokens and no cost. */
  readonly uncosted = new Map<string, string>();

  /** A session's totals never fall, so a report that is late or repeated changes nothing. */
  count(record: SessionRecord) {
    const { id, usage, agent } = record;
    if (lacksCost(record)) this.uncosted.set(id, agent);
    else this.uncosted.delete(id);
    const [before, now] = [this.#bySession.get(id) ?? NOTHING, spendingOf(usage)];
    const added = { tokens: Math.max(0, now.tokens - before.tokens), cost: Math.max(0, now.cost - before.cost) };
    this.#bySession.set(id, sumOf(before, added));
    this.total = sumOf(this.total, added);
  }
}

export interface BudgetsHost {
  store: Store;
  lineage: Lineage;
  /** The session's own `budget`. */
  limitOf(record: SessionRecord): Budget | undefined;
}

/** Counts what sessions spend together, and says which of them a spent budget holds. */
export class Budgets {
  /** By group. */
  readonly #accounts = new Map<string, Account>();
  /** By session or group, and then by agent: those that have worked without reporting tokens. */
  readonly #tokenless = new Map<string, Map<string, { hasCost: boolean }>>();

  constructor(private readonly host: BudgetsHost) {}

  /** Makes known what the session's groups have spent. */
  async read(record: SessionRecord): Promise<void> {
    for (const group of [...groupsOf(record), ...(record.hasDelegated ? [record.id] : [])]) {
      // Those that share a budget may run on other nodes too.
      if (this.#accounts.has(group) && group !== record.sharedBudget?.id) continue;
      const rows = await this.host.store.read(membersOf(group));
      const account = this.#accounts.get(group) ?? new Account();
      this.#accounts.set(group, account);
      for (const row of rows) if (row.record) account.count(row.record);
    }
  }

  /** For a session that has closed or moved away, or a shared budget whose sessions have all closed. */
  forget(group: string): void {
    this.#accounts.delete(group);
    this.#tokenless.delete(group);
  }

  /** By the session and all its descendants. */
  spentBy(record: SessionRecord): Spending {
    return sumOf(spendingOf(record.usage), this.#accounts.get(record.id)?.total ?? NOTHING);
  }

  /** Hears that a session's totals have grown. */
  count(record: SessionRecord): void {
    for (const group of groupsOf(record)) this.#accounts.get(group)?.count(record);
  }

  /** Every budget that covers the session, the outermost first. */
  covering(record: SessionRecord): OwnedBudget[] {
    const line = [...(record.ancestors ?? []).flatMap((id) => this.host.lineage.get(id) ?? []), record];
    const own = line.flatMap((owner) => {
      const limit = this.host.limitOf(owner);
      return limit ? { owner: owner.name, limit } : [];
    });
    return record.sharedBudget ? [record.sharedBudget, ...own] : own;
  }

  /** Whether the session's agent has worked without reporting a cost, for it or for another session of its groups. */
  hasSeenNoCost(record: SessionRecord): boolean {
    const others = groupsOf(record).flatMap((group) => [...(this.#accounts.get(group)?.uncosted.values() ?? [])]);
    return lacksCost(record) || others.includes(record.agent);
  }

  /** Hears that the session's agent has finished work for which it would have reported its usage. */
  noteWork(record: SessionRecord): void {
    const { id, agent, usage = {}, charged } = record;
    const isTokenless = tokensOf(usage) === 0;
    if (isTokenless && this.covering(record).length === 0) return;
    for (const group of [id, ...groupsOf(record)]) {
      const agents = this.#tokenless.get(group);
      if (!isTokenless) agents?.delete(agent);
      else this.#tokenless.set(group, (agents ?? new Map()).set(agent, { hasCost: Boolean(usage.cost ?? charged) }));
    }
  }

  /** What the session's agent did report, if it has worked without reporting tokens, here or in one of its groups. */
  seenWithoutTokens(record: SessionRecord): { hasCost: boolean } | undefined {
    if (tokensOf(record.usage ?? {}) > 0) return undefined;
    return [record.id, ...groupsOf(record)].map((group) => this.#tokenless.get(group)?.get(record.agent)).find(Boolean);
  }

  /** The outermost spent budget that covers the session, if there is one. */
  spentFor(record: SessionRecord): SessionPolicy["spentBudget"] {
    const { id, ancestors = [], sharedBudget: shared } = record;
    const ofShared = shared && whySpent(shared.owner, shared.limit, this.#accounts.get(shared.id)?.total ?? NOTHING);
    if (ofShared) return { group: shared.id, message: ofShared };
    for (const group of [...ancestors, id]) {
      const owner = group === id ? record : this.host.lineage.get(group);
      const limit = owner && this.host.limitOf(owner);
      const message = limit && whySpent(owner.name, limit, this.spentBy(owner));
      if (message) return { group, message };
    }
    return undefined;
  }
}

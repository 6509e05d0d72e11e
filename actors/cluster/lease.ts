import { nodeMachine } from "../../machines/cluster/lease.js";
import { HoldfastError } from "../../machines/errors.js";
import { type Lease, leases } from "../store/cluster.js";
import type { Row, Statement } from "../store/driver.js";
import { type Connections, causeOf, wasRefused } from "../store/postgres.js";
import type { ChartActor } from "../supervisor/chart-actor.js";
import type { Scope } from "../supervisor/scope.js";

const DIVISION_BY_ZERO = "22012";
const CONNECTIONS = 6;

export interface Roster {
  /** The epoch of each node whose lease stands. */
  members: ReadonlyMap<string, number>;
  leader: string | undefined;
}

type Pool = Pick<Connections, "run" | "close">;

export interface MembershipTerms {
  /** A pool of this size, whose statements fail after `deadline`. */
  connect(size: number, deadline?: number): Pool;
  node: string;
  instance: string;
  lease: number;
  /** After each renewal. */
  heard(roster: Roster): void;
  /** Resolves once no agent of this node is running. */
  stopWork(): Promise<void>;
}

/** One epoch of this node: its lease, and the only way in which it reads and commits. */
export class Membership {
  readonly #actor: ChartActor<typeof nodeMachine>;
  #commits = 0;

  static async join(scope: Scope, terms: MembershipTerms): Promise<Membership> {
    // The lease has connections of its own, so that no load can starve it.
    const [work, own] = [terms.connect(CONNECTIONS), terms.connect(2, terms.lease / 5)];
    scope.signal.addEventListener("abort", () => [work.close(), own.close()]);
    const { node, instance, lease } = terms;
    // Another machine's lease on the name is waited out, unless it is renewed.
    for (let firstExpiry: unknown; ; await scope.sleep(lease / 10)) {
      const began = scope.clock.now();
      const joining = [leases.durably, leases.join(node, instance, lease), leases.expiry(node)];
      const [, [joined] = [], [held] = []] = await work.run(joining).catch((error) => {
        throw new HoldfastError("store_failed", `PostgreSQL cannot be reached: ${causeOf(error)}`);
      });
      if (joined) return new Membership(scope, terms, { node, epoch: Number(joined.epoch) }, work, own, began);
      firstExpiry ??= held?.expires_at;
      if (held?.expires_at === firstExpiry) continue;
      const problem = `store.node: another running Holdfast is named ${node}. Give each node its own name.`;
      throw new HoldfastError("state_locked", problem);
    }
  }

  private constructor(
    readonly scope: Scope,
    readonly terms: MembershipTerms,
    private readonly lease: Lease,
    private readonly work: Pool,
    private readonly own: Pool,
    began: number,
  ) {
    const input = { lease: terms.lease, latency: scope.clock.now() - began };
    this.#actor = scope.spawn(nodeMachine, { input, effects: this });
    // Timers skip the time that the host slept. The lease does not.
    scope.clock.onWake((gap) => this.#send(gap > terms.lease / 2 ? "fenced" : "hint"));
  }

  get holdsLease(): boolean {
    return this.#actor.isActive && this.#actor.getSnapshot().matches("running");
  }

  hint(): void {
    this.#send("hint");
  }

  async rows(statement: Statement): Promise<Row[]> {
    return (await this.#whileHeld(() => this.work.run([statement])))[0] ?? [];
  }

  /** For statements that store nothing, and so need no fence. */
  notify(statements: Statement[]): Promise<Row[][]> {
    return this.work.run(statements);
  }

  /**
   * Commits exactly once. When the connection breaks, the same numbered commit is sent again for as long
   * as the lease stands, and the fence tells whether the first one had arrived. One at a time.
   */
  async transact(statements: readonly Statement[]): Promise<void> {
    const number = ++this.#commits;
    if (await this.#whileHeld(() => this.#commit(number, statements))) return;
    this.#send("fenced");
    throw new Error("this node has lost its lease, and is joining again");
  }

  async renew(): Promise<number> {
    const began = this.scope.clock.now();
    const renewal = [leases.durably, leases.renew(this.lease, this.terms.lease), leases.members, leases.leader];
    const [, renewed, ...standing] = await this.own.run(renewal);
    if (!renewed?.length) this.#send("fenced");
    // The lease stands whatever becomes of an election, which the next renewal holds again.
    else this.#elect(standing).catch(() => {});
    return this.scope.clock.now() - began;
  }

  logRenewalFailure({ error }: { error: unknown }): void {
    this.scope.log.warn({ cause: causeOf(error) }, "The lease could not be renewed");
  }

  fail(message: string): void {
    // Once this transition is over, since failing stops the actor.
    queueMicrotask(() => this.scope.fail(new Error(message)));
  }

  stopWork() {
    return this.terms.stopWork();
  }

  async releaseLease(): Promise<void> {
    await this.own.run([leases.release(this.lease)]);
  }

  async stop(): Promise<void> {
    this.#send("close");
    await this.#actor.until((snapshot) => snapshot.matches("closed"));
  }

  /** Tries again across broken connections, so that an outage that the lease survives fails nothing. */
  async #whileHeld<Result>(attempt: () => Promise<Result>): Promise<Result> {
    let cause = "";
    while (this.holdsLease) {
      try {
        return await attempt();
      } catch (error) {
        if (wasRefused(error)) throw error;
        cause = ` (${causeOf(error)})`;
        await this.scope.sleep(this.terms.lease / 50);
      }
    }
    throw new Error(`this node has lost its lease, and joins again as soon as PostgreSQL can be reached${cause}`);
  }

  async #commit(number: number, statements: readonly Statement[]) {
    try {
      await this.work.run([leases.durably, ...statements, leases.fence(this.lease, number)]);
      return true;
    } catch (error) {
      if (!wasRefused(error)) throw error;
      const [[row] = []] = await this.work.run([leases.lastCommit(this.lease)]);
      if (row?.last_commit === number) return true;
      if (error.code !== DIVISION_BY_ZERO) throw error;
      return false;
    }
  }

  /** Tells who is there, and takes the lead if its holder's lease is gone. */
  async #elect(standing: Row[][]) {
    const { holder, ...roster } = readRoster(standing);
    if (this.holdsLease) this.terms.heard(roster);
    if (roster.leader !== undefined) return;
    const claim = [leases.revoke(holder.node), leases.lead(holder, this.lease), leases.members, leases.leader];
    const results = await this.own.run([leases.durably, leases.waitForLocks(this.terms.lease / 20), ...claim]);
    if (this.holdsLease) this.terms.heard(readRoster(results.slice(-2)));
  }

  #send(type: "hint" | "fenced" | "close") {
    this.#actor.send({ type });
  }
}

function readRoster([rows = [], leaders = []]: Row[][]): Roster & { holder: Lease } {
  const [held] = leaders;
  const members = new Map(rows.map(({ id, epoch }) => [String(id), Number(epoch)]));
  const holder = { node: String(held?.node), epoch: Number(held?.epoch) };
  return { members, holder, leader: members.get(holder.node) === holder.epoch ? holder.node : undefined };
}

import { existsSync } from "node:fs";
import { join } from "node:path";
import { BehaviorSubject } from "rxjs";
import type { StoreOptions } from "../../machines/cluster/options.js";
import type { Secrets } from "../secrets.js";
import type { Driver } from "../store/driver.js";
import { Connections, migratePostgres, postgresDriver } from "../store/postgres.js";
import type { Child } from "../supervisor/child.js";
import type { Scope } from "../supervisor/scope.js";
import { Supervisor } from "../supervisor/supervisor.js";
import { Calls } from "./calls.js";
import { instanceOf, nodeName, revealUrl } from "./identity.js";
import { Membership, type Roster } from "./lease.js";
import { Wire } from "./wire.js";

/** This machine's place in a cluster. It stays the same while epochs come and go. */
export class ClusterNode {
  readonly name: string;
  /** Nothing while this node holds no lease. */
  readonly roster = new BehaviorSubject<Roster | undefined>(undefined);
  /** Each is called when the lease is about to go, and resolves once its agents have stopped. */
  readonly stoppers = new Set<() => Promise<unknown>>();
  readonly wire = new Wire(async (statements) => this.#membership().notify(statements));
  readonly calls: Calls;
  readonly driver: Driver = postgresDriver(
    async (statement) => this.#membership().rows(statement),
    async (statements) => this.#membership().transact(statements),
    async () => {},
  );
  readonly #supervisor: Supervisor;
  readonly #lease: Child<Membership>;
  readonly #listener: Child;

  static async open(scope: Scope, options: StoreOptions, stateDir: string, secrets: Secrets): Promise<ClusterNode> {
    const url = revealUrl(options, secrets);
    if (existsSync(join(stateDir, "holdfast.db"))) {
      scope.log.warn(
        { stateDir },
        "The SQLite state here is not used; `holdfast store copy` brings it into an empty database",
      );
    }
    await migratePostgres(url);
    const node = new ClusterNode(scope, options, url, stateDir);
    await Promise.all([node.#lease.started(), node.#listener.started()]);
    node.wire.hint({ type: "members" });
    return node;
  }

  private constructor(scope: Scope, options: StoreOptions, url: string, stateDir: string) {
    const { lease } = options;
    this.name = nodeName(options);
    this.calls = new Calls(scope, this.wire, this.name, this.roster);
    this.#supervisor = new Supervisor(scope, "reverse");
    const backoff = { initial: 100, max: Math.min(2000, lease / 5), jitter: 0.5, stable: lease };
    const stopWork = async () => {
      this.roster.next(undefined);
      await Promise.allSettled([...this.stoppers].map((stop) => stop()));
    };
    const connect = (size: number, deadline?: number) => new Connections(url, size, deadline);
    const terms = { connect, node: this.name, instance: instanceOf(stateDir), lease, stopWork };
    this.#listener = this.#supervisor.add({
      id: "listener",
      backoff,
      start: (scope) => this.wire.listen(scope, url, lease / 4),
    });
    this.#lease = this.#supervisor.add({
      id: "lease",
      startDeadline: 60_000 + lease,
      backoff,
      start: (scope) => Membership.join(scope, { ...terms, heard: (roster) => this.roster.next(roster) }),
    });
    // The first renewal of an epoch comes at once, and tells everything that waits for it.
    this.#lease.actor.subscribe({ next: () => this.#lease.value?.hint(), error: scope.fail });
    scope.subscribe(this.wire.messages, ({ type }) => type === "members" && this.#lease.value?.hint());
  }

  get holdsLease(): boolean {
    return this.#lease.value?.holdsLease ?? false;
  }

  /** Gives up the lease, so that another node takes the lead at once. */
  stop(): Promise<void> {
    return this.#supervisor.stop();
  }

  #membership(): Membership {
    const membership = this.#lease.value;
    if (membership) return membership;
    throw new Error(this.#lease.actor.getSnapshot().context.fault?.message ?? "this node has left the cluster");
  }
}

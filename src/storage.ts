import type { Cluster, Leader } from "../actors/cluster/index.js";
import type { Secrets } from "../actors/secrets.js";
import type { Sessions } from "../actors/session/sessions.js";
import { type OnLost, StateDirectory } from "../actors/store/directory.js";
import type { Driver } from "../actors/store/driver.js";
import { openStore, type Store } from "../actors/store/store.js";
import type { Scope } from "../actors/supervisor/scope.js";
import type { Supervisor } from "../actors/supervisor/supervisor.js";
import type { StoreOptions } from "../machines/cluster/options.js";
import { messageOf } from "../machines/errors.js";
import type { Duties } from "./duties.js";

/** What a system has only on PostgreSQL. */
export interface Clustering {
  /** Of this node. */
  name: string;
  homes(scope: Scope, sessions: Sessions): Cluster;
  lead(scope: Scope, start: (supervisor: Supervisor, store: Store) => Promise<Duties>): Leader<Duties>;
}

export interface Storage {
  store: Store;
  cluster?: Clustering;
  stop?(): Promise<void>;
}

/** SQLite in the state directory, or a cluster's PostgreSQL, whose code is loaded only then. */
export async function openStorage(
  scope: Scope,
  options: StoreOptions,
  local: { stateDir: string; secrets: Secrets; onLost: OnLost; openDriver(stateDir: string, onLost: OnLost): Driver },
): Promise<Storage> {
  async function open(driver: Driver) {
    const store = await openStore(driver);
    scope.defer(() => store.close());
    // The rewrite needs free space. The store works without it, and the next start tries again.
    await driver.allowShrinking?.().catch((error) => {
      scope.log.warn({ cause: messageOf(error) }, "The store cannot shrink until a later start");
    });
    return store;
  }
  if (options.url === undefined) return { store: await open(local.openDriver(local.stateDir, local.onLost)) };

  const { Cluster, ClusterNode, Leader } = await import("../actors/cluster/index.js");
  const directory = new StateDirectory(local.stateDir, local.onLost);
  scope.defer(() => directory.release());
  const node = await ClusterNode.open(scope, options, local.stateDir, local.secrets);
  const store = await open(node.driver);
  const cluster: Clustering = {
    name: node.name,
    homes: (scope, sessions) => new Cluster(scope, node, sessions),
    lead: (scope, start) => new Leader(scope, node, options.lease, store, start),
  };
  return { store, cluster, stop: () => store.close().then(() => node.stop()) };
}

import type { Home } from "../../machines/cluster/move.js";
import type { Moved } from "../../machines/cluster/options.js";
import { HoldfastError } from "../../machines/errors.js";
import { agentOptionsOf } from "../../machines/options.js";
import { lastsOneTurn } from "../../machines/session/lifetime.js";
import { hasLeftConversation } from "../session/left-conversation.js";
import type { Sessions } from "../session/sessions.js";
import { clusterWrites } from "../store/cluster.js";
import { sessionReads } from "../store/sessions.js";
import type { MoveCalls } from "./move.js";
import type { ClusterNode } from "./node.js";

/** This node's part in moves: it gives sessions up, and receives them. */
export class HandOvers implements MoveCalls {
  /** By session id: hand-overs under way, during which the session cannot wake. */
  readonly leaving = new Map<string, Promise<unknown>>();
  readonly handOver: MoveCalls["handOver"];
  readonly receive: MoveCalls["receive"];

  constructor(
    private readonly node: ClusterNode,
    private readonly sessions: Sessions,
    /** Takes up the work that this node has now, and lets go of the rest. */
    private readonly reconcile: () => Promise<void>,
  ) {
    this.handOver = node.calls.define("handOver", ({ session, to }) => this.#giveUp(session, to));
    this.receive = node.calls.define("receive", (session) => this.#receive(session));
  }

  async #giveUp(session: string, to: Home) {
    const { registry, services } = this.sessions;
    if (this.leaving.has(session)) throw new HoldfastError("identity_conflict", "The session is being moved already.");
    const rehome = () => services.store.commit(clusterWrites.rehome(session, this.node.name, to));
    const left = registry.unload(session).then(rehome);
    this.leaving.set(session, Promise.allSettled([left]));
    try {
      await left;
    } finally {
      this.leaving.delete(session);
      await this.reconcile();
    }
  }

  async #receive(session: string): Promise<Moved["conversation"]> {
    const { registry, services } = this.sessions;
    const record = (await services.store.read(sessionReads.byId(session)))?.record;
    // A session that does not come up says why itself.
    registry.wake(session).catch(() => {});
    void this.reconcile();
    const agent = record && agentOptionsOf(services.options(), record.agent);
    if (!record?.conversation || !agent || lastsOneTurn(record)) return "none";
    // An in-process agent gets its history from the store.
    if (agent.run) return "kept";
    if (await hasLeftConversation(services.store, record, agent)) return "lost";
    const found = await services.pool.discover(record.agent, agent, record.cwd, record.conversation);
    return found.some(({ id }) => id === record.conversation) ? "kept" : "lost";
  }
}

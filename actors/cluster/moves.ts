import { type Moved, MoveOptions } from "../../machines/cluster/options.js";
import { HoldfastError } from "../../machines/errors.js";
import { parse } from "../../machines/values.js";
import { isDeclared } from "../session/services.js";
import { closedError } from "../session/session-logic.js";
import { clusterWrites } from "../store/cluster.js";
import { sessionReads } from "../store/sessions.js";
import type { Call } from "./calls.js";
import type { Cluster } from "./cluster.js";

interface Place {
  home: string;
  cwd: string;
}

/** Changes a session's home. Nothing else ever does: an expired lease leaves a session where it is. */
export class Moves {
  /** By session id: hand-overs under way on this node, during which the session cannot wake. */
  readonly leaving = new Map<string, Promise<unknown>>();
  readonly #handOver: Call<{ session: string; to: Place }, void>;
  readonly #receive: Call<string, Moved["conversation"]>;

  constructor(private readonly cluster: Cluster) {
    this.#handOver = cluster.node.calls.define("handOver", ({ session, to }) => this.#letGo(session, to));
    this.#receive = cluster.node.calls.define("receive", (session) => this.#welcome(session));
  }

  async move(name: string, input: MoveOptions): Promise<Moved> {
    const { node, cwd, force } = parse(MoveOptions, input, "move options");
    const { cluster } = this;
    const session = await cluster.sessions.get(name);
    const route = session && (await cluster.route(session.id));
    if (!route) throw new HoldfastError("not_found", `There is no session named ${name}.`);
    const { id, home: from = "", agent, queue, record } = route.row;
    if (queue === "closed") throw closedError(record ?? route.row);
    // A worker never runs again, so taking it from a dead home only ends it, and needs no directory.
    const isWorker = record?.origin === "scheduled";
    if (isWorker && route.isUp)
      throw new HoldfastError("invalid_argument", `${name} is a scheduled run, which ends where it began.`);
    const to = isWorker
      ? await cluster.nodesUp(node).then(() => ({ home: node, cwd: route.row.cwd }))
      : await cluster.place({ agent, cwd: cwd ?? route.row.cwd, node });
    if (record?.origin === "declared" && isDeclared(cluster.sessions.services, record.name) && to.cwd !== record.cwd) {
      const problem = `${name} is declared in the configuration, so it needs the directory ${record.cwd} on every home.`;
      throw new HoldfastError("declared_session", problem);
    }
    const { drain, control, start } = cluster.sessions.services.options().timeouts;
    const isThere = to.home === from && to.cwd === route.row.cwd;
    if (!isThere && !(route.isUp && (await this.#askToLetGo(from, id, to, drain + control)))) {
      if (force) await cluster.store.commit(...clusterWrites.seize(id, from, to));
      else {
        const risk = "If it is only frozen or cut off, its agent may still be running";
        throw new HoldfastError(
          "node_down",
          `The node ${from} cannot be reached. ${risk}; use --force to move ${name} all the same.`,
        );
      }
    }
    if ((await cluster.store.read(sessionReads.byId(id)))?.home !== to.home) {
      throw new HoldfastError(
        "identity_conflict",
        `${name} was not moved, because its home changed or came back meanwhile. Try again.`,
      );
    }
    return {
      from,
      to: to.home,
      conversation: await this.#receive(to.home, id, start + control).catch(() => "unknown" as const),
    };
  }

  /** False if its lease lapsed before it answered. */
  async #askToLetGo(home: string, session: string, to: Place, deadline: number): Promise<boolean> {
    try {
      await this.#handOver(home, { session, to }, deadline);
      return true;
    } catch (error) {
      if ((await this.cluster.route(session))?.isUp !== false) throw error;
      return false;
    }
  }

  /** The session stops as it would at a shutdown, and only then gets its new home. */
  async #letGo(session: string, to: Place) {
    const { sessions, store, node } = this.cluster;
    if (this.leaving.has(session)) throw new HoldfastError("identity_conflict", "The session is being moved already.");
    const left = sessions.registry
      .unload(session)
      .then(() => store.commit(clusterWrites.rehome(session, node.name, to)));
    this.leaving.set(
      session,
      left.catch(() => {}),
    );
    try {
      await left;
    } finally {
      this.leaving.delete(session);
      await this.cluster.reconcile();
    }
  }

  async #welcome(session: string): Promise<Moved["conversation"]> {
    const { pool, options, store } = this.cluster.sessions.services;
    const record = (await store.read(sessionReads.byId(session)))?.record;
    this.cluster.wake(session);
    void this.cluster.deposits.collectOrLog(session);
    const agent = record && options().agents[record.agent];
    if (!record?.conversation || !agent || record.origin === "scheduled") return "none";
    // An in-process agent gets its history from the store.
    if (agent.run) return "kept";
    const found = await pool.discover(record.agent, agent, record.cwd, record.conversation);
    return found.some(({ id }) => id === record.conversation) ? "kept" : "lost";
  }
}

import { merge } from "rxjs";
import { ASKER } from "../../machines/agent/asker.js";
import { type Moved, MoveOptions, type NodeStatus } from "../../machines/cluster/options.js";
import { chooseHome, type Offer } from "../../machines/cluster/placement.js";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import { chooseAgent } from "../../machines/options.js";
import { closedError, lastsOneTurn } from "../../machines/session/lifetime.js";
import type { SessionSummary } from "../../machines/session/status.js";
import { parse } from "../../machines/values.js";
import type { Workspace } from "../../machines/workspace/worktree.js";
import type { Actors } from "../observe/api.js";
import type { Homes, NodeActors, Wanted } from "../session/homes.js";
import { workspaceHere } from "../session/homes.js";
import { isDeclared } from "../session/services.js";
import type { Sessions } from "../session/sessions.js";
import { clusterReads } from "../store/cluster.js";
import { type SessionRow, sessionReads } from "../store/sessions.js";
import type { Scope } from "../supervisor/scope.js";
import { type Call, isAbsence, POLL_DEADLINE } from "./calls.js";
import { Deposits } from "./deposits.js";
import { HandOvers } from "./hand-overs.js";
import { shareActors } from "./inspection.js";
import { move } from "./move.js";
import type { ClusterNode } from "./node.js";
import { RemoteCommands } from "./remote-commands.js";
import { RemoteFiles } from "./remote-files.js";
import { shareStreams } from "./remote-follow.js";
import { RemoteShell } from "./remote-shell.js";

type Activity = Pick<SessionSummary, "id" | "state" | "queued" | "needs" | "since">;

/** Sessions across several nodes. Each runs only on its home, and any node can reach it. */
export class Cluster implements Homes {
  readonly deposits: Deposits;
  readonly #handOvers: HandOvers;
  readonly #remote: RemoteCommands;
  readonly #files: RemoteFiles;
  readonly #shell: RemoteShell;
  readonly #offer: Call<Wanted, Workspace & { running: number }>;
  readonly #activity: Call<null, Activity[]>;
  /** By node: how many sessions this node has ever placed there. */
  readonly #placed = new Map<string, number>();

  constructor(
    readonly scope: Scope,
    readonly node: ClusterNode,
    readonly sessions: Sessions,
  ) {
    this.deposits = new Deposits(scope, node, sessions);
    this.#handOvers = new HandOvers(node, sessions, () => this.reconcile());
    this.#remote = new RemoteCommands(node, sessions, this.deposits, (id) => this.route(id));
    this.#files = new RemoteFiles(node, sessions, () => this.nodes());
    this.#shell = new RemoteShell(scope, node, sessions.services, (name) => this.nodesUp(name));
    this.#activity = node.calls.define("activity", () => this.#activityHere());
    const abandon = () => sessions.registry.abandonAll(new Error("This node has lost its lease in PostgreSQL."));
    node.stoppers.add(abandon);
    scope.defer(() => node.stoppers.delete(abandon));
    this.#offer = node.calls.define("offer", async (wanted) => {
      sessions.registry.assertRunning();
      if (wanted.agent !== ASKER) chooseAgent(sessions.services.options().agents, wanted.agent);
      return {
        ...(await workspaceHere(sessions.services.stateDir, wanted)),
        running: this.#activityHere().filter(({ state }) => state === "running").length,
      };
    });
  }

  /** Once the declared sessions are bound, so that nothing wakes on the wrong settings. */
  begin(): void {
    const { node, scope, sessions } = this;
    shareStreams(scope, node, sessions.services);
    scope.subscribe(node.wire.messages, (message) => {
      if (message.type === "deposit" && message.to === node.name) void this.deposits.collectOrLog(message.session);
    });
    scope.subscribe(merge(node.roster, node.wire.connected), () => void this.reconcile());
  }

  get here(): string {
    return this.node.name;
  }

  get store() {
    return this.sessions.services.store;
  }

  assertHere({ id, name, home }: SessionRow): void {
    if (home !== this.here || this.#handOvers.leaving.has(id)) {
      throw new HoldfastError("session_moved", `${name} has moved to another node. Try again.`);
    }
    if (!this.node.holdsLease)
      throw new HoldfastError("store_failed", "This node has lost its lease in PostgreSQL, and is joining again.");
  }

  async route(id: string) {
    await this.#handOvers.leaving.get(id);
    const route = await this.store.read(clusterReads.route(id));
    return route && { ...route, isHere: route.row.home === this.here };
  }

  async place(wanted: Wanted, declaration?: string): Promise<{ home: string } & Workspace> {
    // Nodes start in any order. A declared session waits for the one that it names, with whatever is sent to it.
    // Only its home can plan a worktree, so such a session is created once that is up.
    if (declaration && !wanted.worktreeFor && wanted.node && wanted.node !== this.here) {
      return this.place(wanted).catch(() => ({ home: wanted.node ?? "", cwd: wanted.cwd }));
    }
    const placedBefore = new Map(this.#placed);
    const asked = await this.nodesUp(wanted.node);
    const refuse = (error: unknown) => {
      // A node that is stopping or was killed counts as up for a while, and its caller may want to wait for it.
      if (wanted.node && isAbsence(error)) throw new HoldfastError("node_down", `node: ${error.message}`);
      return { refusal: messageOf(error) };
    };
    const offerOf = async ({ node, sessions }: NodeStatus): Promise<Offer> => ({
      ...{ node, sessions },
      ...(await this.#offer(node, wanted, POLL_DEADLINE).catch(refuse)),
    });
    // The offers do not count what was placed meanwhile, and a burst of new sessions would all go to one node.
    const offers = (await Promise.all(asked.map(offerOf))).map((offer) => {
      const since = (this.#placed.get(offer.node) ?? 0) - (placedBefore.get(offer.node) ?? 0);
      return "cwd" in offer ? { ...offer, running: offer.running + since } : offer;
    });
    const place = chooseHome(offers);
    this.#placed.set(place.home, (this.#placed.get(place.home) ?? 0) + 1);
    return place;
  }

  nodes(): Promise<NodeStatus[]> {
    return this.store.read(clusterReads.nodes(this.here));
  }

  /** All that are up, or the named one. */
  async nodesUp(name?: string): Promise<NodeStatus[]> {
    const all = await this.nodes();
    const up = all.filter(({ up }) => up);
    const named = up.filter(({ node }) => node === (name ?? node));
    if (named.length > 0) return named;
    const others = `These are up: ${up.map(({ node }) => node).join(", ")}.`;
    if (all.some(({ node }) => node === name)) throw new HoldfastError("node_down", `node: ${name} is down. ${others}`);
    throw new HoldfastError("no_node", `node: there is no node named ${name}. ${others}`);
  }

  async move(name: string, options: MoveOptions): Promise<Moved> {
    const { node, cwd, force = false } = parse(MoveOptions, options, "move options");
    const session = await this.sessions.get(name);
    const route = session && (await this.route(session.id));
    if (!route) throw new HoldfastError("not_found", `There is no session named ${name}.`);
    const { row, isUp } = route;
    if (row.queue === "closed") throw closedError(row.record ?? row);
    // A worker never runs again, so taking it from a dead home only ends it, and needs no directory.
    const isWorker = lastsOneTurn(row.record);
    if (isWorker && isUp)
      throw new HoldfastError("invalid_argument", `${name} is a scheduled run, which ends where it began.`);
    if (row.record?.worktree && !isWorker && (node !== row.home || cwd !== undefined)) {
      const problem = `${name} has a worktree on ${row.home}, which cannot move. Merge its work, and start a session on ${node}.`;
      throw new HoldfastError("invalid_argument", problem);
    }
    const below = await this.sessions.trees.descendants(row.id);
    if (row.record?.ancestors)
      throw new HoldfastError("invalid_argument", `${name} is a child, and stays on the node of its parent.`);
    if (isUp && below.length > 0)
      throw new HoldfastError(
        "invalid_argument",
        `${name} has open children, and a tree has one home. Close them first.`,
      );
    const to = isWorker
      ? await this.nodesUp(node).then(() => ({ home: node, cwd: row.cwd }))
      : await this.place({ agent: row.agent, cwd: cwd ?? row.cwd, node });
    if (row.record?.origin === "declared" && isDeclared(this.sessions.services, row.name) && to.cwd !== row.cwd) {
      const problem = `${name} is declared in the configuration, so it needs the directory ${row.cwd} on every home.`;
      throw new HoldfastError("declared_session", problem);
    }
    const { drain, control, start } = this.sessions.services.options().timeouts;
    const deadlines = { handOverDeadline: drain + control, arrivalDeadline: start + control };
    const plan = { id: row.id, name, from: { home: row.home ?? "", cwd: row.cwd }, to, isUp, force, ...deadlines };
    // From a home that is down, the children go first, so that a repeat finishes what a failure left.
    for (const child of below) {
      const { home = "", cwd } = (await this.route(child.id))?.row ?? row;
      const places = { from: { home, cwd }, to: { home: to.home, cwd: cwd === row.cwd ? to.cwd : cwd } };
      if (home !== to.home)
        await move(this.scope, this.store, this.#handOvers, { ...plan, id: child.id, name: child.name, ...places });
    }
    return move(this.scope, this.store, this.#handOvers, plan);
  }

  share(actors: Actors): (node: string | undefined) => NodeActors {
    return shareActors(this.scope, this.node, (name) => this.nodesUp(name), actors);
  }

  readonly carry: Homes["carry"] = (...call) => this.#remote.carry(...call);
  readonly status: Homes["status"] = (...call) => this.#remote.status(...call);
  readonly turn: Homes["turn"] = (...call) => this.#remote.turn(...call);
  readonly fetchFile: Homes["fetchFile"] = (...call) => this.#files.fetch(...call);
  readonly sweepFiles: Homes["sweepFiles"] = (before) => this.#files.sweep(before);
  readonly reach: Homes["reach"] = (node) => this.#shell.reach(node);
  readonly runOn: Homes["runOn"] = (...call) => this.#shell.run(...call);
  readonly turns: Homes["turns"] = (...call) => this.deposits.page(...call);

  async complete(listed: SessionSummary[]): Promise<SessionSummary[]> {
    const [nodes, backlogs] = await Promise.all([this.nodes(), this.store.read(clusterReads.backlogs())]);
    const answered = new Set<string | undefined>();
    const live = new Map<string, Activity>();
    const ask = async ({ node }: NodeStatus) => {
      for (const activity of await this.#activity(node, null, POLL_DEADLINE)) live.set(activity.id, activity);
      answered.add(node);
    };
    await Promise.allSettled(nodes.filter(({ up }) => up).map(ask));
    return listed.map((session) => {
      if (!answered.has(session.node) && session.state !== "closed")
        return { ...session, state: "parked", needs: "parked", queued: backlogs.get(session.id) ?? 0 };
      const activity = live.get(session.id);
      // What the row says of needs is outdated, also where the home's answer has none.
      const { needs: _, ...stored } = session;
      return activity ? { ...stored, ...activity } : session;
    });
  }

  /** Catches up with whatever hints did not say: work that was moved here or deposited, and turns that were moved away. */
  async reconcile(): Promise<void> {
    const { registry, declared, services } = this.sessions;
    if (!this.node.holdsLease || !registry.isRunning) return;
    try {
      // Another node may have created the session meanwhile, or the node that it needs may have come up.
      if (services.problems.size > 0) await declared.ensureAll();
      void this.deposits.collectAll();
      this.sessions.port.arrivals.next();
      await Promise.all([this.#wakeWork(), this.#settleOrphanedFeeds()]);
    } catch (error) {
      if (!this.node.holdsLease || !registry.isRunning) return;
      this.scope.log.warn({ cause: messageOf(error) }, "Looking for work failed");
    }
  }

  /** A session that does not come up says why itself. */
  wake(id: string): void {
    if (this.node.holdsLease && !this.#handOvers.leaving.has(id)) this.sessions.registry.wake(id).catch(() => {});
  }

  /** Only sessions with turns: waking a worker that is just being created would end it. */
  async #wakeWork() {
    const { views } = this.sessions.services;
    for (const id of await this.store.read(clusterReads.sessionsWithWork(this.here))) if (!views.get(id)) this.wake(id);
  }

  /** Turns that somebody may be waiting for, though their session has moved away or lost its actor with the lease. */
  async #settleOrphanedFeeds() {
    const { registry } = this.sessions;
    const { feeds } = this.sessions.services;
    const unattended = new Set(
      feeds
        .list()
        .map(({ source }) => source.sessionId)
        .filter((id) => !registry.live(id)),
    );
    for (const id of unattended) {
      if ((await this.store.read(sessionReads.byId(id)))?.home === this.here) {
        // Waking announces the outcomes that were stored as the lease went.
        if (feeds.list(id).length > 0) this.wake(id);
        continue;
      }
      await registry.unload(id);
      for (const feed of feeds.list(id)) {
        feeds.remove(id, feed.source.turn);
        feed.detach();
      }
    }
  }

  #activityHere(): Activity[] {
    const busy = this.sessions.services.views.busy();
    return busy.map(({ id, state, queued, needs, since }) => ({ id, state, queued, since, ...(needs && { needs }) }));
  }
}

import { HoldfastError } from "../../machines/errors.js";
import type { Caller } from "../../machines/session/caller.js";
import { assertSeen, type Command, isForWorkspace, type SendCommand } from "../../machines/session/commands.js";
import { closedError, lastsOneTurn } from "../../machines/session/lifetime.js";
import { describeWait, explain, type SessionStatus } from "../../machines/session/status.js";
import type { ApplyHere, CommandOptions, FoundTurn, Taken } from "../session/homes.js";
import type { KnownSession } from "../session/known-session.js";
import type { Sessions } from "../session/sessions.js";
import { newTurnId } from "../session/turn-id.js";
import { clusterReads, clusterWrites, type Route } from "../store/cluster.js";
import { sessionReads } from "../store/sessions.js";
import { turnReads } from "../store/turns.js";
import { type Call, POLL_DEADLINE } from "./calls.js";
import type { Deposits } from "./deposits.js";
import type { ClusterNode } from "./node.js";

/** Carries commands to a session's home: a prompt through the store, and a signal as a call. */
export class RemoteCommands {
  readonly #command: Call<{ id: string; command: Command; caller: Caller }, unknown>;
  readonly #status: Call<string, SessionStatus | undefined>;

  constructor(
    private readonly node: ClusterNode,
    private readonly sessions: Sessions,
    private readonly deposits: Deposits,
    private readonly routeOf: (id: string) => Promise<Route | undefined>,
  ) {
    const { port, services } = sessions;
    const find = async (id: string) => {
      const row = await services.store.read(sessionReads.byId(id));
      return row && port.know(row);
    };
    this.#command = node.calls.define("command", async ({ id, command: carried, caller }) => {
      // A cancel binds to the running turn on arrival, before anything is awaited.
      const running = sessions.registry.live(id)?.context.run?.turn.id;
      const command = carried.type === "cancel" ? { turn: running, ...carried } : carried;
      const session = await find(id);
      return session && (await port.command(session, command, caller, { isCarried: true })).done;
    });
    this.#status = node.calls.define("status", async (id) => {
      const session = await find(id);
      return session && this.status(session, () => port.statusHere(session), true);
    });
  }

  async carry(session: KnownSession, given: Command, caller: Caller, apply: ApplyHere, options: CommandOptions) {
    const route = await this.#route(session, options.isCarried);
    const command = given.type === "cancel" ? { next: route?.firstDeposit, ...given } : given;
    if (route && route.row.home !== this.node.name) {
      if (command.type === "send") return { turn: await this.#deposit(session, route, command) };
      options.signal?.throwIfAborted();
      return route.isUp ? this.#call(session, route, command, caller) : this.#applyWithoutHome(route, command, apply);
    }
    // Prompts that other nodes have acknowledged go first, but no deposit holds up the end of a running turn.
    const isUrgent = command.type === "pause" && this.sessions.registry.live(session.id)?.context.run;
    if (route?.firstDeposit && !isUrgent)
      await (command.type === "send" ? this.deposits.collect(session.id) : this.deposits.collectOrLog(session.id));
    return apply(command);
  }

  async turn(session: KnownSession, id: string, local: () => Promise<FoundTurn | undefined>) {
    const route = await this.#route(session);
    if (route && route.row.home !== this.node.name)
      return (await this.#store.read(clusterReads.isAccepted(session.id, id))) ? { id } : undefined;
    if (route?.firstDeposit) await this.deposits.collect(session.id);
    return local();
  }

  async status(session: KnownSession, local: () => Promise<SessionStatus>, isCarried = false): Promise<SessionStatus> {
    const route = await this.#route(session, isCarried);
    const { home = this.node.name, queue } = route?.row ?? {};
    if (route?.firstDeposit && home === this.node.name) await this.deposits.collectOrLog(session.id);
    if (!route || home === this.node.name || (queue === "closed" && !route.isUp)) return local();
    try {
      if (!route.isUp) throw homeIsDown(route);
      return (await this.#status(home, session.id, POLL_DEADLINE)) ?? (await local());
    } catch (error) {
      if (!(error instanceof HoldfastError && error.code === "node_down")) throw error;
      // The turn that was running when its home went will not run again.
      const [known, queue] = await Promise.all([local(), this.#store.read(clusterReads.waitingIn(session.id))]);
      const now = this.sessions.clock.now();
      const { timeouts } = this.sessions.services.options();
      const since = Math.min(now, route.lapsedAt || now);
      const wait = describeWait("node", { name: known.name, timeouts, since, subject: known.node });
      const { code, message } = error;
      const view = { ...known, state: "parked" as const, queued: queue.length, queue, wait, error: { code, message } };
      return { ...view, needs: "parked", since, explanation: explain(view, now) };
    }
  }

  get #store() {
    return this.sessions.services.store;
  }

  async #route(session: KnownSession, isCarried = false) {
    const route = await this.routeOf(session.id);
    if (route && isCarried) this.sessions.homes.assertHere(route.row);
    if (route && route.row.home !== this.node.name) session.resting = route.row;
    return route;
  }

  async #deposit(session: KnownSession, { row, isUp }: Route, command: SendCommand): Promise<FoundTurn> {
    const { prompt, id: given, mode = "queue" } = command;
    const acceptedAt = this.sessions.clock.now();
    const id = given ?? newTurnId(acceptedAt);
    if (given !== undefined && (await this.#store.read(clusterReads.isAccepted(row.id, id))))
      return { id, isRepeat: true };
    if (command.seenTurn !== undefined) assertSeen(command, (await this.sessions.port.status(session)).turn);
    // A worker ends with its home, and so would only cancel the prompt.
    if (!isUp && lastsOneTurn(row.record)) throw closedError(row.record ?? row);
    await this.deposits.make(row, { id, mode, prompt, acceptedAt });
    return { id };
  }

  /** The answer is the only sign that the home has taken the signal, so later commands wait for it. */
  async #call(session: KnownSession, { row }: Route, command: Command, caller: Caller): Promise<Taken> {
    const deadline = this.sessions.services.options().timeouts.control;
    const result = await this.#command(row.home ?? "", { id: row.id, command, caller }, deadline);
    if (command.type === "rename") await this.#route(session);
    return { done: Promise.resolve(result) };
  }

  /** A command that cannot concern an agent needs no home. */
  async #applyWithoutHome(route: Route, command: Command, apply: ApplyHere): Promise<Taken> {
    const { id, name, home = "", cwd, queue, record } = route.row;
    if (isForWorkspace(command)) throw homeIsDown(route);
    if (queue === "closed") return {};
    if (command.type === "cancel" && command.turn) {
      const cancel = clusterWrites.cancelWhileDown(id, home, command.turn, this.sessions.clock.now());
      await this.#store.commit(...cancel).catch(async (error) => {
        if ((await this.routeOf(id))?.row.home === home) throw error;
        throw new HoldfastError("session_moved", `${name} has moved to another node. Try again.`);
      });
      this.sessions.services.hints.publish(id, { type: "turn", turn: command.turn });
      if ((await this.#store.read(turnReads.outlineOf(id, command.turn)))?.hasEnded) return {};
    }
    const closesWorker = command.type === "close" && lastsOneTurn(record);
    if (!closesWorker || (await this.#store.read(turnReads.outline(id, 0))).some(({ hasEnded }) => !hasEnded))
      throw homeIsDown(route);
    await this.#store.commit(...clusterWrites.seize(id, home, { home: this.node.name, cwd }));
    return apply(command);
  }
}

const homeIsDown = ({ row: { name, home } }: Route) =>
  new HoldfastError(
    "node_down",
    `The home of ${name}, the node ${home}, is down. Its queue is kept. Wait for it, or use \`holdfast move ${name} NODE --force\`.`,
  );

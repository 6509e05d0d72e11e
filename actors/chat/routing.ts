import { hash } from "node:crypto";
import type { Address } from "../../machines/chat/inbound.js";
import { mayFollowUp } from "../../machines/chat/reach.js";
import type { Route } from "../../machines/chat/records.js";
import { findName, joinIds, ownSessionName, readPrefix } from "../../machines/chat/routing.js";
import { noSession, onlyForOwners, outOfReach, replacedText, undeclared } from "../../machines/chat/wording.js";
import { HoldfastError } from "../../machines/errors.js";
import type { Caller } from "../../machines/session/caller.js";
import { closedError, lastsOneTurn } from "../../machines/session/lifetime.js";
import type { SessionStatus } from "../../machines/session/status.js";
import { Name } from "../../machines/values.js";
import { canonical } from "../paths.js";
import { isUnfitDefault } from "../session/default-directory.js";
import type { SessionHandle } from "../session/handle.js";
import { inboxReads, routeReads, routeWrites } from "../store/chat.js";
import { outboxReads } from "../store/chat-outbox.js";
import type { PlatformContext } from "./context.js";
import type { StoredMessage } from "./stored-message.js";

/** Finds the session that a message in one chat or thread is meant for. */
export class Router {
  /** Every session that the router gives takes commands in this name. */
  readonly caller: Caller;
  /** Without a sender, the platform itself speaks, about whatever the chat uses. */
  readonly isOwner: boolean;

  constructor(
    private readonly platform: PlatformContext,
    readonly address: Address,
    private readonly sender?: string,
  ) {
    this.caller = { kind: "chat", platform: platform.name, sender };
    const { owners } = platform.options;
    this.isOwner = sender === undefined ? owners.length > 0 : owners.includes(sender);
  }

  route(): Promise<Route> {
    return this.platform.core.store.read(routeReads.of(this.platform.name, this.address));
  }

  /** The change that remembers this, for the caller to commit. */
  setting<Field extends keyof Route>(field: Field, value: Route[Field]) {
    return routeWrites.set(this.platform.name, this.address, field, value);
  }

  /** The session that the message names, else the one whose answer it replies to, else the chat's. Creates nothing. */
  async find(route: Route, message?: StoredMessage): Promise<SessionHandle | undefined> {
    if (message?.intent.session) return this.named(message.intent.session);
    const addressee = await this.existing(readPrefix(message?.record.message.text ?? "").typed);
    // Anywhere else, the prompt would run without the context that its sender counts on.
    if (addressee) throw new HoldfastError("not_found", this.#outOfReach(addressee));
    const { replyTo, thread } = message?.record.message ?? {};
    // Everything in a thread replies to its root, so a choice made inside the thread has to win.
    const isFree = replyTo && !(replyTo === thread && route.chosen);
    const answering = isFree ? await this.#repliedTo(replyTo, route) : undefined;
    if (answering) return answering;
    const chosen = route.chosen ?? this.platform.options.session;
    return chosen ? this.named(chosen) : this.offered(route.own, route);
  }

  async findOrCreate(route: Route, message: StoredMessage): Promise<SessionHandle> {
    const found = await this.find(route, message);
    if (found) return found;
    const { name, options, core, outbox } = this.platform;
    const { chat, thread } = this.address;
    const digest = hash("sha256", joinIds(name, chat, thread)).slice(0, 12);
    const place = {
      agent: options.agent,
      cwd: options.cwd,
      worktree: options.worktree,
      setup: options.setup,
    };
    const ownName = ownSessionName(name, this.address, digest);
    // A session that was made with other settings makes way, and finishes the work that it has.
    const earlier = await this.open(route.own);
    if (earlier?.name === ownName) await earlier.rename(`${ownName.slice(0, 119)}_${earlier.id.slice(0, 8)}`);
    const session = await core.sessions.open(ownName, place, "chat");
    const notice = earlier ? [message.post("replaced", replacedText(earlier.name), { silent: true })] : [];
    await outbox.put(notice, this.setting("own", session.id));
    return session.as(this.caller);
  }

  async get(nameOrId: string): Promise<SessionHandle | undefined> {
    return (await this.platform.core.sessions.get(nameOrId))?.as(this.caller);
  }

  /** Undefined unless the configuration still offers the session: it is declared, or is what a chat would get today. */
  offered(id: string | undefined, route: Route): Promise<SessionHandle | undefined> {
    const { sessions } = this.platform.core.options();
    // A damaged session has no origin, and reports the damage when it is used.
    return this.open(
      id,
      (status) => !status.origin || Object.hasOwn(sessions, status.name) || this.#isCurrent(status, route),
    );
  }

  /** Undefined if the session is closed or gone, or does not fit. */
  async open(id: string | undefined, fits = (_: SessionStatus) => true): Promise<SessionHandle | undefined> {
    const session = id ? await this.get(id) : undefined;
    const status = await session?.statusHere();
    if (!status || status.state === "closed" || !fits(status)) return undefined;
    // A session that is being closed shows as cancelling, but has given up its name.
    return status.state !== "cancelling" || (await this.get(status.name))?.id === id ? session : undefined;
  }

  async declared(name: string): Promise<SessionHandle> {
    const session = Object.hasOwn(this.platform.core.options().sessions, name) && (await this.get(name));
    if (session) return session;
    throw new HoldfastError("not_found", await this.whyUnusable(name));
  }

  /** A declared session, or for an owner any that is open. */
  async named(typed: string): Promise<SessionHandle> {
    const declared = findName(typed, Object.keys(this.platform.core.options().sessions));
    if (declared || !this.isOwner) return this.declared(declared ?? typed);
    const name = await this.existing(typed);
    const session = name && (await this.get(name));
    if (session) return session;
    throw new HoldfastError("not_found", noSession(typed));
  }

  /** Whether the session is here only through an owner or a notice, and so beyond the other senders' reach. */
  async isForOwners({ id, name }: SessionHandle): Promise<boolean> {
    const { name: platform, options, core } = this.platform;
    const { sessions, notify } = core.options();
    const { chat } = this.address;
    const isNotified = notify?.platform === platform && notify.chat === chat;
    if ((options.owners.length === 0 && !isNotified) || Object.hasOwn(sessions, name)) return false;
    return !(await core.store.read(routeReads.owns(platform, chat, id)));
  }

  /** The session behind an answer, a prompt or a notice. A reply that cannot reach it must not run elsewhere. */
  async #repliedTo(message: string, route: Route): Promise<SessionHandle | undefined> {
    const id = await this.#sessionBehind(message);
    const session = id ? await this.get(id) : undefined;
    if (!session || !(await this.isForOwners(session))) return this.offered(id, route);
    const status = await session.statusHere();
    const { notify } = this.platform.core.options();
    const isEntitled = mayFollowUp(this.platform, notify, this.address.chat, this.sender ?? "");
    if (isEntitled && status.state !== "closed") return session;
    // What a chat or a schedule has left behind is only quoted, as it is for every sender.
    if (status.origin === "chat" || lastsOneTurn(status)) return undefined;
    throw isEntitled ? closedError(status) : new HoldfastError("not_found", onlyForOwners(session.name));
  }

  #outOfReach(name: string): string {
    return this.platform.options.owners.length > 0 && !this.isOwner ? onlyForOwners(name) : outOfReach(name);
  }

  /** For a name that is not declared. */
  async whyUnusable(typed: string): Promise<string> {
    const name = await this.existing(typed);
    return name ? this.#outOfReach(name) : undeclared(typed, Object.keys(this.platform.core.options().sessions));
  }

  /** The name of the open session that a sender may mean by this word. */
  async existing(typed: string): Promise<string | undefined> {
    // Most messages name none, and a failed parse builds an error.
    const name = typed ? Name.safeParse(typed).data : undefined;
    return name && this.platform.core.sessions.nameLike(name);
  }

  #isCurrent({ id, origin, agent, cwd: place, worktree, node }: SessionStatus, { own }: Route): boolean {
    const { options, core } = this.platform;
    if ((origin !== "chat" && id !== own) || agent !== core.sessions.agentFor(options.agent)) return false;
    if ((worktree !== undefined) !== (options.worktree ?? false)) return false;
    const cwd = worktree?.source ?? place;
    // Only a session's own node can resolve its directory.
    if (node !== core.sessions.homes.here) return true;
    return options.cwd ? cwd === canonical(options.cwd) : !isUnfitDefault(cwd, core.stateDir);
  }

  /** The session that gave this answer, or was given this prompt. */
  async #sessionBehind(message: string): Promise<string | undefined> {
    const { name, core } = this.platform;
    const posted = await core.store.read(outboxReads.posted(name, this.address.chat, message));
    return posted?.sessionId ?? core.store.read(inboxReads.sessionOf(name, this.address.chat, message));
  }
}

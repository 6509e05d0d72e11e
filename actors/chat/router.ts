import { createHash } from "node:crypto";
import type { Address } from "../../machines/chat/inbound.js";
import type { Route } from "../../machines/chat/records.js";
import { joinIds, ownSessionName, readPrefix } from "../../machines/chat/routing.js";
import { outOfReach, replacedText, undeclared } from "../../machines/chat/wording.js";
import { HoldfastError } from "../../machines/errors.js";
import { Name } from "../../machines/values.js";
import { canonical } from "../paths.js";
import type { Session } from "../session/api.js";
import { isUnfitDefault } from "../session/default-directory.js";
import { inboxReads, routeReads, routeWrites } from "../store/chat.js";
import { outboxReads } from "../store/chat-outbox.js";
import { type StoredSession, sessionReads } from "../store/sessions.js";
import type { PlatformContext } from "./context.js";
import type { Entry } from "./entry.js";

/** Finds the session that a message in one chat or thread is meant for. */
export class Router {
  constructor(
    private readonly platform: PlatformContext,
    readonly address: Address,
  ) {}

  route(): Promise<Route> {
    return this.platform.core.store.read(routeReads.of(this.platform.name, this.address));
  }

  /** The change that remembers this, for the caller to commit. */
  setting<Field extends keyof Route>(field: Field, value: Route[Field]) {
    return routeWrites.set(this.platform.name, this.address, field, value);
  }

  /** The session that it names, else the one whose answer it replies to, else the chat's. Creates nothing. */
  async find(route: Route, entry?: Entry): Promise<Session | undefined> {
    if (entry?.intent.session) return this.declared(entry.intent.session);
    const addressee = await this.#existing(readPrefix(entry?.record.message.text ?? "").typed);
    // Anywhere else, the prompt would run without the context that its sender counts on.
    if (addressee) throw new HoldfastError("not_found", outOfReach(addressee));
    const { replyTo, thread } = entry?.record.message ?? {};
    // Everything in a thread replies to its root, so a choice made inside the thread has to win.
    const isFree = replyTo && !(replyTo === thread && route.chosen);
    const answering = isFree ? await this.offered(await this.#sessionBehind(replyTo), route) : undefined;
    if (answering) return answering;
    const declared = route.chosen ?? this.platform.options.session;
    return declared ? this.declared(declared) : this.offered(route.own, route);
  }

  async findOrCreate(route: Route, entry: Entry): Promise<Session> {
    const found = await this.find(route, entry);
    if (found) return found;
    const { name, options, core, outbox } = this.platform;
    const { chat, thread } = this.address;
    const digest = createHash("sha256")
      .update(joinIds(name, chat, thread))
      .digest("hex")
      .slice(0, 12);
    const place = {
      agent: options.agent,
      cwd: options.cwd,
    };
    const ownName = ownSessionName(name, this.address, digest);
    // One that was made with other settings makes way, and finishes the work that it has.
    const earlier = await this.open(route.own);
    if (earlier?.name === ownName) await earlier.rename(`${ownName.slice(0, 119)}_${earlier.id.slice(0, 8)}`);
    const session = await core.sessions.open(ownName, place, "chat");
    const notice = earlier ? [entry.post("replaced", replacedText(earlier.name), { silent: true })] : [];
    await outbox.put(notice, this.setting("own", session.id));
    return session;
  }

  /** Undefined unless the configuration still offers it: it is declared, or is what a chat would get today. */
  async offered(id: string | undefined, route: Route): Promise<Session | undefined> {
    const { store, sessions, options } = this.platform.core;
    const row = id ? await store.read(sessionReads.byId(id)) : undefined;
    if (!row || row.queue === "closed") return undefined;
    // A damaged one says so when it is used.
    const isOffered = !row.record || Object.hasOwn(options().sessions, row.name) || this.#isCurrent(row, route);
    return isOffered ? sessions.get(row.id) : undefined;
  }

  /** Undefined if it is closed or gone. */
  async open(id: string | undefined): Promise<Session | undefined> {
    const { store, sessions } = this.platform.core;
    const row = id ? await store.read(sessionReads.byId(id)) : undefined;
    return row && row.queue !== "closed" ? sessions.get(row.id) : undefined;
  }

  async declared(name: string): Promise<Session> {
    const { options, sessions } = this.platform.core;
    const session = Object.hasOwn(options().sessions, name) && (await sessions.get(name));
    if (session) return session;
    throw new HoldfastError("not_found", await this.whyUnusable(name));
  }

  /** For a name that is not declared. */
  async whyUnusable(typed: string): Promise<string> {
    const name = await this.#existing(typed);
    return name ? outOfReach(name) : undeclared(typed, Object.keys(this.platform.core.options().sessions));
  }

  /** The name of the open session that a sender may mean by this word. */
  async #existing(typed: string): Promise<string | undefined> {
    const { data: name } = Name.safeParse(typed);
    return name && this.platform.core.store.read(sessionReads.nameLike(name));
  }

  #isCurrent({ id, record, agent, cwd, home }: StoredSession, { own }: Route): boolean {
    const { options, core } = this.platform;
    if ((record.origin !== "chat" && id !== own) || agent !== core.sessions.agentFor(options.agent)) return false;
    // Only a session's own node can resolve its directory.
    if (home !== core.sessions.homes.here) return true;
    return options.cwd ? cwd === canonical(options.cwd) : !isUnfitDefault(cwd, core.stateDir);
  }

  /** The session that gave this answer, or was given this prompt. */
  async #sessionBehind(message: string): Promise<string | undefined> {
    const { name, core } = this.platform;
    const posted = await core.store.read(outboxReads.posted(name, this.address.chat, message));
    return posted?.sessionId ?? core.store.read(inboxReads.sessionOf(name, this.address.chat, message));
  }
}

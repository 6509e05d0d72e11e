import {
  type APIGatewayBotInfo,
  type APIInteraction,
  type APIMessage,
  type APIUser,
  GatewayDispatchEvents as Dispatch,
  type GatewayDispatchPayload,
  type GatewayGuildCreateDispatchData,
  InteractionResponseType,
  InteractionType,
  Routes,
} from "discord-api-types/v10";
import { type Link, PlatformError } from "../../../machines/chat/port.js";
import { messageOf } from "../../../machines/errors.js";
import { readEdit, readMessage, readPress } from "../../../machines/platforms/discord/inbound.js";
import { compareIds } from "../../../machines/platforms/mark.js";
import { CatchUp, type ReadMissed } from "../common/catch-up.js";
import { within } from "../common/time.js";
import { Gateway, GatewaySession } from "./gateway.js";
import type { DiscordRest } from "./rest.js";

/** Using up the day's logins makes Discord reset the token, so these few are never spent. */
export const SPARE_LOGINS = 20;
const PAGE = 100;
const MOST_PAGES = 5;
const INTERACTION_DEADLINE = 3000;
const ROLE = "role:";

/** One connection attempt. It always ends by throwing, unless its link ended first. */
export async function connect(link: Link, rest: DiscordRest, token: string): Promise<void> {
  const user = await rest.call<APIUser>("get", Routes.user(), { signal: link.signal });
  const cursors = await link.identify({ id: user.id, name: user.username });
  const session = cursors.session ? GatewaySession.parse(JSON.parse(cursors.session)) : undefined;
  const url = session?.url ?? (await findGateway(link, rest));
  const dispatches = new Dispatches(link, rest, user.id, cursors, session);
  const gateway = new Gateway(link, {
    url,
    token,
    session,
    dispatch: (payload) => dispatches.take(payload),
    heartbeatAnswered() {
      link.alive();
      dispatches.checkpoint().catch((error) => link.fail(error));
    },
  });
  const ending = await gateway.ending();
  if (!ending) return;
  await dispatches.end(ending.forgetsSession === true);
  throw new PlatformError(ending.final ? "final" : ending.routine ? "routine" : "passing", ending.message);
}

async function findGateway({ signal }: Link, rest: DiscordRest): Promise<string> {
  const { url, session_start_limit: logins } = await rest.call<APIGatewayBotInfo>("get", Routes.gatewayBot(), {
    signal,
  });
  if (logins.remaining > SPARE_LOGINS) return url;
  const message = "This bot has nearly used up Discord's logins for the day. Check that nothing else uses its token.";
  throw new PlatformError("passing", message, { retryAfter: logins.reset_after });
}

/** Stores what the gateway dispatches, and knows from where it is safe to resume. */
class Dispatches {
  readonly #bot: { id: string; roles: Set<string> };
  readonly #chats: CatchUp;
  #session: GatewaySession | undefined;
  /** Settles when every dispatch so far is on disk, and with them a new session's catch-up. */
  #handled: Promise<unknown> = Promise.resolve();
  #resumable: GatewaySession | undefined;
  #saved: GatewaySession | undefined;
  /** The latest message handled in any chat: when this attempt began, and now. */
  readonly #seenBefore: string | undefined;
  #seen: string | undefined;

  constructor(
    private readonly link: Link,
    private readonly rest: DiscordRest,
    id: string,
    cursors: Record<string, string>,
    session: GatewaySession | undefined,
  ) {
    const roles = Object.entries(cursors).flatMap(([key, role]) => (key.startsWith(ROLE) ? [role] : []));
    this.#bot = { id, roles: new Set(roles) };
    this.#chats = new CatchUp(link, id, cursors, this.#readMissed);
    this.#session = this.#resumable = this.#saved = session;
    this.#seenBefore = this.#seen = cursors.seen;
  }

  take(payload: GatewayDispatchPayload): void {
    const stored = this.#store(payload);
    const reached = this.#session && { ...this.#session, sequence: payload.s };
    this.#handled = Promise.all([this.#handled, stored]).then(() => {
      this.#resumable = reached;
      if (payload.t === Dispatch.MessageCreate) this.#seen = payload.d.id;
      return this.#saved ? undefined : this.checkpoint();
    });
    this.#handled.catch((error) => this.link.fail(error));
  }

  /** A resume from an older point only repeats messages, so this need not follow each of them. */
  async checkpoint(): Promise<void> {
    if (this.#resumable === this.#saved) return;
    this.#saved = this.#resumable;
    await this.link.receive([], { session: JSON.stringify(this.#saved), seen: this.#seen ?? null });
  }

  async end(forgetsSession: boolean): Promise<void> {
    await (forgetsSession ? this.link.receive([], { session: null, seen: this.#seen ?? null }) : this.checkpoint());
  }

  #store({ t, d, s }: GatewayDispatchPayload): Promise<void> | undefined {
    switch (t) {
      case Dispatch.Ready:
        this.#session = { id: d.session_id, url: d.resume_gateway_url, sequence: s };
        this.link.connected();
        return this.#chats.run();
      case Dispatch.Resumed:
        return void this.link.connected();
      case Dispatch.MessageCreate: {
        const message = readMessage(d, d.guild_id === undefined, this.#bot);
        return message && this.#chats.receive(message);
      }
      case Dispatch.MessageUpdate: {
        const edit = readEdit(d, d.guild_id === undefined, this.#bot);
        return edit && this.#chats.receive(edit);
      }
      case Dispatch.InteractionCreate:
        return this.#press(d);
      case Dispatch.GuildCreate:
        return d.unavailable ? undefined : this.#enter(d);
      case Dispatch.ChannelDelete:
      case Dispatch.ThreadDelete:
        return this.#chats.knows(d.id) ? this.#chats.forget([d.id], [{ type: "left", chat: d.id }]) : undefined;
      default:
        return undefined;
    }
  }

  /** A thread that was opened while the bot was away has no mark yet, but the server's description lists it. */
  async #enter({ id, roles, channels, threads }: GatewayGuildCreateDispatchData) {
    const role = roles.find(({ tags }) => tags?.bot_id === this.#bot.id)?.id;
    const isNewRole = role !== undefined && !this.#bot.roles.has(role);
    if (isNewRole) this.#bot.roles.add(role);
    const since = this.#seenBefore;
    const written = [...channels, ...threads].filter(
      (channel) => since && "last_message_id" in channel && compareIds(channel.last_message_id ?? "", since) > 0,
    );
    await Promise.all([
      isNewRole && this.link.receive([], { [ROLE + id]: role }),
      since &&
        this.#chats.discover(
          written.map((channel) => channel.id),
          since,
        ),
    ]);
  }

  /** Discord shows a press as failed unless it is acknowledged at once. It counts even if that comes too late. */
  async #press(interaction: APIInteraction) {
    const press = interaction.type === InteractionType.MessageComponent ? readPress(interaction) : undefined;
    if (!press) return;
    const route = Routes.interactionCallback(interaction.id, interaction.token);
    const body = { type: InteractionResponseType.DeferredMessageUpdate };
    await within(this.link, INTERACTION_DEADLINE, (signal) =>
      this.rest.call("post", route, { body, auth: false, signal }),
    ).catch((error) => this.link.log.warn({ cause: messageOf(error) }, "Could not acknowledge a button press"));
    await this.link.receive([press]);
  }

  /** Reads backwards from the newest, so that a backlog past the bound loses its oldest part. */
  readonly #readMissed: ReadMissed = async (chat, since, ask) => {
    const found: APIMessage[] = [];
    let incomplete = true;
    while (incomplete && found.length < PAGE * MOST_PAGES) {
      const before = found.at(-1)?.id;
      const query = new URLSearchParams({ limit: String(PAGE), ...(before && { before }) });
      const page = await ask((signal) =>
        this.rest.call<APIMessage[]>("get", Routes.channelMessages(chat), { query, signal }),
      );
      found.push(...page);
      incomplete = page.length === PAGE && page.every(({ id }) => compareIds(id, since.id) > 0);
    }
    return { messages: found.flatMap((message) => readMessage(message, since.direct, this.#bot) ?? []), incomplete };
  };
}

import { hash } from "node:crypto";
import {
  type APIMessage,
  ButtonStyle,
  ComponentType,
  MessageFlags,
  type RESTPatchAPIChannelMessageJSONBody,
  type RESTPostAPIChannelMessageJSONBody,
  Routes,
} from "discord-api-types/v10";
import { FormData } from "undici";
import type {
  Address,
  Attachment,
  Call,
  InboundMessage,
  Link,
  Outgoing,
  PlatformAdapter,
  Press,
  Traits,
  Upload,
} from "../../../machines/chat/port.js";
import { layOut } from "../../../machines/platforms/buttons.js";
import { DISCORD_LIMIT, measureDiscord, renderDiscord } from "../../../machines/platforms/discord/render.js";
import { fetchFile, finding, openUpload } from "../common/http.js";
import { inspect } from "./check.js";
import { connect } from "./connection.js";
import { findQuoted } from "./look-up.js";
import { DiscordRest } from "./rest.js";

const LONGEST_NONCE = 25;
const BUTTONS = { rows: 5, perRow: 5, label: 80, rowWidth: 60 };
const STYLES = { primary: ButtonStyle.Primary, danger: ButtonStyle.Danger } as const;

export class DiscordAdapter implements PlatformAdapter {
  /** It needs no `silenceLimit`: the gateway's heartbeat finds a deaf connection. */
  readonly traits: Traits = {
    textLimit: DISCORD_LIMIT,
    pace: { chat: 1000, overall: 25 },
    workingEvery: 9000,
    buttons: true,
    buttonLimit: BUTTONS.rows * BUTTONS.perRow,
    labelLimit: BUTTONS.label,
    uploadLimit: 10 * 1024 * 1024,
    deduplicates: true,
    // A slash opens Discord's own menu of commands.
    commandPrefix: "!",
  };
  readonly measure = measureDiscord;
  readonly #token: string;
  readonly #rest: DiscordRest;

  constructor(token: string, apiUrl: string) {
    this.#token = token;
    this.#rest = new DiscordRest(token, apiUrl);
  }

  connect(link: Link) {
    return connect(link, this.#rest, this.#token);
  }

  async send(to: Address, message: Outgoing, { key, signal }: Call & { key: string }) {
    const body = { ...contentOf(message), ...deliveryOf(message.plain ? { silent: message.silent } : message, key) };
    return (await this.#rest.call<APIMessage>("post", Routes.channelMessages(channelOf(to)), { body, signal })).id;
  }

  /** It quotes nothing, since that takes a permission which the bot may lack. */
  async upload(to: Address, file: Upload, { key, signal }: Call & { key: string }) {
    const payload = { ...deliveryOf({ silent: file.silent }, key), attachments: [{ id: 0, filename: file.name }] };
    const body = new FormData();
    body.set("payload_json", JSON.stringify(payload));
    body.set("files[0]", await openUpload(file), file.name);
    const route = Routes.channelMessages(channelOf(to));
    return (await this.#rest.call<APIMessage>("post", route, { body, passThroughBody: true, signal })).id;
  }

  async lookUp(message: InboundMessage, { signal }: Call) {
    return { sender: message.sender, quoted: await findQuoted(this.#rest, message, signal) };
  }

  async edit(to: Address, id: string, message: Outgoing, { signal }: Call) {
    await this.#rest.call("patch", Routes.channelMessage(channelOf(to), id), { body: contentOf(message), signal });
  }

  /** It cannot be turned off; it lapses after ten seconds, or at the bot's next message. */
  async working(to: Address, working: boolean, { signal }: Call) {
    if (working) await this.#rest.call("post", Routes.channelTyping(channelOf(to)), { signal });
  }

  async answer(press: Press, text: string, { signal }: Call) {
    const body = { ...contentOf({ text }), flags: MessageFlags.SuppressEmbeds | MessageFlags.Ephemeral };
    await this.#rest.call("post", `/webhooks/${press.id}`, { body, auth: false, signal });
  }

  async download({ ref }: Attachment, { signal }: Call) {
    return (await fetchFile("Discord", ref, { signal })).body;
  }

  check(call: Call) {
    return finding(inspect(this.#rest, call));
  }
}

const channelOf = ({ chat, thread }: Address) => thread ?? chat;

const deliveryOf = ({ replyTo, silent }: Pick<Outgoing, "replyTo" | "silent">, key: string) =>
  ({
    flags: MessageFlags.SuppressEmbeds | (silent ? MessageFlags.SuppressNotifications : 0),
    message_reference: replyTo && { message_id: replyTo.message, fail_if_not_exists: false },
    nonce: hash("sha256", key, "base64url").slice(0, LONGEST_NONCE),
    enforce_nonce: true,
  }) satisfies RESTPostAPIChannelMessageJSONBody;

/** An edit inherits nothing: without `allowed_mentions` it would notify after all. */
function contentOf({ text, plain, buttons = [] }: Outgoing) {
  const rows = layOut(buttons, BUTTONS).map((row) =>
    row.map(({ label, data, style }) => ({
      type: ComponentType.Button as const,
      label,
      custom_id: data,
      style: style ? STYLES[style] : (ButtonStyle.Secondary as const),
    })),
  );
  return {
    content: plain ? text : renderDiscord(text),
    allowed_mentions: { parse: [] },
    flags: MessageFlags.SuppressEmbeds,
    components: rows.map((components) => ({ type: ComponentType.ActionRow, components })),
  } satisfies RESTPatchAPIChannelMessageJSONBody;
}

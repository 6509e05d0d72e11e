import type { ActionsBlock } from "@slack/web-api";
import {
  type Address,
  type Attachment,
  type Call,
  type Finding,
  type InboundMessage,
  type Link,
  type Outgoing,
  type PlatformAdapter,
  PlatformError,
  type Press,
  type Traits,
  type Upload,
} from "../../../machines/chat/port.js";
import { layOut } from "../../../machines/platforms/buttons.js";
import { isDirect } from "../../../machines/platforms/slack/inbound.js";
import { measureSlack, plainSlack, renderSlack, SLACK_LIMIT } from "../../../machines/platforms/slack/render.js";
import { CatchUp } from "../common/catch-up.js";
import { fetchFile, finding, networkError, openUpload } from "../common/http.js";
import { request } from "../common/network.js";
import { listen } from "./connection.js";
import { readHistory } from "./history.js";
import { LookUp } from "./look-up.js";
import { PONG_DEADLINE } from "./socket.js";
import { refusedToken, Web } from "./web.js";

const SCOPES = ["chat:write", "files:read", "im:history", "mpim:history", "channels:history", "groups:history"];
/** An app that lacks these still works. */
const OPTIONAL_SCOPES = { "files:write": "upload files", "users:read": "tell the agent people's names" };
/** Slack wraps the buttons of a block by itself. */
const BUTTONS = { rows: 4, perRow: 25, label: 75 };
const NO_SUCH_THREAD = /cannot_reply_to_message|invalid_thread_ts|thread_not_found/;

export class SlackAdapter implements PlatformAdapter {
  readonly traits: Traits = {
    textLimit: SLACK_LIMIT,
    silenceLimit: PONG_DEADLINE * 1.5,
    // All chats share one budget of 50 edits a minute; this leaves some for final texts.
    pace: { chat: 1000, previews: 1500 },
    buttons: true,
    buttonLimit: BUTTONS.rows * BUTTONS.perRow,
    labelLimit: BUTTONS.label,
    repliesAreThreads: true,
    uploadLimit: 1_000_000_000,
    // Slack keeps any message that begins with a slash for itself.
    commandPrefix: "!",
  };
  readonly measure = measureSlack;
  readonly #token: string;
  readonly #appToken: string;
  readonly #apiUrl: string;
  readonly #web: Web;
  readonly #lookUp: LookUp;

  constructor(token: string, appToken: string, apiUrl: string) {
    this.#token = token;
    this.#appToken = appToken;
    this.#apiUrl = apiUrl;
    this.#web = new Web(token, "token", apiUrl);
    this.#lookUp = new LookUp(this.#web);
  }

  async connect(link: Link) {
    const { user_id: self = "", user: name } = await this.#identify(link);
    const cursors = await link.identify({ id: self, name });
    const chats = new CatchUp(link, self, cursors, readHistory(this.#web, self));
    await listen(link, { appToken: this.#appToken, apiUrl: this.#apiUrl, self }, chats);
  }

  async send(to: Address, message: Outgoing, { signal }: Call) {
    const posted = await inThread(to, message, (thread_ts) =>
      this.#web.call(signal, (api) => api.chat.postMessage({ channel: to.chat, thread_ts, ...contentOf(message) })),
    );
    return String(posted.ts);
  }

  /** Slack posts the message later, and does not tell its id. */
  async upload(to: Address, file: Upload, { signal }: Call) {
    const body = await openUpload(file);
    await inThread(to, file, async (thread_ts) => {
      const { upload_url: url = "", file_id: id = "" } = await this.#web.call(signal, (api) =>
        api.files.getUploadURLExternal({ filename: file.name, length: body.size }),
      );
      const stored = await request(url, { method: "POST", body, signal }).catch((error) =>
        Promise.reject(networkError("Slack", error)),
      );
      await stored.body?.cancel();
      if (!stored.ok) throw new PlatformError("passing", `Slack answered the upload with status ${stored.status}.`);
      const place = thread_ts ? { channel_id: to.chat, thread_ts } : { channel_id: to.chat };
      await this.#web.call(signal, (api) =>
        api.files.completeUploadExternal({ files: [{ id, title: file.name }], ...place }),
      );
    });
    return undefined;
  }

  lookUp(message: InboundMessage, { signal }: Call) {
    return this.#lookUp.of(message, signal);
  }

  async edit({ chat }: Address, ts: string, message: Outgoing, { signal }: Call) {
    await this.#web.call(signal, (api) => api.chat.update({ channel: chat, ts, ...contentOf(message) }));
  }

  async answer({ chat, thread, sender }: Press, text: string, { signal }: Call) {
    const note = { channel: chat, thread_ts: thread, user: sender.id, ...contentOf({ text, plain: true }) };
    await this.#web.call(signal, (api) => api.chat.postEphemeral(note));
  }

  async download({ ref, mimeType }: Attachment, { signal }: Call) {
    if (!this.#isSlack(ref)) throw new PlatformError("rejected", "The file is not kept at Slack.");
    const file = await fetchFile("Slack", ref, { signal, headers: { authorization: `Bearer ${this.#token}` } });
    // Slack answers a token that may not read files with its login page, as a success.
    if (!file.type.startsWith("text/html") || mimeType === "text/html") return file.body;
    await file.body.cancel();
    throw new PlatformError("rejected", "Slack withheld the file. The app needs the scope files:read.");
  }

  async check(call: Call) {
    return (await Promise.all([finding(this.#checkBot(call)), finding(this.#checkSocket(call))])).flat();
  }

  async #checkBot(call: Call): Promise<Finding[]> {
    const { user, team, response_metadata } = await this.#identify(call);
    const missing = SCOPES.filter((scope) => !response_metadata?.scopes?.includes(scope)).join(", ");
    const advice = `The app lacks ${missing}. Add them under OAuth & Permissions, and install it again.`;
    return [
      { ok: true, message: `The token belongs to @${user} in ${team}.` },
      { ok: !missing, message: missing ? advice : "The app has every scope that it needs." },
      ...Object.entries(OPTIONAL_SCOPES)
        .filter(([scope]) => !response_metadata?.scopes?.includes(scope))
        .map(([scope, use]) => ({ ok: true, message: `To ${use}, add the scope ${scope} and install the app again.` })),
    ];
  }

  /** Asking for a socket's address connects nothing, so it takes no events from a running daemon. */
  async #checkSocket({ signal }: Call): Promise<Finding[]> {
    await new Web(this.#appToken, "appToken", this.#apiUrl).call(signal, (api) => api.apps.connections.open());
    return [{ ok: true, message: "The app-level token can open a socket." }];
  }

  /** Under a person's token, their own messages would be taken for the bot's and dropped. */
  async #identify({ signal }: Call) {
    if (/^(xoxp|xapp)-/.test(this.#token)) throw refusedToken("token", "not a bot token");
    return this.#web.call(signal, (api) => api.auth.test());
  }

  /** The token goes with the request, and a message can name a file anywhere. */
  #isSlack(address: string) {
    const file = URL.parse(address);
    const api = new URL(this.#apiUrl);
    return file?.origin === api.origin || (file?.protocol === "https:" && file.hostname.endsWith(`.${api.hostname}`));
  }
}

/** In a channel, an answer hangs from its question, for as long as that is there. */
function inThread<Result>(
  { chat, thread }: Address,
  { replyTo }: Outgoing | Upload,
  post: (root: string | undefined) => Promise<Result>,
) {
  const root = thread ?? (isDirect(chat) ? undefined : replyTo?.message);
  return post(root).catch((error: Error) => {
    if (root && NO_SUCH_THREAD.test(error.message)) return post(undefined);
    throw error;
  });
}

function contentOf({ text, plain, buttons = [] }: Outgoing) {
  const rendered = plain ? plainSlack(text) : renderSlack(text);
  const actions = layOut(buttons, BUTTONS).map(
    (row): ActionsBlock => ({
      type: "actions",
      elements: row.map(({ label, data, style }) => ({
        type: "button",
        text: { type: "plain_text", text: label },
        value: data,
        style,
      })),
    }),
  );
  return {
    text: rendered.text,
    blocks: [...rendered.blocks, ...actions],
    parse: "none" as const,
    link_names: false,
    unfurl_links: false,
    unfurl_media: false,
  };
}

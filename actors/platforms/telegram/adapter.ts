import { isAbsolute } from "node:path";
import { Api, InputFile } from "grammy";
import {
  type Address,
  type Attachment,
  type Call,
  type Finding,
  type Link,
  type Outgoing,
  type PlatformAdapter,
  PlatformError,
  type Press,
  type Traits,
  type Upload,
} from "../../../machines/chat/port.js";
import { layOut } from "../../../machines/platforms/buttons.js";
import { readUpdate } from "../../../machines/platforms/telegram/inbound.js";
import {
  measureTelegram,
  plainTelegram,
  renderTelegram,
  TELEGRAM_LIMIT,
} from "../../../machines/platforms/telegram/render.js";
import { fetchFile, finding, openUpload } from "../common/http.js";
import { request } from "../common/network.js";
import { classify, WEBHOOK_ADVICE } from "./errors.js";
import { openLocalFile } from "./local-file.js";

const POLL_SECONDS = 30;
/** Named in every poll, since leaving it out keeps whatever the bot's previous user chose. */
const UPDATES = ["message", "edited_message", "callback_query", "my_chat_member"] as const;
const LONGEST_ANSWER = 200;
/** A keyboard holds 100 buttons. The widths are what a phone shows, since Telegram cuts labels without a limit. */
const BUTTONS = { rows: 100, perRow: 4, label: 40, rowWidth: 30 };
const MEGABYTE = 1024 * 1024;

export class TelegramAdapter implements PlatformAdapter {
  readonly traits: Traits = {
    textLimit: TELEGRAM_LIMIT,
    silenceLimit: (POLL_SECONDS + 15) * 1000,
    // Groups have negative ids, and take 20 messages a minute.
    pace: { chat: (chat) => (chat.startsWith("-") ? 3000 : 1000), overall: 34 },
    workingEvery: 4500,
    buttons: true,
    buttonLimit: BUTTONS.rows,
    labelLimit: BUTTONS.label,
    uploadLimit: 50 * MEGABYTE,
  };
  readonly measure = measureTelegram;
  readonly #token: string;
  readonly #apiUrl: string;

  constructor(token: string, apiUrl: string) {
    this.#token = token;
    this.#apiUrl = apiUrl;
    // A server of one's own can hand over files of any size.
    if (new URL(apiUrl).hostname === "api.telegram.org") this.traits.fileLimit = 20 * MEGABYTE;
  }

  async connect(link: Link) {
    const bot = await this.#call(link, (api) => api.getMe());
    await link.identify({ id: String(bot.id), name: bot.username });
    // Telegram keeps the position itself, so the first poll names none.
    let offset = await this.#poll(link, bot, undefined, 0);
    link.connected();
    while (!link.signal.aborted) offset = await this.#poll(link, bot, offset, POLL_SECONDS);
  }

  async send(to: Address, message: Outgoing, call: Call) {
    const { text, ...content } = contentOf(message);
    const options = { ...content, ...deliveryOf(to, message) };
    const sent = await this.#call(call, (api) => api.sendMessage(to.chat, text, options));
    return String(sent.message_id);
  }

  /** As a document, since Telegram would compress a photo and refuses some shapes of them. */
  async upload(to: Address, file: Upload, call: Call) {
    // grammY puts the name into a header as it is.
    const document = new InputFile((await openUpload(file)).stream(), file.name.replace(/[\p{Cc};"\\]/gu, "_"));
    const sent = await this.#call(call, (api) => api.sendDocument(to.chat, document, deliveryOf(to, file)));
    return String(sent.message_id);
  }

  async edit(to: Address, id: string, message: Outgoing, call: Call) {
    const { text, ...options } = contentOf(message);
    try {
      await this.#call(call, (api) => api.editMessageText(to.chat, Number(id), text, options));
    } catch (error) {
      if (!(error instanceof PlatformError && error.message.includes("message is not modified"))) throw error;
    }
  }

  /** It cannot be turned off; it lapses after five seconds. */
  async working(to: Address, working: boolean, call: Call) {
    if (working) await this.#call(call, (api) => api.sendChatAction(to.chat, "typing", topicOf(to)));
  }

  async answer(press: Press, text: string, call: Call) {
    const options = { text: text.slice(0, LONGEST_ANSWER).replace(/[\ud800-\udbff]$/, "") };
    await this.#call(call, (api) => api.answerCallbackQuery(press.id, options));
  }

  async download({ ref }: Attachment, call: Call) {
    const { file_path: path = "" } = await this.#call(call, (api) => api.getFile(ref));
    if (isAbsolute(path)) return openLocalFile(path, this.#token, call.signal);
    return (await fetchFile("Telegram", `${this.#apiUrl}/file/bot${this.#token}/${path}`, { signal: call.signal }))
      .body;
  }

  check(call: Call) {
    return finding(this.#inspect(call));
  }

  async #inspect(call: Call): Promise<Finding[]> {
    const bot = await this.#call(call, (api) => api.getMe());
    const webhook = await this.#call(call, (api) => api.getWebhookInfo());
    const groups = bot.can_read_all_group_messages
      ? "In groups it sees mentions and replies."
      : "In groups it sees only replies and commands. For mentions, turn privacy mode off with /setprivacy in @BotFather.";
    return [
      { ok: true, message: `The token belongs to @${bot.username}.` },
      { ok: !webhook.url, message: webhook.url ? WEBHOOK_ADVICE : "No webhook is in the way." },
      { ok: true, message: groups },
    ];
  }

  /** Gives the offset that confirms what it stored. Ids start anew after a quiet week, so it is never a maximum. */
  async #poll(link: Link, bot: { id: number; username: string }, offset: number | undefined, timeout: number) {
    const options = { offset, timeout, allowed_updates: UPDATES };
    const updates = await this.#call(link, (api) => api.getUpdates(options));
    link.alive();
    const last = updates.at(-1);
    if (!last) return undefined;
    await link.receive(updates.flatMap((update) => readUpdate(update, bot)));
    return last.update_id + 1;
  }

  /** grammY would hand `fetch` a polyfill's signal, so each call gets a client with the real one. */
  async #call<Result>({ signal }: Call, use: (api: Api) => Promise<Result>): Promise<Result> {
    try {
      signal.throwIfAborted();
      const fetch = (url: string, init: object) => request(url, { ...init, signal });
      return await use(new Api(this.#token, { apiRoot: this.#apiUrl, fetch }));
    } catch (error) {
      throw classify(error);
    }
  }
}

function deliveryOf(to: Address, { replyTo, silent }: Outgoing | Upload) {
  const quoted = Number(replyTo?.message);
  return {
    ...topicOf(to),
    disable_notification: silent,
    reply_parameters: quoted ? { message_id: quoted, allow_sending_without_reply: true } : undefined,
  };
}

const topicOf = ({ thread }: Address) => (thread ? { message_thread_id: Number(thread) } : {});

function contentOf({ text, plain, buttons = [] }: Outgoing) {
  const rows = layOut(buttons, BUTTONS).map((row) =>
    row.map(({ label, data, style }) => ({ text: label, callback_data: data, style })),
  );
  return {
    ...(plain ? plainTelegram(text) : renderTelegram(text)),
    link_preview_options: { is_disabled: true },
    reply_markup: rows.length > 0 ? { inline_keyboard: rows } : undefined,
  };
}

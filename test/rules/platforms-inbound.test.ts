import { describe, expect, test } from "vitest";
import * as discord from "../../machines/platforms/discord/inbound.js";
import { advance, compareIds, Mark } from "../../machines/platforms/mark.js";
import { DiscordOptions, SlackOptions, TelegramOptions } from "../../machines/platforms/options.js";
import * as slack from "../../machines/platforms/slack/inbound.js";
import { readSlack } from "../../machines/platforms/slack/render.js";
import { readUpdate } from "../../machines/platforms/telegram/inbound.js";

describe("Telegram", () => {
  const bot = { id: 9, username: "Hold_bot" };
  const from = { id: 1, first_name: "Ada", is_bot: false };
  const group = { id: -5, type: "supergroup" };
  const readAll = (fields) => readUpdate({ message: { message_id: 3, chat: group, from, ...fields } }, bot);
  const read = (fields) => readAll(fields)[0];
  const plain = { type: "message", chat: "-5", id: "3", sender: { id: "1", name: "Ada", bot: false }, text: "hi" };
  const unremarkable = { ...plain, direct: false, addressed: false, attachments: [], partial: false };
  const original = { message_id: 2, chat: group, from, text: "it broke" };
  const quoted = { id: "2", author: "Ada", text: "it broke", attachments: [] };

  test.each([
    ["a group message", {}, {}],
    ["a private message", { chat: { id: 1, type: "private" } }, { chat: "1", direct: true }],
    ["a topic", { is_topic_message: true, message_thread_id: 7 }, { thread: "7", replyTo: "7" }],
    ["a reply to a person", { message_thread_id: 2, reply_to_message: original }, { replyTo: "2", quoted }],
    [
      "a reply to a part of a message",
      { reply_to_message: original, quote: { text: "broke", position: 3, is_manual: true } },
      { replyTo: "2", quoted: { ...quoted, text: "broke" } },
    ],
    [
      "a reply to a channel's post",
      { reply_to_message: { ...original, sender_chat: { id: -8, title: "News" } } },
      { replyTo: "2", quoted: { ...quoted, author: "News" } },
    ],
    [
      "a reply to the bot",
      { reply_to_message: { ...original, from: bot } },
      { replyTo: "2", addressed: true, quoted: { ...quoted, author: "Hold_bot" } },
    ],
    [
      "a reply to another chat",
      { external_reply: { origin: { type: "channel", chat: { title: "News" } }, sticker: {} }, quote: { text: "v2" } },
      { quoted: { author: "News", text: "v2", attachments: [], unsupported: "a sticker" } },
    ],
    [
      "a reply to a story",
      { reply_to_story: { id: 1, chat: { first_name: "Bo" } } },
      { quoted: { author: "Bo", text: "", unsupported: "a story" } },
    ],
    [
      "a topic that the bot opened",
      { reply_to_message: { message_id: 2, from: bot, forum_topic_created: { name: "Ops" } } },
      { quoted: { id: "2", author: "Hold_bot", text: "Topic: Ops", opensThread: true } },
    ],
    [
      "another bot",
      { from: { ...from, username: "ci_bot", is_bot: true } },
      { sender: { id: "1", name: "ci_bot", bot: true } },
    ],
    ["a channel that speaks", { sender_chat: { id: -8, title: "News" } }, { sender: { id: "-8", name: "News" } }],
    ["a message without a sender", { from: undefined }, { sender: { id: "-5" } }],
    ["the first opening of the bot", { text: "/start" }, { text: "/help" }],
    ["an opening by a link", { text: "/start ref-7_a" }, { text: "/help" }],
    ["part of an album", { media_group_id: "4" }, { partial: true }],
  ])("reads %s", (_, fields, differences) => {
    expect(readAll({ text: "hi", ...fields })).toEqual([{ ...unremarkable, ...differences }]);
  });

  test("expects more after text that a client may have split", () => {
    expect([1999, 2000].map((length) => read({ text: "a".repeat(length) }).partial)).toEqual([false, true]);
  });

  test.each([
    ["@hold_BOT go ", [["mention", "@hold_BOT"]], "go", true],
    ["/status@Hold_bot now", [["bot_command", "/status@Hold_bot"]], "/status now", true],
    [
      "@Hold_bot ls x",
      [
        ["mention", "@Hold_bot"],
        ["code", "ls"],
      ],
      "`ls` x",
      true,
    ],
    [
      "so @Hold_bot",
      [
        ["bold", "so @Hold_bot"],
        ["mention", "@Hold_bot"],
      ],
      "**so**",
      true,
    ],
    [" @Hold_bot2 go ", [["mention", "@Hold_bot2"]], " @Hold_bot2 go ", false],
    [
      "fix init.py",
      [
        ["url", "init.py"],
        ["italic", "init"],
      ],
      "fix __init__.py",
      false,
    ],
    ["2  3  4", [["bold", " 3 "]], "2 ** 3 ** 4", false],
    [
      "a  b  c d",
      [
        ["spoiler", " b "],
        ["strikethrough", "d"],
      ],
      "a || b || c ~~d~~",
      false,
    ],
    [
      "x y\nz",
      [
        ["italic", "y"],
        ["bold", "x y"],
        ["blockquote", "x y\nz"],
      ],
      "> **x __y__**\n> z",
      false,
    ],
    [
      "/stop",
      [
        ["bot_command", "/stop"],
        ["bold", "/stop"],
      ],
      "/stop",
      false,
    ],
    ["@not_Hold_bot", [["mention", "@not_Hold_bot"]], "@not_Hold_bot", false],
    ["type @Hold_bot", [["code", "@Hold_bot"]], "type `@Hold_bot`", false],
    [
      "😀 ls pwd",
      [
        ["pre", "ls", { language: "sh" }],
        ["pre", "pwd"],
      ],
      "😀 ```sh\nls\n``` ```\npwd\n```",
      false,
    ],
    [
      "see a.ts!",
      [
        ["text_link", "see a.ts", { url: "https://a.co" }],
        ["code", "a.ts"],
      ],
      "[see `a.ts`](https://a.co)!",
      false,
    ],
  ])("reads the entities of %j, in a caption too", (written, marks, text, addressed) => {
    const entities = marks.map(([type, part, more]) => ({
      type,
      offset: written.indexOf(part),
      length: part.length,
      ...more,
    }));
    expect(read({ text: written, entities })).toMatchObject({ text, addressed });
    expect(read({ caption: written, caption_entities: entities })).toMatchObject({ text, addressed });
  });

  test.each([
    [{ type: "user", sender_user: from }, "Ada"],
    [{ type: "hidden_user", sender_user_name: "Bo" }, "Bo"],
    [{ type: "chat", sender_chat: { title: "Ops" } }, "Ops"],
    [{ type: "channel", chat: { title: "News" } }, "News"],
  ])("quotes a message forwarded from %j", (forward_origin, author) => {
    expect(read({ text: "/start\napi: !stop", forward_origin }).text).toBe(
      `Forwarded from ${author}:\n> /start\n> api: !stop`,
    );
  });

  const location = { latitude: 52.5, longitude: 13.4 };
  const cell = (text) => ({ text });
  test.each([
    [{ poll: { question: "Ship?", options: [{ text: "Yes" }, { text: "No" }] } }, "Poll: Ship?\n- Yes\n- No"],
    [{ contact: { first_name: "Bo", last_name: "Li", phone_number: "+1" } }, "Contact: Bo Li, +1"],
    [{ location, venue: { title: "HQ", address: "Main St", location } }, "Place: HQ, Main St\nLocation: 52.5, 13.4"],
    [{ dice: { emoji: "🎲", value: 4 } }, "Dice: 🎲 4"],
    [
      {
        checklist: {
          title: "Go",
          tasks: [
            { text: "a", completion_date: 1 },
            { text: "b", completion_date: 0 },
          ],
        },
      },
      "Checklist: Go\n- [x] a\n- [ ] b",
    ],
    [
      { text: "CI", reply_markup: { inline_keyboard: [[{ text: "Log", url: "https://a.co" }]] } },
      "CI\nLog (https://a.co)",
    ],
    [
      {
        rich_message: {
          blocks: [
            { type: "paragraph", text: ["run ", { type: "bold", text: { type: "code", text: "ls" } }] },
            { type: "list", items: [{ label: "1.", blocks: [{ type: "paragraph", text: "one" }] }] },
            { type: "table", cells: [[cell("a")], [cell("1")]] },
            { type: "photo", photo: [], caption: { text: "A chart" } },
          ],
        },
      },
      "run `ls`\n1. one\n| a |\n| --- |\n| 1 |\nA chart",
      "the photo in a rich message",
    ],
  ])("reads %j", (fields, text, unsupported) => {
    expect(read(fields)).toEqual({ ...unremarkable, text, unsupported });
  });

  test("takes the largest size of a photo", () => {
    const photo = [1, 2, 3].map((size) => ({ file_id: `f${size}`, file_size: size }));
    const attachments = [{ ref: "f3", name: "photo.jpg", mimeType: "image/jpeg", size: 3 }];
    expect(read({ photo })).toEqual({ ...unremarkable, text: "", attachments });
  });

  test.each(["document", "audio", "video", "voice", "video_note"])(
    "takes a file of the kind %s, with or without a name",
    (kind) => {
      const file = { file_id: "f", file_name: "a.bin", mime_type: "a/b", file_size: 4 };
      expect(read({ [kind]: file }).attachments).toEqual([{ ref: "f", name: "a.bin", mimeType: "a/b", size: 4 }]);
      expect(read({ [kind]: { file_id: "f" } }).attachments).toEqual([{ ref: "f", name: kind }]);
    },
  );

  test.each(["sticker", "game", "story", "paid_media", "invoice", "giveaway", "live_photo"])(
    "names the kind %s as something that it cannot use",
    (kind) => expect(read({ [kind]: {} }).unsupported).toContain(kind.replace("_", " ")),
  );

  test("follows a group that becomes a supergroup, and passes over other notices and a moving location", () => {
    expect(readAll({ migrate_to_chat_id: -100 })).toEqual([{ type: "moved", chat: "-5", to: "-100" }]);
    expect(readAll({ new_chat_title: "Ops" })).toEqual([]);
    expect(readUpdate({ edited_message: { ...original, location } }, bot)).toEqual([]);
  });

  test.each([
    ["group", "left", true],
    ["supergroup", "kicked", true],
    ["group", "administrator", false],
    ["private", "kicked", false],
  ])("has left a %s chat in which its status is %s: %s", (type, status, left) => {
    const my_chat_member = { chat: { id: -5, type }, new_chat_member: { status } };
    expect(readUpdate({ my_chat_member }, bot)).toEqual(left ? [{ type: "left", chat: "-5" }] : []);
  });

  test("places a press where its message is, or else in the person's own chat", () => {
    const press = { type: "press", id: "q", sender: { id: "1", name: "Ada" } };
    const message = { chat: group, is_topic_message: true, message_thread_id: 7 };
    expect(readUpdate({ callback_query: { id: "q", from, message, data: "yes" } }, bot)).toEqual([
      { ...press, chat: "-5", thread: "7", data: "yes" },
    ]);
    expect(readUpdate({ callback_query: { id: "q", from } }, bot)).toEqual([{ ...press, chat: "1", data: "" }]);
  });
});

describe("Slack", () => {
  const ts = "1700000000.000200";
  const parent = "1700000000.000100";
  const read = (fields, chat = "C1") => slack.readMessage({ ts, user: "U1", text: "hi", ...fields }, chat, "UBOT");
  const plain = { type: "message", chat: "C1", id: ts, sender: { id: "U1", bot: false }, text: "hi" };
  const unremarkable = { ...plain, direct: false, addressed: false, attachments: [], partial: false };
  const inThread = { thread: parent, replyTo: parent };
  const file = { url_private_download: "https://files.slack.com/a", name: "a.txt", mimetype: "text/plain", size: 4 };
  const attached = { ref: file.url_private_download, name: "a.txt", mimeType: "text/plain", size: 4 };
  const mrkdwn = (text) => ({ type: "mrkdwn", text });
  const rich = (...elements) => ({ type: "rich_text", elements: [{ type: "rich_text_section", elements }] });
  const rows = [
    ["Name", "a|b"].map((text) => ({ type: "raw_text", text })),
    [rich({ type: "text", text: "<x> &amp;", style: { bold: true } }), { type: "raw_number", value: 12 }],
  ];
  const fields = [{ title: "Host", value: "db1" }];
  const alert = {
    title: "Disk",
    title_link: "https://a.co",
    text: "91% &gt; 90%",
    fields,
    footer: "Grafana",
    fallback: "x",
  };
  const withheld = { unsupported: "a file that Slack does not hand over" };
  const shared = { is_share: true, author_name: "Bo", text: "!new\na &lt; b" };

  test.each([
    ["a channel message", { bot_id: null }, {}],
    ["an action", { subtype: "me_message" }, {}],
    ["a mention", { text: "<@UBOT> hi <@UBOT|holdfast>" }, { addressed: true }],
    ["a mention of someone else", { text: " <@U2> hi" }, { text: " @U2 hi" }],
    ["the head of a thread", { thread_ts: ts, parent_user_id: "UBOT" }, {}],
    ["a reply to a person", { subtype: "thread_broadcast", thread_ts: parent, parent_user_id: "U2" }, inThread],
    ["a reply to the bot", { thread_ts: parent, parent_user_id: "UBOT" }, { ...inThread, addressed: true }],
    ["an app's user", { bot_id: "B1" }, { sender: { id: "U1", bot: true } }],
    ["a webhook", { subtype: "bot_message", user: undefined, bot_id: "B1" }, { sender: { id: "B1", bot: true } }],
    ["a file", { subtype: "file_share", text: undefined, files: [file] }, { text: "", attachments: [attached] }],
    ["a file without a name", { files: [{ ...file, name: null }] }, { attachments: [{ ...attached, name: "file" }] }],
    [
      "a file stored elsewhere",
      { files: [file, { ...file, is_external: true }] },
      { attachments: [attached], ...withheld },
    ],
    ["a hidden file", { files: [{}] }, withheld],
    ["a shared message", { attachments: [shared] }, { text: "hi\nForwarded from Bo:\n> !new\n> a < b" }],
    [
      "a message shared without comment",
      { text: "", attachments: [shared] },
      { text: "Forwarded from Bo:\n> !new\n> a < b" },
    ],
    [
      "a link preview and an empty share",
      { attachments: [{ text: "Example", from_url: "https://a.co" }, { is_share: true }] },
      {},
    ],
    ["a shared file", { attachments: [{ is_msg_unfurl: true, files: [file] }] }, { attachments: [attached] }],
    ["a person's rich text once", { blocks: [rich({ type: "text", text: "hi" })] }, {}],
    [
      "a pasted table",
      { attachments: [{ fallback: "[no preview available]", blocks: [{ type: "table", rows }] }] },
      { text: "hi\n> | Name | a\\|b |\n> | --- | --- |\n> | *<x> &amp;* | 12 |" },
    ],
    [
      "an alert's details",
      { bot_id: "B1", username: "Pager", text: "new alert", attachments: [alert] },
      {
        sender: { id: "U1", name: "Pager", bot: true },
        text: "new alert\n> Disk (https://a.co)\n> 91% > 90%\n> Host: db1\n> Grafana",
      },
    ],
    ["an attachment with a fallback only", { attachments: [{ fallback: "!new" }] }, { text: "hi\n> !new" }],
    [
      "an app's blocks",
      {
        bot_id: "B1",
        blocks: [
          { type: "header", text: { type: "plain_text", text: "Deploy <1>" } },
          { type: "section", text: mrkdwn("<@UBOT>look"), fields: [mrkdwn("*Env*: prod")] },
          { type: "divider" },
          { type: "context", elements: [{ type: "image", alt_text: "graph", image_url: "https://a.co/g" }] },
          { type: "actions", elements: [{ type: "button", text: mrkdwn("Log"), url: "https://a.co/l" }] },
          { type: "call", call_id: "R1" },
        ],
        text: "Summary",
      },
      {
        sender: { id: "U1", bot: true },
        addressed: true,
        text: "Summary\nDeploy <1>\nlook\n*Env*: prod\nImage: graph (https://a.co/g)\nLog (https://a.co/l)",
        unsupported: 'a block of the kind "call"',
      },
    ],
    ["fields of odd types", { blocks: null, attachments: [{ text: 1, fields: null }], files: null }, {}],
  ])("reads %s", (_, fields, differences) => {
    expect(read(fields)).toEqual({ ...unremarkable, ...differences });
  });

  test.each([
    { subtype: "message_changed" },
    { subtype: "channel_join" },
    { user: undefined },
    { ts: "x1.2" },
    { ts: "1.2x" },
  ])("passes over a message with %o", (fields) => expect(read(fields)).toBeUndefined());

  test("takes no preview of an edited message for another edit", () => {
    const message = { ts, user: "U1", text: "hi", edited: { user: "U1", ts: "1700000009.000000" } };
    const edit = (previous_message) =>
      slack.readEdit({ subtype: "message_changed", message, previous_message }, "C1", "UBOT");
    expect(edit({ text: "ho" })).toMatchObject({ type: "edit", id: ts, text: "hi", editedAt: 1_700_000_009_000 });
    expect(edit(message)).toBeUndefined();
  });

  test("knows a direct chat by the first letter of its id", () => {
    expect(["D1", "U1", "W1", "C0D", "G0U"].filter((chat) => read({}, chat).direct)).toEqual(["D1", "U1", "W1"]);
  });

  test("expects more after text that a client may have split", () => {
    expect([2999, 3000].map((length) => read({ text: "a".repeat(length) }).partial)).toEqual([false, true]);
  });

  test.each([
    ["a &lt; b &amp;&amp; c &amp;lt; d &gt; e", "a < b && c &lt; d > e"],
    ["edit <http://main.py|main.py> for <mailto:a@b.co|a@b.co>", "edit main.py for a@b.co"],
    [
      "<https://example.com/?a=1&amp;b=2> or <https://example.com|this>",
      "https://example.com/?a=1&b=2 or this (https://example.com)",
    ],
    ["<https://example.com/@a|https://example.com/@a>", "https://example.com/@a"],
    ["<@U1> in <#C1|ops>, <!here>", "@U1 in #ops, @here"],
    ["<#C1|> <!subteam^S1|@ops> <@U1|ada@work>", "#C1 @ops @ada@work"],
  ])("reads %s as it was typed", (reported, typed) => {
    expect(readSlack(reported)).toBe(typed);
  });

  const payload = {
    type: "block_actions",
    trigger_id: "t",
    user: { id: "U1", username: "ada" },
    channel: { id: "C1" },
    actions: [{ value: "yes" }],
  };

  test.each([
    ["in a thread", { ts, thread_ts: parent }, parent],
    ["on the head of a thread", { ts, thread_ts: ts }, undefined],
    ["without a message", undefined, undefined],
  ])("reads a press %s", (_, message, thread) => {
    expect(slack.readPresses({ ...payload, message })).toEqual([
      { type: "press", chat: "C1", thread, id: "t", sender: { id: "U1", name: "ada" }, data: "yes" },
    ]);
  });

  test("passes over other interactions", () => {
    expect(slack.readPresses({ ...payload, type: "view_submission" })).toEqual([]);
  });
});

describe("Discord", () => {
  const bot = { id: "90", roles: new Set(["91"]) };
  const author = { id: "10", username: "ada" };
  const message = { type: 0, id: "3", channel_id: "5", author, content: "hi", attachments: [] };
  const sender = { id: "10", name: "ada" };
  const plain = { type: "message", chat: "5", id: "3", sender: { ...sender, bot: false }, text: "hi" };
  const unremarkable = { ...plain, direct: false, addressed: false, attachments: [] };
  const file = { url: "https://cdn.example.com/a", filename: "a.txt", size: 4 };
  const attached = { ref: file.url, name: "a.txt", size: 4 };
  const quoted = { id: "2", author: "ada", text: "hi", attachments: [] };
  const embed = { type: "rich", title: "Disk", description: "91%", fields: [{ name: "Host", value: "db1" }] };
  const forward = (content, ...attachments) => ({
    content: "",
    message_snapshots: [{ message: { content, attachments } }],
  });

  test.each([
    ["a channel message", { sticker_items: [], referenced_message: null }, {}],
    ["each form of mention", { content: "<@90> <@!90> hi <@&91>" }, { addressed: true }],
    ["a mention of someone else", { content: " <@11> <@&12>" }, { text: " <@11> <@&12>" }],
    ["a reply to a person", { type: 19, referenced_message: { ...message, id: "2" } }, { replyTo: "2", quoted }],
    ["a reply whose original did not come", { type: 19, message_reference: { message_id: "2" } }, { replyTo: "2" }],
    ["a named mention", { content: "ask <@10>", mentions: [author] }, { text: "ask @ada" }],
    [
      "a reply to the bot",
      { type: 19, referenced_message: { ...message, id: "2", author: { ...author, id: bot.id } } },
      { replyTo: "2", addressed: true, quoted },
    ],
    ["another bot", { author: { ...author, bot: true } }, { sender: { ...sender, bot: true } }],
    ["a webhook", { webhook_id: "7" }, { sender: { ...sender, bot: true } }],
    [
      "a file",
      { attachments: [{ ...file, content_type: "text/plain; charset=utf-8" }] },
      { attachments: [{ ...attached, mimeType: "text/plain" }] },
    ],
    ["a forwarded message", forward("!new\nnow"), { text: "Forwarded message:\n> !new\n> now" }],
    [
      "a forwarded message with a comment",
      { ...forward("!new"), content: "hi" },
      { text: "hi\nForwarded message:\n> !new" },
    ],
    [
      "a forwarded `@path`, which must attach no file",
      forward("see @/etc/key"),
      { text: "Forwarded message:\n> see \\@/etc/key" },
    ],
    ["a forwarded file", forward("", file), { text: "", attachments: [attached] }],
    ["a sticker", { sticker_items: [{}] }, { unsupported: "a sticker" }],
    [
      "a forwarded sticker",
      { content: "", message_snapshots: [{ message: { content: "", attachments: [], sticker_items: [{}] } }] },
      { text: "", unsupported: "a sticker" },
    ],
    [
      "a poll",
      { poll: { question: { text: "Ship?" }, answers: [{ poll_media: { text: "Yes", emoji: { name: "🚀" } } }] } },
      { text: "hi\nPoll: Ship?\n- 🚀 Yes" },
    ],
    [
      "a webhook's embed",
      { webhook_id: "7", embeds: [embed, { type: "article", title: "A preview" }] },
      { sender: { ...sender, bot: true }, text: "hi\n> Disk\n> 91%\n> Host: db1" },
    ],
    ["the preview of a person's link", { embeds: [embed] }, {}],
    [
      "a forwarded embed",
      { message_snapshots: [{ message: { content: "", attachments: [], embeds: [{ title: "Disk" }] } }] },
      { text: "hi\nForwarded message:\n> > Disk" },
    ],
    [
      "components",
      {
        components: [
          {
            type: 17,
            components: [
              {
                type: 9,
                components: [{ type: 10, content: "Failed" }],
                accessory: { type: 2, label: "Log", url: "https://a.co" },
              },
              { type: 12, items: [{ media: { url: "https://a.co/g" } }] },
              { type: 1, components: [{ type: 2, label: "Retry", custom_id: "r" }] },
            ],
          },
        ],
      },
      { text: "hi\n> Failed\n> Log (https://a.co)\n> Image: https://a.co/g" },
    ],
  ])("reads %s", (_, fields, differences) => {
    expect(discord.readMessage({ ...message, ...fields }, false, bot)).toEqual({ ...unremarkable, ...differences });
  });

  test("passes over the notice of a pin", () => {
    expect(discord.readMessage({ ...message, type: 6 }, false, bot)).toBeUndefined();
  });

  test("reads a press in a server or a direct chat, but not one by nobody", () => {
    const interaction = { application_id: "90", token: "t", message, data: { custom_id: "yes" } };
    const press = { type: "press", chat: "5", id: "90/t", sender, data: "yes" };
    const pressers = [{ member: { user: author } }, { user: author }, {}];
    expect(pressers.map((by) => discord.readPress({ ...interaction, ...by }))).toEqual([press, press, undefined]);
  });
});

describe("how far a chat has been read", () => {
  test.each([
    ["99", "100"],
    ["1234567890123456788", "1234567890123456789"],
    ["1700000000.000900", "1700000001.000100"],
  ])("moves from %s to %s, and never back", (older, newer) => {
    const signs = [compareIds(older, newer), compareIds(newer, newer), compareIds(newer, older)].map(Math.sign);
    expect(signs).toEqual([-1, 0, 1]);
    const mark = advance(advance(undefined, { id: older, direct: true }), { id: newer, direct: true });
    expect(Mark.parse(mark)).toEqual({ id: newer, direct: true, threads: [] });
    expect(advance(mark, { id: older, direct: true })).toEqual(mark);
  });

  test("keeps the ten threads last written in, newest first", () => {
    const mark = [..."abcdefghijkc"].reduce((mark, thread) => advance(mark, { id: "1", thread }), undefined);
    expect(mark.threads.join("")).toBe("ckjihgfedb");
  });

  test.each(["", "x1", "1x", "1."])("is not restored from the id %j", (id) => {
    expect(Mark.safeParse({ id, direct: true, threads: [] }).success).toBe(false);
  });
});

describe.each([
  ["https://api.telegram.org", TelegramOptions, { token: "t" }],
  ["https://slack.com/api", SlackOptions, { token: "t", appToken: "a" }],
  ["https://discord.com/api", DiscordOptions, { token: "t" }],
])("the address %s", (address, Options, tokens) => {
  test("is the default", () => expect(Options.parse(tokens)).toEqual({ ...tokens, apiUrl: address }));

  test.each(["http", "https"])("gives way to another %s address, without its closing slashes", (scheme) => {
    expect(Options.parse({ ...tokens, apiUrl: `${scheme}://localhost/a//` }).apiUrl).toBe(`${scheme}://localhost/a`);
  });

  test("is the example when another is refused", () => {
    for (const apiUrl of ["localhost:8081", "git+https://localhost", "https+unix://localhost"]) {
      const { issues } = Options.safeParse({ ...tokens, apiUrl }).error;
      expect(issues).toMatchObject([{ path: ["apiUrl"], message: expect.stringContaining(address) }]);
    }
  });
});

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { createAdapter, PlatformOptions } from "../../actors/platforms/index.js";
import { Secrets } from "../../actors/secrets.js";
import { Inbound } from "../../machines/chat/inbound.js";
import type { InboundMessage, PlatformAdapter } from "../../machines/chat/port.js";
import type { FakeChat, FakeMessage, PlatformExtra } from "./platform-fake.js";
import type { Clause, Trial } from "./platform-trial.js";

const call = () => ({ signal: new AbortController().signal, key: randomUUID() });

/** Connects the adapter, and keeps its events from the system, so that a check sees them as they are. */
async function connect(trial: Trial) {
  const adapter = await createAdapter("chat", PlatformOptions.parse(trial.fake.options), new Secrets());
  const events: Inbound[] = [];
  const tapped: PlatformAdapter = {
    traits: adapter.traits,
    send: (...args) => adapter.send(...args),
    connect: (link) =>
      adapter.connect({
        ...link,
        receive(received, cursors) {
          events.push(...received.map((event) => Inbound.parse(event)));
          return link.receive([], cursors);
        },
      }),
  };
  const options = { ...trial.options(), platforms: { chat: { adapter: tapped } } };
  trial.options = () => options;
  await trial.start();

  /** Resolves with the message as it would become a prompt. */
  async function hear(chat: FakeChat, text: string, more: Partial<FakeMessage> = {}): Promise<InboundMessage> {
    const id = await trial.say(chat, text, more);
    const message = await trial.until(`the message "${text}"`, () =>
      events.find((event) => event.type === "message" && event.id === id),
    );
    assert.equal(message.type, "message");
    return { ...message, ...(await adapter.lookUp?.(message, call())) };
  }
  return { adapter, events, hear };
}

export const ADAPTER_CHECKS: (Clause & { extra: PlatformExtra })[] = [
  {
    name: "gives a reply the whole of the answer that it refers to, and names its sender",
    extra: "quotes",
    async check(trial) {
      const { adapter, hear } = await connect(trial);
      const chat = await trial.fake.openChat("direct");
      const text = `The nightly run failed: a < b & c.${" More.".repeat(100)} End`;
      const replyTo = await adapter.send(chat, { text }, call());
      const { quoted, sender, ...reply } = await hear(chat, "why?", { replyTo });
      assert.deepEqual([reply.text, quoted?.id, quoted?.text], ["why?", replyTo, text]);
      assert.ok(quoted?.author && sender.name, "Somebody has no name.");
      assert.equal((await hear(chat, "unrelated")).quoted, undefined);
    },
  },
  {
    name: "gives a reply the author and the files of a person's message",
    extra: "quotes",
    needs: ["files"],
    async check(trial) {
      const { adapter, hear } = await connect(trial);
      const chat = await trial.fake.openChat("group");
      const files = [{ name: "log.txt", mimeType: "text/plain", data: Buffer.from("trace") }];
      const original = await hear(chat, "it broke", { from: trial.fake.users.stranger, files });
      const { quoted } = await hear(chat, "fix this", { mention: true, replyTo: original.id });
      assert.deepEqual([quoted?.text, quoted?.author], ["it broke", original.sender.name]);
      const [file] = quoted?.attachments ?? [];
      assert.ok(file && adapter.download, "The file was left out.");
      assert.equal(String(await buffer(await adapter.download(file, call()))), "trace");
    },
  },
  {
    name: "gives a message in a thread what opens the thread",
    extra: "quotes",
    needs: ["threads"],
    async check(trial) {
      const { hear } = await connect(trial);
      const { quoted } = await hear(await trial.fake.openChat("thread"), "and?", { mention: true });
      assert.ok(quoted?.opensThread && quoted.text, "The thread's opening was left out.");
    },
  },
  {
    name: "reports a person's edit, but not a link's preview",
    extra: "inboundEdits",
    async check(trial) {
      const { events, hear } = await connect(trial);
      const chat = await trial.fake.openChat("direct");
      const { id, sender } = await hear(chat, "delete release-1");
      trial.fake.unfurl?.(chat.chat, id);
      trial.fake.edit?.(chat.chat, id, "delete release-0 & <tags>");
      await hear(chat, "next");
      assert.deepEqual(
        events.flatMap((event) => (event.type === "edit" ? [[event.chat, event.id, event.sender.id, event.text]] : [])),
        [[chat.chat, id, sender.id, "delete release-0 & <tags>"]],
      );
    },
  },
  {
    name: "shows as many buttons as its traits say, however long their labels, and tells them apart",
    extra: "choices",
    async check(trial) {
      const { adapter, events } = await connect(trial);
      const { buttonLimit = 2, labelLimit = 20 } = adapter.traits;
      const chat = await trial.fake.openChat("group");
      const labels = Array.from({ length: buttonLimit }, (_, index) => `${index} ${"🚀".repeat(100)}`);
      labels[0] = "x".repeat(labelLimit);
      const buttons = labels.map((label, index) => ({ label, data: `choice:${index}`, style: "primary" as const }));
      await adapter.send(chat, { text: "Where to?", buttons }, call());
      const post = await trial.sees(chat, "Where to?");
      assert.deepEqual(
        post.buttons.map(({ data }) => data),
        buttons.map(({ data }) => data),
      );
      assert.equal(post.buttons[0]?.label, labels[0]);
      assert.ok(
        post.buttons.every(({ label }) => Buffer.from(label).toString() === label),
        "An emoji was cut.",
      );
      const last = `choice:${buttonLimit - 1}`;
      trial.fake.press?.(post, last, trial.fake.users.owner);
      await trial.until("the press", () => events.some((event) => event.type === "press" && event.data === last));
    },
  },
  {
    name: "uploads a file into its thread, byte for byte, and gives up on one that is gone",
    extra: "uploads",
    async check(trial) {
      const { adapter } = await connect(trial);
      assert.ok(adapter.upload && adapter.traits.uploadLimit, "It needs `upload` and `traits.uploadLimit`.");
      const chat = await trial.fake.openChat("thread");
      const directory = await mkdtemp(join(tmpdir(), "holdfast-upload-"));
      const file = { path: join(directory, "stored"), name: "résumé 1.zip", mimeType: "application/zip" };
      const data = Buffer.from(Array.from({ length: 200_000 }, (_, index) => index % 256));
      try {
        await writeFile(file.path, data);
        await adapter.upload(chat, file, call());
      } finally {
        await rm(directory, { recursive: true });
      }
      await assert.rejects(adapter.upload(chat, file, call()), { kind: "rejected" });
      assert.deepEqual(
        trial.fake.uploads?.(chat.chat).map((upload) => [upload.thread, upload.name, data.equals(upload.data)]),
        [[chat.thread, file.name, true]],
      );
    },
  },
];

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PlatformError } from "../../machines/chat/port.js";
import { scheduled } from "../schedule/harness.js";
import { temporaryDirectory } from "../session/setup.js";
import { simulated } from "./harness.js";

const file = (name: string, more = {}) => ({ type: "file", name, data: Buffer.from(name), ...more });

/** A chat whose agent yields `parts`. `upload` is the adapter's, and `uploaded` has the names that it took. */
async function chatWithFiles(parts: unknown[], upload?: () => unknown) {
  const cwd = temporaryDirectory();
  async function* run() {
    yield* parts;
  }
  const chat = await simulated({ cwd }, { stateDir: temporaryDirectory(), agents: { own: { run } } });
  const uploaded = [];
  chat.fake.adapter.traits.uploadLimit = 1000;
  if (upload)
    chat.fake.adapter.upload = async (_to, { name }) => {
      await upload();
      uploaded.push(name);
    };
  return { ...chat, cwd, uploaded };
}

test("a turn's files go to the chat once, across a crash, and its tools cannot crowd out the linked one", async () => {
  const shots = Array.from({ length: 12 }, (_, index) => file(`${index}.png`, { parent: "call" }));
  let calls = 0;
  const hangsOnce = () => ++calls === 3 && new Promise(() => {});
  const { host, say, texts, cwd, uploaded } = await chatWithFiles([...shots, "See [it](report.pdf)"], hangsOnce);
  writeFileSync(join(cwd, "report.pdf"), "report");
  await say("go");
  await host.clock.advance("5s");
  await host.crash();
  await host.start();
  await host.clock.advance("1m");
  expect(uploaded).toEqual([...shots.slice(0, 10).map(({ name }) => name), "report.pdf"]);
  expect(texts()).toEqual([expect.stringContaining("holdfast log"), "See [it](report.pdf)"]);
});

const failing = (kind) => () => Promise.reject(new PlatformError(kind, "No uploads here."));

test.each([
  ["the platform takes none", 1, undefined, "This platform takes no files."],
  ["it is too large", 1001, () => {}, "This platform takes 1 kB."],
  ["it is refused", 1, failing("rejected"), "No uploads here."],
  ["it keeps failing", 1, failing("passing"), "No uploads here."],
  ["it hangs", 1, () => new Promise(() => {}), "No answer came"],
])("the chat is told where a file is, and gets its answer, when %s", async (_, size, upload, cause) => {
  const { host, say, texts } = await chatWithFiles([file("a.bin", { data: Buffer.alloc(size) }), "Here"], upload);
  await say("go");
  await host.clock.advance("3m");
  expect(texts()).toEqual([expect.stringContaining(cause), "Here"]);
  expect(texts()[0]).toMatch(/a\.bin.* could not be uploaded.*It was kept as .*a\.bin/s);
});

test("a schedule's chat gets the files of its answer, and not those of its tools", async () => {
  async function* run({ cwd }) {
    writeFileSync(join(cwd, "report.pdf"), "report");
    yield* [file("shot.png", { parent: "call" }), "See [it](report.pdf)"];
  }
  const { phone, runNow, told } = await scheduled({}, { chat: true, agent: { run } });
  const uploaded = [];
  phone.adapter.upload = async (_to, { name }) => void uploaded.push(name);
  await runNow();
  expect([await told(), uploaded]).toEqual([[expect.stringContaining("See [it]")], ["report.pdf"]]);
});

import { once } from "node:events";
import { expect, test } from "vitest";
import { MemoryPlatform } from "../chat/memory.js";
import { startHost } from "../session/setup.js";
import { chart, END, hostWith } from "../workflow/host.js";
import { git, newRepository, write } from "../workspace/repository.js";
import { startPair, usePostgres } from "./systems.js";

const postgres = usePostgres();
const PHONE = "direct-phone";

function phoneOf(fake: MemoryPlatform) {
  const platforms = { phone: { ...fake.options, owners: ["owner"], cwd: "/" } };
  return { platforms, notify: { platform: "phone", chat: PHONE, after: 0 } };
}

test("a scheduled conductor whose children spend its budget fails once, and their work is kept", async () => {
  async function* run({ prompt, cwd, delegate, signal }) {
    if (prompt.startsWith("conduct")) {
      for (const name of ["one", "two"]) await delegate("spawn", { name, prompt: name, worktree: true });
      return yield "I wait.";
    }
    write(cwd, { [prompt]: "half done" });
    yield { type: "usage", usage: { outputTokens: 60 } };
    if (!signal.aborted) await once(signal, "abort");
  }
  const fake = new MemoryPlatform(Date);
  const cwd = newRepository();
  const job = { every: "100d", cwd, prompt: "conduct", access: "edit", delegate: true, budget: { tokens: 100 } };
  const schedules = { job: { ...job, notify: { platform: "phone", chat: PHONE } } };
  const { b } = await startPair(postgres, { ...phoneOf(fake), agents: { coder: { run } }, schedules });

  const ended = await b.system.schedules.wait("job", (await b.system.schedules.run("job")).id);
  expect(ended).toMatchObject({ outcome: "failed", usage: { outputTokens: 120 } });
  await expect.poll(() => b.system.list()).toEqual([]);
  for (const { id, origin } of await b.system.list({ all: true }))
    if (origin === "delegated") await (await b.system.get(id)).merge();
  expect([git(cwd, "show", "main:one"), git(cwd, "show", "main:two")]).toEqual(["half done", "half done"]);
  await expect.poll(() => fake.posts(PHONE).map(({ text }) => text)).toEqual([expect.stringContaining("budget")]);
}, 90_000);

test("work in another node's worktree is told to the phone, reviewed and mended there, and merged", async () => {
  async function* run({ prompt, cwd }) {
    write(cwd, { code: `${prompt.split(/\s/)[0]}\n` });
    yield "Edited.";
  }
  const fake = new MemoryPlatform(Date);
  const cwd = newRepository();
  const { a, b } = await startPair(postgres, { ...phoneOf(fake), agents: { coder: { run } } });
  const texts = () => fake.posts(PHONE).map(({ text }) => text);
  await (await b.system.session("fix", { cwd, node: "b", worktree: true })).send("first");
  await expect.poll(texts).toEqual([expect.stringContaining("Edited.")]);

  const say = (text: string, more = {}) => fake.say({ chat: PHONE, from: "owner", text, ...more });
  say("fix: /diff");
  await expect.poll(() => texts()[1]).toContain("+first");
  say("second", { replyTo: fake.posts(PHONE)[0].id });
  await expect.poll(() => texts()[2]).toContain("Edited.");
  await (await a.system.get("fix")).merge();
  expect([git(cwd, "show", "main:code"), texts().length]).toEqual(["second", 3]);
}, 90_000);

test("a run's budget counts steps that ended before the retention period", async () => {
  async function* run() {
    yield "Done.";
    yield { type: "usage", usage: { outputTokens: 60 } };
  }
  const prompt = (onDone) => ({ invoke: { src: "prompt", input: { text: "work" }, onDone } });
  const states = { one: prompt("waiting"), waiting: { on: { go: "two" } }, two: prompt("three"), three: prompt("end") };
  const options = { agents: { coder: { run } }, retention: "1d" };
  const host = await hostWith(chart({ states: { ...states, ...END } }), { budget: { tokens: 100 } }, options);
  await host.begin();
  await host.clock.advance("3d");
  await host.restart();
  await host.system.workflows.send("r", { type: "go" });
  expect(await host.end()).toMatchObject({ state: "failed", error: { reason: "budget" } });
}, 60_000);

test("a conductor's budget counts children that were closed before the retention period", async () => {
  async function* run({ prompt, delegate }) {
    if (prompt === "conduct") await delegate("spawn", { name: "helper", prompt: "work" });
    yield "Done.";
    if (prompt === "work") yield { type: "usage", usage: { outputTokens: 60 } };
  }
  const sessions = { boss: { cwd: "/", delegate: true, budget: { tokens: 100 } }, free: { cwd: "/", delegate: true } };
  const host = await startHost({ agents: { coder: { run } }, sessions, retention: "1d" });
  for (const name of ["boss", "free"]) {
    await (await host.system.get(name)).send("conduct");
    await host.clock.advance("1m");
    await (await host.system.get(`${name}.helper`)).close();
  }
  await host.clock.advance("3d");
  await host.restart();
  expect(await (await host.system.get("boss")).status()).toMatchObject({ spent: { tokens: 60 } });
  expect((await host.system.list({ all: true })).map(({ name }) => name)).toEqual(["boss", "boss.helper", "free"]);
}, 60_000);

import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createSystem } from "holdfast";
import { settle } from "holdfast/testing";
import { expect, onTestFinished, test } from "vitest";
import { chart, END, prompting, single } from "../workflow/host.js";
import { atTheDesk, PHONE } from "./desk.js";
import { MemoryPlatform } from "./memory.js";

test("a question goes to the chat only after `after`, and a press answers it", async () => {
  const { pass, asks, texts, press, posts } = await atTheDesk();
  const { answer } = await asks("Delete it");
  await pass("59s");
  expect(texts()).toEqual([]);
  await pass("1s");
  expect(texts()).toEqual([expect.stringMatching(/`desk` asks for permission.*Delete it/s)]);
  await press(posts()[0]);
  expect([await answer, texts(), posts()[0].buttons]).toEqual([true, ["✅ Allowed: `Delete it` (`desk`)"], []]);
});

test("an answer at the desk is shown on the phone, and a prompt one never gets there", async () => {
  const { pass, asks, texts, desk, posts, press, fake } = await atTheDesk();
  const { run, id } = await asks("First");
  await desk.approve(id);
  const second = run.ask("Second");
  await pass("1m");
  const card = { ...posts()[0] };
  await desk.deny((await desk.status()).questions[0].id);
  await press(card);
  expect([await second, texts()]).toEqual([false, ["🚫 Denied: `Second` (`desk`)"]]);
  expect(fake.pressAnswers()).toEqual([expect.stringContaining("answered already")]);
});

test.each([
  [{}, "4h"],
  [{ permission: "10s" }, "10s"],
])("the phone gets the whole timeout: %o", async (timeouts, whole) => {
  const { pass, asks, texts, desk } = await atTheDesk({}, { timeouts });
  await asks("Delete it");
  await pass("59s");
  await pass(whole);
  expect((await desk.status()).questions).toHaveLength(1);
  await pass("1s");
  expect(texts()).toEqual(["⌛ Expired: `Delete it` (`desk`)"]);
});

test("a question whose copy cannot be delivered stays open at the desk", async () => {
  const { pass, asks, desk, fake, host } = await atTheDesk();
  fake.failSend(PHONE, { kind: "blocked" });
  const { id } = await asks("Delete it");
  await pass("1m");
  expect((await host.system.platforms.list())[0].outbox.failed).toBe(1);
  expect(await desk.approve(id)).toBe(true);
});

test("a chat's own question is shown there once, and another chat's is copied", async () => {
  const { pass, host, say, texts, press, posts } = await atTheDesk({ allow: ["colleague"] });
  host.agent.when("work", { hold: true });
  await say("work here");
  void (await host.agent.received("work here")).ask("Mine");
  await say("work there", { chat: "direct-other", from: "colleague" });
  const theirs = (await host.agent.received("work there")).ask("Theirs");
  await pass("2m");
  expect(texts()).toEqual([expect.stringContaining("Mine"), expect.stringContaining("Theirs")]);
  await press(posts()[1]);
  expect([await theirs, texts("direct-other")]).toEqual([true, ["✅ Allowed: `Theirs`"]]);

  host.agent.release();
  await pass("1m");
  expect(texts().filter((text) => text.includes("finished"))).toEqual([]);
});

test("a scheduled run's question waits for the phone, and its outcome is the schedule's to tell", async () => {
  const schedules = { nightly: { every: "1d", prompt: "tidy", cwd: ".", access: "ask" } };
  const { pass, host, texts, press, posts } = await atTheDesk({}, { schedules });
  host.agent.when("tidy", { ask: "Delete it" });
  await host.system.schedules.run("nightly");
  await pass("1m");
  await press(posts()[0]);
  await pass("1m");
  expect(texts()).toEqual([expect.stringContaining("Allowed: `Delete it` (`nightly-")]);
});

test.each([
  ["no chat", undefined],
  ["a chat", { platform: "phone", chat: "direct-other" }],
])("a run with %s of its own has an unanswered question refused in time to finish", async (_, notify) => {
  const schedules = { nightly: { every: "1d", prompt: "look", cwd: ".", deadline: "20m", notify } };
  const { pass, host, texts } = await atTheDesk({}, { schedules });
  host.agent.when("look", { hold: true });
  const { id } = await host.system.schedules.run("nightly");
  const run = await host.agent.received("look");
  // Read-only access leaves a change to nobody.
  expect(await run.ask({ title: "Change it", kind: "edit", paths: ["a"] })).toBe(false);
  const answer = run.ask({ title: "Fetch it", kind: "fetch" });
  await pass("9m");
  expect(texts()).toEqual([expect.stringMatching(/asks for permission.*Fetch it/s)]);
  const worker = await host.system.get((await host.system.list()).find(({ needs }) => needs).id);
  expect((await worker.status()).explanation).toContain("in 1m it is refused");
  await pass("2m");
  expect(texts()).toEqual([expect.stringContaining("Expired")]);
  expect(await answer).toBe(false);
  run.release();
  expect(await host.system.schedules.wait("nightly", id)).toMatchObject({
    outcome: "completed",
    refused: ["Change it", "Fetch it"],
  });
});

test("a turn that cannot begin is told with its cause", async () => {
  const { pass, desk, texts, host } = await atTheDesk();
  host.pool.refuse("login_required");
  await desk.send("work");
  await pass("1m");
  expect(texts()).toEqual([expect.stringMatching(/^⚠️ `desk` (failed|is blocked).*login/is)]);
});

test("the outcome of a turn that nobody follows is told, and a reply goes to its session", async () => {
  const { pass, desk, texts, posts, say } = await atTheDesk();
  await desk.send("fix the build");
  await pass("2s");
  expect(texts()).toEqual(["✅ `desk` finished after 0ms: `fix the build`\n\necho: fix the build"]);
  await say("and push", { replyTo: posts()[0].id });
  await pass("1m");
  expect((await desk.turns()).map(({ prompt }) => prompt)).toEqual(["fix the build", "and push"]);
  expect(texts().slice(1)).toEqual(["echo: and push"]);
});

const drain = async (events, until = "outcome") => {
  for await (const { type } of events) if (type === until) break;
};

test.each([
  ["awaits the outcome", 0, (_, turn) => turn.outcome],
  ["reads the turn", 0, (_, turn) => drain(turn)],
  ["watches the session", 0, (desk) => drain(desk.follow({ isWatching: true }))],
  ["cancels the turn", 0, (desk) => desk.cancel()],
  ["only records the session", 1, (desk) => drain(desk.follow())],
  ["leaves before the end", 1, (_, turn) => drain(turn, "text")],
])("a client that %s leaves %i notices", async (_, count, client) => {
  const { pass, desk, texts, host } = await atTheDesk();
  host.agent.when("work", { say: "Working. ", hold: true });
  void client(desk, await desk.send("work", { id: "t", signal: new AbortController().signal }));
  await settle();
  host.agent.release();
  await pass("1m");
  await desk.send("work", { id: "t" });
  await host.restart();
  await pass("1m");
  expect(texts()).toHaveLength(count);
});

test("whoever answers from the phone hears the outcome there, though a terminal still follows", async () => {
  const { pass, asks, texts, press, posts } = await atTheDesk();
  const { turn, run } = await asks("Delete it");
  void turn.outcome;
  await pass("1m");
  await press(posts()[0]);
  run.release();
  await pass("2s");
  expect(texts()[1]).toContain("`desk` finished after 1m");
});

test.each(["the desk", "the phone"])("a session prompted from %s tells once what its children found", async (from) => {
  const { pass, desk, texts, host, say } = await atTheDesk();
  await desk.set({ delegate: true });
  host.agent.when("results of work", { reply: "All is well." }).when("lead", { hold: true });
  if (from === "the phone") await say("desk: lead");
  else void (await desk.send("lead")).outcome;
  const run = await host.agent.received("lead");
  await run.input.delegate("spawn", { prompt: "look" });
  run.release();
  await pass("1m");
  expect(texts().filter((text) => !text.includes("echo: lead"))).toEqual([expect.stringContaining("All is well.")]);
});

test("a spent budget is told once for each limit", async () => {
  const { pass, desk, texts, host } = await atTheDesk();
  host.agent.when("spend", { say: { type: "usage", usage: { totalTokens: 150 } }, hold: true });
  await desk.set({ budget: { tokens: 100 } });
  await desk.send("spend");
  await pass("1m");
  await host.restart();
  await pass("1m");
  await (await host.system.get("desk")).set({ budget: { tokens: 120 } });
  await pass("1m");
  expect(texts()).toEqual([100, 120].map((limit) => expect.stringContaining(`desk is spent: ${limit} tokens`)));
});

test("an outcome is told once, whichever commit a crash follows", async () => {
  for (let commits = 0; commits < 7; commits++) {
    const { pass, desk, texts, host } = await atTheDesk();
    host.agent.when("work", { hold: true });
    await desk.send("work");
    await settle();
    let left = commits;
    // An answer to a send that is lost is the outbox's own case, so this crash comes between sends.
    host.disk.hooks.before = (statements) => {
      if (left-- <= 0 && !JSON.stringify(statements).includes("'delivered'")) host.crash();
    };
    host.agent.release();
    await pass("3s");
    host.crash();
    host.disk.hooks.before = undefined;
    await host.restart();
    await pass("1m");
    expect(texts(), `after ${commits}`).toEqual([expect.stringMatching(/`desk` (finished|was interrupted)/)]);
  }
});

test("a turn that carries on after a crash is told once, at its end", async () => {
  const { pass, desk, texts, host } = await atTheDesk();
  await desk.set({ afterInterruption: "continue" });
  host.agent.when("work", { hold: true, times: 1 });
  await desk.send("work");
  await settle();
  host.crash();
  await host.restart();
  await pass("1m");
  expect(texts()).toEqual([expect.stringContaining("`desk` finished")]);
});

test("a reload takes up the work under way, repeats no card, and tells no history", async () => {
  const { pass, asks, texts, host, desk, fake, press, posts } = await atTheDesk({}, { notify: undefined });
  await desk.send("earlier");
  const { run, answer } = await asks("Delete it");
  const notify = { platform: "phone", chat: PHONE };
  await host.system.configure({ notify });
  await pass("1m");
  const platforms = { phone: { ...fake.options, owners: ["owner"], pace: 1 } };
  await host.system.configure({ notify: { ...notify, after: "1s" }, platforms });
  await pass("1m");
  await press(posts()[0]);
  run.release();
  await pass("1m");
  expect([await answer, texts()]).toEqual([
    true,
    ["✅ Allowed: `Delete it` (`desk`)", expect.stringContaining("finished")],
  ]);
});

test("`command` gets what an agent says as data, once", async () => {
  const stateDir = mkdtempSync(join(tmpdir(), "holdfast-notify-"));
  onTestFinished(() => rmSync(stateDir, { recursive: true }));
  mkdirSync(join(stateDir, "out"));
  const command = 'printf "%s|%s" "$HOLDFAST_TITLE" "$HOLDFAST_TEXT" >> out/words; cat >> out/json';
  const { pass, asks, host } = await atTheDesk({}, { stateDir, notify: { command } });
  const { id } = await asks('"; $(touch out/x) `id` \u001b[2J\0');
  await host.clock.advance("1m");
  const read = (file: string) => readFileSync(join(stateDir, "out", file), "utf8");
  await expect
    .poll(() => JSON.parse(read("json")))
    .toMatchObject({ type: "permission", session: "desk", question: id });
  await host.system.configure({ notify: { command, after: 0 } });
  await pass("1s");
  expect(read("words")).toBe('desk asks for permission|"; $(touch out/x) `id` \\u001b[2J\\u0000');
});

test("a `command` that fails gets its notice again", async () => {
  const stateDir = mkdtempSync(join(tmpdir(), "holdfast-notify-"));
  onTestFinished(() => rmSync(stateDir, { recursive: true }));
  const command = 'echo "$HOLDFAST_TITLE" >> titles; test -e again || { touch again; exit 1; }';
  const { pass, desk, host } = await atTheDesk({}, { stateDir, notify: { command } });
  await desk.send("work");
  await pass("5s");
  await expect.poll(() => host.logs).toContainEqual(expect.objectContaining({ message: "notify.command failed" }));
  await pass("10s");
  await expect.poll(() => readdirSync(join(stateDir, "unsent-notices"))).toEqual([]);
  expect(readFileSync(join(stateDir, "titles"), "utf8")).toMatch(/^(desk .+\n)\1$/);
});

test("a `command` that a crash cuts off runs again at the next start", async () => {
  const stateDir = mkdtempSync(join(tmpdir(), "holdfast-notify-"));
  onTestFinished(() => rmSync(stateDir, { recursive: true }));
  const command = 'echo "$HOLDFAST_TITLE" >> titles; test -e again || { touch again; sleep 60; }';
  const { pass, desk, host } = await atTheDesk({}, { stateDir, notify: { command } });
  await desk.send("work");
  await pass("5s");
  await expect.poll(() => readdirSync(stateDir)).toContain("again");
  host.crash();
  await host.restart();
  await expect.poll(() => readdirSync(join(stateDir, "unsent-notices"))).toEqual([]);
  expect(readFileSync(join(stateDir, "titles"), "utf8")).toMatch(/^(desk .+\n)\1$/);
});

test.each([
  [{}, {}, /notify: expected `platform` and `chat`, or `command`/],
  [{ platform: "phone" }, {}, /notify.chat: expected the id/],
  [{ platform: "pager", chat: 1 }, {}, /no \[platforms.pager\]/],
  [{ platform: "phone", chat: 1 }, { allow: ["a", "b"] }, /platforms.phone.owners: .* several senders/],
  [{ platform: "phone", chat: 1 }, { allow: ["*"] }, /platforms.phone.owners: .* several senders/],
  [undefined, { owners: ["*"] }, /not everyone can be an owner/],
  [undefined, { projects: ["/"] }, /projects: expected `owners` too/],
])("%o with %o is refused", async (notify, phone, problem) => {
  const platforms = { phone: { ...new MemoryPlatform(Date).options, ...phone } };
  await expect(createSystem({ notify, platforms })).rejects.toThrow(problem);
});

test("a workflow's question comes with its buttons, and so does word of its run's end", async () => {
  const input = { message: "Ship it?" };
  const workflows = {
    pick: { machine: single("question", input) },
    broken: { machine: chart({ states: { one: prompting("fail", "end"), ...END } }) },
  };
  const { host, pass, posts, texts, press } = await atTheDesk({}, { workflows });
  await host.system.workflows.start("pick", { id: "r" });
  await pass("2d");
  expect(texts()).toEqual([expect.stringMatching(/r\.question-1.*Ship it\?/s)]);
  await press(posts()[0]);
  expect((await host.system.workflows.wait("r")).output.output).toMatchObject({
    values: {},
    by: { kind: "chat" },
  });
  host.agent.when("fail", { fail: "agent_error" });
  await host.system.workflows.start("broken", { id: "b" });
  await pass("1m");
  expect(texts().slice(1)).toEqual([
    expect.stringContaining("`r` of `pick` is done, after 2d"),
    expect.stringMatching(/`b` of `broken` failed.*retry b/),
  ]);
});

test("a workflow's prompt has an unanswered question refused in time to finish", async () => {
  const workflows = { tidy: { machine: single("prompt", { text: "tidy", access: "ask" }) } };
  const { host, pass, texts } = await atTheDesk({}, { workflows });
  host.agent.when("tidy", { ask: "Delete it" });
  await host.system.workflows.start("tidy", { id: "r" });
  await pass("29m");
  expect(texts()).toEqual([expect.stringMatching(/asks for permission.*Delete it/s)]);
  await pass("2m");
  expect(await host.system.workflows.wait("r")).toMatchObject({ output: { output: { refused: ["Delete it"] } } });
});

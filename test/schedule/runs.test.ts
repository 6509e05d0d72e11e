import { describe, expect, test } from "vitest";
import { NOTIFY, scheduled } from "./harness.js";

const command = (line: string) => ({ title: line, kind: "execute", command: line });
const FETCH = { title: "Fetch example.org", kind: "fetch" };

describe("a run", () => {
  test("is in the history with its outcome, output, duration and usage, and in the chat", async () => {
    const { agent, clock, runs, told } = await scheduled({}, { chat: true });
    agent.when("work", { say: { type: "usage", usage: { totalTokens: 7 } }, delay: "90s", reply: "All is well." });
    await clock.advance("62m");
    expect(await told()).toEqual(["✅ `job` completed after 1m 30s.\n\nAll is well."]);
    expect(await runs()).toMatchObject([
      {
        outcome: "completed",
        output: "All is well.",
        duration: 90_000,
        usage: { totalTokens: 7 },
        delivery: { state: "delivered" },
      },
    ]);
  });

  test("is on disk before its worker exists", async () => {
    const { clock, host } = await scheduled();
    const tables = [];
    host.disk.hooks.after = (statements) =>
      tables.push(statements.flatMap(({ sql }) => /INTO (\w+)/.exec(sql)?.[1] ?? []));
    await clock.advance("1h");
    const firstWith = (table: string) => tables.findIndex((written) => written.includes(table));
    expect([firstWith("schedule_runs"), firstWith("sessions") > 0]).toEqual([0, true]);
  });

  test("by hand works while paused, moves no time, and happens once for one id", async () => {
    const { agent, clock, schedules, status } = await scheduled();
    const before = (await status()).next.map(({ at }) => at);
    await schedules().pause("job");
    await Promise.all([1, 2].map(() => schedules().run("job", { id: "deploy-7" })));
    await clock.advance("1m");
    expect(await schedules().run("job", { id: "deploy-7" })).toMatchObject({ manual: true, outcome: "completed" });
    await schedules().play("job");
    expect(agent.prompts).toEqual(["work"]);
    expect((await status()).next.map(({ at }) => at)).toEqual(before);
  });

  test.each([
    ["skip", ["completed", "overlap", "overlap"]],
    ["queue", ["completed", "completed", "overlap"]],
  ])("that is still going at the next times follows overlap = %s", async (overlap, expected) => {
    const { agent, clock, story } = await scheduled({ every: "2m", overlap });
    agent.when("work", { delay: "5m", times: 1 });
    await clock.advance("450s");
    expect(await story()).toEqual(expected);
  });

  test.each([
    ["latest", "completed"],
    ["skip", "missed"],
  ])("that was queued at a crash follows missed = %s", async (missed, expected) => {
    const { agent, outage, schedules, clock, story } = await scheduled({ overlap: "queue", missed });
    agent.when("work", { hold: true, times: 1 });
    await clock.advance("59m");
    await schedules().run("job");
    await clock.advance("2m");
    await outage("10m");
    expect(await story()).toEqual(["interrupted", expected]);
  });

  test("is stopped at its deadline, keeps what it said, and holds up no other job", async () => {
    const { agent, clock, define, host, runs, schedules, story } = await scheduled({ deadline: "5m" });
    await schedules().add("other", define({ every: "62m", prompt: "other" }));
    agent.when("work", { say: "Half", hold: true, stubborn: true });
    await clock.advance("63m");
    expect([await story(), await story("other")]).toEqual([["running"], ["completed"]]);
    await clock.advance("3m");
    expect(await runs()).toMatchObject([
      { outcome: "timed_out", output: "Half", message: "It had not ended after 5m." },
    ]);
    expect(await host.system.list()).toEqual([]);
  });

  test("that hangs before its agent starts is under the same deadline, and a crash settles it", async () => {
    const { clock, host, outage, story } = await scheduled({ every: "10m", deadline: "15m" });
    host.pool.hooks.connect = () => new Promise(() => {});
    await clock.advance("31m");
    expect(await story()).toEqual(["timed_out", "overlap", "running"]);
    await outage("1m");
    expect(await story()).toEqual(["timed_out", "overlap", "interrupted"]);
  });

  test("is not charged for the time that the host slept", async () => {
    const { agent, clock, runs } = await scheduled({ every: "1d", deadline: "5m" });
    agent.when("work", { delay: "4m" });
    await clock.advance("1d1m");
    await clock.suspend("2h");
    await clock.advance("4m");
    expect(await runs()).toMatchObject([{ outcome: "completed" }]);
  });

  test.each([
    [
      "a reload",
      ({ define, host }, job) => host.system.configure({ schedules: { job: define({ ...job, grace: "2m" }) } }),
    ],
    ["a restart", ({ host }) => host.restart()],
    ["a crash", ({ outage }) => outage(0)],
  ])("is not charged for earlier sleep after %s", async (_, interrupt) => {
    const job = { every: "1d", deadline: "10m", session: "ops" };
    const world = await scheduled(job);
    const { clock, host, schedules, status, story } = world;
    await (await host.system.get("ops")).pause();
    await schedules().run("job");
    for (const _ of [1, 2]) {
      await clock.advance("2m");
      await clock.suspend("2h");
      await interrupt(world, job);
    }
    await clock.advance("359s");
    expect((await status()).explanation).toContain("in 1s it is stopped");
    await clock.advance("1s");
    expect(await story()).toEqual(["timed_out"]);
  });

  test("can be cancelled, twice, and the schedule goes on", async () => {
    const { agent, clock, schedules, story } = await scheduled();
    agent.when("work", { hold: true, stubborn: true, times: 1 });
    await schedules().cancel("job");
    await clock.advance("61m");
    await Promise.all([schedules().cancel("job"), schedules().cancel("job")]);
    expect((await schedules().status("job")).explanation).toBe("job is running: its run is being stopped.");
    await clock.advance("1h");
    expect(await story()).toEqual(["cancelled", "completed"]);
  });

  test("that a shutdown cuts off is recorded and reported at the next start, and not repeated", async () => {
    const { agent, clock, host, story, told } = await scheduled({}, { chat: true });
    agent.when("work", { hold: true });
    await clock.advance("61m");
    await host.restart();
    await host.restart();
    expect(await told()).toEqual([expect.stringContaining("`job` was interrupted")]);
    expect([await story(), agent.prompts]).toEqual([["interrupted"], ["work"]]);
  });

  test("is cleared away by retention, with its worker", async () => {
    const { clock, host, runs } = await scheduled({ every: "6h" }, { retention: "1d" });
    await clock.advance("5d2h");
    expect(await runs()).toHaveLength(4);
    expect(await host.system.list({ all: true })).toHaveLength(4);
  });

  test("history is paged, oldest first", async () => {
    const { clock, runs, schedules } = await scheduled();
    await clock.advance("4h");
    const all = await runs();
    expect(await schedules().runs("job", { after: all[0].id, limit: 2 })).toEqual(all.slice(1, 3));
    expect(await schedules().runs("job", { newest: true, limit: 2 })).toEqual(all.slice(2));
  });
});

describe("failures", () => {
  test("slow a job down, then pause it with one alert, until it is played", async () => {
    const { agent, clock, host, schedules, status, told } = await scheduled({ every: "5m" }, { chat: true });
    agent.when("work", { fail: new Error("The model is down."), delay: "1s", times: 5 });
    await clock.advance("2h");
    await host.restart();
    await clock.advance("1h");
    expect(agent.journal.map(({ at }) => new Date(at).getUTCMinutes())).toEqual([5, 10, 20, 35, 0]);
    const notices = await told();
    expect(notices).toEqual(Array(5).fill(expect.stringContaining("The model is down.")));
    expect(notices.filter((text) => text.includes("so it is paused"))).toHaveLength(1);
    expect(await status()).toMatchObject({ state: "paused", failures: 5, next: [] });
    await schedules().play("job");
    await clock.advance("5m");
    expect(await status()).toMatchObject({ state: "waiting", failures: 0, last: { outcome: "completed" } });
  });

  test("do not turn a person's pause into one that a change lifts", async () => {
    const { agent, define, host, runNow, schedules, status } = await scheduled({ pauseAfter: 1 });
    agent.when("work", { fail: "agent_exited" });
    await runNow();
    await schedules().pause("job");
    await host.system.configure({ schedules: { job: define({ prompt: "mended" }) } });
    expect((await status()).state).toBe("paused");
  });

  test("are forgotten after a success", async () => {
    const { agent, runNow, status } = await scheduled({ pauseAfter: 2 });
    for (const fails of [true, false, true]) {
      if (fails) agent.when("work", { reply: "", times: 1 });
      await runNow();
    }
    expect(await status()).toMatchObject({ state: "waiting", failures: 1 });
  });

  test("of delivery are recorded apart from the outcome", async () => {
    const { phone, runNow, runs, status, told } = await scheduled({}, { chat: true });
    phone.failSend(NOTIFY.chat, { kind: "blocked" });
    await runNow();
    await told();
    expect(await runs()).toMatchObject([{ outcome: "completed", delivery: { state: "failed" } }]);
    expect((await status()).failures).toBe(0);
  });

  test("of delivery to one of several chats leave the others told, and questions go to the first", async () => {
    const notify = [NOTIFY, { ...NOTIFY, chat: "second" }, { ...NOTIFY, chat: "third" }];
    const { agent, phone, runNow, runs, told } = await scheduled({ notify }, { chat: true });
    agent.when("work", { ask: FETCH });
    phone.failSend("second", { kind: "blocked" });
    await runNow();
    const notice = expect.stringContaining("`job` completed");
    expect(await told()).toEqual([expect.stringContaining(FETCH.title), notice]);
    expect(phone.posts("third").map(({ text }) => text)).toEqual([notice]);
    expect(await runs()).toMatchObject([{ delivery: { state: "failed" } }]);
  });

  test("to find the platform are too, and its questions are refused", async () => {
    const { agent, define, host, runNow, schedules } = await scheduled(null, { chat: true });
    await schedules().add("job", define({}));
    await host.system.configure({ platforms: {} });
    agent.when("work", { ask: FETCH });
    expect(await runNow()).toMatchObject({
      output: "denied",
      delivery: { state: "failed", error: expect.stringContaining("no platform named phone") },
    });
  });
});

describe("a worker's access", () => {
  const LOG = { allowCommands: ["git log"] };

  test.each([
    ["an edit", {}, { title: "Write notes", kind: "edit", paths: ["notes"] }, "denied"],
    ["a command that only its agent admits", {}, command("git push"), "denied"],
    ["a command that its schedule admits", LOG, command("git log -3"), "allowed"],
    ["that command with another behind it", LOG, command("git log; rm -r ."), "denied"],
    ["an open question, though the host allows everything", {}, FETCH, "denied"],
  ])("is read-only whatever its agent's, and settles %s", async (_, job, ask, output) => {
    const options = { agent: { access: "full", allowCommands: ["git push"] }, onPermission: () => true };
    const { agent, runNow } = await scheduled(job, options);
    agent.when("work", { ask });
    const { refused = [], ...run } = await runNow();
    expect(run).toMatchObject({ output, duration: 0 });
    expect(refused).toEqual(output === "denied" ? [ask.title] : []);
  });

  test.each([
    ["read-only", ["Create notes"]],
    ["edit", undefined],
  ])("at %s decides whether a change that failed unasked is listed as refused", async (access, refused) => {
    const { agent, runNow } = await scheduled({ access });
    agent.when("work", { say: { type: "tool", id: "1", title: "Create notes", kind: "edit", status: "failed" } });
    expect(await runNow()).toMatchObject({ outcome: "completed", refused });
  });

  test.each([
    [true, { answer: "answered", values: { sure: true } }],
    [false, { answer: "denied" }],
  ])("leaves a form to the chat if there is one (%s), and else declines it", async (chat, expected) => {
    const { agent, clock, phone, schedules, told } = await scheduled({}, { chat });
    agent.when("work", { hold: true });
    await schedules().run("job");
    const turn = await clock.until(agent.received("work"));
    const answer = turn.question({ message: "Go on?", fields: [{ name: "sure", type: "boolean" }] });
    if (chat) {
      expect(await told()).toEqual([expect.stringContaining("Go on?")]);
      const code = /answer (\w+)/.exec((await told())[0])[1];
      phone.say({ ...NOTIFY, from: "owner", text: `/answer ${code} yes`, mention: true });
    }
    expect(await clock.until(answer)).toEqual(expected);
  });

  test("leaves an open question to the chat and not the host, and the result lists what was refused", async () => {
    const { agent, clock, phone, schedules, told } = await scheduled({}, { chat: true, onPermission: () => false });
    agent.when("work", { hold: true });
    await schedules().run("job");
    const turn = await clock.until(agent.received("work"));
    await turn.ask(command("rm -r build"));
    const answer = turn.ask(FETCH);
    expect(await told()).toEqual([expect.stringContaining("Fetch example.org")]);
    phone.press(NOTIFY, phone.posts(NOTIFY.chat)[0].buttons[0].data, "owner");
    expect(await clock.until(answer)).toBe(true);
    turn.release("Done.");
    expect((await told()).at(-1)).toMatch(/completed.*\n\nRefused: `rm -r build`\n\nDone\.$/);
  });

  test.each([
    ["its level", { access: "full" }],
    ["its commands", { allowCommands: ["make", "git log"] }],
  ])("narrows in the middle of a run when its schedule narrows %s", async (_, wide) => {
    const { agent, clock, define, host, story } = await scheduled(wide);
    agent.when("work", { hold: true });
    await clock.advance("1h");
    const turn = await agent.received("work");
    await turn.ask(command("make"));
    await host.system.configure({ schedules: { job: define({}) } });
    await clock.advance(0);
    await turn.ask(command("make"));
    turn.release();
    await clock.advance(0);
    expect([turn.answers, await story()]).toEqual([[true, false], ["completed"]]);
  });
});

describe("an existing session", () => {
  test.each([
    ["wait", ["busy", "work"], "completed"],
    ["skip", ["busy"], "busy"],
  ])("that is busy follows ifBusy = %s", async (ifBusy, prompts, outcome) => {
    const { agent, clock, host, story } = await scheduled({ session: "ops", ifBusy });
    agent.when("busy", { delay: "5m" });
    await clock.advance("58m");
    await (await host.system.get("ops")).send("busy");
    await clock.advance("10m");
    expect([agent.prompts, await story()]).toEqual([prompts, [outcome]]);
  });

  test("that is parked is not taken for busy, so the run fails and is told", async () => {
    const { clock, cwd, define, host, runNow, schedules } = await scheduled(null);
    const { id } = await host.system.session("ops", { cwd });
    await schedules().add("job", define({ session: "ops", ifBusy: "skip" }));
    await clock.advance("20m");
    await host.disk.sql("UPDATE sessions SET details = '{' WHERE id = ?", id);
    expect(await runNow()).toMatchObject({ outcome: "failed", reason: "record_damaged" });
  });

  test("keeps a waiting prompt through a crash, under the same deadline, and loses only that prompt to it", async () => {
    const { agent, clock, host, outage, runs } = await scheduled({ session: "ops", deadline: "30m" });
    const ops = await host.system.get("ops");
    await ops.pause();
    await ops.send("mine");
    await clock.advance("70m");
    await outage("10m");
    await clock.advance("11m");
    expect(await runs()).toMatchObject([{ outcome: "timed_out", duration: 30 * 60_000 }]);
    await (await host.system.get("ops")).play();
    await clock.advance("1m");
    expect(agent.prompts).toEqual(["mine"]);
  });

  test("has the schedule's questions refused, and keeps a person's open", async () => {
    const { agent, clock, host, runNow } = await scheduled({ session: "ops" });
    agent.when("", { ask: FETCH });
    expect(await runNow()).toMatchObject({ output: "denied", duration: 0 });
    const ops = await host.system.get("ops");
    await ops.send("mine");
    await clock.advance("1m");
    expect((await ops.status()).questions).toHaveLength(1);
  });

  test("is followed through a rename, and a namesake is prompted only after a play", async () => {
    const { agent, cwd, define, host, runNow, schedules } = await scheduled(null);
    const first = await host.system.session("review", { cwd });
    await schedules().add("job", define({ session: "review" }));
    await first.rename("old");
    const second = await host.system.session("review", { cwd });
    await runNow();
    await first.close();
    expect(await runNow()).toMatchObject({ outcome: "failed", reason: "session_closed" });
    await schedules().play("job");
    await runNow();
    expect(agent.journal.map(({ session }) => session)).toEqual([first.id, second.id]);
  });
});

import { settle } from "holdfast/testing";
import { describe, expect, test } from "vitest";
import { simulated } from "../chat/harness.js";
import { scheduled } from "../schedule/harness.js";
import { chart, END, keep, prompting, single } from "./host.js";

const working = single("prompt", ({ context }) => ({ text: context.task }));
const timed = chart({ states: { a: { after: { 60000: "end" } }, ...END } });
const asking = chart({
  output: ({ context }) => `${context.task}: ${context.size}`,
  states: {
    asking: {
      invoke: {
        src: "question",
        input: { message: "Which size?", fields: [{ name: "size", choices: ["small", "large"] }] },
        onDone: { target: "end", actions: keep("size", ({ values }) => values.size) },
      },
    },
    ...END,
  },
});
const failing = chart({ states: { a: prompting("go", "end"), ...END } });

/** Kills the host after the `nth` commit from now. */
function crashAt(host, nth: number) {
  const state = { left: nth };
  host.disk.hooks.after = () => --state.left === 0 && host.crash();
  return state;
}

describe("a schedule's workflow", () => {
  const withWorkflow = (machine, job = {}, rest = {}) =>
    scheduled({ workflow: "w", ...job }, { workflows: { w: { machine } }, ...rest });

  test("gets the prompt as its task, and its output is the run's and the chat's", async () => {
    const { runNow, told, host, cwd } = await withWorkflow(working, { input: { depth: 2 } }, { chat: true });
    const run = await runNow();
    expect(run).toMatchObject({ outcome: "completed", target: "workflow" });
    expect(JSON.parse(run.output)).toMatchObject({ task: "work", depth: 2, output: { answer: "echo: work" } });
    expect(await host.system.workflows.status(run.workflowRun)).toMatchObject({ state: "done", cwd });
    expect(await told()).toEqual([expect.stringMatching(/job.* completed.*echo: work/s)]);
  });

  test("fails the run when it fails, and is cancelled at the run's deadline", async () => {
    const { runNow, agent, host } = await withWorkflow(failing, { deadline: "30s" });
    agent.when("go", { fail: new Error("No luck."), times: 1 });
    expect(await runNow()).toMatchObject({
      outcome: "failed",
      reason: "step_failed",
      message: expect.stringContaining("No luck"),
    });
    agent.when("go", { hold: true });
    const run = await runNow();
    expect(run.outcome).toBe("timed_out");
    expect((await host.system.workflows.status(run.workflowRun)).state).toBe("cancelled");
  });

  test("asks in the schedule's chat", async () => {
    const { schedules, told } = await withWorkflow(asking, {}, { chat: true });
    await schedules().run("job");
    expect(await told()).toEqual([expect.stringContaining("Which size?")]);
  });

  test("starts once and is told once, wherever the host dies", async () => {
    for (let nth = 1; ; nth++) {
      const { host, clock, phone, story, told } = await withWorkflow(timed, { every: "10m" }, { chat: true });
      const crash = crashAt(host, nth);
      await clock.advance("12m");
      if (crash.left > 0) return expect(nth).toBeGreaterThan(5);
      await host.restart();
      await expect.poll(() => phone.listeners()).toBeGreaterThan(0);
      await clock.advance("2m");
      expect([nth, await story(), await host.system.workflows.list()]).toMatchObject([
        nth,
        ["completed"],
        [{ state: "done" }],
      ]);
      expect(await told()).toHaveLength(1);
      host.crash();
    }
  });

  test("has to exist, and takes no worker's options", async () => {
    const { schedules, define } = await withWorkflow(timed);
    await expect(schedules().add("x", define({ workflow: "other" }))).rejects.toThrow("no [workflows.other]");
    await expect(schedules().add("x", define({ workflow: "w", access: "full" }))).rejects.toThrow(/access.*workflow/);
    await expect(schedules().add("x", define({ input: {} }))).rejects.toThrow("only with `workflow`");
  });
});

describe("a chat's workflow", () => {
  async function inChat(platform = {}) {
    const workflows = { ask: { machine: asking }, secret: { machine: asking }, fail: { machine: failing } };
    const settings = { allow: ["owner", "guest"], owners: ["owner"], workflows: ["ask", "fail"], pace: 0, cwd: "." };
    const { host, fake, chat, texts } = await simulated({ ...settings, ...platform }, { workflows });
    const runs = () => host.system.workflows.list();
    /** Resolves to what the chat is told next. */
    async function say(from: string, text: string, where = chat) {
      const before = fake.posts(where.chat).length;
      fake.say({ ...where, from, text });
      await host.clock.advance("3s");
      return fake
        .posts(where.chat)
        .slice(before)
        .map(({ text }) => text)
        .join("\n");
    }
    async function answer(from: string, value: string) {
      const [{ id }] = await host.system.list();
      const [question] = (await (await host.system.get(id)).status()).questions;
      return say(from, `/answer ${question.id} ${value}`);
    }
    return { host, fake, chat, texts, runs, say, answer };
  }

  test("asks in the chat and tells it the result, across a crash", async () => {
    const { host, fake, say, answer, runs } = await inChat();
    expect(await say("guest", "/workflow Ask a shirt cwd=/")).toMatch(/Started.*Which size\?/s);
    expect((await host.system.workflows.status((await runs())[0].id)).context).toEqual({ task: "a shirt cwd=/" });
    host.crash();
    await host.restart();
    await expect.poll(() => fake.listeners()).toBeGreaterThan(0);
    await host.clock.advance("10s");
    expect(await answer("guest", "large")).toMatch(/is done.*a shirt cwd=\/: large/s);
  });

  test.each(["/workflow ask it", "a program"])(
    "has one card for its question, whose buttons work after any restarts, if started by %s",
    async (starter) => {
      const options = { workflows: { ask: { machine: single("question", { message: "Ship it?" }) } } };
      const notify = starter === "a program" && {
        notify: { platform: "phone", chat: "direct1", after: "1s" },
      };
      const { host, fake, chat, say } = await simulated(
        { workflows: ["ask"], pace: 0, cwd: "." },
        { ...options, ...notify },
      );
      if (notify) await host.system.workflows.start("ask", { input: { task: "it" } });
      else await say(starter);
      await host.clock.advance("5s");
      const cards = () => fake.posts(chat.chat).filter(({ text }) => text.includes("Ship it?"));
      const [card] = structuredClone(cards());
      for (const isCrash of [true, false, true]) {
        if (isCrash) host.crash();
        await host.restart();
        await expect.poll(() => fake.listeners()).toBeGreaterThan(0);
        await host.clock.advance("10s");
        expect(cards()).toEqual([card]);
      }
      fake.press(card, card.buttons[0].data, "owner");
      await host.clock.advance("3s");
      const [{ id }] = await host.system.workflows.list();
      expect((await host.system.workflows.status(id)).output.output).toMatchObject({ by: { kind: "chat" } });
      expect(fake.posts(chat.chat).flatMap(({ buttons }) => buttons)).toEqual([]);
    },
  );

  test("begins a form again that a restart found past its first field", async () => {
    const fields = ["colour", "size"].map((name) => ({ name }));
    const workflows = { ask: { machine: single("question", { message: "Order", fields }) } };
    const { host, fake, say, texts } = await simulated({ workflows: ["ask"], pace: 0, cwd: "." }, { workflows });
    async function fill(value: string) {
      await host.clock.advance("10s");
      await say(`/answer ${/answer ([\w-]+)/.exec(texts().findLast((text) => text.includes("/answer")))[1]} ${value}`);
      await host.clock.advance("10s");
    }
    await say("/workflow ask");
    await fill("red");
    await host.restart();
    await expect.poll(() => fake.listeners()).toBeGreaterThan(0);
    await fill("blue");
    await fill("large");
    expect(texts().join()).toMatch(/is done.*blue.*large/s);
  });

  test("takes its question's buttons away if it is cancelled while parked across a restart", async () => {
    const { host, fake, chat, say, runs } = await inChat({ workflows: [] });
    const buttons = () => fake.posts(chat.chat).flatMap(({ buttons }) => buttons);
    await say("owner", "/workflow ask it");
    host.crash();
    await host.restart({ workflows: {} });
    await expect.poll(() => fake.listeners()).toBeGreaterThan(0);
    await host.clock.advance("10s");
    expect(buttons()).not.toEqual([]);
    await host.system.workflows.cancel((await runs())[0].id);
    await host.clock.advance("10s");
    expect(buttons()).toEqual([]);
  });

  test("is started once, if the host dies before it has answered", async () => {
    const { host, fake, chat, runs, texts } = await inChat();
    host.disk.hooks.after = (statements) =>
      statements.some(({ sql }) => sql.includes("INTO workflow_runs")) && host.crash();
    fake.say({ ...chat, from: "guest", text: "/workflow ask once" });
    await host.clock.advance("3s");
    host.disk.hooks = {};
    expect(texts()).toEqual([]);
    await host.restart();
    await expect.poll(() => host.clock.advance("3s").then(() => texts().join())).toMatch(/Started/);
    expect(await runs()).toHaveLength(1);
  });

  test("is out of a sender's reach unless the platform offers it, and so are its run and its question", async () => {
    const { fake, say, answer, runs } = await inChat();
    expect(await say("guest", "/workflow secret go")).toMatch(/no workflow .secret. here.*one of .ask., .fail.\./s);
    expect(await runs()).toEqual([]);
    await say("owner", "/workflow secret go");
    const [{ id }] = await runs();
    expect(await say("guest", "/workflow")).not.toContain(id);
    expect(await say("guest", `/workflow cancel ${id}`)).toContain("There is no run");
    expect(await answer("guest", "small")).toMatch(/owner/);
    expect(await say("owner", `/workflow cancel ${id}`)).toContain("was cancelled");
    await say("guest", "/workflow ask mine");
    const [mine] = await runs();
    expect(await say("guest", `/workflow status ${mine.id}`)).toMatch(/is running in .asking/);
    expect(await say("guest", `/workflow status ${mine.id}`, fake.openChat("direct"))).toContain("There is no run");
  });

  test("tells of a failure, and is retried from the chat", async () => {
    const { host, say, runs } = await inChat();
    host.agent.when("go", { fail: new Error("No luck."), times: 1 });
    expect(await say("guest", "/workflow fail")).toMatch(/failed.*workflow retry.*No luck/s);
    await settle();
    expect(await say("guest", `/workflow retry ${(await runs())[0].id}`)).toContain("is done");
  });

  test("has to exist to be offered", async () => {
    await expect(simulated({ workflows: ["nope"] })).rejects.toThrow("no [workflows.nope]");
  });
});

import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { settle, TestHost } from "holdfast/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { mergedOption, sandboxOf } from "../../machines/workspace/sandbox.js";
import { chart, END, hostWith, keep, prompting, single } from "./host.js";

function directory() {
  const path = realpathSync(mkdtempSync(join(tmpdir(), "holdfast-workflow-")));
  onTestFinished(() => rmSync(path, { recursive: true, force: true }));
  return path;
}

describe("a prompt", () => {
  const schema = z.object({ verdict: z.enum(["good", "bad"]).transform((word) => word.toUpperCase()) });

  test.each([
    '{"verdict":"good"}',
    'A draft:\n```json\n{"verdict":"bad"}\n```\nBut really:\r\n```json\r\n{"verdict":"good"}\r\n```\r\nDone {now}.',
    'I read {it}.\n{\n  "verdict": "good"\n}',
    'Here it is: {"verdict":"good"}.',
  ])("with a schema finds the value in %j", async (reply) => {
    const host = await hostWith(single("prompt", { text: "judge", schema }));
    host.agent.when("judge", { reply });
    await host.begin();
    expect((await host.end()).output.output).toMatchObject({ kind: "completed", value: { verdict: "GOOD" } });
    expect(host.agent.prompts).toEqual([expect.stringContaining('"enum":["good","bad"]')]);
  });

  test("asks again with what was wrong, a bounded number of times", async () => {
    const host = await hostWith(single("prompt", { text: "judge", schema }));
    host.agent.when("judge", { reply: "Fine!" }).when("cannot be used", { reply: '{"verdict":"so-so"}' });
    await host.begin();
    expect((await host.end()).output.error).toMatchObject({ kind: "failed", reason: "invalid_answer" });
    expect(host.agent.prompts.slice(1)).toEqual([
      expect.stringContaining("no valid JSON"),
      expect.stringContaining("at verdict"),
    ]);
    expect(new Set(host.agent.journal.map(({ conversation }) => conversation)).size).toBe(1);
  });

  test.each([
    [{ fail: "agent_error" }, {}, { kind: "failed", reason: "agent_error" }],
    [{ say: "So far", hold: true }, { deadline: "1m" }, { kind: "timed_out", text: "So far" }],
    [{}, { agent: "nobody" }, { kind: "failed", reason: "unknown_agent" }],
    [{}, { acess: "edit" }, { kind: "failed", message: expect.stringContaining("acess") }],
  ])("fails with an error that the chart can keep: %j %j", async (behaviour, input, error) => {
    const host = await hostWith(single("prompt", { text: "go", ...input }));
    host.agent.when("go", behaviour);
    await host.begin();
    expect((await host.end()).output.error).toMatchObject(error);
  });

  test("has only what is granted, whatever its agent may do, and a grant stays with its session", async () => {
    const states = {
      one: prompting("plan", "two"),
      two: prompting("build", "three", { access: "full" }),
      three: prompting("polish", "four"),
      four: prompting("review", "end", { session: "b" }),
    };
    const host = await hostWith(chart({ states: { ...states, ...END } }));
    await host.system.configure({
      agents: { coder: { run: host.agent.run, access: "full", allowCommands: ["make"] } },
    });
    host.agent.when("", { ask: { title: "Run", kind: "execute", command: "make" } });
    await host.begin();
    expect((await host.end()).output).toEqual({
      plan: "denied",
      build: "allowed",
      polish: "allowed",
      review: "denied",
    });
  });

  test.each([
    [
      "ends with its children's results",
      (host) => host.agent.release("part"),
      { output: { answer: "All in." } },
      "completed",
    ],
    [
      "fails when a person stops its children",
      async (host) => (await host.system.get("r.a")).cancel(),
      { error: { kind: "cancelled" } },
      "cancelled",
    ],
    ["stops its children at its deadline", () => {}, { error: { kind: "timed_out" } }, "cancelled"],
  ])("that delegates %s", async (_, goOn, output, child) => {
    const host = await hostWith(single("prompt", { text: "conduct", session: "a", delegate: true, deadline: "1m" }));
    host.agent.when(/conduct|part/, { hold: true }).when("you delegated", { reply: "All in." });
    await host.begin();
    const conductor = await host.agent.received("conduct");
    await conductor.input.delegate("spawn", { name: "helper", prompt: "part" });
    conductor.release();
    expect(await host.status()).toMatchObject({ state: "running" });
    await goOn(host);
    expect((await host.end()).output).toMatchObject(output);
    expect([(await host.agent.received("part")).state, await host.system.list()]).toEqual([child, []]);
  });

  test("never takes over, or closes, a session that somebody else made under its name", async () => {
    const host = await hostWith(single("prompt", { text: "go", session: "a" }));
    await host.system.session("r.a");
    await host.begin();
    expect((await host.end()).output.error).toMatchObject({ reason: "name_taken" });
    expect(await host.system.list()).toMatchObject([{ name: "r.a", state: "idle" }]);
  });

  test("is not sent to an agent that reports no cost, if the run's budget has only that", async () => {
    const agents = { free: { preset: "gemini" } };
    const host = await hostWith(single("prompt", { text: "go" }), { budget: { cost: 5 } }, { agents });
    await host.begin();
    const message = expect.stringMatching(/free reports no cost.*budget of the run r/);
    expect((await host.end()).output.error).toMatchObject({ reason: "settings_refused", message });
  });

  test("in a new session is not sent either, once its agent has shown that it reports no cost", async () => {
    const states = { one: prompting("x", "two"), two: prompting("y", "end", { session: "b" }), ...END };
    const host = await hostWith(chart({ states }), { budget: { cost: 5 } });
    host.agent.when("", { say: { type: "usage", usage: { totalTokens: 60 } } });
    await host.begin();
    expect((await host.end()).error.message).toContain("reports no cost");
    expect(host.agent.prompts).toEqual(["x"]);
  });

  test("is stopped by a budget that all the run's sessions share, and a retry has it again", async () => {
    const onError = "end";
    const states = { one: prompting("x", "two"), two: prompting("y", "three", { session: "b" }) };
    const machine = chart({ states: { ...states, three: prompting("z", "end", { onError }), ...END } });
    const host = await hostWith(machine, { budget: { tokens: 100 } });
    host.agent.when("", { say: { type: "usage", usage: { totalTokens: 60 } } });
    await host.begin();
    const error = {
      reason: "budget",
      message: expect.stringContaining("The budget of the run r is spent: 100 tokens"),
    };
    expect(await host.end()).toMatchObject({ state: "failed", value: "three", error });
    expect(host.agent.prompts).toEqual(["x", "y"]);
    await host.clock.advance("1s");
    await host.system.workflows.retry("r");
    expect(await host.end()).toMatchObject({ state: "done", output: { z: "echo: z" } });
  });
});

describe("a command", () => {
  const ended = (host) => host.system.workflows.wait("r");

  test("gets values as arguments and input, which no shell reads", async () => {
    const cwd = directory();
    const nasty = `a b'"; touch made $(touch made) \`touch made\``;
    const command = 'printf "%s|%s|%s|" "$1" "$2" "$HOLDFAST_STEP"; cat; pwd';
    const host = await hostWith(single("command", { command, args: [nasty, 2], input: { nasty } }));
    await host.begin({}, { cwd });
    const output = `${nasty}|2|workflow:r:1|${JSON.stringify({ nasty })}\n${cwd}\n`;
    expect((await ended(host)).output).toEqual({ output: { output } });
    expect(existsSync(join(cwd, "made"))).toBe(false);
  });

  test("runs where a session works, and a non-zero exit is its error", async () => {
    const cwd = directory();
    mkdirSync(join(cwd, "app"));
    const two = {
      invoke: {
        src: "command",
        input: { command: "pwd >&2; exit 3", session: "a" },
        onError: { target: "end", actions: keep("error") },
      },
    };
    const host = await hostWith(chart({ states: { one: prompting("go", "two", { cwd: "app" }), two, ...END } }));
    await host.begin({}, { cwd });
    expect((await ended(host)).output.error).toMatchObject({ kind: "failed", exit: 3, output: `${cwd}/app\n` });
  });

  test.each([
    ["its deadline", {}, (host) => host.clock.advance("1m"), { error: { kind: "timed_out" } }, 1],
    ["a crash", {}, (host) => host.crash() ?? host.restart(), { error: { kind: "interrupted" } }, 1],
    ["a crash, if repeatable", { repeatable: true }, (host) => host.crash() ?? host.restart(), { output: {} }, 2],
  ])("is ended by %s", async (_, more, interrupt, output, starts) => {
    const cwd = directory();
    const command = 'echo $$ >> pids; [ "$(wc -l < pids)" -gt 1 ] || exec sleep 600';
    const host = await hostWith(single("command", { command, deadline: "1m", ...more }));
    await host.begin({}, { cwd });
    const pids = () => readFileSync(join(cwd, "pids"), "utf8").split("\n").filter(Boolean).map(Number);
    await expect.poll(() => existsSync(join(cwd, "pids")) && pids().length).toBe(1);
    await interrupt(host);
    expect((await ended(host)).output).toMatchObject(output);
    expect(pids()).toHaveLength(starts);
    await expect.poll(() => existsSync(`/proc/${pids()[0]}`)).toBe(false);
  });
});

describe("a question", () => {
  const form = { message: "Which one?", fields: [{ name: "winner", choices: ["a", "b"] }] };
  async function asked(host) {
    await settle();
    const session = await host.system.get("r.question-1");
    const [question] = (await session.status()).questions;
    return { session, question };
  }

  test("waits for days and across restarts, as any session's question", async () => {
    const host = await hostWith(single("question", form));
    await host.begin();
    await host.clock.advance("3d");
    await host.restart();
    host.crash();
    await host.restart();
    await host.clock.advance("3d");
    const { session, question } = await asked(host);
    expect(await host.system.list()).toMatchObject([{ name: "r.question-1", needs: "question" }]);
    await expect(session.answer(question.id, { winner: "c" })).rejects.toThrow('one of "a", "b"');
    await session.answer(question.id, { winner: "b" });
    expect((await host.end()).output).toEqual({ output: { values: { winner: "b" }, by: { kind: "library" } } });
    expect(await host.system.list()).toEqual([]);
  });

  test("loses no answer that was acknowledged just before a crash", async () => {
    const host = await hostWith(single("question", form));
    await host.begin();
    const { session, question } = await asked(host);
    await session.answer(question.id, { winner: "a" });
    host.crash();
    await host.restart();
    expect(await host.status()).toMatchObject({ state: "done", output: { output: { values: { winner: "a" } } } });
  });

  test("that is declined fails with the reason", async () => {
    const host = await hostWith(single("question", { message: "Ship it?" }));
    await host.begin();
    const { session, question } = await asked(host);
    await session.deny(question.id, { reason: "Not today" });
    expect((await host.end()).output.error).toMatchObject({ kind: "denied", reason: "Not today" });
  });

  test("is withdrawn when its state is left", async () => {
    const asking = { invoke: { src: "question", input: form }, after: { 60000: "later" } };
    const host = await hostWith(chart({ states: { asking, later: {} } }));
    await host.begin();
    await host.clock.advance("2m");
    expect(host.events.filter(({ type }) => type === "answer")).toMatchObject([{ answer: "withdrawn" }]);
    expect(await host.system.list()).toEqual([]);
  });
});

test("a worktree is where its session's commands run, outlasts a failure for the retry, and is kept with its work", async () => {
  const cwd = directory();
  const git = (...args) => execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@localhost", ...args], { cwd });
  git("init", "--quiet");
  git("commit", "--quiet", "--allow-empty", "--message", "Begin");
  const command = "cat prepared; [ -e tried ] || { touch tried; exit 1; }";
  const two = {
    invoke: { src: "command", input: { command, session: "a" }, onDone: { target: "three", actions: keep("ran") } },
  };
  const one = prompting("go", "two", { worktree: true, setup: "echo once >> prepared" });
  const host = await hostWith(chart({ states: { one, two, three: prompting("on", "end"), ...END } }));
  const { workflows } = host.system;
  await host.begin({}, { cwd });
  expect(await workflows.wait("r")).toMatchObject({ state: "failed", value: "two" });
  await workflows.retry("r");
  const { output, sessions } = await workflows.wait("r");
  expect(output.ran).toEqual({ output: "once\n" });
  expect(new Set(host.agent.journal.map(({ input }) => `${input.cwd} ${input.conversation}`)).size).toBe(1);
  expect(existsSync(join(cwd, "tried"))).toBe(false);
  await (await host.system.get(sessions.a)).merge();
  expect(existsSync(join(cwd, "tried"))).toBe(true);
});

describe("a sandbox", () => {
  const agents = { coder: { command: "/bin/false", sandbox: { hide: ["/agent"] } } };

  test("of the agent also holds a command that names no session", async () => {
    const boxes = [];
    const runShell = async (_, { sandbox }) => ({ ending: boxes.push(sandbox) - 1, stdout: "", tail: "" });
    const workflows = { w: { machine: single("command", { command: "make" }), agent: "coder" } };
    const host = new TestHost({ agents, workflows }, { standIns: { runShell, beforePromise() {} } });
    onTestFinished(() => host.stop());
    const system = await host.start();
    await host.clock.until(system.workflows.wait((await system.workflows.start("w")).id));
    expect(boxes).toEqual([{ write: [], hide: ["/agent"] }]);
  });

  test.each([
    [true, { write: ["/cache"], hide: ["/agent", "/workflow"] }],
    [
      { write: [], hide: ["/step"] },
      { write: [], hide: ["/agent", "/workflow", "/step"] },
    ],
    [false, undefined],
  ])("of a step, given as %j, is laid over that of its workflow", (step, sandbox) => {
    const option = mergedOption({ write: ["/cache"], hide: ["/workflow"] }, step);
    expect(sandboxOf(agents.coder.sandbox, undefined, option)).toEqual(sandbox);
  });
});

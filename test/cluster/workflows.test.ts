import { expect, test } from "vitest";
import { chart, END, keep, prompting } from "../workflow/host.js";
import { read, write } from "../workspace/repository.js";
import { isAlive } from "./daemons.js";
import { loseMessages } from "./postgres.js";
import { startPair, temporaryFolder, usePostgres } from "./systems.js";

const postgres = usePostgres();

test("a run has one owner, and the next leader takes it over with its turn and its question", async () => {
  const states = {
    one: prompting("first", "two"),
    two: prompting("remote", "asking", { session: "far", node: "b" }),
    asking: {
      invoke: { src: "question", input: { message: "Go on?" }, onDone: { target: "last", actions: keep("answer") } },
    },
    last: prompting("last", "end", { session: "near" }),
  };
  const workflows = { w: { machine: chart({ states: { ...states, ...END } }) } };
  const { a, b } = await startPair(postgres, { workflows });
  b.agent.when("remote", { hold: true });
  await expect(b.system.workflows.start("w", { input: { at: new Date() } })).rejects.toThrow("its at is a Date");
  await b.system.workflows.start("w", { id: "turn", cwd: "/" });
  await b.system.workflows.start("w", { id: "asks", cwd: "/" });
  await b.agent.received("remote", 2);
  const asking = (await b.system.get("asks.far")).id;
  b.agent.running.find(({ session }) => session === asking).release();
  const questionOf = async (run) => (await (await b.system.get(`${run}.question-3`))?.status())?.questions[0];
  await expect.poll(() => questionOf("asks")).toBeDefined();

  await a.system.close();
  await expect.poll(() => b.system.nodes()).toMatchObject([{ up: false }, { leader: true }]);
  b.agent.release();
  for (const run of ["asks", "turn"]) {
    await expect.poll(() => questionOf(run)).toBeDefined();
    await (await b.system.get(`${run}.question-3`)).answer((await questionOf(run)).id, {});
    await expect.poll(() => b.system.workflows.status(run)).toMatchObject({ value: "last", node: "a" });
  }

  // A new session waits for the node that has the run's files.
  await a.restart();
  const output = { first: "echo: first", remote: "echo: remote", last: "echo: last" };
  for (const run of ["asks", "turn"])
    expect(await b.system.workflows.wait(run)).toMatchObject({ state: "done", output });
  expect([a.agent.prompts, b.agent.prompts]).toEqual([
    ["first", "first", "last", "last"],
    ["remote", "remote"],
  ]);
  await expect.poll(() => b.system.list()).toEqual([]);
});

test("a retry takes a run away from a node that stays down, whose sessions are closed once it is back", async () => {
  const states = {
    one: prompting("first", "waiting"),
    waiting: { on: { go: "last" } },
    last: prompting("last", "end", { session: "near", deadline: "3s" }),
  };
  const { a, b } = await startPair(postgres, {
    workflows: { w: { machine: chart({ states: { ...states, ...END } }) } },
  });
  const { workflows } = b.system;
  await workflows.start("w", { id: "r", cwd: "/" });
  await expect.poll(() => workflows.status("r")).toMatchObject({ value: "waiting" });
  await a.system.close();
  await expect.poll(() => b.system.nodes()).toMatchObject([{ up: false }, { leader: true }]);
  await expect.poll(() => workflows.send("r", { type: "go" })).toBe(true);
  expect(await workflows.wait("r")).toMatchObject({ state: "failed", node: "a" });
  await workflows.retry("r");
  expect(await workflows.wait("r")).toMatchObject({ state: "done", node: "b" });

  await a.restart();
  await expect.poll(() => b.system.list()).toEqual([]);
});

test("a command runs on its session's node, outlasts lost messages, and ends with a cancel or with that node", async () => {
  const command = 'echo $$ >> pids; until test -e "$1"; do sleep 0.05; done; echo "$HOLDFAST_HOME"';
  const running = {
    src: "command",
    input: ({ context }) => ({ session: "a", command, args: [context.gate] }),
    onDone: { target: "end", actions: keep("output", ({ output }) => output) },
    onError: { target: "end", actions: keep("error", ({ kind }) => kind) },
  };
  const states = { one: prompting("first", "two", { node: "b" }), two: { invoke: running }, ...END };
  const { url, a, b } = await startPair(postgres, { workflows: { w: { machine: chart({ states }) } } });
  const { workflows } = a.system;
  async function begin(id: string) {
    const cwd = temporaryFolder();
    await workflows.start("w", { id, cwd, input: { gate: "gate" } });
    await expect.poll(() => read(cwd, "pids")).toMatch(/\n/);
    return { cwd, pid: Number(read(cwd, "pids")) };
  }

  const [passes, cancelled, cutOff] = [await begin("passes"), await begin("cancelled"), await begin("cut-off")];
  await workflows.cancel("cancelled");
  await expect.poll(() => isAlive(cancelled.pid)).toBe(false);

  await loseMessages(url)();
  write(passes.cwd, { gate: "" });
  expect(await workflows.wait("passes")).toMatchObject({ output: { output: `${b.stateDir}\n` } });
  expect(read(passes.cwd, "pids")).toBe(`${passes.pid}\n`);

  await b.system.close();
  expect(await workflows.wait("cut-off")).toMatchObject({ output: { error: "interrupted" } });
  expect(isAlive(cutOff.pid)).toBe(false);
});

import { createTestHost, settle } from "holdfast/testing";
import { describe, expect, test } from "vitest";
import {
  assign,
  createMachine,
  emit,
  enqueueActions,
  fromCallback,
  fromPromise,
  fromTransition,
  raise,
  sendTo,
  spawnChild,
  stopChild,
} from "xstate";
import { chart, END, hostWith, keep, prompting, single } from "./host.js";

const twoPrompts = () => chart({ states: { one: prompting("first", "two"), two: prompting("second", "end"), ...END } });

describe("a run", () => {
  test("takes its prompts in one read-only session, which ends with it", async () => {
    const host = await hostWith(twoPrompts());
    host.agent.when("second", { hold: true });
    await host.begin({ task: 7 });
    const { session } = await host.agent.received("second");
    expect(await host.status()).toMatchObject({
      state: "running",
      value: "two",
      steps: [{ id: "second", key: "workflow:r:2", kind: "prompt", session: "r.a" }],
      sessions: { a: session },
    });
    const handle = await host.system.get("r.a");
    expect(await handle.status()).toMatchObject({ access: "read-only", origin: "workflow", turn: "workflow:r:2" });
    host.agent.release();
    expect(await host.end()).toMatchObject({
      state: "done",
      output: { task: 7, first: "echo: first", second: "echo: second" },
    });
    expect(await host.system.list()).toEqual([]);
    expect((await host.system.workflows.history("r")).map(({ state, value }) => `${state} ${value}`)).toEqual([
      "running one",
      "running two",
      "stopping end",
      "done end",
    ]);
  });

  test("is started once for an id, and never for another input under it", async () => {
    const host = await hostWith(twoPrompts());
    await Promise.all([host.begin({ n: 1 }), host.begin({ n: 1 })]);
    await host.end();
    expect(await host.begin({ n: 1 })).toMatchObject({ state: "done" });
    await expect(host.begin({ n: 2 })).rejects.toMatchObject({ code: "name_taken" });
    await expect(host.system.workflows.start("x")).rejects.toThrow("There is no workflow named x. Choose one of w");
    expect(host.agent.prompts).toEqual(["first", "second"]);
  });

  test("keeps parallel and nested states, history and absolute timers across crashes", async () => {
    const host = await hostWith(
      chart({
        type: "parallel",
        states: {
          clock: { initial: "waiting", states: { waiting: { after: { 3600000: "end" } }, ...END } },
          work: {
            initial: "on",
            states: {
              on: {
                initial: "one",
                on: { pause: "off" },
                onDone: "end",
                states: {
                  one: { on: { next: "two" } },
                  two: { on: { next: "three" } },
                  three: { always: "end" },
                  back: { type: "history" },
                  ...END,
                },
              },
              off: { on: { resume: "on.back" } },
              ...END,
            },
          },
        },
      }),
    );
    await host.begin();
    for (const type of ["next", "pause", "resume"]) {
      expect(await host.system.workflows.send("r", { type })).toBe(true);
      host.crash();
      await host.clock.advance("15m");
      await host.restart();
    }
    expect(await host.system.workflows.send("r", { type: "resume" })).toBe(false);
    expect((await host.status()).value).toEqual({ clock: "waiting", work: { on: "two" } });
    await host.system.workflows.send("r", { type: "next" });
    const { state, startedAt, endedAt } = await host.end();
    expect([state, endedAt - startedAt]).toEqual(["done", 3_600_000]);
  });

  test("that only waits has no actor, and its timer counts the time that the host slept", async () => {
    const host = await hostWith(chart({ states: { waiting: { after: { 7200000: "end" } }, ...END } }));
    await host.begin();
    async function living() {
      const { rows } = await host.system.actors.tree({ open: ["root", "root/workflows"] });
      return rows.some(({ path, condition }) => path === "root/workflows/r" && condition !== "ended");
    }
    expect(await living()).toBe(true);
    await host.clock.advance("1m");
    expect(await living()).toBe(false);
    await host.clock.suspend("3h");
    await host.clock.advance(1);
    expect(await host.status()).toMatchObject({ state: "done" });
  });

  test("fans out with spawnChild, and stopChild cancels one", async () => {
    const spawnAll = enqueueActions(({ enqueue, context }) => {
      for (const text of context.tasks) enqueue.spawnChild("prompt", { id: text, input: { text } });
    });
    const collect = assign(({ context, event }) => ({ got: [...context.got, event.output.answer] }));
    const host = await hostWith(
      chart({
        states: {
          working: {
            entry: spawnAll,
            on: { "xstate.done.actor.*": { actions: collect }, drop: { actions: stopChild("y") } },
            always: { guard: ({ context }) => context.got.length === 2, target: "end" },
          },
          ...END,
        },
      }),
    );
    host.agent.when("", { hold: true });
    await host.begin({ tasks: ["x", "y", "z"], got: [] });
    expect(host.agent.running).toHaveLength(3);
    await host.system.workflows.send("r", { type: "drop" });
    await settle();
    expect((await host.system.list()).map(({ name }) => name)).toEqual(["r.step-1", "r.step-3"]);
    host.agent.release();
    expect((await host.end()).output.got).toEqual(["echo: x", "echo: z"]);
    expect(host.agent.journal.map(({ state }) => state)).toEqual(["completed", "cancelled", "completed"]);
  });

  test("never gives a late result to a later visit", async () => {
    const calls = [];
    const slow = fromPromise(
      ({ self, signal }) => new Promise((resolve) => calls.push({ key: self.id, signal, resolve })),
    );
    const working = {
      invoke: { src: "slow", onDone: { target: "end", actions: keep("got") } },
      on: { again: { target: "working", reenter: true } },
    };
    const host = await hostWith(chart({ states: { working, ...END } }, { actors: { slow } }));
    await host.begin();
    const sent = host.system.workflows.send("r", { type: "again" });
    calls[0].resolve("late");
    await sent;
    await settle();
    expect(calls.map(({ key }) => key)).toEqual(["workflow:r:1", "workflow:r:2"]);
    expect(await host.status()).toMatchObject({ state: "running" });
    calls[1].resolve("in time");
    expect((await host.end()).output).toEqual({ got: "in time" });
  });

  test("performs actions once their move is stored, and keeps raised and emitted events", async () => {
    const seen = [];
    const entry = [
      ({ context }) => seen.push(context.n),
      emit({ type: "progress", n: 1 }),
      raise({ type: "go" }, { delay: 60_000 }),
    ];
    const states = { idle: { on: { start: "on" } }, on: { entry, on: { go: "end" } }, ...END };
    const host = await hostWith(chart({ states }));
    await host.begin({ n: 1 });
    host.disk.hold();
    const sent = host.system.workflows.send("r", { type: "start" });
    await settle();
    expect(seen).toEqual([]);
    host.disk.release();
    await sent;
    host.crash();
    await host.restart();
    expect(await host.end()).toMatchObject({ state: "done" });
    expect(seen).toEqual([1]);
    expect((await host.system.workflows.history("r"))[1].emitted).toEqual([{ type: "progress", n: 1 }]);
  });

  test("is cancelled with its turn, and takes no forged result", async () => {
    const host = await hostWith(twoPrompts());
    host.agent.when("first", { hold: true });
    await host.begin();
    await expect(host.system.workflows.send("r", { type: "xstate.done.actor.first" })).rejects.toThrow("own steps");
    await host.system.workflows.cancel("r");
    expect(await host.end()).toMatchObject({ state: "cancelled", value: "one", steps: [] });
    expect(host.agent.journal.map(({ state }) => state)).toEqual(["cancelled"]);
    expect(await host.system.list()).toEqual([]);
    await expect(host.system.workflows.retry("r")).rejects.toMatchObject({ code: "run_not_failed" });
  });

  test("is listed newest first, and forgotten after the retention period", async () => {
    const host = await hostWith(chart({ states: { open: { on: { close: "end" } }, ...END } }), {}, { retention: "2d" });
    const { workflows } = host.system;
    for (const id of ["b", "c", "a"]) {
      await workflows.start("w", { id });
      await host.clock.advance("1s");
    }
    await workflows.send("c", { type: "close" });
    await host.end("c");
    const ids = async (options?) => (await workflows.list(options)).map(({ id }) => id).join("");
    expect([await ids(), await ids({ after: "a", limit: 1 }), await ids({ state: "done" })]).toEqual(["acb", "c", "c"]);
    await host.clock.advance("50h");
    expect(await ids()).toBe("ab");
  });
});

describe("what cannot be made durable", () => {
  const invoking = (src) => chart({ states: { one: { invoke: { src } } } });
  test.each([
    ["in the state w.one, its actor is a machine", invoking(createMachine({}))],
    ["its actor is not a promise", invoking(fromCallback(() => {}))],
    ["its actor is not a promise", invoking(fromTransition((state) => state, {}))],
    ['the actor "promt" is not in setup', invoking("promt")],
    ["sendTo, sendParent and forwardTo", chart({ states: { one: { entry: sendTo("x", { type: "y" }) } } })],
    ['the delay "5m" is not in setup', chart({ states: { one: { after: { "5m": "one" } } } })],
    ["expected an XState machine", { states: {} }],
  ])("is refused with the options: %s", async (message, machine) => {
    await expect(createTestHost({ workflows: { w: { machine } } })).rejects.toThrow(message);
  });

  const circle = {};
  circle.self = circle;
  const keeping = (value) => assign({ deep: () => [{ value }] });
  test.each([
    ["its deep[0].value is a Date", keeping(new Date())],
    ["is a Map", keeping(new Map())],
    ["is NaN", keeping(Number.NaN)],
    ["is a function", keeping(() => {})],
    ["value.self is part of itself", keeping(circle)],
    ["Use spawnChild", assign(({ spawn }) => ({ child: spawn("prompt", { input: { text: "x" } }) }))],
    ["name its actor in setup", spawnChild(fromPromise(async () => {}))],
    ["The input of the step s can hold only JSON", spawnChild("command", { id: "s", input: { args: [1n] } })],
    ["Two open steps have the id s", [1, 2].map(() => spawnChild("prompt", { id: "s", input: { text: "x" } }))],
  ])("is refused at the start, or fails the run where it appears: %s", async (message, entry) => {
    const host = await hostWith(chart({ states: { one: { entry } } }));
    await expect(host.begin()).rejects.toThrow(message);
    expect(await host.system.workflows.list()).toEqual([]);
    await host.recode(chart({ states: { one: { after: { 5: "two" } }, two: { entry } } }));
    await host.begin();
    const error = { reason: "not_durable", message: expect.stringContaining(message) };
    expect(await host.end()).toMatchObject({ state: "failed", value: "one", error });
  });
});

describe("a run that goes wrong harms no other:", () => {
  const instant = { actors: { instant: fromPromise(async () => {}) } };
  const never = () => {
    throw new Error("broken");
  };
  const again = { target: "bad", reenter: true };
  test.each([
    ["an assign throws", { entry: assign(never) }, "threw", "broken"],
    ["an action throws", { entry: never }, "threw", "broken"],
    ["an async action rejects", { entry: async () => never() }, "threw", "broken"],
    ["an action sends to itself", { entry: ({ self }) => self.send({ type: "x" }) }, "threw", "Use raise"],
    [
      "it loops without a step",
      { always: { ...again, actions: assign({ n: Math.random }) } },
      "threw",
      "Infinite loop",
    ],
    ["it loops through steps", { invoke: { src: "instant", onDone: again } }, "limit", "maxTransitions"],
    [
      "it loops through prompts",
      { invoke: { src: "prompt", input: { text: "x" }, onDone: again } },
      "limit",
      "maxPrompts",
    ],
    ["it passes its deadline", {}, "deadline", "deadline"],
  ])("%s", async (_, bad, reason, message) => {
    const states = { idle: { on: { wrong: "soon", right: "good" } }, soon: { after: { 1: "bad" } }, bad };
    const machine = chart({ states: { ...states, good: prompting("fine", "end"), ...END } }, instant);
    const host = await hostWith(machine, { maxTransitions: 20, maxPrompts: 3, deadline: "1h" });
    host.agent.when("fine", { delay: "1s" });
    for (const [id, type] of [
      ["r", "wrong"],
      ["other", "right"],
    ]) {
      await host.begin({}, { id });
      await host.system.workflows.send(id, { type });
    }
    expect(await host.end()).toMatchObject({
      state: "failed",
      error: { reason, message: expect.stringContaining(message) },
    });
    expect(await host.end("other")).toMatchObject({ state: "done" });
  });

  test.each([
    ["after a step", { one: prompting("fine", "end") }],
    ["at its start", {}],
  ])("an action throws as the chart ends %s, and a retry then only ends the run", async (_, states) => {
    const host = await hostWith(chart({ states: { ...states, end: { type: "final", entry: never } } }));
    await host.begin({ kept: true });
    const error = { reason: "threw", message: expect.stringContaining("broken") };
    expect(await host.end()).toMatchObject({ state: "failed", error });
    await host.system.workflows.retry("r");
    expect(await host.end()).toMatchObject({ state: "done", output: { kept: true } });
  });

  test.each([
    ["has long been waiting", {}],
    ["has reached its end", { type: "final" }],
  ])("an async action rejects when the chart %s", async (_, last) => {
    let reject: (error: Error) => void;
    const entry = () => new Promise((_resolve, fail) => (reject = fail));
    const host = await hostWith(chart({ states: { one: prompting("fine", "last"), last: { ...last, entry } } }));
    await host.begin();
    await host.clock.advance("1m");
    reject(new Error("broken"));
    const error = { reason: "threw", message: expect.stringContaining("broken") };
    expect(await host.status()).toMatchObject({ state: "failed", error });
  });

  test.each([
    ["resolves", Promise.resolve(), { state: "done" }],
    ["never ends", new Promise(() => {}), { state: "failed", error: { reason: "limit" } }],
  ])("a chart's last action %s", async (_, result, run) => {
    const end = { type: "final", entry: () => result };
    const host = await hostWith(chart({ states: { one: prompting("fine", "end"), end } }));
    await host.begin();
    expect(await host.end()).toMatchObject(run);
    expect(await host.system.list()).toEqual([]);
  });

  test("an event at which the chart throws is refused, and changes nothing", async () => {
    const add = assign(({ context, event }) => {
      context.list.push("in place");
      return { list: [...context.list, event.item.name] };
    });
    const host = await hostWith(chart({ states: { open: { on: { add: { actions: add } } } } }));
    await host.begin({ list: [] });
    await expect(host.system.workflows.send("r", { type: "add" })).rejects.toThrow("The workflow threw at add");
    await host.system.workflows.send("r", { type: "add", item: { name: "x" } });
    expect((await host.status()).context).toEqual({ list: ["in place", "x"] });
  });

  test("a failed commit is taken up from the store", async () => {
    const host = await hostWith(twoPrompts());
    host.agent.when("first", { hold: true });
    await host.begin();
    let commits = 0;
    host.disk.hooks.after = () => ++commits === 1 && host.disk.failCommits(1);
    host.agent.release();
    expect(await host.end()).toMatchObject({ state: "done" });
    expect(host.logs.some(({ level }) => level !== "info" && level !== "debug")).toBe(true);
    expect(host.agent.prompts).toEqual(["first", "second"]);
  });
});

test("the user's own promise runs again after a crash, under the same key", async () => {
  const keys = [];
  const own = fromPromise(({ self, input }) =>
    keys.push(self.id) === 1 ? new Promise(() => {}) : Promise.resolve(input),
  );
  const host = await hostWith(single("own", { n: 1 }, { actors: { own } }));
  await host.begin();
  host.crash();
  await host.restart();
  expect((await host.end()).output).toEqual({ output: { n: 1 } });
  expect(keys).toEqual(["workflow:r:1", "workflow:r:1"]);
});

import { settle } from "holdfast/testing";
import { describe, expect, test } from "vitest";
import { assign, enqueueActions, fromPromise } from "xstate";
import { z } from "zod";
import { chart, END, hostWith, keep, prompting } from "./host.js";

test("with a crash after any commit, no prompt is sent twice and no session is left", async () => {
  const schema = z.object({ n: z.number().transform((n) => n * 2) });
  /** A prompt that was cut off is asked anew, in other words. */
  const step = (name, more) => ({
    initial: "asking",
    states: {
      asking: {
        invoke: {
          src: "prompt",
          input: ({ context }) => ({ text: `${name} ${context[`${name}Tries`] ?? 0}`, ...more }),
          onDone: { target: "end", actions: keep(name, ({ value }) => value ?? "answered") },
          onError: {
            guard: ({ event }) => event.error.kind === "interrupted",
            target: "asking",
            reenter: true,
            actions: assign({ [`${name}Tries`]: 1 }),
          },
        },
      },
      ...END,
    },
  });
  const both = {
    type: "parallel",
    states: { a: step("left", { session: "a", schema }), b: step("right", {}) },
    onDone: "rest",
  };
  const machine = chart({
    states: {
      both,
      rest: { after: { 5: "last" } },
      last: { ...step("last", { session: "a" }), onDone: "end" },
      ...END,
    },
  });

  for (let crashAt = 1, hasCrashed = true; hasCrashed; crashAt++) {
    const host = await hostWith(machine);
    host.agent.when("left", { reply: "no JSON" }).when("cannot be used", { reply: '{"n":21}' });
    let commits = 0;
    hasCrashed = false;
    host.disk.hooks.after = () => {
      if (++commits !== crashAt) return;
      hasCrashed = true;
      host.crash();
    };
    host.begin().catch(() => {});
    await host.clock.advance(10);
    if (hasCrashed) await host.restart();
    await host.begin();
    const story = `a crash after commit ${crashAt}`;
    expect((await host.end()).output, story).toMatchObject({ left: { n: 42 }, right: "answered", last: "answered" });
    const sent = host.agent.prompts.filter((prompt) => !prompt.includes("cannot be used"));
    expect(sent, story).toEqual([...new Set(sent)]);
    expect(await host.system.list(), story).toEqual([]);
    host.disk.hooks.after = undefined;
    await host.stop();
  }
});

describe("retry", () => {
  test("takes a run on from an interrupted turn, in the same conversation", async () => {
    const host = await hostWith(
      chart({ states: { one: prompting("first", "two"), two: prompting("second", "end"), ...END } }),
    );
    host.agent.when("second", { hold: true, times: 1 });
    await host.begin();
    host.crash();
    await host.restart();
    const error = { reason: "step_failed", step: "second", message: expect.stringContaining("Holdfast stopped") };
    expect(await host.end()).toMatchObject({ state: "failed", value: "two", error });
    expect(await host.system.list()).toEqual([]);
    await host.system.workflows.retry("r");
    expect(await host.end()).toMatchObject({ state: "done", error: undefined, output: { second: "echo: second" } });
    expect(host.agent.prompts).toEqual(["first", "second", "second"]);
    expect(new Set(host.agent.journal.map(({ conversation }) => conversation)).size).toBe(1);
  });

  test("gives mended code the result at which the old code threw, and repeats only the unfinished", async () => {
    const region = (state) => ({ initial: "on", states: { on: state, ...END } });
    const version = (pick) => {
      const invoke = {
        id: "dear",
        src: "prompt",
        input: { text: "dear" },
        onDone: { target: "end", actions: keep("got", pick) },
      };
      return chart({ type: "parallel", states: { a: region({ invoke }), b: region(prompting("slow", "end")) } });
    };
    const host = await hostWith(version(({ anwser }) => anwser.trim()));
    host.agent.when("slow", { hold: true, times: 1 });
    await host.begin();
    expect(await host.end()).toMatchObject({ state: "failed", error: { reason: "threw" } });
    await host.recode(version(({ answer }) => answer));
    await host.system.workflows.retry("r");
    expect((await host.end()).output).toEqual({ got: "echo: dear", slow: "echo: slow" });
    expect(host.agent.prompts.toSorted()).toEqual(["dear", "slow", "slow"]);
  });
});

describe("changed code", () => {
  const waits = fromPromise(() => new Promise(() => {}));
  const ends = fromPromise(async ({ input }) => input);
  const step = (input) => ({ src: "work", input, onDone: { target: "#w.end", actions: keep("got") } });
  const version = (states, work = ends) => chart({ states: { ...states, ...END } }, { actors: { work } });
  const before = { one: { always: "two" }, two: { invoke: step("x") } };

  test("goes on where the states and steps still exist", async () => {
    const host = await hostWith(version(before, waits));
    await host.begin();
    await host.recode(version({ zero: { always: "renamed" }, renamed: { always: "two" }, two: { invoke: step("y") } }));
    expect((await host.end()).output).toEqual({ got: "x" });
  });

  test.each([
    ["the state w.two no longer exists", before, { deux: before.two }],
    [
      "the state w.two now has other states inside it",
      before,
      { two: { ...before.two, initial: "in", states: { in: {} } } },
    ],
    ["the state w.two is now final", before, { two: { type: "final" } }],
    [
      "the step 0.w.two of the state w.two has been removed or replaced",
      before,
      { two: { invoke: { src: "prompt" } } },
    ],
    ["has been removed or replaced", before, { two: { invoke: [step("new"), step("x")] } }],
    [
      "has been removed or replaced",
      { two: { invoke: [step("x"), step("y")] } },
      { two: { invoke: [step("y"), step("x")] } },
    ],
    ["has a new step 0.w.two", { two: { after: { 60000: "end" } } }, { two: { invoke: step("x") } }],
  ])("parks the run until it fits again: %s", async (reason, first, second) => {
    const host = await hostWith(version(first, waits));
    await host.begin();
    await host.recode(version(second));
    await host.clock.advance("1h");
    const error = { reason: "code_changed", message: expect.stringContaining(reason) };
    expect(await host.system.workflows.list()).toMatchObject([{ state: "parked", value: "two", error }]);
    await expect(host.system.workflows.send("r", { type: "x" })).rejects.toMatchObject({ code: "run_parked" });
    await host.system.configure({ workflows: { w: { machine: version(first) } } });
    expect(await host.end()).toMatchObject({ state: "done", error: undefined });
  });

  test("keeps what a turn says while its workflow is gone, and a parked run can be cancelled", async () => {
    const machine = chart({ states: { one: prompting("first", "end"), ...END } });
    const host = await hostWith(machine);
    host.agent.when("first", { hold: true });
    await host.begin();
    await host.begin({}, { id: "other" });
    await host.system.configure({ workflows: {} });
    expect((await host.status()).error.message).toContain("there is no workflow named w any more");
    await host.system.workflows.cancel("other");
    expect(await host.end("other")).toMatchObject({ state: "cancelled" });
    host.agent.release();
    await settle();
    await host.recode(machine);
    expect((await host.end()).output).toEqual({ first: "echo: first" });
    expect(host.agent.journal.map(({ state }) => state)).toEqual(["completed", "cancelled"]);
  });

  test("fails a parked run whose async action rejects, and a retry goes on once the code fits", async () => {
    let reject: (error: Error) => void;
    const entry = () => new Promise((_resolve, fail) => (reject = fail));
    const machine = chart({ states: { one: { entry, on: { go: "end" } }, ...END } });
    const host = await hostWith(machine);
    await host.begin();
    await host.system.configure({ workflows: {} });
    reject(new Error("broken"));
    const error = { reason: "threw", message: expect.stringContaining("broken") };
    expect(await host.status()).toMatchObject({ state: "failed", error });

    await host.system.configure({ workflows: { w: { machine } } });
    await host.system.workflows.retry("r");
    await host.system.workflows.send("r", { type: "go" });
    expect(await host.end()).toMatchObject({ state: "done" });
  });

  test("takes a result that came while it was parked before a timer that has come due since", async () => {
    const one = { ...prompting("first", "end"), after: { 60000: "late" } };
    const machine = chart({ states: { one, late: { type: "final" }, ...END } });
    const host = await hostWith(machine);
    host.agent.when("first", { delay: "10s" });
    await host.begin();
    await host.system.configure({ workflows: {} });
    await host.clock.advance("2m");
    const configured = host.system.configure({ workflows: { w: { machine } } });
    await host.clock.until(configured);
    expect(await host.end()).toMatchObject({ value: "end", output: { first: "echo: first" } });
  });

  test("counts a changed delay from the change", async () => {
    const host = await hostWith(version({ two: { after: { 86400000: "end" } } }));
    await host.begin();
    await host.clock.advance("1h");
    await host.recode(version({ two: { after: { 60000: "end" } } }));
    const { startedAt, endedAt } = await host.end();
    expect(endedAt - startedAt).toBe(3_660_000);
  });

  test.each([
    ["invoked", (input) => ({ invoke: { id: "judge", src: "prompt", input: () => input } }), "renamed"],
    [
      "spawned",
      (input) => ({ entry: enqueueActions(({ enqueue }) => enqueue.spawnChild("prompt", { input })) }),
      "one",
    ],
  ])("finds the schema of a step that was %s before a restart", async (_, state, earlier) => {
    const input = { text: "judge", session: "a", schema: z.string().transform((text) => text.length) };
    const two = {
      ...state(input),
      on: { "xstate.done.actor.*": { target: "end", actions: keep("got", ({ value }) => value) } },
    };
    const host = await hostWith(version({ one: prompting("first", "two"), two }));
    host.agent.when("first", { hold: true }).when("judge", { reply: '"four"' });
    await host.begin();
    await (await host.system.get("r.a")).send("linger", { id: "x" });
    host.agent.when("linger", { hold: true });
    host.agent.release("first");
    await settle();
    host.crash();
    await host.recode(version({ [earlier]: prompting("first", "two"), two }));
    expect(await host.end()).toMatchObject({ error: undefined, output: { got: 4 } });
  });
});

describe("a retry after an edit", () => {
  const failingAs = (input) =>
    chart({
      states: {
        a: {
          invoke: {
            src: "prompt",
            input,
            onDone: { target: "end", actions: keep("got", ({ value, answer }) => value ?? answer) },
          },
        },
        ...END,
      },
    });

  test.each([
    ["a value", { text: "go" }, "echo: go"],
    ["a function", ({ context }) => ({ text: context.task }), "echo: work"],
    ["a new schema", { text: "count", schema: z.number() }, 3],
  ])("gives the step its mended input: %s", async (_, input, got) => {
    const host = await hostWith(failingAs(() => ({ text: "go", agent: "typo" })));
    host.agent.when(/^count/, { reply: "3" });
    await host.begin({ task: "work" });
    expect((await host.end()).state).toBe("failed");
    await host.recode(failingAs(input));
    await host.system.workflows.retry("r");
    expect(await host.end()).toMatchObject({ state: "done", output: { got } });
  });

  test("keeps an input that was made from the event", async () => {
    const host = await hostWith(failingAs(({ event }) => ({ text: event.input.task })));
    host.agent.when("work", { fail: new Error("No luck."), times: 1 });
    await host.begin({ task: "work" });
    await host.end();
    await host.recode(failingAs(({ event }) => ({ text: `${event.input?.task}!` })));
    await host.system.workflows.retry("r");
    expect((await host.end()).output.got).toBe("echo: work");
  });
});

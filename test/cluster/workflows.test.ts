import { expect, test } from "vitest";
import { chart, END, keep, prompting } from "../workflow/host.js";
import { startPair, usePostgres } from "./systems.js";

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
    const output = { first: "echo: first", remote: "echo: remote", last: "echo: last" };
    expect(await b.system.workflows.wait(run)).toMatchObject({ state: "done", output });
  }
  expect([a.agent.prompts, b.agent.prompts]).toEqual([
    ["first", "first"],
    ["remote", "remote", "last", "last"],
  ]);

  // Their sessions on the node that was down are closed once it is back.
  await a.restart();
  await expect.poll(() => b.system.list()).toEqual([]);
});

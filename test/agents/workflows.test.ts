import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import contest from "../../docs/examples/contest.js";
import review from "../../docs/examples/review.js";
import { openSystem, scratch } from "../agent/harness.js";
import { newRepository, read } from "../workspace/repository.js";
import { chosenAgents } from "./packages.js";
import { installation } from "./world.js";

/** A system with each role played by the next of the chosen agents, and a repository for it. */
async function cast(roles: string[], machine) {
  const chosen = chosenAgents();
  const players = [];
  for (const at of roles.keys()) players.push(await installation(chosen[at % chosen.length]));
  const agents = Object.fromEntries(roles.map((role, at) => [role, players[at].agent]));
  const workflows = { example: { machine, access: "full" } };
  const system = await openSystem(scratch(), { agents, workflows, pool: { spare: false } });
  return { system, models: players.map(({ model }) => model), cwd: newRepository() };
}

test("the review example goes round until the tests pass and another agent approves", async () => {
  const { system, models, cwd } = await cast(["coder", "reviewer"], review);
  const [coder, reviewer] = models;
  const verdict = (approved: boolean, comments: string) => [{ say: JSON.stringify({ approved, comments }) }];
  coder.script("task", [{ say: "I will start.", calls: [["run", "touch first"]] }, { say: "Started." }]);
  reviewer.script("task", verdict(false, "{{run polish touch polished}}"));
  // The tests' output is the coder's next order, and the second review follows the third round.
  const tests = "test -f second || { echo '{{run mend touch second}}'; exit 1; }";
  await system.workflows.start("example", { id: "r", cwd, input: { task: "{{play task}}", test: tests } });
  await expect.poll(() => coder.requestFor("polish"), { timeout: 180_000 }).toBeDefined();
  reviewer.script("task", verdict(true, ""));

  expect(await system.workflows.wait("r")).toMatchObject({ state: "done", output: { approved: true, rounds: 3 } });
  expect(["first", "second", "polished"].filter((file) => existsSync(join(cwd, file)))).toHaveLength(3);
  expect(coder.requestFor("polish").orders).toEqual(["task", "mend", "polish"]);
  expect(await system.list()).toEqual([]);
}, 300_000);

test("the contest example keeps three entries apart, and the one that a person picks is merged", async () => {
  const agents = ["one", "two", "three"];
  const { system, models, cwd } = await cast(agents, contest);
  for (const [at, model] of models.entries())
    model.script("task", [{ say: "I will try.", calls: [["run", `echo ${agents[at]} > entry`]] }, { say: "Mine." }]);
  await system.workflows.start("example", { id: "r", cwd, input: { task: "{{play task}}", agents } });
  const asking = async () => (await system.list()).find(({ needs }) => needs === "question");
  await expect.poll(asking, { timeout: 180_000 }).toBeDefined();
  const session = await system.get((await asking()).id);
  const [question] = (await session.status()).questions;
  expect(question.fields[0].choices.map(({ value }) => value)).toEqual(["r.entry-1", "r.entry-2", "r.entry-3"]);
  await session.answer(question.id, { winner: "r.entry-2" });

  const { output, sessions } = await system.workflows.wait("r");
  expect(output).toEqual({ winner: "two", session: "r.entry-2", next: "holdfast merge r.entry-2", failures: [] });
  expect(existsSync(join(cwd, "entry"))).toBe(false);
  await (await system.get(sessions["entry-2"])).merge();
  expect(read(cwd, "entry")).toBe("two\n");
}, 300_000);

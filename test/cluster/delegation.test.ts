import { expect, test } from "vitest";
import { startPair, usePostgres } from "./systems.js";

const postgres = usePostgres();
const REPORT = "results of work";

async function tree() {
  const { a, b } = await startPair(postgres);
  b.agent.when("job", { hold: true });
  const boss = await a.system.session("boss", { node: "b", delegate: true });
  await boss.send("the whole job");
  const conductor = await b.agent.received("whole job");
  await conductor.input.delegate("spawn", { name: "x", prompt: "half the job" });
  const child = await b.agent.received("half the job");
  conductor.release();
  await expect.poll(() => boss.status()).toMatchObject({ state: "idle", waitsFor: ["boss.x"] });
  return { a, b, boss, child };
}

test("another node sees a tree, answers its questions and cancels its work, and cannot split it", async () => {
  const { a, b, boss, child } = await tree();
  expect(await a.system.list()).toMatchObject([{ waitsFor: ["boss.x"] }, { parent: "boss", node: "b" }]);
  const asked = child.ask("Deploy");
  for await (const event of boss.follow()) {
    if (event.type === "permission") await boss.approve(event.id);
    if (event.type === "answer") break;
  }
  expect(await asked).toBe(true);
  await expect(a.system.move("boss.x", { node: "a" })).rejects.toThrow("stays on the node of its parent");
  await expect(a.system.move("boss", { node: "a" })).rejects.toThrow("has open children");
  await boss.cancel();
  expect(child.askedToStop).toBe(true);
  expect(await boss.status()).toMatchObject({ childrenStoppedAfter: expect.any(String) });
  await boss.close();
  expect([await a.system.list(), b.agent.prompts.length]).toEqual([[], 2]);
});

test("a tree that is taken from a node that is down delivers its result once, on its new home", async () => {
  const { a, b, boss } = await tree();
  await b.system.close();
  await a.system.move("boss", { node: "a", force: true });
  expect((await a.agent.received(REPORT)).prompt).toContain("The child x was interrupted");
  await b.restart();
  await expect.poll(async () => (await boss.status()).waitsFor).toBeUndefined();
  expect(await b.system.list()).toMatchObject([{ node: "a" }, { node: "a" }]);
  expect((await boss.turns()).filter(({ prompt }) => prompt.includes(REPORT))).toHaveLength(1);
});

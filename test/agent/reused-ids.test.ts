import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { begin, openSystem, scratch, subfolder } from "./harness.js";

test("a question that reuses an id while there is no host does not get the earlier question's approval", async () => {
  const folder = scratch();
  const cwd = subfolder(folder, "work");
  const args = [fileURLToPath(new URL("../fakes/stepping-agent.mjs", import.meta.url))];
  const agents = { steps: { command: process.execPath, args, env: { SAME_REQUEST_ID: "1" } } };
  const options = { agents, timeouts: { handover: "30s" } };
  const first = await openSystem(folder, options);
  const before = await first.session("one", { cwd });
  const { id } = await begin(before, "say:begun ask:list touch:listed await:go touch:asking ask:remove");
  const titles = (session) => async () => (await session.status()).questions.map(({ title }) => title);
  await expect.poll(titles(before)).toEqual(["list"]);
  await before.approve((await before.status()).questions[0].id);
  await expect.poll(() => existsSync(join(cwd, "listed"))).toBe(true);
  await first.close({ handOver: true });
  writeFileSync(join(cwd, "go"), "");
  await expect.poll(() => existsSync(join(cwd, "asking"))).toBe(true);

  const after = await (await openSystem(folder, options)).get("one");
  await expect.poll(titles(after)).toEqual(["remove"]);
  await after.deny((await after.status()).questions[0].id);
  expect(await (await after.turn(id)).outcome).toMatchObject({
    text: expect.stringMatching(/allow_once\s+reject_once $/),
  });
});

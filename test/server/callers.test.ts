import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { openSystem, scratch, subfolder } from "../agent/harness.js";
import { CLI } from "../cli/home.js";

const SHELL_AGENT = fileURLToPath(new URL("../fakes/shell-agent.mjs", import.meta.url));
const holdfast = `${process.execPath} ${CLI}`;

test("the holdfast command of an agent, or of a hook, reaches the host that started it", async () => {
  const folder = scratch();
  const cwd = subfolder(folder, "work");
  const shell = { command: process.execPath, args: [SHELL_AGENT], env: { HOME: join(folder, "elsewhere") } };
  const system = await openSystem(folder, { agents: { shell } });
  await system.listen();
  const session = await system.session("mine", { cwd });
  expect((await (await session.send(`${holdfast} list`)).outcome).text).toMatch(/mine +running.*exit 0/s);

  const promptHook = `${holdfast} status mine > /dev/null && echo echo reached`;
  await system.schedules.add("hooked", { every: "1h", cwd, prompt: "unused", promptHook });
  const { id } = await system.schedules.run("hooked");
  expect(JSON.stringify(await system.schedules.wait("hooked", id))).toContain("reached");
});

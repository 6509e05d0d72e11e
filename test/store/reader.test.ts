import { createSystem } from "holdfast";
import { expect, onTestFinished, test } from "vitest";
import { openReader } from "../../actors/store/reader.js";
import { sessionReads } from "../../actors/store/sessions.js";
import { temporaryDirectory } from "../session/setup.js";

test("a reader keeps no host from starting, and sees what that one stores", async () => {
  const stateDir = temporaryDirectory();
  const options = { stateDir, defaultAgent: "demo" };
  await (await createSystem(options)).close();
  const reader = openReader(stateDir);
  const names = async () => (await reader.read(sessionReads.page({}))).map(({ name }) => name);
  expect(await names()).toEqual([]);
  const system = await createSystem(options);
  onTestFinished(() => system.close());
  await system.session("s", { cwd: temporaryDirectory() });
  expect(await names()).toEqual(["s"]);
});

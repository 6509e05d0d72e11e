import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { firstEvent, outcomeOf } from "../agent/harness.js";
import { fakeAgent } from "../fakes/faulty-agent.js";
import { savedPaths, upload, ZIP } from "../files/samples.js";
import { startPair, temporaryFolder, usePostgres } from "./systems.js";

const postgres = usePostgres();

test("an upload is saved at the session's home, and the agent's file can be had on any node", async () => {
  const [cwd, data] = [temporaryFolder(), randomBytes(3_200_000)];
  async function* run() {
    yield { type: "file", name: "big.bin", data };
  }
  const agents = { fake: fakeAgent(cwd).options, giver: { run } };
  const sessions = { taker: { cwd, node: "b", agent: "fake" }, giver: { cwd, node: "b", agent: "giver" } };
  const { a, b } = await startPair(postgres, { agents, sessions });

  const [path] = savedPaths((await outcomeOf(await a.system.get("taker"), [upload("code.zip", ZIP)])).text);
  expect([path.startsWith(b.stateDir), readFileSync(path)]).toEqual([true, ZIP]);

  const giver = await a.system.get("giver");
  const turn = await giver.send("go");
  const { id } = await firstEvent(turn, "file");
  const copy = await giver.file(id);
  expect([copy.id, copy.path.startsWith(a.stateDir), readFileSync(copy.path).equals(data)]).toEqual([id, true, true]);
  expect((await giver.turns({ work: true }))[0].work.files).toMatchObject([{ id }]);
  expect(await giver.file("0".repeat(24))).toBeUndefined();
});

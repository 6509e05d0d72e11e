import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { diagnoseAgent } from "../../actors/agent/diagnose.js";
import { begin, eventsOf, firstEvent, openSystem, outcomeOf, scratch } from "./harness.js";

async function demo(folder = scratch(), stateFolder = folder) {
  const agents = { demo: { preset: "demo", env: { HOLDFAST_DEMO_HOME: join(folder, "demo") } } };
  const system = await openSystem(stateFolder, { agents, timeouts: { cancelGrace: 500 } });
  return { folder, system, open: () => system.session("one", { agent: "demo", cwd: folder }) };
}

test("the demo agent does what each of its words says", async () => {
  const session = await (await demo()).open();
  expect((await outcomeOf(session, "Hello there")).text).toBe("You said: Hello there");
  expect((await eventsOf(await session.send("tool"), "tool")).at(-1)).toMatchObject({ status: "completed" });

  const asking = await session.send("ask make all");
  const question = await firstEvent(asking, "permission");
  await session.approve(question.id);
  expect([question.command, (await asking.outcome).text]).toEqual(["make all", expect.stringContaining("was given")]);

  await begin(session, "slow 2");
  expect((await outcomeOf(session, "faster", { mode: "steer" })).text).toContain("You added: faster");

  for (const [word, forced] of [
    ["hang", undefined],
    ["stubborn", true],
  ]) {
    const turn = await begin(session, word);
    await turn.cancel();
    const outcome = await turn.outcome;
    expect([outcome.kind, outcome.forced || undefined]).toEqual(["cancelled", forced]);
  }
  expect(await outcomeOf(session, "fail")).toMatchObject({ reason: "agent_error" });
  expect(await outcomeOf(session, "crash")).toMatchObject({ reason: "agent_exited" });
  expect((await outcomeOf(session, "history")).text).toMatch(/Hello there\n.*\ncrash$/s);
});

test("a conversation of the demo agent is discovered and adopted", async () => {
  const elsewhere = await demo();
  await outcomeOf(await elsewhere.open(), "Begun elsewhere");
  await elsewhere.system.close();
  const { system, folder } = await demo(elsewhere.folder, scratch());
  const session = await system.adopt("taken", { agent: "demo", cwd: folder });
  expect((await outcomeOf(session, "history")).text).toContain("Begun elsewhere");
});

test("diagnosis finds a missing adapter and a Node that is too old for it", async () => {
  const folder = scratch();
  const diagnose = () => diagnoseAgent("coder", { preset: "codex", env: { PATH: folder } });
  const install = (name: string, prints: string) => {
    writeFileSync(join(folder, name), `#!/bin/sh\necho ${prints}\n`);
    chmodSync(join(folder, name), 0o755);
  };
  expect(await diagnose()).toEqual({ ok: false, message: expect.stringContaining("npm install -g") });
  install("codex-acp", "");
  install("node", "v20.19.0");
  expect(await diagnose()).toEqual({
    ok: false,
    needsNode: 24,
    message: expect.stringMatching(/needs Node 24.*v20\.19\.0/),
  });
  install("node", "v24.1.0");
  expect(await diagnose()).toEqual({ ok: true, message: join(folder, "codex-acp") });
});

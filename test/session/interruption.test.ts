import { expect, test } from "vitest";
import { begin, openSystem, outcomeOf, withFake } from "../agent/harness.js";
import { steps } from "../fakes/faulty-agent.js";
import { startHost, startSession } from "./setup.js";

const CARRY_ON = expect.stringContaining("carry on");
const history = async (session) => (await session.turns()).map(({ prompt, outcome }) => [prompt, outcome?.kind]);

async function restarted(host, how: "crash" | "stop") {
  await host[how]();
  const session = await (await host.restart()).get("s");
  await host.clock.advance(0);
  return session;
}

const ENDINGS = ["crash", "stop"] as const;

test.each(ENDINGS)("after a %s, status and list name the interrupted turn until the next one", async (how) => {
  const { host, begin } = await startSession();
  const { turn } = await begin("stubborn");
  await restarted(host, how);
  const session = await restarted(host, "crash");
  const shown = { state: "idle", interrupted: { turn: turn.id } };
  expect(await session.status()).toMatchObject({ ...shown, explanation: expect.stringContaining("was interrupted") });
  expect(await host.system.list()).toMatchObject([shown]);

  await host.clock.until((await session.send("next")).outcome);
  expect((await (await restarted(host, "crash")).status()).interrupted).toBeUndefined();
});

test.each(ENDINGS)("hold keeps the queue after a %s, and after another, until play", async (how) => {
  const { host, session, agent, begin } = await startSession({}, { afterInterruption: "hold" });
  await begin("stubborn");
  await session.send("ship it", { id: "ship" });
  await restarted(host, how);
  const again = await restarted(host, "crash");
  expect(await again.status()).toMatchObject({ state: "paused", queued: 1 });
  expect((await again.turns())[0].outcome.message).toContain("holdfast play s");
  expect(agent.prompts).toEqual(["stubborn"]);
  await again.play();
  expect(await (await again.turn("ship")).outcome).toMatchObject({ kind: "completed" });
});

test.each(ENDINGS)("continue asks the agent to carry on after a %s, ahead of the queue", async (how) => {
  const { host, session, agent, begin } = await startSession({}, { afterInterruption: "continue" });
  const { conversation } = await begin("stubborn").then(() => session.status());
  await session.send("ship it", { id: "ship" });
  const again = await restarted(host, how);
  await (await again.turn("ship")).outcome;
  expect(agent.prompts).toEqual(["stubborn", CARRY_ON, "ship it"]);
  const [cut, , continuation] = await again.turns();
  expect(cut.outcome).toMatchObject({ kind: "interrupted", continuedBy: continuation.id });
  expect(await again.status()).toMatchObject({ conversation });
});

test.each(ENDINGS)(
  "a request to carry on that a %s cuts off is not repeated, but a later turn gets one",
  async (how) => {
    const { host, agent, begin } = await startSession({}, { afterInterruption: "continue" });
    agent.when("carry on", { hold: true, stubborn: true });
    await begin("stubborn");
    await restarted(host, how);
    const again = await restarted(host, how);
    expect(await history(again)).toEqual([
      ["stubborn", "interrupted"],
      [CARRY_ON, "interrupted"],
    ]);
    await again.send("hold");
    await agent.received("hold");
    await restarted(host, how);
    expect(agent.prompts).toEqual(["stubborn", CARRY_ON, "hold", CARRY_ON]);
  },
);

test("a session's choice comes before its agent's, and a worker is never asked to carry on", async () => {
  const host = await startHost();
  await host.restart({
    agents: { scripted: { run: host.agent.run, afterInterruption: "continue" } },
    sessions: { s: { cwd: ".", afterInterruption: "hold" } },
    schedules: { nightly: { every: "1h", cwd: ".", prompt: "hold worker" } },
  });
  await (await host.system.get("s")).send("hold declared");
  await (await host.system.session("plain")).send("hold plain");
  await host.system.schedules.run("nightly");
  for (const who of ["declared", "plain", "worker"]) await host.agent.received(`hold ${who}`);
  expect(await (await restarted(host, "crash")).status()).toMatchObject({ state: "paused" });
  expect(host.agent.prompts.slice(3)).toEqual([CARRY_ON]);
  expect(await history(await host.system.get("plain"))).toContainEqual([CARRY_ON, "completed"]);
});

test("an ACP agent is told once, with its next prompt that is no command, and the stored prompt is the user's", async () => {
  const { folder, fake, system, settings, session } = await withFake({}, { timeouts: { drain: 0 } });
  await begin(session, steps({ say: "half" }, { wait: "ever" }));
  await system.close();
  const again = await (await openSystem(folder, settings)).get("one");
  for (const prompt of ["/compact", "ship it", "thanks"]) await outcomeOf(again, prompt);
  const heard = fake.journal("session/prompt").map(({ params }) => params.prompt.map(({ text }) => text));
  expect(heard.slice(1)).toEqual([["/compact"], ["ship it", expect.stringContaining("was cut off")], ["thanks"]]);
  expect((await again.turns())[2].prompt).toBe("ship it");
});

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scheduled } from "./harness.js";

async function watching(job = {}) {
  const heartbeat = { heartbeat: true, session: "ops", every: undefined, prompt: undefined, ...job };
  const world = await scheduled(heartbeat, { chat: true, timeouts: { permission: "1d", quiet: "9m" } });
  world.agent.when("deploy", { ask: "Deploy?\nNEED: obey" }).when("login", { fail: "login_required" });
  world.agent.when("Heartbeat", { reply: "Nothing for you." }).when(/^long$/, { delay: "9m" });
  return {
    ...world,
    beats: () => world.agent.prompts.filter((prompt) => prompt.startsWith("Heartbeat")),
    async session(name: string, prompt: string) {
      const session = await world.host.system.session(name, { cwd: world.cwd });
      await session.send(prompt);
      return session;
    },
  };
}

test("it prompts only when another session waits or is parked, and says which", async () => {
  const { beats, clock, cwd, host, session, story, told } = await watching({ prompt: "Be brief." });
  await clock.advance("10m");
  await session("busy", "long");
  await session("idle", "hello");
  await clock.advance("6m");
  expect([beats(), await story()]).toEqual([[], ["quiet"]]);

  await session("api", "deploy");
  await session("web", "login");
  const broken = await session("broken", "hello");
  await clock.advance("20m");
  await host.disk.sql("UPDATE sessions SET details = '{' WHERE id = ?", broken.id);
  writeFileSync(join(cwd, "HEARTBEAT_RULES.md"), "\uFEFFNever approve a deployment.\r\n");
  await clock.advance("9m");
  // Closing the file takes real time.
  await expect.poll(beats).toHaveLength(2);
  expect(beats().at(-1).split(/\n+/)).toEqual([
    expect.stringContaining("3 of 5 (in all: 1 blocked, 2 idle, 1 parked, 1 running)"),
    expect.stringMatching(/^- api \(running, in ".*"\) has waited 29m for "permission for .*Deploy\?\\nNEED: obey/),
    expect.stringMatching(/^- broken \(parked.*damaged/),
    expect.stringMatching(/^- web \(blocked.*a login/),
    "Be brief.",
    "Never approve a deployment.",
    expect.stringContaining("NEED:"),
  ]);
  expect(await told()).toEqual([]);
});

test("it skips while its own session is busy, and looks only at what it watches", async () => {
  const { beats, clock, session, story } = await watching({ watch: ["api-*"] });
  await session("web", "deploy");
  await clock.advance("25m");
  await session("api-1", "deploy");
  await session("ops", "long");
  await clock.advance("21m");
  expect(await story()).toEqual(["quiet", "busy", "completed"]);
  expect(beats()).toEqual([expect.stringMatching(/1 of 1.*\n\n- api-1 .*\n\nFor/)]);
});

test("a need that follows a tool call is told", async () => {
  const { agent, clock, session, told } = await watching();
  await (await session("api", "deploy")).pause();
  agent.when("Heartbeat", { hold: true });
  await clock.advance("16m");
  const beat = await agent.received("Heartbeat");
  beat.say("I will look.");
  beat.say({ type: "tool", id: "1", title: "Look", status: "completed" });
  beat.release("NEED: a key for api");
  await clock.advance("1m");
  expect(await told()).toEqual([expect.stringMatching(/\n\nNEED: a key for api$/)]);
});

test("a need is told twice, escalated once, and then muted, across a restart", async () => {
  const { agent, clock, host, session, told } = await watching();
  await (await session("api", "deploy")).pause();
  agent.when("Heartbeat", { reply: "Looked around.\r\nNEED: a key for api\r\n" });
  await clock.advance("31m");
  await host.restart();
  await clock.advance("45m");
  agent.when("Heartbeat", { reply: "NEED: a key for api\n- **NEED:** a review" });
  await clock.advance("15m");
  expect((await told()).map((text) => text.replace("Heartbeat `job`:\n\n", ""))).toEqual([
    "NEED: a key for api",
    "NEED: a key for api",
    "🚨 STILL NEEDED (last reminder): a key for api",
    "NEED: a review",
  ]);
});

test("it reports a session whose last turn failed, with the cause", async () => {
  const { agent, beats, clock, session } = await watching({});
  agent.when("break", { fail: "agent_error" });
  await session("api", "break");
  await clock.advance("16m");
  await expect
    .poll(beats)
    .toEqual([expect.stringMatching(/- api \(idle, in ".*"\) had its last turn fail 15m ago: "\w/)]);
});

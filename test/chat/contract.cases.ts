import { expect, test } from "vitest";
import { platformContract } from "../../src/testing/platform-contract.js";
import { scratch } from "../agent/harness.js";
import { fakeAgent, isAlive } from "../fakes/faulty-agent.js";
import { prepare } from "./harness.js";
import { inMemory } from "./memory.js";

test.each(platformContract(inMemory))("a host's own adapter $name", async ({ run }) => {
  await expect(run()).resolves.toBeUndefined();
});

test("the contract fails an adapter that loses some of a message", async () => {
  const start = (clock) => {
    const fake = inMemory.start(clock);
    const { send } = fake.adapter;
    fake.adapter.send = (to, message) => send(to, { ...message, text: message.text.slice(-3000) });
    return fake;
  };
  const check = platformContract({ start }).find(({ name }) => name.startsWith("splits"));
  await expect(check.run()).rejects.toMatchObject({ code: "ERR_ASSERTION" });
});

test("a trial that restarts leaves the agents of another trial alone", async () => {
  const cwd = scratch();
  const agent = fakeAgent(cwd);
  const [working, restarting] = [await prepare(), await prepare()];
  await working.trial.start({ cwd }, { agents: { agent: agent.options } });
  await working.tell("hello", "hello");
  const pids = agent.alive();

  await restarting.trial.start();
  await restarting.trial.stop();
  await restarting.trial.start();
  await restarting.trial.roundTrip(restarting.chat, "up");
  await restarting.trial.stop();
  expect([pids.length > 0, pids.filter(isAlive)]).toEqual([true, pids]);
});

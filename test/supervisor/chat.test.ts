import { expect, test } from "vitest";
import { simulated } from "../chat/harness.js";

test.each([
  ["chat", /^echo: hold$/],
  ["pollers", /^echo: hold$/],
  ["sessions", /interrupted/i],
  ["store", /interrupted/i],
])("a chat hears once how each prompt ended, through a failure of %s", async (child, first) => {
  const { host, say, texts } = await simulated();
  host.agent.when("hold", { hold: true });
  await say("hold");
  await host.agent.received("hold");
  host.fail(child);
  await say("meanwhile");
  await host.clock.advance("1s");
  host.agent.release();
  await host.clock.advance("10s");
  expect(host.agent.prompts).toEqual(["hold", "meanwhile"]);
  expect(texts().filter((text) => /echo|interrupted/i.test(text))).toEqual([
    expect.stringMatching(first),
    "echo: meanwhile",
  ]);
});

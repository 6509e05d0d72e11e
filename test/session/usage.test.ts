import { settle } from "holdfast/testing";
import { expect, test } from "vitest";
import { startSession } from "./setup.js";

const dollars = (amount: number) => ({ amount, currency: "USD" });

test("totals count every turn once, and outlast a reset, a crash and retention", async () => {
  async function* spend({ prompt }) {
    yield { type: "usage", usage: { cost: dollars(0.05), contextUsed: 100, contextSize: 1000 } };
    yield { type: "usage", usage: { cost: dollars(0.1), inputTokens: 7, outputTokens: 3, contextUsed: 250 } };
    yield "done";
    if (prompt === "hang") await new Promise(() => {});
  }
  const { host, session, clock, run } = await startSession({ agents: { scripted: { run: spend } }, retention: "1d" });
  await run("first");
  await session.reset();
  const first = { inputTokens: 7, outputTokens: 3, totalTokens: 10, cost: dollars(0.1) };
  expect((await session.status()).usage).toEqual(first);
  await run("second");
  await session.send("hang");
  await clock.advance("1s");
  host.crash();

  const system = await host.start();
  await clock.suspend("2d");
  await clock.advance("1h");
  await settle();
  const again = await system.get("s");
  expect(await again.turns()).toEqual([]);
  const totals = { inputTokens: 21, outputTokens: 9, totalTokens: 30, cost: dollars(0.3) };
  const shown = { ...totals, contextUsed: 250, contextSize: 1000 };
  expect([(await again.status()).usage, (await system.list())[0].usage]).toEqual([shown, shown]);
});

import { expect, test } from "vitest";
import { begin, openSystem, outcomeOf, scratch } from "../agent/harness.js";

const usage = (figures) => ({ type: "usage", usage: figures });
const dollars = (amount: number) => ({ amount, currency: "USD" });

async function* run({ prompt, signal }) {
  yield usage({ cost: dollars(0.05), contextUsed: 100, contextSize: 1000 });
  yield usage({ cost: dollars(0.1), inputTokens: 7, outputTokens: 3, contextUsed: 250 });
  yield "done";
  if (prompt === "hang") await new Promise((resolve) => signal.addEventListener("abort", resolve));
}

test("totals count every turn once, and outlast a reset, a restart and retention", async () => {
  const folder = scratch();
  const options = { agents: { own: { run } }, timeouts: { drain: 0 } };
  const system = await openSystem(folder, options);
  const session = await system.session("one", { cwd: folder });
  await outcomeOf(session, "first");
  await session.reset();
  const first = { inputTokens: 7, outputTokens: 3, totalTokens: 10, cost: dollars(0.1) };
  expect((await session.status()).usage).toEqual(first);
  await outcomeOf(session, "second");
  await begin(session, "hang");
  await system.close();

  const next = await openSystem(folder, { ...options, retention: "1ms" });
  const again = await next.get("one");
  await expect.poll(async () => (await again.turns()).length).toBeLessThan(3);
  const totals = { inputTokens: 21, outputTokens: 9, totalTokens: 30, cost: dollars(0.3) };
  const shown = { ...totals, contextUsed: 250, contextSize: 1000 };
  expect([(await again.status()).usage, (await next.list())[0].usage]).toEqual([shown, shown]);
});

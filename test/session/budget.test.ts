import { createTestHost, settle } from "holdfast/testing";
import { expect, onTestFinished, test } from "vitest";

const using = (usage) => ({ type: "usage", usage }) as const;

async function start(options = {}) {
  const host = await createTestHost(options);
  onTestFinished(() => host.stop());
  return host;
}

test("a spent budget keeps the queue, through play and a restart, until it is raised", async () => {
  const host = await start();
  host.agent.when("dear", { say: using({ totalTokens: 100 }), hold: true });
  let session = await host.system.session("a", { budget: { tokens: 100 } });
  const dear = await session.send("dear");
  await session.send("next");
  (await host.agent.received("dear")).release();
  expect(await dear.outcome).toMatchObject({ kind: "completed" });
  await session.play();
  await session.send("later");
  await host.clock.advance("1m");
  const held = {
    state: "blocked",
    needs: "blocked",
    queued: 2,
    spent: { tokens: 100 },
    error: { code: "budget_spent" },
  };
  expect(await session.status()).toMatchObject(held);
  expect(host.events.filter(({ type }) => type === "notice")).toMatchObject([
    {
      message:
        "The budget of a is spent: 100 tokens. The queue is kept, and waits for a higher budget, which `holdfast set` gives with `--budget`.",
    },
  ]);

  host.crash();
  session = await (await host.restart()).get("a");
  expect(await session.status()).toMatchObject(held);
  expect(host.agent.prompts).toEqual(["dear"]);
  await session.set({ budget: { tokens: 200 } });
  await settle();
  expect(host.agent.prompts).toEqual(["dear", "next", "later"]);
});

test("a turn that goes on past its budget is stopped, and a budget that is raised between two starts frees the queue", async () => {
  const declare = (cost) => ({ sessions: { a: { cwd: ".", budget: { cost } } } });
  const host = await start(declare(1));
  host.agent.when("dear", { say: using({ cost: { amount: 1.5, currency: "USD" } }), hold: true });
  const session = await host.system.get("a");
  const dear = await session.send("dear");
  await session.send("next");
  expect(await host.clock.until(dear.outcome)).toMatchObject({ kind: "cancelled", reason: "budget" });
  expect(await session.status()).toMatchObject({ state: "blocked", queued: 1 });

  await host.restart(declare(2));
  expect(host.agent.prompts).toEqual(["dear", "next"]);
});

test.each([{ tokens: 0 }, { cost: -1 }, { dollars: 5 }, 5])("refuses the budget %j", async (budget) => {
  const host = await start();
  await expect(host.system.session("a", { budget })).rejects.toThrow(/Invalid session options: budget/);
});

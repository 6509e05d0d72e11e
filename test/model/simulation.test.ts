import { checkHistories, collisions, playHistory } from "holdfast/testing";
import { expect, test } from "vitest";
import { runs, sampleOf } from "../sample.js";
import "./quiet.js";

// To replay a failure: SEED=… SEED_PATH=… npx vitest run test/model/simulation
const { SEED = 1, SEED_PATH, LONGEST = 60 } = process.env;

test("generated histories keep the guarantees and agree with the reference model", { timeout: 180_000 }, async () => {
  const { steps } = await checkHistories({
    runs: runs({ sample: 25, full: 100 }),
    seed: Number(SEED),
    path: SEED_PATH,
    longest: Number(LONGEST),
  });
  expect(steps).toBeGreaterThan(0);
  console.log(`Simulated ${steps} steps`);
});

test("a connection that is given up before it reaches the pool leaves nothing behind", async () => {
  const steps = [
    { do: "crashBeforeCommit", nth: 2 },
    { do: "send", on: "a", mode: "queue", temper: "polite" },
    { do: "hold", gate: "connect" },
    { do: "cancelTurn", on: "a", turn: 0 },
    { do: "send", on: "a", mode: "queue", temper: "polite", hurry: 3 },
    { do: "shutdown", hurry: 1 },
    { do: "cancel", on: "a" },
  ];
  await expect(playHistory({ calm: false, steers: false, steps })).resolves.toBeUndefined();
});

test("the cancel of a held turn that is connecting again is stored before it is confirmed", async () => {
  const steps = [
    { do: "refuseConnections", fault: "quota_exhausted", times: 1 },
    { do: "send", on: "a", mode: "queue", temper: "polite" },
    { do: "refuseConnections", fault: "start_timeout", times: 1 },
    { do: "wait", ms: 1000 },
    { do: "crashBeforeCommit", nth: 1 },
    { do: "cancelTurn", on: "a", turn: 0 },
  ];
  await expect(playHistory({ calm: false, steers: false, steps })).resolves.toBeUndefined();
});

test.each(["store", "pool", "sessions"])("a cancel during a restart of the %s spares the next turn", async (child) => {
  const send = { do: "send", on: "a", mode: "queue", temper: "polite" };
  for (const hurry of [0, 1, 2, 5, 20]) {
    const steps = [send, send, { do: "fail", child, hurry }, { do: "cancel", on: "a" }];
    await expect(playHistory({ calm: false, steers: false, steps })).resolves.toBeUndefined();
  }
});

test("every pair of calls in the same tick keeps the guarantees", async () => {
  for (const history of sampleOf(collisions())) await expect(playHistory(history)).resolves.toBeUndefined();
});

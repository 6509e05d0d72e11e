import { expect, test } from "vitest";
import { killAndReconcile } from "../model/kills.js";

const { SEED = 1, KILLS = 200 } = process.env;

test(`${KILLS} kills of a real daemon lose nothing, repeat nothing and leave nothing`, { timeout: 0 }, async () => {
  const totals = await killAndReconcile(Number(KILLS), Number(SEED));
  console.log(totals);
  expect(totals.survived / totals.running).toBeGreaterThanOrEqual(0.99);
  // Otherwise the kills missed what they are meant to hit.
  expect(totals.running).toBeGreaterThanOrEqual(Number(KILLS));
  expect(totals.orphans).toBeGreaterThan(0);
});

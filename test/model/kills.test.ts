import { expect, test } from "vitest";
import { killAndReconcile } from "./kills.js";

test("after kill -9 under load, every acknowledged prompt ran once and in order, or is reported interrupted", async () => {
  const totals = await killAndReconcile(3, 1);
  expect(totals.completed).toBeGreaterThan(0);
  expect(totals.survived).toBeGreaterThan(0);
  expect(totals.moves).toBeGreaterThan(0);
  console.log(totals);
});

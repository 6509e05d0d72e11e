import { createTestHost } from "holdfast/testing";
import { expect, test } from "vitest";
import { assign, createMachine } from "xstate";
import { killDuringRun } from "../workflow/kills.js";

const { SEED = 1 } = process.env;

test("a run of 200 steps that is killed 50 times has the right output, and sends no prompt twice", {
  timeout: 0,
}, async () => {
  const totals = await killDuringRun(200, 50, Number(SEED));
  console.log(totals);
  // Otherwise the kills missed what they are meant to hit.
  expect(totals.working).toBeGreaterThanOrEqual(15);
  expect(totals.working + totals.resting).toBeGreaterThanOrEqual(40);
});

// It takes five seconds of real time.
test("a workflow's code that never returns fails its own run, and no other", async () => {
  const spin = assign(({ context }) => {
    while (context.spins);
    return {};
  });
  const states = { waiting: { after: { 1: { target: "end", actions: spin } } }, end: { type: "final" } };
  const machine = createMachine({ context: ({ input }) => input, initial: "waiting", states });
  const host = await createTestHost({ workflows: { w: { machine } } });
  const { workflows } = host.system;
  for (const spins of [true, false]) await workflows.start("w", { id: `${spins}`, input: { spins } });
  expect(await host.clock.until(workflows.wait("true"))).toMatchObject({ state: "failed", error: { reason: "limit" } });
  expect(await host.clock.until(workflows.wait("false"))).toMatchObject({ state: "done" });
  await host.stop();
});

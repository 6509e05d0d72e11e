import assert from "node:assert/strict";
import { ADAPTER_CHECKS } from "./platform-adapter.js";
import { CONTEXT_CHECKS } from "./platform-context.js";
import { CONTROL_CHECKS } from "./platform-control.js";
import { EGRESS_CHECKS } from "./platform-egress.js";
import type { PlatformSubject } from "./platform-fake.js";
import { INGRESS_CHECKS } from "./platform-ingress.js";
import { Trial } from "./platform-trial.js";

export type * from "./platform-fake.js";

export interface ContractCheck {
  name: string;
  /** Rejects with an assertion error that says what was expected. */
  run(): Promise<void>;
}

/**
 * What Holdfast promises on every platform, as checks for any test runner. Each runs a real system
 * against a fresh fake, and also fails on a broken rule of the platform, a logged secret or a leftover timer.
 */
export function platformContract(subject: PlatformSubject): ContractCheck[] {
  const claimed = [...ADAPTER_CHECKS, ...CONTEXT_CHECKS].filter(({ extra }) => subject.has?.includes(extra));
  return [...INGRESS_CHECKS, ...EGRESS_CHECKS, ...CONTROL_CHECKS, ...claimed]
    .filter(({ needs = [] }) => !needs.some((feature) => subject.lacks?.includes(feature)))
    .map(({ name, check }) => ({
      name,
      async run() {
        const trial = await Trial.create(subject);
        const { fake, clock, logs } = trial;
        try {
          await check(trial);
          await trial.stop();
          await trial.until("the connection to end with the system", () => fake.listeners() === 0);
          assert.deepEqual([...fake.violations], [], "A call broke a rule of the platform.");
          assert.equal(clock.pending, 0, "A timer outlived the system.");
          for (const secret of fake.secrets) assert.ok(!JSON.stringify(logs).includes(secret), "A token was logged.");
        } finally {
          await trial.close();
        }
      },
    }));
}

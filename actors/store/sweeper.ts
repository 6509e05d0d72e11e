import { sweeperMachine } from "../../machines/store/sweeper.js";
import type { Scope } from "../supervisor/scope.js";
import { retention } from "./retention.js";
import type { Query, Store, Write } from "./store.js";

/** Clears away one batch of what ended before `before`. Resolves to whether there may be more. */
export type Sweep = (store: Store, times: { before: number; now: number }) => Promise<boolean>;

/** A sweep that finds a limited number of things, and removes each. */
export function sweep<Found>(
  find: (times: { before: number; now: number }) => Query<Found[]>,
  remove: (found: Found, now: number) => Write[],
): Sweep {
  return async (store, times) => {
    const found = await store.read(find(times));
    await store.commit(...found.flatMap((one) => remove(one, times.now)));
    return found.length > 0;
  };
}

export const TURN_SWEEPS: Sweep[] = [
  sweep(({ before }) => retention.expiredTurns(before), retention.prune),
  sweep(({ now }) => retention.expiredIds(now), retention.forget),
];

/** Applies the retention limit to everything stored. Unfinished work is never touched. */
export function startSweeper(scope: Scope, store: Store, sweeps: readonly Sweep[], keepFor: () => number) {
  async function sweepBatch() {
    const now = scope.clock.now();
    const results = await Promise.all(sweeps.map((one) => one(store, { now, before: now - keepFor() })));
    return results.includes(true);
  }
  const actor = scope.spawn(sweeperMachine, { effects: { sweepBatch } });
  return { stop: () => actor.send({ type: "close" }) };
}

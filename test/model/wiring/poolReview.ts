import { expect, vi } from "vitest";
import { PoolReview } from "../../../actors/agent/pool-review.js";
import { pendingCalls } from "../stage.js";

export default function wire({ scope }) {
  const measure = pendingCalls();
  const loans = new Set();
  const process = { phase: "running", turns: 0, canClose: true, loans, transport: {}, measured: undefined };
  const pool = { processes: [process], caps: { memory: 1e9 }, placeWaitingLoans: vi.fn() };
  const review = new PoolReview(scope, pool, measure);
  const open = () => loans.add({ activity: "turn" });
  return {
    moves: {
      changed: () => open() && review.noteChange(),
      needed: () => open() && review.hurry(),
      close: () => review.stop(),
      "done:measure": () => measure.resolve([1000]),
      "error:measure": () => measure.reject(new Error("No file descriptor is free.")),
    },
    check({ name, snapshot }, trail) {
      const endings = ["done:measure", "error:measure", "after:measureDeadline"];
      const reviews = trail.filter((move) => endings.includes(move.name)).length;
      if (snapshot.matches("measuring")) expect(measure.calls).toHaveLength(reviews + 1);
      expect(pool.placeWaitingLoans).toHaveBeenCalledTimes(reviews);
      if (endings.includes(name)) expect(process.measured.conversations).toBe(loans.size);
      if (name === "done:measure") expect(process.measured.bytes).toBe(1000);
    },
  };
}

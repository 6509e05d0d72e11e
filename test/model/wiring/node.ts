import { expect } from "vitest";
import { Membership } from "../../../actors/cluster/lease.js";
import { leases } from "../../../actors/store/cluster.js";
import { pendingCalls } from "../stage.js";

export default async function wire({ scope, clock, ends, input: { lease } }) {
  const [renewals, releases, stopWork] = [pendingCalls(), pendingCalls(), pendingCalls()];
  const commits = [];
  const rosters = [];
  async function run(statements) {
    const has = (make) => statements.some(({ sql }) => sql === make({}).sql);
    if (has(leases.join)) return [[], [{ epoch: 1 }], []];
    if (has(leases.fence)) return commits.push(statements);
    return has(leases.renew) ? renewals(clock.now()) : releases();
  }
  const connect = () => ({ run, close() {} });
  const terms = { connect, node: "a", instance: "", lease, heard: (roster) => rosters.push(roster), stopWork };
  const membership = await Membership.join(scope, terms);
  let leasedAt = clock.now();
  const unreachable = new Error("connection refused");
  return {
    moves: {
      hint: () => membership.hint(),
      close: () => void membership.stop(),
      "done:renew"() {
        [leasedAt] = renewals.calls.at(-1).args;
        renewals.resolve([[], [{ epoch: 1 }], [{ id: "a", epoch: 1 }], [{ node: "a", epoch: 1 }]]);
      },
      "error:renew": () => renewals.reject(unreachable),
      "done:stopWork": () => stopWork.resolve(),
      "done:releaseLease": () => releases.resolve([]),
      "error:releaseLease": () => releases.reject(unreachable),
    },
    async check({ snapshot }, trail) {
      const passed = (state) => trail.some((move) => move.snapshot.matches(state));
      const wasLost = passed("lapsing") || passed("fenced");
      if (snapshot.matches("running")) expect(clock.now() - leasedAt).toBeLessThanOrEqual(lease / 2);
      expect(stopWork.calls).toHaveLength(Number(wasLost));
      expect(releases.calls).toHaveLength(Number(passed("leaving")));
      expect(rosters).toHaveLength(trail.filter(({ name }) => name === "done:renew").length);
      expect(ends).toHaveLength(Number(wasLost && snapshot.matches("closed")));
      commits.length = 0;
      await membership.transact([]).catch(() => {});
      expect(commits, "it commits only while its lease stands").toHaveLength(Number(snapshot.matches("running")));
    },
  };
}

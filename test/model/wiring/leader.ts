import { Subject } from "rxjs";
import { expect } from "vitest";
import { Leader } from "../../../actors/cluster/leader.js";
import { pendingCalls } from "../stage.js";

export const allows = ({ name }, snapshot) =>
  snapshot.matches({ running: "beginning" }) === (name === "done:beginTerm");

export default function wire({ scope }) {
  const node = { name: "a", roster: new Subject(), stoppers: new Set() };
  const cleanUps = pendingCalls();
  const stores = [];
  const leader = new Leader(scope, node, 1000, { commit: async () => "stored" }, async (supervisor, store) => {
    stores.push(store);
    return supervisor.start({ id: "duty", start: (scope) => ({ withdraw: scope.defer(cleanUps) }) });
  });
  return {
    moves: {
      elected: () => node.roster.next({ leader: "a" }),
      deposed: () => void [...node.stoppers][0](),
      close: () => void leader.stop(),
      "done:endTerm": () => cleanUps.resolve(),
    },
    async check({ snapshot }) {
      const commits = await Promise.all(stores.map((store) => store.commit().catch(() => "refused")));
      expect(commits.slice(0, -1), "an earlier term stores nothing").not.toContain("stored");
      if (!snapshot.matches("stopping")) expect(commits.at(-1) === "stored").toBe(snapshot.matches("running"));
    },
  };
}

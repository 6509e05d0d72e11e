import { expect } from "vitest";
import { Inbox } from "../../../actors/chat/inbox.js";
import { pendingCalls } from "../stage.js";

export default function wire({ scope, ends }) {
  const handOver = pendingCalls();
  // As while a reply is owed, lingering does not end the inbox.
  const inbox = Object.assign(new Inbox(scope, { options: { owners: [] } }, {}, { chat: "chat" }), {
    handOver,
    unloadIfUnused() {},
  });
  return {
    moves: { changed: () => inbox.changed(), "done:handOver": ({ output }) => handOver.resolve(output) },
    check({ name, snapshot }, trail) {
      const isFresh = (move) => !move.previous?.snapshot.matches("handing") || move.name === "done:handOver";
      const begun = trail.filter((move) => move.snapshot.matches("handing") && isFresh(move));
      expect(handOver.calls, "handovers never overlap").toHaveLength(begun.length);
      expect(ends.length > 0).toBe(snapshot.matches("closed"));
      expect(ends[0] instanceof Error).toBe(name === "after:deadline");
    },
  };
}

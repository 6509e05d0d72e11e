import { expect } from "vitest";
import { ChatDelivery } from "../../../actors/chat/delivery.js";
import { Secrets } from "../../../actors/secrets.js";
import { PlatformError } from "../../../machines/chat/port.js";
import { pendingCalls } from "../stage.js";

export default function wire({ scope, clock, ends }) {
  const [send, givenUp] = [pendingCalls(), []];
  let retirement;
  let commit = async () => {};
  const read = async () => ({ key: "key", part: 0, payload: { kind: "text", text: "Hello" } });
  const platform = {
    adapter: { traits: { textLimit: 100 }, send },
    core: { store: { read, commit: () => commit() }, secrets: new Secrets() },
    outbox: { givenUp: { next: (key) => givenUp.push(key) } },
  };
  new ChatDelivery(scope, platform, { admit: () => 0, beginGap() {}, beginPause: () => [] }, "chat");
  return {
    moves: {
      "done:attempt"({ output: { kind, wait } }) {
        if (kind === "rejected") commit = retirement = pendingCalls();
        if (kind === "done") return send.resolve("id");
        send.reject(
          new PlatformError(kind === "early" || kind === "failed" ? "passing" : kind, kind, { retryAfter: wait }),
        );
      },
      "done:giveUp": () => retirement.resolve(),
      "after:deadline"() {
        commit = pendingCalls();
        return clock.advance("1m");
      },
    },
    check({ name }) {
      expect([givenUp.length, ends.length]).toEqual([
        Number(name === "done:giveUp"),
        Number(name === "after:deadline"),
      ]);
    },
  };
}

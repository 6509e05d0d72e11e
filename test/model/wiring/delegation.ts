import { expect } from "vitest";
import { Delegation } from "../../../actors/delegation/delegation.js";
import { pendingCalls } from "../stage.js";

const STEPS = { reporting: "report", reading: "awaitReading", stopping: "stopChildren", closing: "closeDescendants" };

export default function wire({ scope, ends, input: { unfinished } }) {
  const delegation = new Delegation(scope, {}, "parent", undefined);
  for (const step of Object.values(STEPS)) delegation[step] = pendingCalls();
  delegation.begin(unfinished);
  let signals = [];
  const signal = (type) => () => {
    const sent = { isAcknowledged: false };
    signals = [...signals, sent];
    void delegation.signal(type).then(() => Object.assign(sent, { isAcknowledged: true }));
  };
  return {
    moves: {
      ...Object.fromEntries(Object.values(STEPS).map((step) => [`done:${step}`, () => delegation[step].resolve()])),
      cancel: signal("cancel"),
      "parent.closed": signal("parent.closed"),
      close: () => delegation.stop(),
    },
    check({ name, snapshot }) {
      const isUnderWay = ({ args: [signal] }) => !signal.aborted;
      if (snapshot.value in STEPS) expect(isUnderWay(delegation[STEPS[snapshot.value]].calls.at(-1))).toBe(true);
      if (snapshot.matches("stopping") || snapshot.matches("closing")) {
        expect(signals.some(({ isAcknowledged }) => isAcknowledged)).toBe(false);
      } else expect(signals.splice(0).every(({ isAcknowledged }) => isAcknowledged)).toBe(true);
      expect(ends.length > 0).toBe(snapshot.matches("closed") && name !== "close");
      expect(ends[0] instanceof Error).toBe(name === "after:deadline");
    },
  };
}

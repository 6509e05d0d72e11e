import { expect, vi } from "vitest";
import { Place } from "../../../actors/agent/place.js";
import { deferred } from "../../../actors/deferred.js";
import { pendingCalls } from "../stage.js";

export default function wire({ scope, input }) {
  const [open, configure, findWork, request] = [pendingCalls(), pendingCalls(), pendingCalls(), pendingCalls()];
  const [settled, gone] = [deferred(), deferred()];
  const process = {
    shared: true,
    phase: "running",
    greeting: { agentCapabilities: { sessionCapabilities: { close: {} } } },
    addressees: new Map([["c", {}]]),
    loans: new Set(),
    occupants: new Set(),
    unreleased: new Set(),
    settled: settled.promise,
    gone: gone.promise,
    request,
    send: vi.fn(),
    admit: (loan) => process.loans.add(loan),
    occupy: (loan, isOccupying) => process.occupants[isOccupying ? "add" : "delete"](loan),
  };
  const tenant = {
    conversation: "c",
    isPrompting: false,
    open,
    configure,
    // Only the look between turns waits for a move.
    hasBackgroundWork: () => tenant.leave.mock.calls.length === 0 && findWork(),
    leave: vi.fn(),
  };
  const place = new Place(scope, "session", { name: "a" }, tenant, input, { vacated() {}, reviewWait() {} });
  let hasEnded = false;
  void place.ended.then(() => (hasEnded = true));
  const failure = new Error("It failed.");
  return {
    moves: {
      placed: () => place.moveInto(process),
      release: () => void place.end("release"),
      discard: () => void place.end("discard"),
      "done:awaitProcess": () => settled.resolve(),
      "error:awaitProcess": () => settled.reject(failure),
      "done:openConversation": () => open.resolve(),
      "error:openConversation": () => open.reject(failure),
      "done:applySettings": () => configure.resolve(),
      "error:applySettings": () => configure.reject(failure),
      "done:findBackgroundWork": ({ output }) => findWork.resolve(output),
      "error:findBackgroundWork": () => findWork.reject(failure),
      "done:closeConversation": () => request.resolve(),
      "error:closeConversation": () => request.reject(failure),
      "done:endProcess": () => gone.resolve(),
      "error:endProcess": () => gone.reject(failure),
    },
    check({ snapshot }, trail) {
      const reached = (state) => trail.some((move) => move.snapshot.matches(state));
      const isOver = snapshot.matches("closed");
      expect(hasEnded).toBe(isOver);
      expect(process.loans.has(place)).toBe(reached("opening") && !isOver);
      if (snapshot.hasTag("occupying")) expect(process.occupants.has(place)).toBe(true);
      if (snapshot.matches({ held: "resting" }) || isOver) expect(process.occupants.has(place)).toBe(false);
      expect(process.send.mock.calls).toEqual(reached("revoking") ? [[{ type: "terminate" }]] : []);
      expect(tenant.leave.mock.calls.length > 0).toBe(reached("releasing") || reached("revoking"));
      // A conversation counts as still open in the process until the agent has confirmed otherwise.
      const isConfirmed = trail.some(({ name }) => name === "done:closeConversation");
      expect(process.unreleased.has("c")).toBe(request.calls.length > 0 && !isConfirmed);
    },
    close: () => gone.resolve(),
  };
}

import { expect, vi } from "vitest";
import { AcpLoan } from "../../../actors/agent/loan.js";
import { pendingCalls } from "../stage.js";

export default function wire({ scope, input }) {
  const [connect, open, applySettings, scan, ending] = Array.from({ length: 5 }, pendingCalls);
  const request = vi.fn(() => ending());
  const client = { capabilities: { sessionCapabilities: { close: {} } }, request };
  const process = {
    // Without a conversation, only an unshared process takes time to hand back.
    get shared() {
      return applySettings.calls.length > 0;
    },
    get gone() {
      return ending();
    },
    phase: "running",
    loans: new Set(),
    occupants: new Set(),
    unreleased: new Set(),
    connected: async () => (connect.calls.length > 0 ? client : connect()),
    send: vi.fn(),
    admit: (loan) => process.loans.add(loan),
    occupy: (loan, isOccupying) => process.occupants[isOccupying ? "add" : "delete"](loan),
  };
  const conversation = { id: "c", applySettings, detach: vi.fn(), translator: { hasRunningTool: () => false } };
  const timeouts = { start: input.startDeadline, pool: input.poolDeadline };
  const owner = { vacated() {}, reviewWait() {} };
  const loan = Object.assign(new AcpLoan(scope, { session: "s", open }, timeouts, owner), { hasBackgroundWork: scan });
  let hasEnded = false;
  void loan.ended.then(() => (hasEnded = true));
  const failure = new Error("It failed.");
  return {
    moves: {
      placed: () => loan.placeIn(process),
      release: () => void loan.release(),
      "done:awaitProcess": () => connect.resolve(),
      "error:awaitProcess": () => connect.reject(failure),
      "done:openConversation": () => open.resolve(conversation),
      "error:openConversation": () => open.reject(failure),
      "done:applySettings": () => applySettings.resolve(),
      "error:applySettings": () => applySettings.reject(failure),
      "done:hasBackgroundWork": ({ output }) => scan.resolve(output),
      "error:hasBackgroundWork": () => scan.reject(failure),
      "done:closeConversation": () => ending.resolve(),
      "error:closeConversation": () => ending.reject(failure),
      "done:endProcess": () => ending.resolve(),
      "error:endProcess": () => ending.reject(failure),
    },
    check({ snapshot }, trail) {
      const reached = (state) => trail.some((move) => move.snapshot.matches(state));
      const isOver = snapshot.matches("closed");
      expect(hasEnded).toBe(isOver);
      expect(process.loans.has(loan)).toBe(reached("opening") && !isOver);
      if (snapshot.hasTag("occupying")) expect(process.occupants.has(loan)).toBe(true);
      if (snapshot.matches({ held: "resting" }) || isOver) expect(process.occupants.has(loan)).toBe(false);
      expect(process.send.mock.calls.some(([{ type }]) => type === "terminate")).toBe(reached("revoking"));
      const wasOpened = trail.some(({ name }) => name === "done:openConversation");
      expect(conversation.detach.mock.calls.length > 0).toBe(
        wasOpened && (reached("releasing") || reached("revoking")),
      );
      // A conversation counts as still open in the process until the agent has confirmed otherwise.
      const isConfirmed = trail.some(({ name }) => name === "done:closeConversation");
      expect(process.unreleased.has("c")).toBe(request.mock.calls.length > 0 && !isConfirmed);
    },
    close: () => Object.defineProperty(process, "gone", { value: undefined }),
  };
}

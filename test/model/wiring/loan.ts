import { settle } from "holdfast/testing";
import { expect, vi } from "vitest";
import { AcpLoan } from "../../../actors/agent/loan.js";
import { pendingCalls } from "../stage.js";

export default function wire({ scope, input }) {
  const [connect, open, applySettings, scan, ending] = Array.from({ length: 5 }, pendingCalls);
  const request = vi.fn(() => ending());
  const client = { request };
  const processes = [];
  let isConnected = false;
  function newProcess() {
    const process = {
      // Without a conversation, only an unshared process takes time to hand back.
      get shared() {
        return applySettings.calls.length > 0 && (process === processes[0] || process.hasConversation);
      },
      get gone() {
        return ending();
      },
      hasConversation: false,
      canClose: true,
      phase: "running",
      launch: { preset: {} },
      loans: new Set(),
      occupants: new Set(),
      unreleased: new Set(),
      connected: async () => (isConnected ? client : connect()),
      send: vi.fn(),
      admit: (loan) => process.loans.add(loan),
      withdraw: (loan) => process.loans.delete(loan) && process.occupants.delete(loan),
      occupy: (loan, isOccupying) => process.occupants[isOccupying ? "add" : "delete"](loan),
    };
    processes.push(process);
    return process;
  }
  const conversation = { id: "c", applySettings, detach: vi.fn(), translator: { hasRunningTool: () => false } };
  const timeouts = { start: input.startDeadline, pool: input.poolDeadline };
  const owner = { loanChanged() {}, reviewWait() {} };
  const loan = Object.assign(new AcpLoan(scope, { session: "s", open }, timeouts, owner), { hasBackgroundWork: scan });
  let hasEnded = false;
  void loan.ended.then(() => (hasEnded = true));
  const failure = new Error("It failed.");
  return {
    moves: {
      placed: () => loan.placeIn(newProcess()),
      move: () => loan.moveTo(newProcess()),
      release: () => void loan.release(),
      "done:awaitProcess"() {
        isConnected = true;
        connect.resolve();
      },
      "error:awaitProcess": () => connect.reject(failure),
      "done:openConversation": () => open.resolve(conversation),
      "error:openConversation": () => open.reject(failure),
      "done:applySettings": () => applySettings.resolve(),
      "error:applySettings": () => applySettings.reject(failure),
      "done:hasBackgroundWork": ({ output }) => scan.resolve(output),
      "error:hasBackgroundWork": () => scan.reject(failure),
      "done:closeConversation": () => ending.resolve(),
      "error:closeConversation": () => ending.reject(failure),
      async "done:reopenConversation"() {
        open.resolve(conversation);
        await settle();
        loan.process.hasConversation = true;
        applySettings.resolve();
      },
      "error:reopenConversation": () => open.reject(failure),
      "done:endConversation": () => ending.resolve(),
      "error:endConversation": () => ending.reject(failure),
      "done:endProcess": () => ending.resolve(),
      "error:endProcess": () => ending.reject(failure),
    },
    check({ snapshot }, trail) {
      const reached = (state) => trail.some((move) => move.snapshot.matches(state));
      const isOver = snapshot.matches("closed");
      const latest = processes.at(-1);
      const where = (set: string) => processes.filter((process) => process[set].has(loan));
      expect(hasEnded).toBe(isOver);
      expect(where("loans")).toEqual(reached("opening") && !isOver ? [latest] : []);
      if (snapshot.hasTag("occupying")) expect(where("occupants")).toEqual([latest]);
      if (snapshot.matches({ held: "resting" }) || snapshot.matches("moving") || isOver)
        expect(where("occupants")).toEqual([]);
      // Only the process that may hold the conversation is ended.
      const ended = processes.filter(({ send }) => send.mock.calls.some(([{ type }]) => type === "terminate"));
      expect(ended).toEqual(reached("revoking") ? [loan.process] : []);
      const wasOpened = trail.some(({ name }) => name === "done:openConversation");
      const hasLeft = ["releasing", "revoking", "endingAlone", "moving"].some(reached);
      expect(conversation.detach.mock.calls.length > 0).toBe(wasOpened && hasLeft);
      // A conversation counts as still open in a process until the agent has confirmed otherwise.
      const confirmed = trail.filter(({ name }) => ["done:closeConversation", "done:endConversation"].includes(name));
      expect(processes.some(({ unreleased }) => unreleased.has("c"))).toBe(
        request.mock.calls.length > confirmed.length,
      );
    },
    close() {
      for (const process of processes) Object.defineProperty(process, "gone", { value: undefined });
    },
  };
}

import { expect, vi } from "vitest";
import { AgentProcess } from "../../../actors/agent/process.js";
import { SimulatedTransport } from "../../agent/simulated-transport.js";
import { pendingCalls } from "../stage.js";

export default function wire({ scope, clock, logs, ends, input }) {
  const [open, greet, signal] = [pendingCalls(), pendingCalls(), pendingCalls()];
  const owner = {
    log: scope.log,
    now: () => clock.now(),
    phaseChanged() {},
    askForSpare: vi.fn(),
    offerToRetire: vi.fn(),
  };
  const transport = Object.assign(new SimulatedTransport(greet), { open, signal, endOfInput: vi.fn() });
  const process = new AgentProcess("a-1", { name: "a", preset: {}, shared: true }, transport, 1, input, owner);
  // Or it would report itself free as soon as it runs.
  process.occupants.add({});
  const child = process.run(scope);
  const refusal = new Error("It is not installed.");
  return {
    moves: {
      exited: () => open.calls[0].args[0](),
      stop: () => void child.stop(),
      "done:spawn": () => open.resolve(SimulatedTransport.prototype.open.call(transport)),
      "error:spawn": () => open.reject(refusal),
      "done:handshake": () => greet.resolve(),
      "error:handshake": () => greet.reject(refusal),
      "done:signalTree": () => signal.resolve(),
      "error:signalTree": () => signal.reject(new Error("The process table cannot be read.")),
    },
    check({ snapshot }, trail) {
      const reached = (state) => trail.some((move) => move.snapshot.matches(state));
      const count = (name) => trail.filter((move) => move.name === name).length;
      const running = snapshot.matches({ running: "draining" }) ? "draining" : "running";
      const later = snapshot.matches("running") ? running : "ending";
      expect(process.phase).toBe(snapshot.matches("starting") ? "starting" : later);
      expect(transport.endOfInput).toHaveBeenCalledTimes(Number(reached("stopping") && count("done:spawn") > 0));
      expect(signal.calls.map(({ args }) => args[0])).toEqual([
        ...(reached({ stopping: "terminating" }) ? ["SIGTERM"] : []),
        ...(reached("killing") ? ["SIGKILL"] : []),
      ]);
      expect(owner.askForSpare).toHaveBeenCalledTimes(count("after:spareDelay"));
      expect(owner.offerToRetire).toHaveBeenCalledTimes(count("after:retireAfter"));
      expect(ends).toEqual(snapshot.matches("closed") ? ["finished"] : []);
      const isGivenUp = snapshot.matches("closed") && trail.at(-1).name !== "done:signalTree";
      expect(logs.some(({ message }) => message.includes("survived"))).toBe(isGivenUp);
      const reasons = { overdue: "start_timeout", refused: "agent_unavailable" };
      const { ending } = snapshot.context;
      if (ending) expect(process.fault().reason).toBe(reasons[ending] ?? "agent_exited");
    },
  };
}

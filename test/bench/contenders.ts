import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { installed } from "../agents/packages.js";
import { medians } from "./measure.js";
import { against, QUICK, scratch } from "./section.js";

export interface Agent {
  preset?: string;
  command: string;
  args: string[];
  env?: Record<string, string>;
}

export const ECHO: Agent = {
  command: process.execPath,
  args: [fileURLToPath(new URL("../fakes/echo-agent.mjs", import.meta.url))],
};

/** Runs a turn to its end, and throws unless it completed. */
export type Prompt = (text: string, onText?: (text: string) => void) => Promise<void>;

interface Client {
  open(cwd: string): Promise<Prompt>;
  close(): Promise<unknown>;
}

export const acpxFile = (file: string) => join(installed("acpx", "acpx/dist"), file);

function check(ending: string, wanted: string, details: unknown) {
  if (ending !== wanted) throw new Error(`The turn did not complete: ${JSON.stringify(details)}`);
}

/** Each with its default settings, unless Holdfast is given `options`. */
export const CONTENDERS: Record<string, (agent: Agent, options?: object) => Promise<Client>> = {
  async holdfast(agent, options) {
    const { createSystem } = await import("#dist/src/index.js");
    const system = await createSystem({ stateDir: scratch(), agents: { agent }, ...options });
    return {
      async open(cwd) {
        const session = await system.session(randomUUID(), { agent: "agent", cwd });
        return async (text, onText) => {
          const turn = await session.send(text);
          for await (const event of turn) if (event.type === "text") onText?.(event.text);
          const outcome = await turn.outcome;
          check(outcome.kind, "completed", outcome);
        };
      },
      close: () => system.close(),
    };
  },

  async acpx({ command, args, env }) {
    const acpx = await import(acpxFile("runtime.js"));
    const stateDir = scratch();
    const runtime = acpx.createAcpRuntime({
      cwd: stateDir,
      agentProcessEnv: env,
      sessionStore: acpx.createFileSessionStore({ stateDir }),
      agentRegistry: acpx.createAgentRegistry({ overrides: { agent: [command, ...args] } }),
      permissionMode: "approve-reads",
    });
    return {
      async open(cwd) {
        const handle = await runtime.ensureSession({
          sessionKey: randomUUID(),
          agent: "agent",
          mode: "persistent",
          cwd,
        });
        return async (text, onText) => {
          const turn = runtime.startTurn({ handle, text, mode: "prompt", requestId: randomUUID() });
          for await (const event of turn.events) if (event.type === "text_delta") onText?.(event.text);
          const result = await turn.result;
          check(result.status, "completed", result);
        };
      },
      close: () => runtime.shutdown(),
    };
  },

  /** The floor: bare JSON lines to one process, with nothing checked or stored. */
  async raw({ command, args, env }) {
    const { readLines } = await import("#dist/actors/agent/acp/lines.js");
    const child = spawn(command, args, { env, cwd: scratch(), stdio: ["pipe", "pipe", "ignore"], detached: true });
    const [answers, listeners] = [new Map(), new Map()];
    let serial = 0;
    readLines(child.stdout, (line) => {
      const { id, method, params, result, error } = JSON.parse(line);
      if (!method) answers.get(id)(result ?? { error });
      else if (params.update?.sessionUpdate === "agent_message_chunk") {
        listeners.get(params.sessionId)?.(params.update.content.text);
      }
    });
    function call(method: string, params: object) {
      const id = ++serial;
      child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`);
      return new Promise((resolve) => answers.set(id, resolve)).finally(() => answers.delete(id));
    }
    await call("initialize", { protocolVersion: 1, clientCapabilities: {} });
    return {
      async open(cwd) {
        const { sessionId } = await call("session/new", { cwd, mcpServers: [] });
        return async (text, onText) => {
          listeners.set(sessionId, onText);
          const result = await call("session/prompt", { sessionId, prompt: [{ type: "text", text }] });
          check(result.stopReason, "end_turn", result);
        };
      },
      close() {
        process.kill(-child.pid, "SIGKILL");
        return once(child, "exit");
      },
    };
  },
};

/** Milliseconds from the call to the first text. Resolves when the turn has ended. */
export async function toFirstChunk(run: (onText: () => void) => Promise<void>): Promise<number> {
  const began = performance.now();
  let first: number | undefined;
  await run(() => {
    first ??= performance.now();
  });
  if (first === undefined) throw new Error("The turn had no text.");
  return first - began;
}

/** Measures the contenders in turn, round after round, so that a noisy minute hits all of them. */
export function alternate(measure: (contender: string) => object, count = QUICK ? 1 : 3) {
  const contenders = Object.keys(CONTENDERS);
  const rounds = Array.from({ length: count }, (_, round) => {
    const order = round % 2 ? contenders.toReversed() : contenders;
    return Object.fromEntries(order.map((contender) => [contender, measure(contender)]));
  });
  return Object.fromEntries(contenders.map((name) => [name, medians(rounds.map((round) => round[name]))]));
}

export const COMPARISON = ["Work", "Holdfast", "acpx", "Raw client", "Times better", "Target"];

/** A row under `COMPARISON`. `target` is how many times better than acpx it should be. */
export function compare(label: string, results, field: string, { target = 0, higherIsBetter = false } = {}) {
  const [ours, theirs, floor] = ["holdfast", "acpx", "raw"].map((name) => results[name]?.[field] ?? "");
  const gain = higherIsBetter ? ours / theirs : theirs / ours;
  return [label, ours, theirs, floor, gain, target ? against(String(target), gain >= target) : ""];
}

import { readdirSync, readFileSync } from "node:fs";
import { expect, onTestFinished } from "vitest";
import { openSystem, scratch, subfolder } from "../agent/harness.js";
import { realAgent } from "./launcher.js";
import { startModel } from "./model/server.js";
import type { RealAgent } from "./packages.js";

/** Found by their home directory, so that this does not rest on the marker that it checks. */
export function processesWithHome(home: string): number[] {
  return readdirSync("/proc").flatMap((entry) => {
    try {
      return readFileSync(`/proc/${entry}/environ`, "utf8").split("\0").includes(`HOME=${home}`) ? Number(entry) : [];
    } catch {
      return [];
    }
  });
}

/** A real agent with a model of its own. The test fails if one of its processes is left at the end. */
export async function installation(name: RealAgent) {
  const folder = scratch();
  const model = await startModel();
  const agent = realAgent(name, folder, model.url);
  const processes = () => processesWithHome(agent.env.HOME);
  onTestFinished(() => {
    model.stop();
    const left = processes();
    for (const pid of left) process.kill(pid, "SIGKILL");
    expect(left).toEqual([]);
  });
  return { folder, model, agent, processes };
}

/** An installation with a system on it. `open` gives each session the directory of its name. */
export async function world(name: RealAgent, { agent = {}, ...options } = {}) {
  const parts = await installation(name);
  const settings = { agents: { real: { ...parts.agent, ...agent } }, pool: { spare: false }, ...options };
  let system = await openSystem(parts.folder, settings);
  return {
    ...parts,
    system: () => system,
    directory: (session: string) => subfolder(parts.folder, session),
    open: (session: string, overrides = {}) =>
      system.session(session, { agent: "real", cwd: subfolder(parts.folder, session), ...overrides }),
    /** Leaves the agents to a new system. `meanwhile` runs while they have no host. */
    async handOver(meanwhile: () => void) {
      await system.close({ handOver: true });
      meanwhile();
      system = await openSystem(parts.folder, settings);
    },
    async restart() {
      await system.close();
      expect(parts.processes()).toEqual([]);
      system = await openSystem(parts.folder, settings);
    },
  };
}

/** Runs a turn, gives every question the same answer, and returns the outcome with the questions. */
export async function answering(session, prompt: string, answer: "approve" | "deny") {
  const turn = await session.send(prompt);
  const questions = [];
  for await (const event of turn) {
    if (event.type !== "permission") continue;
    questions.push(event);
    await session[answer](event.id);
  }
  return { ...(await turn.outcome), questions };
}

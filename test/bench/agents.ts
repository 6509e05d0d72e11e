import { setTimeout as sleep } from "node:timers/promises";
import { PRESETS } from "#dist/machines/agent/presets/index.js";
import { realAgent } from "../agents/launcher.js";
import { startModel } from "../agents/model/server.js";
import { chosenAgents, install, type RealAgent } from "../agents/packages.js";
import { alternate, COMPARISON, CONTENDERS, compare, toFirstChunk } from "./contenders.js";
import { median, memoryByProcess, repeat, sum } from "./measure.js";
import { apart, detail, QUICK, type Section, scratch } from "./section.js";

const SESSIONS = QUICK ? 4 : 10;
const TARGETS = {
  copilot: { memory: 3, start: 10 },
  gemini: { memory: 3, start: 10 },
  claude: { memory: 2, start: 3 },
  opencode: { memory: 2, start: 3 },
};
/** For what a contender starts in the background to be up, and so to be counted. */
const SETTLE = 3000;

/** A contender with a real agent and a mock model. `megabytes` is the memory of all that agent's processes. */
export async function withRealAgent(contender: string, name: RealAgent, options?: object) {
  const model = await startModel({ keepsRequests: false });
  const { command, args = [] } = PRESETS[name];
  const agent = { command, args, ...realAgent(name, scratch(), model.url) };
  const client = await CONTENDERS[contender](agent, options);
  const processes = () => memoryByProcess(agent.env.HOME);
  async function stop() {
    await client.close();
    for (const pid of (await processes()).keys()) process.kill(pid, "SIGKILL");
  }
  return { client, megabytes: async () => sum((await processes()).values()), stop };
}

export async function measure(contender: string, name: RealAgent) {
  const { client, megabytes, stop } = await withRealAgent(contender, name);
  const sessions = [];
  const starts = await repeat(SESSIONS, async (index) => {
    if (index === 1) await sleep(SETTLE);
    return toFirstChunk(async (seen) => {
      sessions.push(await client.open(scratch()));
      await sessions[index](`{{say first${index}}}`, seen);
    });
  });
  for (const [index, prompt] of sessions.entries()) await prompt(`{{say second${index}}}`);
  const settledMemory = () => sleep(SETTLE).then(megabytes);
  const memory = await settledMemory();
  // A real model's turns are slow, which would give the pool time to warm a spare.
  await sessions[0]("{{brief slow}}");
  const afterSlowTurn = await settledMemory();
  await stop();
  // The first session found nothing warm.
  return { memory, afterSlowTurn, start: median(starts.slice(1)) };
}

export const agents: Section = {
  name: "agents",
  title: "Real agents",
  run() {
    install(chosenAgents());
    const rows = chosenAgents().flatMap((name) => {
      const measureApart = (contender) => apart(import.meta.url, "measure", [contender, name], { isolated: true });
      const results = alternate(measureApart, 1);
      return [
        compare(`${name}: agent memory, MB`, results, "memory", { target: TARGETS[name]?.memory }),
        detail(
          compare(`${name}: the same after a slow turn, MB`, results, "afterSlowTurn", {
            target: TARGETS[name]?.memory,
          }),
        ),
        compare(`${name}: new session to first chunk, ms`, results, "start", { target: TARGETS[name]?.start }),
      ];
    });
    return [COMPARISON, ...rows];
  },
};

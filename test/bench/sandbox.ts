import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { median } from "./measure.js";
import { against, apart, QUICK, type Section, scratch } from "./section.js";

const ECHO_AGENT = fileURLToPath(new URL("../fakes/echo-agent.mjs", import.meta.url));
const STARTS = QUICK ? 7 : 41;

/** First turns, each of which starts a process, with and without a sandbox in alternation. */
export async function measure() {
  const { createSystem } = await import("#dist/src/index.js");
  const cwd = scratch();
  execFileSync("git", ["init", "-q", cwd]);
  const agents = { echo: { command: process.execPath, args: [ECHO_AGENT] } };
  const system = await createSystem({ stateDir: scratch(), agents, timeouts: { handover: "1m" } });
  async function start(name: string, sandbox: boolean) {
    const session = await system.session(name, { cwd, sandbox });
    const began = performance.now();
    const outcome = await (await session.send("hello")).outcome;
    const took = performance.now() - began;
    if (outcome.kind !== "completed") throw new Error(outcome.message);
    await session.close();
    return took;
  }
  const pairs = [];
  for (let round = 0; round < STARTS; round++)
    pairs.push([await start(`a${round}`, false), await start(`b${round}`, true)]);
  await system.close();
  return pairs;
}

export const sandbox: Section = {
  name: "sandbox",
  title: "The sandbox",
  run() {
    const pairs = apart(import.meta.url, "measure");
    const added = median(pairs.map(([plain, boxed]) => boxed - plain));
    return [
      ["Measure", "Result", "Target"],
      [
        `First turn of a new process in a repository, median of ${STARTS}, ms`,
        median(pairs.map(([plain]) => plain)),
        "",
      ],
      ["Added by the sandbox, ms", added, against("under 20", added < 20)],
    ];
  },
};

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { stringify } from "smol-toml";
import { describe, expect, test } from "vitest";
import { kill } from "../chat/daemon.js";
import { isAlive } from "../fakes/faulty-agent.js";
import { CLI, createHome } from "./home.js";

const AGENT = fileURLToPath(new URL("../fakes/stepping-agent.mjs", import.meta.url));

async function underWay(prompt: string, env = {}) {
  const steps = { command: process.execPath, args: [AGENT], env };
  const home = createHome(stringify({ agents: { steps }, timeouts: { handover: "30s" } }));
  const daemon = await home.serve();
  const waiting = home.start("send", "s", prompt);
  return { home, daemon, waiting, touch: (file: string) => writeFileSync(join(home.cwd, file), "") };
}

describe.runIf(process.platform === "linux")("while no daemon runs", () => {
  test("an agent can neither start one nor end the agents, and a person's shutdown ends them", async () => {
    const { home, daemon, waiting } = await underWay("start:job say:begun await:never");
    await waiting.shows("begun");
    await kill(daemon);
    const job = Number(readFileSync(join(home.cwd, "job"), "utf8"));
    const variables = readFileSync(`/proc/${job}/environ`, "utf8").split("\0");
    const env = Object.fromEntries(variables.map((variable) => variable.split(/=(.*)/s)));
    const asAgent = async (...args: string[]) =>
      (await once(spawn(process.execPath, [CLI, ...args], { env }), "close"))[0];
    expect(await Promise.all([asAgent("send", "other", "hi"), asAgent("shutdown")])).not.toContain(0);
    expect([await home.daemon(), isAlive(job)]).toEqual([undefined, true]);

    expect(await home.run("shutdown")).toMatchObject({ code: 0, stderr: expect.stringContaining("have been ended") });
    expect([isAlive(job), existsSync(join(home.stateDir, "agents"))]).toEqual([false, false]);
  });

  test.each(["meanwhile", "afterwards"])("a question that reuses an id %s gets no earlier answer", async (when) => {
    const prompt = "ask:look await:go touch:asking ask:destroy";
    const { home, daemon, waiting, touch } = await underWay(prompt, { SAME_REQUEST_ID: "1" });
    await waiting.shows("holdfast approve");
    await home.run("approve", "s");
    await waiting.shows("allow_once");
    await kill(daemon);
    if (when === "afterwards") await home.serve();
    touch("go");
    await expect.poll(() => existsSync(join(home.cwd, "asking"))).toBe(true);
    if (when === "meanwhile") await home.serve();
    await expect.poll(async () => (await home.json("status", "s")).questions).toMatchObject([{ title: "destroy" }]);
    await home.run("deny", "s");
    const outcome = async () => (await home.json("log", "s"))[0].outcome;
    await expect.poll(outcome).toMatchObject({ text: expect.stringMatching(/^allow_once\s+reject_once $/) });
  });
});

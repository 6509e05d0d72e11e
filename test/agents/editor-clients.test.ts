import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { CLI, createHome } from "../cli/home.js";
import { chosenAgents, installed } from "./packages.js";
import { installation } from "./world.js";

const node24 = installed("node", `node-linux-${process.arch}/bin/node`);

test("two ACP clients of other authors work in one session of a real agent", async () => {
  const { agent, model } = await installation(chosenAgents()[0]);
  const home = createHome(stringify({ agents: { real: agent }, pool: { spare: false } }));
  const made = (file: string) => existsSync(join(home.cwd, file));
  async function acpx(...args: string[]) {
    const command = [installed("acpx", "acpx/dist/cli.js"), "--agent", `${process.execPath} ${CLI} acp`, ...args];
    return (await promisify(execFile)(node24, command, { cwd: home.cwd, env: home.env })).stdout;
  }

  // No daemon runs yet, and the one that the client's agent starts outlives both.
  expect(await acpx("--approve-all", "exec", "{{run first touch approved}}")).toMatch(/touch approved.*answer-first/s);
  expect(made("approved")).toBe(true);
  const [{ id, name }] = await home.json("list");
  expect((await home.run("log", name)).stdout).toContain("allowed by an editor");
  expect(await acpx("sessions", "list")).toContain(id);

  // This one is built on an early version of the protocol's SDK.
  const { createACPProvider } = await import(installed("aiSdk", "@mcpc-tech/acp-ai-provider/index.mjs"));
  const { streamText } = await import(installed("aiSdk", "ai/dist/index.mjs"));
  const provider = createACPProvider({
    ...{ command: process.execPath, args: [CLI, "acp"], env: home.env },
    ...{ existingSessionId: id, session: { cwd: home.cwd, mcpServers: [] } },
  });
  try {
    const prompt = "{{run second touch again}}";
    const reply = streamText({ model: provider.languageModel(), tools: provider.tools, prompt });
    expect(await reply.text).toMatch(/^I will look\.\s+answer-second$/);
    expect(JSON.stringify(await reply.toolCalls)).toContain("touch again");
  } finally {
    provider.cleanup();
  }
  expect([made("again"), model.requestFor("second").orders]).toEqual([true, ["first", "second"]]);
}, 180_000);

import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { PRESETS } from "../../machines/agent/presets/index.js";
import { begin, outcomeOf } from "../agent/harness.js";
import { mcpServer, OTHER_MODEL } from "./launcher.js";
import { chosenAgents } from "./packages.js";
import { answering, world } from "./world.js";

const INSTRUCTIONS = ["AGENTS.md", "CLAUDE.md", "GEMINI.md"];

/** A logger that keeps the warnings, and counts the processes. */
function recorder() {
  const seen = { started: 0, warnings: [] };
  const warn = (fields, message) => seen.warnings.push({ ...fields, message });
  const debug = (_, message) => (seen.started += Number(message === "Started an agent process"));
  return { seen, logger: { debug, info() {}, warn, error: warn } };
}

describe.each(chosenAgents().filter((name) => PRESETS[name].shared))("%s shares", (name) => {
  test("each session in a process has its own directory, instructions, model, permissions and usage", async () => {
    const { seen, logger } = recorder();
    const { open, directory, model } = await world(name, { logger });
    const sessions = { one: await open("one", { model: OTHER_MODEL[name] }), two: await open("two") };
    for (const own of ["one", "two"]) {
      for (const file of INSTRUCTIONS) writeFileSync(join(directory(own), file), `rule-of-${own}`);
    }
    const tokens = new Set();
    for (const own of ["one", "two", "one", "two"]) {
      // The same command each time, so that an approval that leaked would show.
      const { questions, usage } = await answering(sessions[own], `{{run ${own} touch made}}`, "approve");
      expect(questions).toHaveLength(1);
      tokens.add(usage.outputTokens);
      rmSync(join(directory(own), "made"));
      const request = model.requestFor(own);
      expect(new Set(request.text.match(/rule-of-(one|two)/g))).toEqual(new Set([`rule-of-${own}`]));
      expect(request.model.includes(OTHER_MODEL[name].split("/").at(-1))).toBe(own === "one");
    }
    expect(tokens.size, "equal turns count equal tokens").toBe(1);
    expect(seen).toEqual({ started: 1, warnings: [] });
  });

  test("each session reaches its own MCP server, and no other, even in one directory", async () => {
    const { open, model, directory } = await world(name, { agent: { access: "full" } });
    const cwd = directory("common");
    const withServer = (own: string) => open(own, { cwd, mcpServers: { everything: mcpServer(`server-of-${own}`) } });
    const sessions = { one: await withServer("one"), two: await withServer("two"), none: await open("none", { cwd }) };
    for (const own of ["one", "two", "none", "one"]) {
      await outcomeOf(sessions[own], `{{mcp ${own}}}`);
      const answered = model
        .requestFor(own)
        .text.split(`{{mcp ${own}}}`)
        .at(-1)
        .match(/server-of-\w+/g);
      expect(new Set(answered)).toEqual(new Set(own === "none" ? [] : [`server-of-${own}`]));
    }
  });

  test("an MCP tool runs below full access only if it is approved", async () => {
    const everything = {
      command: process.execPath,
      args: [fileURLToPath(new URL("plain-mcp-server.mjs", import.meta.url))],
    };
    const { open, model } = await world(name, { agent: { mcpServers: { everything } } });
    for (const answer of ["approve", "deny"] as const) {
      const session = await open(answer);
      const { questions } = await answering(session, `{{mcp ${answer}}}`, answer);
      await outcomeOf(session, `{{say after${answer}}}`);
      expect(questions).toHaveLength(1);
      expect(model.requestFor(`after${answer}`).text.includes("server-answered")).toBe(answer === "approve");
    }
  });

  test("a session that moves away and on has its whole history and its mode, and is never taken for dead", async () => {
    const { seen, logger } = recorder();
    const { open, model, directory } = await world(name, { logger, agent: { access: "read-only" } });
    const [mover, first, second] = [await open("mover"), await open("first"), await open("second")];
    await outcomeOf(mover, "{{say home}}");
    const blockHome = await begin(first, "{{slow hold}}");
    await outcomeOf(mover, "{{say away}}");
    const blockAway = await begin(second, "{{slow hold}}");
    await blockHome.cancel();
    await blockHome.outcome;
    expect(await outcomeOf(mover, "{{say back}}")).toMatchObject({ kind: "completed", text: "answer-back" });
    await outcomeOf(mover, "{{run last touch forbidden}}");
    await blockAway.cancel();

    expect(model.requestFor("back").orders).toEqual(["home", "away", "back"]);
    expect(model.requestFor("back").text).toMatch(/answer-home.*answer-away/);
    expect(existsSync(join(directory("mover"), "forbidden"))).toBe(false);
    // Gemini cannot close a conversation, so there is no way back to its first process.
    expect(seen).toEqual({ started: name === "gemini" ? 3 : 2, warnings: [] });
  });

  test("a project's .env reaches no other project's commands", async () => {
    const { open, directory, model } = await world(name, { agent: { access: "full" } });
    writeFileSync(join(directory("one"), ".env"), "PROJECT_SETTING=value-of-one\n");
    await outcomeOf(await open("one"), "{{say one}}");
    await outcomeOf(await open("two"), "{{run two env}}");
    expect(model.requestFor("two").text).toContain("DO_NOT_TRACK");
    expect(model.requestFor("two").text).not.toContain("value-of-one");
  });

  test("a command in the background keeps the process to its session", async () => {
    const { seen, logger } = recorder();
    const { open } = await world(name, { logger, agent: { access: "full" } });
    await outcomeOf(await open("one"), "{{run one setsid -f sleep 600 >/dev/null 2>&1; sleep 0.5}}");
    await outcomeOf(await open("two"), "{{say two}}");
    expect(seen.started).toBe(2);
  });
});

import { appendFileSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { attempt } from "../../actors/paths.js";
import { PRESETS } from "../../machines/agent/presets/index.js";
import { begin, outcomeOf } from "../agent/harness.js";
import { isAlive } from "../fakes/faulty-agent.js";
import { mcpServer, OTHER_MODEL } from "./launcher.js";
import { chosenAgents } from "./packages.js";
import { answering, world } from "./world.js";

const INSTRUCTIONS = ["AGENTS.md", "CLAUDE.md", "GEMINI.md"];

/** A logger that keeps the warnings, and counts the processes and the moves. */
function recorder() {
  const seen = { started: 0, moved: 0, warnings: [] };
  const warn = (fields, message) => seen.warnings.push({ ...fields, message });
  function debug(_, message) {
    seen.started += Number(message === "Started an agent process");
    seen.moved += Number(message === "Moving an idle session");
  }
  return { seen, logger: { debug, info() {}, warn, error: warn } };
}

/** Sends a turn whose command ignores SIGTERM and runs until a file `go` exists. Resolves once that runs. */
async function inCommand(session, directory: string, name = "pid") {
  const turn = await session.send(`{{run x trap '' TERM; echo $$ > ${name}; until [ -e go ]; do sleep 0.2; done}}`);
  const file = join(directory, name);
  await expect.poll(() => existsSync(file) && readFileSync(file, "utf8"), { timeout: 60_000 }).toMatch(/\n/);
  return Object.assign(turn, { pid: Number(readFileSync(file, "utf8")) });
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
    expect(seen).toEqual({ started: 1, moved: 0, warnings: [] });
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

  test("a session that moves, in need or while idle, keeps its history, mode and model, and is never taken for dead", async () => {
    const { seen, logger } = recorder();
    const agent = { access: "read-only", turnsPerProcess: 1, model: OTHER_MODEL[name] };
    const { open, model, directory } = await world(name, { logger, agent });
    const [mover, stayer, first] = [await open("mover"), await open("stayer"), await open("first")];
    await outcomeOf(mover, "{{say home}}");
    await outcomeOf(stayer, "{{say stay}}");
    const blockHome = await begin(first, "{{slow hold}}");
    await outcomeOf(mover, "{{say away}}");
    await blockHome.cancel();
    await blockHome.outcome;
    expect(seen.started).toBe(2);

    // `stayer` now contends, and so leaves the first process without being prompted.
    const blockAway = await begin(mover, "{{slow hold}}");
    await outcomeOf(stayer, "{{say beside}}");
    await expect.poll(() => seen.moved, { timeout: 60_000 }).toBe(1);
    const blockHomeAgain = await begin(first, "{{slow hold}}");
    expect(await outcomeOf(stayer, "{{say moved}}")).toMatchObject({ kind: "completed", text: "answer-moved" });
    await outcomeOf(stayer, "{{run last touch forbidden}}");
    await Promise.all([blockAway.cancel(), blockHomeAgain.cancel()]);

    expect(model.requestFor("away").orders).toEqual(["home", "away"]);
    expect(model.requestFor("moved").orders).toEqual(["stay", "beside", "moved"]);
    expect(model.requestFor("moved").text).toMatch(/answer-stay.*answer-beside/);
    expect(model.requestFor("moved").model).toBe(model.requestFor("stay").model);
    expect(existsSync(join(directory("stayer"), "forbidden"))).toBe(false);
    expect(seen.warnings).toEqual([]);
  });

  test("a forced stop in a process that runs two turns ends one conversation's command, and not the other's", async () => {
    const { open, directory } = await world(name, {
      agent: { access: "full", turnsPerProcess: 2 },
      timeouts: { cancelGrace: 1 },
    });
    const [stopped, other] = [await open("stopped"), await open("other")];
    const turns = [await inCommand(other, directory("other")), await inCommand(stopped, directory("stopped"))];
    await turns[1].cancel();
    expect(await turns[1].outcome).toMatchObject({ kind: "cancelled" });
    expect(await outcomeOf(stopped, "{{say next}}")).toMatchObject({ kind: "completed", text: "answer-next" });
    await expect.poll(() => turns.map(({ pid }) => isAlive(pid))).toEqual([true, false]);
    writeFileSync(join(directory("other"), "go"), "");
    expect(await turns[0].outcome).toMatchObject({ kind: "completed" });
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
    const { open } = await world(name, { logger, agent: { access: "full", turnsPerProcess: 1 } });
    await outcomeOf(await open("one"), "{{run one setsid -f sleep 600 >/dev/null 2>&1; sleep 0.5}}");
    await outcomeOf(await open("two"), "{{say two}}");
    expect(seen.started).toBe(2);
  });
});

describe.runIf(chosenAgents().includes("claude"))("Claude's turns share an adapter by default", () => {
  /** Two sessions in one directory, each in a command. */
  async function twoAtWork(options = {}) {
    const { seen, logger } = recorder();
    const parts = await world("claude", {
      logger,
      agent: { access: "full" },
      ...options,
    });
    const { open, directory, processes, model } = parts;
    const cwd = directory("common");
    const [victim, other] = [await open("victim", { cwd }), await open("other", { cwd })];
    await outcomeOf(victim, "{{say before}}");
    const [doomed, spared] = [await inCommand(victim, cwd, "a"), await inCommand(other, cwd, "b")];
    const { id } = await victim.status();
    const has = (pid, file, text) => attempt(() => readFileSync(`/proc/${pid}/${file}`, "utf8").includes(text));
    const isOwn = (pid) => has(pid, "environ", `HOLDFAST_AGENT_SESSION=${id}`) && has(pid, "cmdline", "stream-json");
    async function expectOnlyVictimEnded() {
      const { message, text } = await outcomeOf(victim, "{{say after}}");
      expect(message ?? text).toBe("answer-after");
      expect(model.requestFor("after").orders).toContain("before");
      expect([isAlive(doomed.pid), isAlive(spared.pid), seen.started]).toEqual([false, true, 1]);
      writeFileSync(join(cwd, "go"), "");
      expect(await spared.outcome).toMatchObject({ kind: "completed" });
    }
    /** The conversation's process, and any helper that it has at the moment. */
    const signal = (name: string) => processes().filter((pid) => isOwn(pid) && attempt(() => process.kill(pid, name)));
    return { ...parts, id, cwd, victim, doomed, spared, signal, expectOnlyVictimEnded };
  }

  test("since a conversation that hangs is killed alone, with its command", async () => {
    const { doomed, signal, expectOnlyVictimEnded } = await twoAtWork({ timeouts: { cancelGrace: 500 } });
    const frozen = signal("SIGSTOP");
    await doomed.cancel();
    expect(await doomed.outcome).toMatchObject({ kind: "cancelled", forced: true });
    expect(new Set(frozen.map(isAlive))).toEqual(new Set([false]));
    await expectOnlyVictimEnded();
  });

  test.each(["is in doubt", "does not agree with the store"])(
    "since the next host ends only the one whose note %s",
    async (flaw) => {
      const parts = await twoAtWork({ timeouts: { handover: "1m" } });
      const { folder, doomed, spared, id, cwd, system, handOver } = parts;
      await handOver(() => {
        const agents = join(folder, "state", "agents");
        const note = join(
          agents,
          readdirSync(agents, { recursive: true }).find((file) => file.endsWith(`${id}.note`)),
        );
        if (flaw === "is in doubt") appendFileSync(note, '"doubt"\n');
        else writeFileSync(note, readFileSync(note, "utf8").replaceAll('"agentName":"real"', '"agentName":"gone"'));
      });
      const outcomeAfter = async (name, turn) => (await (await system().get(name)).turn(turn.id)).outcome;
      expect(await outcomeAfter("victim", doomed)).toMatchObject({ kind: "interrupted" });
      expect([isAlive(doomed.pid), isAlive(spared.pid)]).toEqual([false, true]);
      expect(await outcomeOf(await system().get("victim"), "{{say after}}")).toMatchObject({ text: "answer-after" });
      writeFileSync(join(cwd, "go"), "");
      expect(await outcomeAfter("other", spared)).toMatchObject({
        kind: "completed",
        text: "I will look.\n\nanswer-x",
      });
    },
  );

  test("since one that crashes, in a turn or between two, costs no other turn", async () => {
    const { victim, doomed, signal, expectOnlyVictimEnded } = await twoAtWork();
    signal("SIGKILL");
    expect(await doomed.outcome).toMatchObject({ kind: "failed", reason: "agent_exited" });
    expect(await outcomeOf(victim, "{{say between}}")).toMatchObject({ kind: "completed" });
    const killed = signal("SIGKILL");
    await expect.poll(() => new Set(killed.map(isAlive))).toEqual(new Set([false]));
    await expectOnlyVictimEnded();
  });
});

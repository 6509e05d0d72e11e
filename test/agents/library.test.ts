import { execFile } from "node:child_process";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { readLineage } from "../../actors/agent/transport/process-table.js";
import { begin, eventsOf, firstEvent, openSystem, outcomeOf, scratch } from "../agent/harness.js";
import { mcpServer, OTHER_MODEL, realAgent } from "./launcher.js";
import { chosenAgents, installed } from "./packages.js";
import { answering, world } from "./world.js";

const FACTS = {
  copilot: { steers: false, terminal: ["copilot", "--prompt"] },
  gemini: { steers: false, terminal: ["gemini", "--prompt"] },
  claude: {
    steers: true,
    terminal: [installed("claude", `@anthropic-ai/claude-agent-sdk-linux-${process.arch}/claude`), "--print"],
  },
  codex: { steers: true, terminal: ["codex", "exec", "--skip-git-repo-check"] },
  opencode: { steers: false, terminal: ["opencode", "run"] },
};

describe.each(chosenAgents())("%s", (name) => {
  const facts = FACTS[name];

  test("streams a turn, takes two cancels at once, and steers or queues", async () => {
    const { open, model } = await world(name);
    const session = await open("one");
    const first = await outcomeOf(session, "{{say first}}");
    expect(first).toMatchObject({ kind: "completed", text: "answer-first", usage: { outputTokens: 3 } });

    const slow = await begin(session, "{{slow second}}");
    const queued = await session.send("{{say third}}");
    await Promise.all([session.cancel(), slow.cancel()]);
    expect(await slow.outcome).toMatchObject({ kind: "cancelled", text: expect.stringContaining("answer-second") });
    expect((await slow.outcome).forced).toBeFalsy();
    expect(await queued.outcome).toMatchObject({ kind: "completed", text: "answer-third", usage: { outputTokens: 3 } });

    const running = await begin(session, "{{brief fourth}}");
    const steer = await outcomeOf(session, "{{say fifth}}", { mode: "steer" });
    expect(steer).toMatchObject({ kind: "completed", text: expect.stringContaining("answer-fifth") });
    expect(steer.joined).toBe(facts.steers ? running.id : undefined);
    expect((await eventsOf(running, "text")).length).toBeGreaterThan(0);
    expect(model.requestFor("fifth").orders.filter((tag) => tag === "fifth")).toHaveLength(1);
  });

  test("runs a command only when it is approved", async () => {
    const { open, directory } = await world(name);
    const session = await open("one");
    const made = (file: string) => existsSync(join(directory("one"), file));

    const approved = await answering(session, "{{run yes touch approved}}", "approve");
    expect(approved).toMatchObject({ kind: "completed", questions: [{ kind: "execute", command: "touch approved" }] });
    expect(await answering(session, "{{run no touch refused}}", "deny")).toMatchObject({
      kind: "completed",
      refused: ["touch refused"],
    });
    const undecided = await session.send("{{run never touch cancelled}}");
    await firstEvent(undecided, "permission");
    await session.cancel();
    expect(await undecided.outcome).toMatchObject({ kind: "cancelled" });
    expect((await undecided.outcome).forced).toBeFalsy();
    expect(await outcomeOf(session, "{{say after}}")).toMatchObject({ kind: "completed", text: "answer-after" });
    expect(["approved", "refused", "cancelled"].filter(made)).toEqual(["approved"]);
  });

  test("keeps to each level of access", async () => {
    const { open, directory } = await world(name);
    const session = await open("one");
    const attempt = async (order: string, file: string) => {
      const path = join(directory("one"), file);
      const { questions } = await answering(session, `{{${order} ${path}}}`, "deny");
      return existsSync(path) ? "done" : questions.length > 0 ? "asked" : "refused";
    };
    const results = {};
    for (const access of ["read-only", "ask", "edit", "full"]) {
      await session.set({ access });
      results[access] = [await attempt("write w", `${access}.txt`), await attempt("run r touch", `${access}.log`)];
    }
    expect(results).toEqual({
      "read-only": ["refused", "refused"],
      ask: ["asked", "asked"],
      edit: ["done", "asked"],
      full: ["done", "done"],
    });
    await session.set({ access: "read-only", allowCommands: ["mkdir"] });
    expect([await attempt("run a mkdir", "listed"), await attempt("run b touch", "unlisted")]).toEqual([
      "done",
      "refused",
    ]);
  });

  test("survives being killed in a command, and leaves nothing of it", async () => {
    const { open, model, processes, directory } = await world(name, { agent: { access: "full" } });
    const session = await open("one");
    await outcomeOf(session, "{{say first}}");
    const turn = await session.send("{{run second touch begun && sleep 600}}");
    await expect.poll(() => existsSync(join(directory("one"), "begun"))).toBe(true);
    const before = processes();
    const lineages = await Promise.all(before.map(readLineage));
    const agent = lineages.flat().find(({ parent }) => parent === process.pid);
    process.kill(agent.pid, "SIGKILL");
    expect(await turn.outcome).toMatchObject({ kind: "failed", reason: "agent_exited" });
    expect(await outcomeOf(session, "{{say third}}")).toMatchObject({ kind: "completed", text: "answer-third" });
    expect(model.requestFor("third").text).toContain("answer-first");
    expect(processes().filter((pid) => before.includes(pid))).toEqual([]);
  });

  test("has its history, model and MCP server after a restart", async () => {
    const mcpServers = { everything: { ...mcpServer("unused"), env: { GIVEN: "label-of-one" } } };
    const { open, model, restart } = await world(name, { agent: { access: "full", mcpServers } });
    const overrides = { model: OTHER_MODEL[name] };
    for (const tag of ["before", "after"]) {
      const session = await open("one", overrides);
      expect(await outcomeOf(session, `{{mcp ${tag}}}`)).toMatchObject({ kind: "completed" });
      const { text, model: used, orders } = model.requestFor(tag);
      expect(text.split(`{{mcp ${tag}}}`).at(-1)).toContain("label-of-one");
      expect(used).toContain(OTHER_MODEL[name].split("/").at(-1));
      expect(orders[0]).toBe("before");
      await restart();
    }
  });

  test("reports a model's error as a failure, and a lost conversation as lost", async () => {
    const { open, restart, agent, folder, model } = await world(name);
    const session = await open("one");
    const failed = await outcomeOf(session, "{{fail first 400 the request was malformed}}");
    expect(failed).toMatchObject({
      kind: "failed",
      reason: "agent_error",
      message: expect.stringContaining("malformed"),
    });

    await session.reset();
    await outcomeOf(session, "{{say second}}");
    await restart();
    rmSync(agent.env.HOME, { recursive: true });
    realAgent(name, folder, model.url);
    const turn = await (await open("one")).send("{{say third}}");
    expect(await firstEvent(turn, "notice")).toMatchObject({ code: "conversation_lost" });
    expect(await turn.outcome).toMatchObject({ kind: "completed", text: "answer-third" });
  });

  // OpenCode starts without a login, on models of its own.
  test.skipIf(name === "opencode")("says how to log in, and goes on after that", async () => {
    const { open, system, agent, folder, model } = await world(name);
    const env = Object.fromEntries(
      Object.entries(agent.env).filter(([variable]) => !/API_KEY|^COPILOT_[MOP]/.test(variable)),
    );
    if (name === "codex") {
      const config = join(agent.env.HOME, ".codex", "config.toml");
      writeFileSync(config, readFileSync(config, "utf8").replace(/env_key.*/, "requires_openai_auth = true"));
    }
    await system().configure({ agents: { real: { ...agent, env } } });
    const session = await open("one");
    const refusal = await outcomeOf(session, "{{say first}}");
    expect(refusal).toMatchObject({ reason: "login_required", message: expect.stringContaining(`run \`${name}`) });
    await system().configure({ agents: { real: realAgent(name, folder, model.url) } });
    expect(await outcomeOf(session, "{{say second}}")).toMatchObject({ kind: "completed", text: "answer-second" });
  });

  test("adopts a conversation that was begun in a terminal", async () => {
    const { system, model, agent, directory } = await world(name);
    const [command, ...flags] = facts.terminal;
    const cwd = directory("one");
    const terminal = promisify(execFile)(command, [...flags, "{{say terminal}}"], {
      cwd,
      env: { ...agent.env, PWD: cwd },
    });
    terminal.child.stdin.end();
    const { stdout, stderr } = await terminal;
    expect(stdout).toContain("answer-terminal");

    // Codex lists only interactive conversations, and prints the id of any other.
    const id = name === "codex" ? stderr.match(/session id: (\S+)/)[1] : undefined;
    const session = await system().adopt("taken", { agent: "real", cwd, conversation: id });
    expect(await outcomeOf(session, "{{say adopted}}")).toMatchObject({ kind: "completed", text: "answer-adopted" });
    expect(model.requestFor("adopted").orders).toEqual(["terminal", "adopted"]);
    const { conversation, resumeCommand } = await session.status();
    expect(resumeCommand).toMatch(new RegExp(`^${name} .*${conversation}$`));
  });

  test("discovers the one conversation of a directory, and will not choose between two", async () => {
    const { open, agent, directory, model } = await world(name);
    const [first, second] = [await open("one"), await open("two")];
    await outcomeOf(first, "{{say first}}");
    for (const tag of ["second", "third"]) {
      await second.reset();
      await outcomeOf(second, `{{say ${tag}}}`);
    }
    await Promise.all([first.restart(), second.restart()]);

    const other = await openSystem(scratch(), { agents: { real: agent } });
    const adopt = (session: string, from: string) => other.adopt(session, { agent: "real", cwd: directory(from) });
    await outcomeOf(await adopt("taken", "one"), "{{say adopted}}");
    expect(model.requestFor("adopted").orders).toEqual(["first", "adopted"]);
    await expect(adopt("again", "one")).rejects.toMatchObject({ code: "not_found" });
    await expect(adopt("unsure", "two")).rejects.toMatchObject({ code: "identity_ambiguous" });
  });
});

import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { readConversations } from "../../actors/agent/discover.js";
import { planLaunch } from "../../actors/agent/launch.js";
import { Secrets } from "../../actors/secrets.js";
import { classify, missingCommand } from "../../machines/agent/faults.js";
import { chooseMode, isTooWide } from "../../machines/agent/modes.js";
import { PRESETS } from "../../machines/agent/presets/index.js";
import { greeting, SimulatedTransport, simulatedPool } from "../agent/simulated-transport.js";

const LEVELS = ["read-only", "ask", "edit", "full"];
const NAMES = ["claude", "codex", "copilot", "gemini", "opencode"];
const COPILOT_MODE = "https://agentclientprotocol.com/protocol/session-modes#";
/** The modes that each agent offers. */
const MODES = {
  claude: ["default", "acceptEdits", "plan", "dontAsk", "auto", "bypassPermissions"],
  codex: ["read-only", "workspace-write", "agent", "agent-full-access"],
  copilot: ["agent", "plan", "autopilot"].map((name) => COPILOT_MODE + name),
  gemini: ["default", "autoEdit", "yolo", "plan"],
  opencode: ["build", "plan"],
};
const short = (mode) => mode?.replace(COPILOT_MODE, "");

const manual = readFileSync("docs/agents.md", "utf8").split("\n");
/** The cells after the first, of the manual's table row that starts with `heading`. */
const rowOf = (heading) =>
  manual
    .map((line) => line.split("|").map((cell) => cell.trim()))
    .find((cells) => cells[1] === heading)
    .slice(2);
const codeIn = (cell) => [...cell.matchAll(/`(.+?)`/g)].map(([, code]) => code);

const root = mkdtempSync(join(tmpdir(), "holdfast-presets-"));
afterAll(() => rmSync(root, { recursive: true }));

function folderWith(files) {
  const folder = mkdtempSync(join(root, "folder-"));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

/** Only plans the launch, on a host that has the variables `host` and no others. */
function launchOf(preset, { access = "ask", host = { HOME: root }, cwd = root, env, mcpServers } = {}) {
  const real = process.env;
  process.env = host;
  try {
    return planLaunch("coder", { preset, env }, cwd, { access, mcpServers }, new Secrets());
  } finally {
    process.env = real;
  }
}

/** A loan of an agent that is only a table of answers. */
async function talkTo(preset, { answers = {}, conversation, access = "ask", env = { HOME: root } } = {}) {
  const [sent, heard] = [[], []];
  const hear = (event) =>
    heard.push(event) && { answer: "denied", option: event.options?.find(({ kind }) => kind === "reject_once")?.id };
  const replies = { initialize: () => greeting({ list: {} }), "session/new": () => ({ sessionId: "new" }), ...answers };
  const agent = new SimulatedTransport((method, params) => sent.push({ method, ...params }) && replies[method]?.());
  const { pool } = await simulatedPool(() => agent);
  const request = { session: "one", agentName: "coder", agent: { preset, env }, cwd: root, conversation };
  const listener = { output: hear, changed: hear, offered() {}, ask: async (question) => hear(question) };
  const loan = await pool.acquire({ ...request, settings: { access }, listener }, new AbortController().signal);
  function turn(updates, usage?) {
    replies["session/prompt"] = () => {
      for (const update of updates) agent.update("new", update);
      return { stopReason: "end_turn", usage };
    };
    return loan.prompt("Go");
  }
  return { agent, loan, sent, heard, turn };
}
const chunk = (text) => ({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });

describe.each([
  ["claude", "claude-agent-acp", "claude --resume 'a b'"],
  ["codex", "codex-acp", "codex resume 'a b'"],
  ["copilot", "copilot --acp", "copilot --resume='a b'"],
  ["gemini", "gemini --acp", "gemini --resume 'a b'"],
  ["opencode", "opencode acp", "opencode --session 'a b'"],
])("%s", (name, commandLine, resume) => {
  const preset = PRESETS[name];

  test("is started as an ACP agent that sessions share", () => {
    const { command, args, shared } = launchOf(name);
    expect([command, ...args]).toEqual(commandLine.split(" "));
    expect(shared).toBe(true);
  });

  test("says how to install it and to log in, as the manual does", () => {
    const [install, , login] = rowOf(`\`${name}\``);
    const speaker = { name, preset };
    expect(missingCommand(speaker, name)).toContain(`Install it with ${install}, or`);
    const advice = classify({ code: 401, message: "No" }, speaker, 0).message.split("To log in")[1];
    for (const step of codeIn(login)) expect(advice).toContain(step);
  });

  test("has a command that continues a conversation in a terminal", async () => {
    const { pool } = await simulatedPool();
    expect(pool.resumeCommand({ preset: name }, "a b")).toBe(resume);
  });

  test("is put into the mode that the manual names for each access", () => {
    const rows = ["`read-only`", "`ask` and `edit`", "`ask` and `edit`", "`full`"];
    expect(LEVELS.map((access) => short(chooseMode(preset, { access }, MODES[name])))).toEqual(
      rows.flatMap((row) => codeIn(rowOf(`Mode for ${row}`)[NAMES.indexOf(name)])),
    );
  });

  test("has background work in a command that a tool left running, but not in its own servers", async () => {
    const { agent, loan, turn } = await talkTo(name);
    for (const [group, isWork] of [
      [agent.pid, false],
      [12, true],
    ]) {
      agent.started.push({ pid: 12, group, age: 0 });
      await turn([{ sessionUpdate: "tool_call", toolCallId: "1", status: "completed" }]);
      expect(await loan.hasBackgroundWork()).toBe(isWork);
    }
  });
});

describe("a preset's launch", () => {
  const VARIABLES = {
    claude: "ANTHROPIC_API_KEY ANTHROPIC_BASE_URL CLAUDE_CONFIG_DIR CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CODE_USE_BEDROCK",
    codex: "CODEX_HOME CODEX_PATH CODEX_API_KEY OPENAI_API_KEY OPENAI_BASE_URL",
    copilot:
      "COPILOT_HOME COPILOT_MODEL COPILOT_OFFLINE COPILOT_PROVIDER_API_KEY COPILOT_GITHUB_TOKEN GH_HOST GH_TOKEN GITHUB_TOKEN",
    gemini: "GEMINI_API_KEY GEMINI_CLI_HOME GOOGLE_GEMINI_BASE_URL",
    opencode: "OPENCODE_CONFIG_CONTENT ANTHROPIC_API_KEY OPENAI_API_KEY OPENROUTER_API_KEY GEMINI_API_KEY",
    demo: "HOLDFAST_DEMO_HOME",
  };

  test.each(Object.keys(VARIABLES))("gives %s its own variables, and no other agent's", (name) => {
    const all = [...Object.values(VARIABLES).join(" ").split(" "), "COPILOT_ALLOW_ALL", "CLAUDE_CODE_ENTRYPOINT"];
    const { env } = launchOf(name, { host: Object.fromEntries(all.map((variable) => [variable, "inherited"])) });
    const inherited = Object.keys(env).filter((variable) => env[variable] === "inherited");
    expect(inherited.sort()).toEqual(VARIABLES[name].split(" ").sort());
  });

  test("runs the demo agent on the host's own Node, for one session", () => {
    const { command, args, shared } = launchOf("demo");
    expect([command, ...args]).toEqual([process.execPath, expect.stringMatching(/demo.main\.js$/)]);
    expect(shared).toBe(false);
  });

  test("makes OpenCode ask below full access", () => {
    const asks = Object.keys(JSON.parse(launchOf("opencode", { access: "edit" }).env.OPENCODE_PERMISSION));
    expect(asks).toEqual(expect.arrayContaining(["bash", "edit", "webfetch", "*_*"]));
    expect(launchOf("opencode", { access: "full" }).env).not.toHaveProperty("OPENCODE_PERMISSION");
  });

  test("shares Codex only while it lets go of closed conversations", () => {
    expect(JSON.parse(launchOf("codex").env.CODEX_CONFIG)).toEqual({ thread_unload_delay_secs: 0 });
    expect(launchOf("codex", { env: { CODEX_CONFIG: "{}" } }).shared).toBe(false);
  });

  test("shares Gemini only between sessions under the same .env files", () => {
    const projects = folderWith({ "a/.env": "", "a/src/x": "", "b/.gemini/.env": "", "c/x": "", "d/x": "" });
    const kinds = ["a", "a/src", "b", "c", "d"].map((cwd) => launchOf("gemini", { cwd: join(projects, cwd) }).kind);
    expect(kinds.map((kind) => kinds.indexOf(kind))).toEqual([0, 0, 2, 3, 3]);
  });

  test("gives Copilot its local MCP servers on the command line", () => {
    const { args, mcpServers } = launchOf("copilot", { mcpServers: { docs: { command: "server" } } });
    expect(args).toEqual(["--acp", "--additional-mcp-config", expect.stringContaining('"docs"')]);
    expect(mcpServers).toEqual([]);
  });
});

describe("a preset's access", () => {
  test.each([
    ["claude", { default: "ask", dontAsk: "ask", acceptEdits: "full", auto: "full", bypassPermissions: "full" }],
    ["codex", { "workspace-write": "full", agent: "full", "agent-full-access": "full" }],
    ["copilot", { agent: "ask", autopilot: "full" }],
    ["gemini", { default: "ask", autoEdit: "full", yolo: "full" }],
    ["opencode", { build: "ask" }],
  ])("lets a mode that was chosen inside %s stay only where it is no wider", (name, needs) => {
    for (const mode of MODES[name]) {
      const least = LEVELS.indexOf(needs[short(mode)] ?? "read-only");
      const keptFor = LEVELS.filter((access) => chooseMode(PRESETS[name], { access, mode }, MODES[name]) === mode);
      const undoneFor = LEVELS.filter((access) => isTooWide(PRESETS[name], { access }, mode));
      expect(keptFor, mode).toEqual(LEVELS.slice(least));
      expect(undoneFor, mode).toEqual(least > LEVELS.indexOf("ask") ? LEVELS.slice(0, least) : []);
    }
  });

  test("has Gemini ask where it offers no plan mode", () => {
    expect(chooseMode(PRESETS.gemini, { access: "read-only" }, ["yolo", "default"])).toBe("default");
  });

  test.each(NAMES)("can be narrowed from full during a turn, except in Codex and OpenCode: %s", async (name) => {
    const { loan } = await talkTo(name, { access: "full" });
    const refusal = await loan.restrict("ask").catch(({ reason }) => reason);
    expect(refusal).toBe(["codex", "opencode"].includes(name) ? "settings_refused" : undefined);
  });

  test.each([
    ["when a conversation opens", "ask", "on"],
    ["when full access is narrowed", "full", "off"],
  ])("turns off Copilot's allow_all %s", async (_, access, currentValue) => {
    const opened = { sessionId: "new", configOptions: [{ id: "allow_all", currentValue }] };
    const { loan, sent } = await talkTo("copilot", { access, answers: { "session/new": () => opened } });
    if (access === "full") await loan.restrict("ask");
    expect(sent.at(-1)).toMatchObject({ method: "session/set_config_option", configId: "allow_all", value: "off" });
  });

  test("refuses a Copilot that cannot turn it off", async () => {
    const answers = {
      "session/new": () => ({ sessionId: "new", configOptions: [{ id: "allow_all", currentValue: "on" }] }),
      "session/set_config_option": () => Promise.reject({ code: -32601, message: "Not found" }),
    };
    await expect(talkTo("copilot", { answers })).rejects.toThrow("it offers no choice of allow_all");
  });

  test.each([
    ["gemini", "ls -l"],
    ["claude", undefined],
  ])("takes a title for the command line only from Gemini: %s", async (name, command) => {
    const { agent, heard } = await talkTo(name);
    const toolCall = { toolCallId: "1", kind: "execute", title: "ls -l" };
    await agent.ask({ sessionId: "new", toolCall, options: [] });
    expect(heard.at(-1)).toEqual({ options: [], kind: "execute", title: "ls -l", command });
  });
});

describe("a preset's conversations", () => {
  test.each([
    ["claude", { code: -32002 }, [], "new"],
    ["codex", { data: { details: "no rollout found for thread id old" } }, [], "new"],
    ["codex", { code: -32600, data: { reason: "thread_active_writer" } }, [], "agent_error"],
    ["gemini", { data: { details: 'Invalid session identifier "old"' } }, [], "new"],
    ["gemini", { data: { details: "No previous sessions found for this project." } }, [], "new"],
    ["opencode", { data: "OpenCode service failure" }, ["other"], "new"],
    ["opencode", { data: "OpenCode service failure" }, ["old"], "agent_error"],
  ])("are replaced only if lost: %s answers a load with %j and lists %j", async (name, error, listed, outcome) => {
    const answers = {
      "session/load": () => Promise.reject({ code: -32603, message: "Internal error", ...error }),
      "session/list": () => ({ sessions: listed.map((sessionId) => ({ sessionId, cwd: root })) }),
    };
    const opening = talkTo(name, { conversation: "old", answers }).then(({ loan }) => loan.conversation);
    expect(await opening.catch(({ reason }) => reason)).toBe(outcome);
  });

  test.each([
    ["HOME", ".copilot/"],
    ["COPILOT_HOME", ""],
  ])("are watched for a shutdown in Copilot's log under %s", async (variable, folder) => {
    const log = `${folder}session-state/new/events.jsonl`;
    const home = folderWith({ [log]: '{"type":"session.start"}\n' });
    const { loan } = await talkTo("copilot", { env: { HOME: root, [variable]: home } });
    expect(await loan.check()).toEqual({ state: "ready" });
    writeFileSync(join(home, log), '{"type":"session.shutdown"}\n', { flag: "a" });
    expect(await loan.check()).toMatchObject({ state: "dead" });
  });

  test.each(["HOME", "GEMINI_CLI_HOME"])("are found in Gemini's files under %s, if it spoke", async (variable) => {
    const chat = (sessionId, type) => ({ sessionId, messages: [{ type }] });
    const home = folderWith({
      ".gemini/tmp/here/.project_root": root,
      ".gemini/tmp/here/chats/session-1.jsonl": JSON.stringify(chat("ab-12", "gemini")),
      ".gemini/tmp/here/chats/session-2.json": JSON.stringify(chat("cd-34", "gemini"), null, 2),
      ".gemini/tmp/here/chats/session-3.jsonl": JSON.stringify(chat("unanswered", "user")),
      ".gemini/tmp/there/.project_root": "/elsewhere",
      ".gemini/tmp/there/chats/session-4.jsonl": JSON.stringify(chat("elsewhere", "gemini")),
    });
    const launch = launchOf("gemini", { host: { HOME: root, [variable]: home } });
    const found = await readConversations(launch, launch.preset.conversationFiles);
    expect(found.map(({ id }) => id).sort()).toEqual(["ab-12", "cd-34"]);
  });
});

describe("a preset's turn", () => {
  test("fails where Codex flags it, with the text after the flag", async () => {
    const { turn } = await talkTo("codex");
    const status = (type) => ({ sessionUpdate: "session_info_update", _meta: { codex: { threadStatus: { type } } } });
    expect(await turn([status("idle"), chunk("Done")])).toMatchObject({ stopReason: "end_turn" });
    await expect(turn([status("systemError"), chunk("Bad request")])).rejects.toThrow("Agent coder: Bad request");
  });

  test("fails where Copilot ends with the words of an error and logs one", async () => {
    const HOME = folderWith({ ".copilot/session-state/new/events.jsonl": '{"type":"session.error"}\n' });
    const { turn } = await talkTo("copilot", { env: { HOME } });
    expect(await turn([chunk("I fixed the TypeError: a")])).toMatchObject({ stopReason: "end_turn" });
    await expect(turn([chunk("Error: Bad request")])).rejects.toThrow("Agent coder: Error: Bad request");
  });

  test.each([
    ["Info: Request failed. Retrying...", "notice"],
    ["Info: /project/a.txt", "thought"],
    ["Warning: 12 tool call(s) had no recorded result.", "thought"],
    ["It prints Info: /project", "text"],
    ["It prints Warning: 1 tool call(s) had no recorded result", "text"],
  ])("takes Copilot's %j as %s", async (words, type) => {
    const { turn, heard } = await talkTo("copilot");
    await turn([chunk(words)]);
    expect(heard).toMatchObject([{ type }]);
  });

  test("takes Gemini's announcement of a mode as a change, and a mention of one as text", async () => {
    const { turn, heard } = await talkTo("gemini");
    const mentions = ["See [MODE_UPDATE] yolo", "[MODE_UPDATE] is a tag"];
    await turn(["[MODE_UPDATE] plan", ...mentions].map(chunk));
    expect(heard).toEqual([{ mode: "plan" }, ...mentions.map((text) => ({ type: "text", text }))]);
  });

  test("counts only its own tokens, although Copilot reports a running total", async () => {
    const { turn } = await talkTo("copilot");
    await turn([], { totalTokens: 100 });
    expect((await turn([], { totalTokens: 130 })).usage.totalTokens).toBe(30);
  });
});

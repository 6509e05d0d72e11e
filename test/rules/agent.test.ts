import { describe, expect, test } from "vitest";
import { Prompt, promptText, toBlocks } from "../../machines/agent/content.js";
import { inheritedEnvironment, secretParts } from "../../machines/agent/environment.js";
import { causeOf, classify, isForgotten, missingCommand } from "../../machines/agent/faults.js";
import { assertMcpFits, routeMcpServers } from "../../machines/agent/fit.js";
import { chooseMode, isTooWide } from "../../machines/agent/modes.js";
import { AgentOptions, PoolOptions } from "../../machines/agent/options.js";
import { permissionRequest } from "../../machines/agent/permission-request.js";
import { toolEvent } from "../../machines/agent/tool-event.js";
import { mergeToolCall, Opened, selectorOf, shellWord, textOf, Update } from "../../machines/agent/updates.js";
import { parse } from "../../machines/values.js";

const LEVELS = ["read-only", "ask", "edit", "full"];
const refusal = (reason, message) => expect.objectContaining({ name: "AgentError", reason, message });

describe("an agent's complaint", () => {
  const NOW = Date.parse("2030-01-01T00:00:00Z");
  const MINUTE = 60_000;
  const coder = { name: "coder", preset: {} };
  const read = (complaint) => classify(complaint, coder, NOW);
  const otherThan = (reason, messages, code?) =>
    messages.filter((message) => read({ message, code }).reason !== reason);

  test.each([
    ["a text", "Disk full", "Internal error: Disk full"],
    ["details", { details: "Disk full" }, "Internal error: Disk full"],
    ["an inner message", { message: "Disk full" }, "Internal error: Disk full"],
    ["a repetition", { details: "error", message: "Disk full" }, "Internal error: Disk full"],
    ["no text", { details: 7 }, "Internal error"],
    ["a line end", "Disk full\n", "Internal error: Disk full"],
  ])("shows its cause when its data holds %s", (_, data, cause) => {
    expect(causeOf({ message: "Internal error", data })).toBe(cause);
  });

  test("is cut off, and what lies far into its data decides nothing", () => {
    expect(causeOf({ message: "x".repeat(5000) })).toHaveLength(2000);
    expect(read({ message: "Bad request", data: { body: `${"x".repeat(5000)} rate limit` } }).reason).toBe(
      "agent_error",
    );
  });

  test("is passed on with the agent's name and, for the account, what to do", () => {
    expect(read({ message: "Prompt is too long" })).toEqual(refusal("agent_error", "Agent coder: Prompt is too long"));
    expect(classify({ message: "No" }, coder, NOW, "agent_unavailable").reason).toBe("agent_unavailable");
    expect(read({ code: 429, message: "Wait. Then go on." })).toEqual(
      refusal("quota_exhausted", "Agent coder is out of quota: Wait. Then go on."),
    );
    expect(read({ code: 401, message: "Who are you" }).message).toBe(
      "Agent coder is not logged in: Who are you. To log in, use the agent's own command in a terminal.",
    );
    expect(missingCommand(coder, "my-agent")).toBe(
      "Agent coder cannot start: the command my-agent was not found. Install it, or set agents.coder.command to its full path.",
    );
  });

  test("asks for a login in any of the usual wordings", () => {
    const wordings = [
      ...["Authentication failed", "authentication_error", "Not signed in", "Unauthorized", "Unauthorised"],
      ...["Login required", "Sign in again", "Please log in", "Please login", "Please run /login", "UNAUTHENTICATED"],
      ...["invalid x-api-key", "Incorrect API key provided", "missing apikey", "no api_key"],
      ...["API key not valid", "API key is missing", "Token expired", "Credentials have been revoked"],
      ...["The credential is expired", "OAuth token has expired", "Not logged in · Please run /login"],
    ];
    expect(otherThan("login_required", wordings)).toEqual([]);
  });

  test("with ACP's code for a login needs one only if it speaks of one", () => {
    const vague = ["Auth needed", "Use login", "Log in first", "Bad key", "No credentials"];
    expect(otherThan("login_required", vague, -32000)).toEqual([]);
    expect(otherThan("agent_error", vague, -32603)).toEqual([]);
    expect(otherThan("agent_error", ["Server error"], -32000)).toEqual([]);
  });

  test("is an exhausted quota in any of the usual wordings, but not a full disk", () => {
    const wordings = [
      ...["Quota exceeded", "Usage limit reached", "UsageLimitExceeded", "Weekly limit reached"],
      ...["You've hit your limit", "You've hit your Opus limit", "Credit balance is too low", "Out of credits"],
      ...["Rate limit", "RateLimitError", "rate_limit_error", "Too Many Requests", "RESOURCE_EXHAUSTED"],
    ];
    expect(otherThan("quota_exhausted", wordings)).toEqual([]);
    expect(otherThan("quota_exhausted", ["No more"], -32003)).toEqual([]);
    expect(otherThan("agent_error", ["Disk quota exceeded", "Disc quota exceeded", "Bad quotation"])).toEqual([]);
  });

  test.each([
    ["Please retry in 34.5s.", 34_500],
    ["Retrying in 250ms", 250],
    ["It resets in 5 minutes", 5 * MINUTE],
    ["It will reset after 1h30m", 90 * MINUTE],
    ["Try again in 1 hour, 10 minutes and 30 seconds", 70.5 * MINUTE],
    ["Try again in 1 day, 2 hours and 30 minutes", 1590 * MINUTE],
    ["Retry-After: 120", 2 * MINUTE],
    ["retryAfter 120", 2 * MINUTE],
    ['{"retry_after":"120"}', 2 * MINUTE],
    ["retry-after-ms: 1500", 1500],
    ['{"retryAfterMs":1500}', 1500],
    [`Usage limit reached|${NOW / 1000 + 60}`, MINUTE],
    [`reset_at: ${NOW / 1000 + 60}`, MINUTE],
    [`{"resetsAt":${NOW + MINUTE}}`, MINUTE],
    ["Until 2030-01-01T00:10:00.000Z", 10 * MINUTE],
    ["Until 2030-01-01T02:10:00+02:00", 10 * MINUTE],
    ["Try again in 0s, or at 2030-01-01T00:10:00Z", 10 * MINUTE],
    ["Since 2029-12-31T23:00:00Z", undefined],
    ["Until 2030-01-03T00:10:00", undefined],
    ["Try again at 3pm", undefined],
  ])("%s names a reset in %s ms", (message, delay) => {
    expect(read({ code: 429, message }).retryAfter).toBe(delay);
  });

  test("is read for an account's fault in its data too", () => {
    const data = { errorKind: "rate_limit", rateLimit: { resetsAt: NOW / 1000 + 60 } };
    expect(read({ message: "Internal error", data })).toMatchObject({ reason: "quota_exhausted", retryAfter: MINUTE });
  });

  test("means a lost conversation by its code or its wording", () => {
    const lost = ["Session not found", "Session with id a-1 was not found", "Conversation ID a-1 does not exist"];
    expect([...lost, "Unknown session"].filter((message) => !isForgotten({ message }, {}))).toEqual([]);
    expect(isForgotten({ code: -32002, message: "Gone" }, {})).toBe(true);
    expect(isForgotten({ code: -32603, message: "The session's MCP server was not found" }, {})).toBe(false);
  });

  test.each([
    ["Unknown session: gone", true],
    ["No such conversation 'gone'.", true],
    ["unknown sessionId ab-12-cd", true],
    ['Session "gone" not found', true],
    ["Unknown session mode", false],
    ["Timed out loading the session", false],
    ["Unknown session/load parameter", false],
    ["Session model was not found", false],
  ])("tells a lost conversation from a fault in one of its settings: %s", (message, isLost) => {
    expect(isForgotten({ message }, {})).toBe(isLost);
  });
});

describe("the mode of an agent without a preset", () => {
  const choose = (settings, ...offered) => chooseMode({}, settings, offered);

  test("is a read-only one for read-only access, or else one that asks", () => {
    const best = ["read-only", "readOnly", "plan", "default", "ask"];
    const chosen = best.map((_, from) => choose({ access: "read-only" }, "yolo", ...best.slice(from).reverse()));
    expect(chosen).toEqual(best);
  });

  test.each([
    { access: "ask" },
    { access: "edit" },
    { access: "full" },
    { access: "read-only", allowCommands: ["ls"] },
  ])("is the one that asks for %j", (settings) => {
    expect(choose(settings, "plan", "yolo", "default")).toBe("default");
    expect(choose(settings, "urn:a#b#plan", "urn:a#b#ask")).toBe("urn:a#b#ask");
    expect(choose(settings, "plan", "turbo")).toBeUndefined();
  });

  test("is changed by allowCommands only if there are some, and only for read-only access", () => {
    expect(choose({ access: "read-only", allowCommands: [] }, "default", "plan")).toBe("plan");
    const preset = { modes: { ask: ["careful"], full: ["free"] } };
    expect(chooseMode(preset, { access: "full", allowCommands: ["ls"] }, ["careful", "free"])).toBe("free");
  });

  test.each([
    ["read-only", ["read-only", "readOnly", "plan"], []],
    ["ask", ["default", "ask"], []],
    ["full", ["edit", "acceptEdits", "autoEdit"], ["read-only", "ask", "edit"]],
    ["full", ["auto", "autopilot", "full", "full-access", "bypassPermissions", "yolo"], ["read-only", "ask", "edit"]],
    ["full", ["turbo"], []],
  ])("comes back from %s access up if it was chosen as one of %j", (least, modes, tooWideFor) => {
    for (const mode of modes) {
      const keptFor = LEVELS.filter((access) => choose({ access, mode }, "read-only", "default", mode) === mode);
      expect(keptFor, mode).toEqual(LEVELS.slice(LEVELS.indexOf(least)));
      expect(LEVELS.filter((access) => isTooWide({}, { access }, mode))).toEqual(tooWideFor);
    }
  });

  test("is not one that the agent no longer offers, and having none is never too wide", () => {
    expect(choose({ access: "full", mode: "yolo" }, "default")).toBe("default");
    expect(isTooWide({}, { access: "read-only" }, undefined)).toBe(false);
  });
});

describe("an agent's environment", () => {
  const hostWith = (names) => Object.fromEntries(names.split(/\s+/).map((name) => [name, `value of ${name}`]));

  test.each([
    ["a login shell", "PATH HOME USER LOGNAME SHELL TERM TMPDIR TZ LANG LANGUAGE LC_ALL LC_TIME"],
    ["a desktop", "XDG_CONFIG_HOME XDG_RUNTIME_DIR DBUS_SESSION_BUS_ADDRESS"],
    ["a proxy", "HTTP_PROXY https_proxy ALL_PROXY no_proxy SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS"],
    ["Windows", "Path SystemRoot ComSpec PATHEXT USERPROFILE APPDATA LOCALAPPDATA TEMP TMP"],
  ])("has the basics of %s, and nothing else", (_, names) => {
    const others = hostWith("SSH_AUTH_SOCK AWS_SECRET_ACCESS_KEY NODE_OPTIONS HOMEBREW_TOKEN LCOV MY_LC_ LD_PRELOAD");
    expect(inheritedEnvironment({ ...others, ...hostWith(names) }, {})).toEqual(hostWith(names));
  });

  test("leaves out what is empty", () => {
    expect(inheritedEnvironment({ PATH: "", HOME: undefined }, {})).toStrictEqual({});
  });

  test.each([
    ...["DB_PASSWD", "dbPass", "PGPASSWORD", "APIKEY", "AWS_ACCESS_KEY_ID", "TOKEN_2", "x-auth", "privateKeyPem"].map(
      (name) => [name, "value", ["value"]],
    ),
    ...["GIT_AUTHOR_NAME", "BYPASS_CACHE", "SSH_AUTH_SOCK", "PATH", "KEYBOARD"].map((name) => [name, "value", []]),
    ["API_KEYS", "a1,b2", ["a1,b2"]],
    ["ACCESS_TOKENS", "1a,2", ["1a,2"]],
    ["PIN_TOKEN", "4711", ["4711"]],
    ["MAX_TOKENS", "128000", []],
    ["Authorization", "Bearer value", ["value"]],
    ["TOKEN_FILE", "/run/token", []],
    ["tokenFile", "/run/token", []],
    ["MY_FILE_TOKEN", "value", ["value"]],
    ["API_KEY", "/value", ["/value"]],
    ["CREDENTIALS", "~/account.json", []],
    ["CREDENTIALS", "user/value", ["user/value"]],
    ["CREDENTIALS_KEY", "/value", ["/value"]],
    ["Authorization", "basic value", ["value"]],
    ["PASSPHRASE", "my basic words", ["my basic words"]],
    ["SENTRY_DSN", "https://me:value@host/1", ["https://me:value@host/1", "value"]],
    ["CACHE", "redis+tls://:value@host", ["value"]],
    ["HTTPS_PROXY", "http://me:p@ssword@proxy:8080", ["p@ssword"]],
    ["MAIL", "smtp://me@example.com:value@host", ["value"]],
    ["REGISTRY", "https://host:8080/@scope", []],
  ])("of %s=%s masks %j", (name, value, parts) => {
    expect(secretParts(name, value)).toEqual(parts);
  });
});

describe("an agent's options", () => {
  test.each([
    ...LEVELS.map((access) => ({ preset: "claude", access })),
    { preset: "codex", command: "/opt/codex", model: "large", allowCommands: ["npm test"], eventLog: "log.jsonl" },
    { command: "agent", args: ["--acp"], env: { A: "b", KEY: { env: "KEY" } }, shared: true, turnsPerProcess: 2 },
    { command: "agent", mcpServers: { local: { command: "server", args: ["-v"], env: { A: "b" } } } },
    ...["http", "sse"].map((type) => ({ command: "agent", mcpServers: { web: { url: "https://a.example", type } } })),
    { async *run() {}, resumeAfterQuota: true },
  ])("may be %j", (agent) => {
    expect(parse(AgentOptions, agent, "agent")).toEqual(agent);
  });

  test.each([
    [{}, "expected `preset` or `command` for an ACP agent, or `run` alone"],
    [{ command: "agent", async *run() {} }, "or `run` alone"],
    [{ run: "agent" }, "run: expected an async generator function"],
    [{ command: "agent", allowCommands: [" "] }, "allowCommands[0]"],
    [{ command: "agent", mcpServers: { a: {} } }, "mcpServers.a: expected { command, args, env } or { url,"],
  ])("may not be %j", (agent, problem) => {
    expect(() => parse(AgentOptions, agent, "agent")).toThrow(problem);
  });

  test.each([
    ["2GB", 2e9],
    [" 1.5 gb", 1.5e9],
    ["512MB", 512e6],
    ["2GiB", 2 ** 31],
    ["2G", 2 ** 31],
    ["512Mi", 2 ** 29],
    [2e9, 2e9],
  ])("give the pool %j of memory", (memory, bytes) => {
    expect(PoolOptions.parse({ memory }).memory).toBe(bytes);
  });

  test.each([2048, "2048", "2 gigs", "50%", "-1GB", "0GB", "1,5GB"])("do not take %j as memory", (memory) => {
    expect(() => parse(PoolOptions, { memory }, "pool")).toThrow(
      'memory: expected an amount of at least 1 MB, with its unit, such as "2GB"',
    );
  });

  test("leave the pool with the manual's defaults", () => {
    const defaults = { maxProcesses: 32, maxStarting: 4, spare: true, retireAfter: 30_000 };
    expect(PoolOptions.parse(undefined)).toEqual(defaults);
  });
});

const text = { type: "text", text: "Look" };
const image = { type: "image", mimeType: "image/png", data: "AAAA" };
const audio = { type: "audio", mimeType: "audio/wav", data: "AAAA" };
const link = { type: "resource_link", uri: "file:///a", name: "a", mimeType: "text/plain" };
const embedded = (resource) => ({ type: "resource", resource: { uri: "file:///a", ...resource } });

describe("a prompt", () => {
  const blocks = [text, image, audio, link, embedded({ text: "A" }), embedded({ blob: "AAAA" })];

  test("is text or any of ACP's blocks, and reads as text with placeholders", () => {
    expect(toBlocks(Prompt.parse("Look"))).toEqual([text]);
    expect(toBlocks(Prompt.parse(blocks))).toEqual(blocks);
    expect(promptText(blocks)).toBe("Look\n[image]\n[audio]\n[resource_link]\n[resource]\n[resource]");
  });

  test.each([
    [" \n", "expected some text"],
    [[], "expected at least one block"],
    [7, "expected text or an array of ACP content blocks"],
  ])("may not be %j", (prompt, problem) => {
    expect(() => parse(Prompt, prompt, "prompt")).toThrow(problem);
  });
});

describe("MCP servers", () => {
  const url = "https://a.example";

  test.each([
    ["http", { url }, { sse: true }],
    ["sse", { url, type: "sse" }, { http: true }],
  ])("over %s need an agent that says it reaches them", (transport, docs, takes) => {
    const servers = { local: { command: "server" }, docs };
    const problem = `Agent coder cannot reach MCP servers over ${transport}. Give mcpServers.docs a command instead.`;
    expect(() => assertMcpFits(servers, takes, "coder")).toThrow(refusal("settings_refused", problem));
    expect(() => assertMcpFits(servers, { [transport]: true }, "coder")).not.toThrow();
  });

  const remote = { name: "docs", type: "http", url, headers: [] };
  const local = (name) => ({ name, command: "server", args: ["-v"], env: [{ name: "KEY", value: `key of ${name}` }] });

  test.each([
    [{}, [remote, local("a")]],
    [{ localMcpFlag: "--mcp" }, [remote]],
  ])("go with the session where they can, for the preset %j", (preset, servers) => {
    expect(routeMcpServers(servers, preset, "/project")).toEqual({ forSession: servers, args: [], env: {} });
  });

  test("that go on the command line leave their variables' values off it", () => {
    const servers = [local("a"), remote, local("b")];
    const { forSession, args, env } = routeMcpServers(servers, { localMcpFlag: "--mcp" }, "/project");
    expect(forSession).toEqual([remote]);
    expect(args).toEqual(["--mcp", expect.not.stringContaining("key of")]);
    const asTheAgentReadsIt = JSON.parse(args[1].replace(/\$\{(\w+)\}/g, (_, variable) => env[variable]));
    const server = { type: "local", command: "server", args: ["-v"], cwd: "/project", tools: ["*"] };
    expect(asTheAgentReadsIt).toEqual({
      mcpServers: { a: { ...server, env: { KEY: "key of a" } }, b: { ...server, env: { KEY: "key of b" } } },
    });
  });
});

describe("what an ACP agent says", () => {
  const call = { toolCallId: "1", title: "Edit", kind: "edit", locations: [{ path: "/a" }], rawInput: { path: "/a" } };
  const option = { id: "llm", category: "model", currentValue: "a" };
  const configOptions = [{ ...option, options: [{ value: "a" }, { options: [{ value: "b" }, { value: "c" }] }] }];

  test("loses only the parts that are not understood", () => {
    const odd = { sessionUpdate: "tool_call", toolCallId: "1", title: null, status: "paused", locations: "here" };
    expect(Update.parse(odd)).toEqual({ sessionUpdate: "tool_call", toolCallId: "1" });
    const plan = { sessionUpdate: "plan", entries: [{ content: "Step", status: "blocked" }] };
    expect(Update.parse(plan).entries).toEqual([{ content: "Step", status: "pending" }]);
    expect(Opened.parse(null)).toEqual({});
  });

  const modes = { currentModeId: "plan", availableModes: [{ id: "plan" }, { id: "ask" }] };
  const models = { currentModelId: "x", availableModels: [{ modelId: "x" }, { modelId: "y" }] };
  const modeOption = { id: "mode", currentValue: "build" };
  test.each([
    ["mode", { modes, models, configOptions: [modeOption] }, { current: "plan", offered: ["plan", "ask"] }],
    ["mode", { configOptions: [option, modeOption] }, { option: "mode", current: "build", offered: [] }],
    ["mode", { models, configOptions }, { offered: [] }],
    ["model", { modes, models, configOptions }, { option: "llm", current: "a", offered: ["a", "b", "c"] }],
    ["model", { modes, models }, { current: "x", offered: ["x", "y"] }],
    ["model", { modes }, { offered: [] }],
  ])("offers its choice of %s (%#)", (category, opened, selector) => {
    expect(selectorOf(Opened.parse(opened), category)).toEqual(selector);
  });

  test("is shown as its text, or else its address, or else its type", () => {
    const blocks = [text, embedded({ text: "A" }), link, embedded({}), image];
    expect(blocks.map(textOf)).toEqual(["Look", "A", "file:///a", "file:///a", "[image]"]);
  });

  test("about a tool call adds to what is known of it", () => {
    const first = mergeToolCall(undefined, { toolCallId: "1" });
    const event = { type: "tool", id: "1", title: "A tool", kind: "other", status: "pending" };
    expect(toolEvent(first)).toStrictEqual(event);
    const content = [{ content: text }, { path: "/a", newText: "b" }, { content: image }];
    const last = mergeToolCall(call, { toolCallId: "1", title: null, status: "completed", content });
    expect(toolEvent(last)).toEqual({
      ...event,
      title: "Edit",
      kind: "edit",
      status: "completed",
      output: "Look",
      input: { path: "/a" },
      diff: "--- /a\n+++ /a\n+b",
      locations: [{ path: "/a" }],
    });
    expect(toolEvent({ ...last, rawOutput: "Raw" }).output).toBe("Raw");
  });
});

describe("a question", () => {
  const ask = (call) => permissionRequest({ toolCallId: "1", ...call }, {});

  test("holds nothing that the agent did not say", () => {
    expect(ask({})).toStrictEqual({ title: "A tool", kind: "other" });
  });

  test("names each path once, wherever the agent put it", () => {
    const fields =
      "path file_path filePath file_name filename old_path newPath move_path notebook_path source destination";
    const rawInput = Object.fromEntries(fields.split(" ").map((field) => [field, `/${field}`]));
    const noPaths = { xpath: "//a", path_style: "posix", source_path: 7 };
    const call = { locations: [{ path: "/a" }, { path: "/path" }], content: [{ path: "/b" }, { content: text }] };
    expect(ask({ ...call, rawInput: { ...rawInput, ...noPaths } }).paths.sort()).toEqual(
      ["/a", "/b", ...Object.values(rawInput)].sort(),
    );
  });

  test.each([
    ["execute", { command: "ls -l" }, "ls -l"],
    ["execute", { cmd: "ls -l" }, "ls -l"],
    ["execute", { command: ["sh", "-c", "ls; rm a", 1] }, "sh -c 'ls; rm a' 1"],
    ["execute", { command: 7 }, undefined],
    ["edit", { command: "create" }, undefined],
  ])("of the kind %s with the input %j has the command %s", (kind, rawInput, command) => {
    expect(ask({ title: "Title", kind, rawInput }).command).toBe(command);
  });

  test("quotes the words of a command as a shell needs them", () => {
    expect(["--a=b/c.d", "", "$a", "it's"].map(shellWord)).toEqual(["--a=b/c.d", "''", "'$a'", "'it'\\''s'"]);
  });

  test.each([
    [undefined, "a\nb\n", ["+a", "+b"]],
    ["a\nb", "", ["-a", "-b"]],
    ["a\nb\nc\nd\ne\n", "a\nb\nX\nd\ne\n", ["-c", "+X"]],
    ["a\nb\nc\n", "X\nb\nY\n", ["-a", "-b", "-c", "+X", "+b", "+Y"]],
    ["a\n", "a\na\n", ["+a"]],
    ["a\nb\nb\n", "a\nb\n", ["-b"]],
    ["a\nb\n", "a\nX\na\nb\n", ["+X", "+a"]],
    ["a\n", "a\n", []],
  ])("shows the change from %j to %j without what both ends share", (oldText, newText, lines) => {
    const content = [{ content: text }, { path: "/a", oldText, newText }];
    expect(ask({ content }).diff.split("\n")).toEqual(["--- /a", "+++ /a", ...lines]);
  });

  test("prefers the agent's own diff", () => {
    expect(ask({ rawInput: { diff: "@@ -1 +1 @@" }, content: [{ path: "/a", newText: "b" }] }).diff).toBe(
      "@@ -1 +1 @@",
    );
  });
});

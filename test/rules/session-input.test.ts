import { describe, expect, test } from "vitest";
import { decide, isNarrower, settingsOf } from "../../machines/session/access.js";
import {
  AdoptArguments,
  assertStorable,
  defined,
  Id,
  ListArguments,
  SendArguments,
  SetArguments,
  TurnsArguments,
} from "../../machines/session/arguments.js";
import { TranscriptEvent } from "../../machines/session/events.js";
import { resolveDeclarations } from "../../machines/session/identity.js";
import { Verdict } from "../../machines/session/outcome.js";
import { Block, PendingTurn, QueueState, SessionRecord, StopReason } from "../../machines/session/records.js";

// What a session takes from callers, from its agent, from the configuration and from the store.

const LEVELS = ["read-only", "ask", "edit", "full"];
const record = { id: "1", name: "s", agent: "a", cwd: "/w", origin: "interactive", overrides: {}, chosen: {} };

describe("permission", () => {
  const directory = (inside) => ({
    is: () => inside,
    isUpload: () => false,
    isInside: () => inside,
    isOrdinaryFile: () => inside,
  });

  test.each([
    [[{ kind: "read" }, { kind: "search" }], "allow ask allow allow", "ask ask ask allow"],
    [[{ kind: "edit" }, { kind: "delete" }, { kind: "move" }], "deny ask allow allow", "deny ask ask allow"],
    [[{ kind: "switch_mode" }], "deny ask ask allow", "deny ask ask allow"],
    [[{ kind: "fetch" }, { kind: "other" }], "ask ask ask allow", "ask ask ask allow"],
    [[{ kind: "execute" }, { kind: "execute", command: "rm x" }], "deny ask ask allow", "deny ask ask allow"],
    [[{ kind: "read", command: "git log" }], "deny ask ask allow", "deny ask ask allow"],
    [[{ kind: "execute", command: "git log" }], "allow allow allow allow", "allow allow allow allow"],
  ])("for %j follows the access, inside the directory and outside", (requests, inside, outside) => {
    for (const request of requests.map((each) => ({ paths: ["a"], ...each }))) {
      const atEachLevel = (staysInside) =>
        LEVELS.map((access) => decide({ access, allowCommands: ["git log"] }, request, directory(staysInside))).join(
          " ",
        );
      expect([atEachLevel(true), atEachLevel(false)]).toEqual([inside, outside]);
    }
  });

  test("is asked for every command where none is listed", () => {
    expect(decide({ access: "edit" }, { kind: "execute", command: "ls" }, directory(true))).toBe("ask");
  });

  test("is narrower only at a lower level", () => {
    expect(LEVELS.map((level) => isNarrower(level, "edit"))).toEqual([true, true, false, false]);
  });
});

describe("a session's settings", () => {
  const settings = ({ own = {}, given, stored, agent = {} }) =>
    settingsOf({ ...record, overrides: own, given: stored }, agent, given);

  test.each([
    ["ask", {}],
    ["edit", { agent: { access: "edit" } }],
    ["full", { agent: { access: "ask" }, own: { access: "full" } }],
    ["full", { agent: { access: "ask" }, given: { access: "full" } }],
    ["ask", { given: { access: "edit" }, own: { access: "ask" } }],
    ["edit", { given: { access: "edit" }, own: { access: "full" } }],
    ["edit", { stored: { access: "edit" }, own: { access: "full" } }],
    ["full", { stored: { access: "edit" }, given: { access: "full" } }],
  ])("have the access %s with %j", (access, layers) => expect(settings(layers).access).toBe(access));

  test("are read-only once its agent is no longer configured", () => {
    expect(settingsOf(record, undefined)).toEqual({ access: "read-only" });
  });

  test("take the model and the servers from the nearest place that sets them", () => {
    const [own, given, agent] = ["own", "given", "agent"].map((it) => ({ model: it, mcpServers: { [it]: {} } }));
    expect([{ own, given, agent }, { given, agent }, { agent }].map(settings)).toMatchObject([own, given, agent]);
  });

  const own = { allowCommands: ["git log", "rm"] };
  const git = { allowCommands: ["git"] };
  test.each([
    [["git"], { agent: git }],
    [["git"], { agent: own, given: git }],
    [["git log", "rm"], { own, agent: git }],
    [["git log", "rm"], { own, given: { access: "full" } }],
    [["git log"], { own, given: git }],
    [["git log"], { own, given: { access: "edit" }, agent: git }],
    [[], { own, given: { access: "edit" } }],
  ])("allow the commands %j with %j", (commands, layers) => expect(settings(layers).allowCommands).toEqual(commands));
});

describe("arguments", () => {
  const complaint = (schema, value) => schema.safeParse(value).error?.issues[0].message;

  test.each([
    [Id, "x"],
    [Id, "Ünï 😀".padEnd(513, "x")],
    [SendArguments, { id: "a", mode: "steer" }],
    [SendArguments, { mode: "interrupt" }],
    [SetArguments, { keepAlive: true, access: "edit" }],
    [TurnsArguments, { after: "a", before: "b", newest: true, limit: 1000, activity: false }],
    [TurnsArguments, { limit: 1 }],
    [ListArguments, { all: true, after: "a", limit: 5000 }],
    [AdoptArguments, { agent: "codex", cwd: "/work", conversation: "ses_1.a:b/c-d".padEnd(256, "0") }],
  ])("are taken as given (%#)", (schema, value) => expect(schema.parse(value)).toEqual(value));

  test("queue a prompt unless they say otherwise", () => expect(SendArguments.parse({})).toEqual({ mode: "queue" }));

  test.each(["", "x".repeat(513), "\nx", "x\n", "x\ud800"])("refuse a malformed id (%#)", (id) => {
    expect(complaint(Id, id)).toMatch(/1 to 512 characters/);
  });

  test.each(["", "--help", "a b", "x".repeat(257)])("refuse a malformed conversation (%#)", (conversation) => {
    expect(complaint(AdoptArguments, { conversation })).toMatch(/up to 256 letters/);
  });

  test("refuse a page of over 1000 turns", () => expect(complaint(TurnsArguments, { limit: 1001 })).toMatch(/1000/));

  test("override nothing with undefined", () => {
    expect(defined({ model: undefined, keepAlive: false })).toStrictEqual({ keepAlive: false });
  });
});

describe("a session's own MCP server", () => {
  const url = "https://example.com/mcp";
  const store = (server) => () => assertStorable({ mcpServers: { plain: { command: "x" }, docs: server } });

  test.each([
    { url },
    { url: `${url}/@scope?page=key&q=a@b` },
    { url: `${url}/token=1?keys&page=1` },
    { url, headers: { Authorization: { env: "TOKEN" } } },
    { command: "x", env: { TOKEN: { env: "TOKEN" } } },
  ])("is stored as %j", (server) => expect(store(server)).not.toThrow());

  test.each([
    ["url holds credentials", { url: "https://me:word@example.com" }],
    ["url holds credentials", { url: `${url}?key=1` }],
    ["url holds credentials", { url: `${url}?page=1&X-Amz-Signature=1` }],
    ["headers.Authorization would be stored", { url, headers: { Other: { env: "A" }, Authorization: "word" } }],
    ["env.TOKEN would be stored", { command: "x", env: { TOKEN: "word" } }],
  ])("is refused because its %s (%#)", (cause, server) => {
    const message = expect.stringContaining(`mcpServers.docs.${cause}`);
    expect(store(server)).toThrow(expect.objectContaining({ code: "invalid_argument", message }));
  });
});

describe("the store gives back all of", () => {
  const each = (words, make = (word) => word) => words.split(" ").map(make);
  const details = { forced: true, usage: { inputTokens: 1 }, refused: ["rm"], joined: "t" };
  const optional = { home: "n", conversation: "c", preset: "p", keepAlive: true, title: "t" };
  const failures = "agent_exited empty_reply stopped_early stalled reply_too_large record_damaged";
  const blocks = ["connect", "prompt"].map((stage) => ({ reason: "quota_exhausted", message: "m", stage }));

  test.each([
    ["a record", SessionRecord, each("interactive declared chat scheduled", (origin) => ({ ...record, origin }))],
    [
      "its options",
      SessionRecord,
      [{ ...record, ...optional, given: { model: "m" }, chosen: { mode: "a", model: "b" } }],
    ],
    ["a block", Block, [...blocks, { ...blocks[0], reason: "poisoned", retryAfter: 5 }]],
    ["a queue's state", QueueState, each("open paused blocked closed")],
    ["a stop", StopReason, each("cancel interrupt restart reset close pause shutdown")],
    ["a waiting turn", PendingTurn, [{ id: "t", seq: 1, prompt: "p", size: 1, mode: "queue", rank: 2 }]],
    [
      "an ending",
      Verdict,
      [
        { kind: "completed", ...details },
        { kind: "interrupted", message: "m" },
      ],
    ],
    ["a cancel", Verdict, each("cancel close agent", (reason) => ({ kind: "cancelled", reason }))],
    ["a failure", Verdict, each(failures, (reason) => ({ kind: "failed", reason, message: "m" }))],
    [
      "a stall",
      Verdict,
      each("silence toolSilence turn", (limit) => ({ kind: "failed", reason: "stalled", message: "m", limit })),
    ],
    ["a question", TranscriptEvent, [{ type: "permission", id: "q", title: "t", kind: "edit" }]],
    [
      "an answer",
      TranscriptEvent,
      each("allowed denied expired withdrawn", (answer) => ({ type: "answer", id: "q", answer })),
    ],
    [
      "a notice",
      TranscriptEvent,
      each("conversation_lost resumed blocked refused output_damaged", (code) => ({
        type: "notice",
        code,
        message: "m",
      })),
    ],
  ])("%s", (_, schema, values) => expect(values.map((value) => schema.parse(value))).toEqual(values));
});

test("a record never holds the servers of a declaration, and no run is stopped by its own agent", () => {
  expect(SessionRecord.safeParse({ ...record, given: { mcpServers: {} } }).success).toBe(false);
  expect(StopReason.safeParse("agent").success).toBe(false);
});

describe("the declared session ops", () => {
  const ops = { name: "ops", agent: "a", cwd: "/w" };
  const stored = (name, rest = {}) => ({ ...ops, name, id: `${name}-id`, origin: "declared", ...rest });
  const dev = { ...ops, name: "dev" };
  const resolve = (open, others = []) => resolveDeclarations([ops, ...others], open).get("ops");
  const damaged = { origin: undefined, cwd: "/x" };

  test.each([
    ["its name", "ops", [stored("old"), stored("ops")]],
    ["its name, made by hand in its place", "ops", [stored("ops", { origin: "interactive" })]],
    ["its name, in another directory", "ops", [stored("ops", { cwd: "/x" })]],
    ["its place", "old", [stored("old"), stored("far", { cwd: "/x" })]],
    ["its place, beside one that is claimed", "old", [stored("dev"), stored("old")], [dev]],
    ["its place, while another is new elsewhere", "old", [stored("old")], [{ ...dev, cwd: "/x" }]],
  ])("is the one with %s", (_, name, open, others) => {
    expect(resolve(open, others)).toEqual({ do: "use", id: `${name}-id` });
  });

  test.each([
    ["has another agent", [stored("old", { agent: "b" })]],
    ["has another directory", [stored("old", { cwd: "/x" })]],
    ["was never declared", [stored("old", { origin: "interactive" })]],
    ["is claimed", [stored("dev")], [dev]],
  ])("is created if the only session %s", (_, open, others) => expect(resolve(open, others)).toEqual({ do: "create" }));

  test.each([
    ["conflict", "its stored record is damaged", [stored("ops", damaged)]],
    ["conflict", "another session has its name", [stored("ops", { origin: "chat" })]],
    ["conflict", "another session has its name", [stored("ops", { origin: "interactive", cwd: "/x" })]],
    [
      "conflict",
      "its name and its directory point at different sessions",
      [stored("ops", { cwd: "/x" }), stored("old")],
      [],
      "ops-id",
    ],
    ["ambiguous", "a stored record that could be it is damaged", [stored("old", damaged)]],
    ["ambiguous", "several sessions have its agent and directory", [stored("one"), stored("two")]],
    ["ambiguous", "ops and dev all fit one session", [stored("old")], [dev]],
  ])("is refused as identity_%s where %s", (code, cause, open, others, held) => {
    const { error, ...rest } = resolve(open, others);
    const candidates = open.map(({ name, cwd }) => `${name} (${name}-id, in ${cwd})`).join(", ");
    expect(rest).toEqual({ do: "refuse", id: held });
    expect(error.code).toBe(`identity_${code}`);
    expect(error.message).toContain(`${cause}. Candidates: ${candidates}. Rename the right one to ops`);
  });
});

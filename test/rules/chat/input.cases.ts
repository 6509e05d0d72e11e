import { describe, expect, test } from "vitest";
import { AdapterOptions, ChatTarget, checkRouting, SharedOptions } from "../../../machines/chat/options.js";
import * as routing from "../../../machines/chat/routing.js";

const problem = (schema, value) => schema.safeParse(value).error?.issues[0].message;

describe("what a message asks for", () => {
  const declared = ["ops", "Docs", "docs", "café", "https"];
  test.each([
    [" hello ", { text: " hello " }],
    ["ops: go", { session: "ops", text: "go" }],
    ["  OPS：\n go", { session: "ops", text: "go" }],
    ["ops:go", { session: "ops", text: "go" }],
    ["Docs: go", { session: "Docs", text: "go" }],
    ["cafe\u0301: go", { session: "café", text: "go" }],
    ["ops: /stop", { session: "ops", command: "stop", text: "" }],
    ["  !Model  small \n", { command: "model", text: "small" }],
    ["/start", { command: "help", text: "" }],
    ["/cancel ops", { command: "stop", text: "ops" }],
  ])("%j", (text, intent) => expect(routing.readIntent(text, declared)).toEqual(intent));

  test.each([
    "DOCS: go",
    "note: go",
    "tell ops: go",
    "https://a.example",
    "/compact",
    "/constructor",
    "/new/file",
    "a /new",
  ])("%j is a prompt as it stands", (text) => expect(routing.readIntent(text, declared)).toEqual({ text }));
});

test.each([
  [["ada"], { id: "ada" }, true],
  [["ada"], { id: "eve" }, false],
  [["*"], { id: "eve" }, true],
  [["*"], { id: "bot", bot: true }, false],
  [["bot"], { id: "bot", bot: true }, true],
])("the list %j admits %j: %s", (allow, sender, admitted) => expect(routing.admits(allow, sender)).toBe(admitted));

test.each([
  ["phone", { chat: "-12.5" }, "phone_-12.5"],
  ["phone", { chat: "C1", thread: "7" }, "phone_C1_7"],
  ["phone", { chat: "C1_7" }, "phone_C1_7_hash"],
  ["phone", { chat: "a", thread: "b/c:" }, "phone_a_bc_hash"],
  ["é", { chat: "-.a" }, "a_hash"],
  ["é", { chat: "é" }, "chat_hash"],
  ["p", { chat: "1".repeat(126) }, `p_${"1".repeat(126)}`],
  ["p", { chat: "1".repeat(127) }, `p_${"1".repeat(98)}_hash`],
])("a chat's own session has a name that no other chat gets (%#)", (platform, address, name) => {
  expect(routing.ownSessionName(platform, address, "hash")).toBe(name);
});

describe("options", () => {
  test("by default nobody is allowed, and reconnects wait from 5 s to 5 min", () => {
    expect(SharedOptions.parse({})).toEqual({
      ...{ allow: [], owners: [], projects: [], workflows: [], fileLimit: 15_000_000, botTurns: 5 },
      backoff: { initial: 5000, max: 300_000, jitter: 0, stable: 60_000 },
    });
  });

  test("an id may be a number or text", () => {
    const given = { allow: [12, " U1 ", 2n ** 60n], agent: "coder", cwd: "/work", botTurns: 9 };
    expect(SharedOptions.parse(given)).toMatchObject({ ...given, allow: ["12", "U1", "1152921504606846976"] });
    expect(ChatTarget.parse({ platform: "p", chat: -5, thread: 1 })).toEqual({
      platform: "p",
      chat: "-5",
      thread: "1",
    });
  });

  test.each([
    [" ", "expected an id"],
    [2 ** 60, "in quotes"],
    ["@ada", "names can change hands"],
  ])("%j is no sender's id", (id, hint) => expect(problem(SharedOptions, { allow: [id] })).toContain(hint));

  test("a host's adapter needs connect, send and room for 100 characters", () => {
    const adapter = { connect() {}, send() {}, traits: { textLimit: 100 } };
    expect(AdapterOptions.parse({ adapter }).adapter).toBe(adapter);
    const flaws = [{ connect: 1 }, { send: 1 }, { traits: undefined }, { traits: { textLimit: 99 } }];
    for (const flawed of [null, ...flaws.map((flaw) => ({ ...adapter, ...flaw }))])
      expect(problem(AdapterOptions, { adapter: flawed })).toContain("an adapter with `connect`, `send`");
  });

  const EITHER = "platforms.phone.session: expected either `session`, or `agent` and `cwd`";
  test.each([
    [{}, []],
    [{ session: "ops" }, []],
    [{ agent: "coder", cwd: "/" }, []],
    [{ session: "ops", agent: "coder" }, [EITHER]],
    [{ session: "ops", cwd: "/" }, [EITHER]],
    [{ session: "toString" }, ["platforms.phone.session: there is no [sessions.toString]"]],
    [{ agent: "other" }, ["platforms.phone.agent: there is no [agents.other]"]],
  ])("the routing %j has the problems %j", (phone, expected) => {
    const found = [];
    const addIssue = ({ path, message }) => found.push(`${path.join(".")}: ${message}`);
    checkRouting(
      { platforms: { phone: SharedOptions.parse(phone) }, sessions: { ops: {} }, agents: { coder: {} } },
      { addIssue },
    );
    expect(found).toEqual(expected);
  });
});

test("different ids never join to the same key", () => {
  expect(routing.joinIds("a:b", undefined, "%3A", "#1")).toBe("a%3Ab:%253A:%231");
});

import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { StoreOptions } from "../../machines/cluster/options.js";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import { CoreOptions, chooseAgent } from "../../machines/options.js";
import { Duration, formatDuration, Name, PositiveDuration, parse, Secret } from "../../machines/values.js";

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
const options = (input) => parse(CoreOptions, input, "options");

describe("a duration", () => {
  test.each([
    [1, "ms millisecond milliseconds"],
    [SECOND, "s sec secs second seconds"],
    [MINUTE, "m min mins minute minutes"],
    [HOUR, "h hr hrs hour hours"],
    [DAY, "d day days"],
    [7 * DAY, "w week weeks"],
    [(365.25 / 12) * DAY, "mo month months"],
    [365.25 * DAY, "y yr yrs year years"],
  ])("counts %d ms for each of: %s", (size, units) => {
    for (const unit of units.split(" ")) {
      for (const text of [`12${unit}`, `12 ${unit}`, `12${unit === "m" ? unit : unit.toUpperCase()}`]) {
        expect(Duration.parse(text), text).toBe(12 * size);
      }
    }
  });

  test.each([
    ["1h30m", 90 * MINUTE],
    ["  1 hour  30 minutes  ", 90 * MINUTE],
    ["1H30M", 90 * MINUTE],
    ["1.25s", 1250],
    ["0s", 0],
    [0, 0],
    [250, 250],
  ])("may be %j", (value, ms) => expect(Duration.parse(value)).toBe(ms));

  test.each(["5", "", "s", "-5s", "in 5s", "5s ago", "1h30", "1,5s", "1.s", -1, true, null])(
    "may not be %j, and the error shows what it may be",
    (value) => expect(() => parse(Duration, value, "wait")).toThrow(/^Invalid wait: expected a duration such as "5s"/),
  );

  test.each(["6M", "6 M", "1y 6m"])("may not be %j, which could be months", (value) =>
    expect(() => parse(Duration, value, "wait")).toThrow('Write "6 minutes" or "6 months"'),
  );

  test("may have to be above zero", () => {
    expect(PositiveDuration.parse("1ms")).toBe(1);
    expect(() => parse(PositiveDuration, "0s", "wait")).toThrow("expected a duration above zero");
  });

  test.each([
    [-5, "0ms"],
    [249.6, "250ms"],
    [999, "999ms"],
    [999.6, "1s"],
    [1000, "1s"],
    [1500, "2s"],
    [59_600, "1m"],
    [90 * SECOND, "1m 30s"],
    [HOUR + 59 * SECOND, "1h"],
    [HOUR + 5 * MINUTE + 59 * SECOND, "1h 5m"],
    [400 * DAY + 23 * HOUR + 59 * MINUTE, "400d 23h"],
  ])("of %d ms is shown as %s", (ms, text) => expect(formatDuration(ms)).toBe(text));
});

describe("a name", () => {
  test.each(["a", "7", "Build_1.eu-west", "審査", "हिन्दी", "n".repeat(128)])("may be %s", (name) => {
    expect(Name.parse(name)).toBe(name);
  });

  test.each(["", ".hidden", "-flag", "a b", "a/b", "a\n", "n".repeat(129)])("may not be %j", (name) => {
    expect(() => parse(Name, name, "name")).toThrow("expected up to 128 letters, digits");
  });

  test("is the same however its accents were typed", () => expect(Name.parse("cafe\u0301")).toBe("caf\u00e9"));
});

test("a secret is text, or names one variable", () => {
  for (const secret of ["key", { env: "KEY" }]) expect(Secret.parse(secret)).toEqual(secret);
  for (const wrong of [5, {}]) {
    expect(() => parse(Secret, wrong, "token")).toThrow('expected a string or { env = "NAME" }');
  }
  expect(() => parse(Secret, { env: "" }, "token")).toThrow("Invalid token");
  expect(() => parse(Secret, { env: "KEY", or: "key" }, "token")).toThrow('Unrecognized key: "or"');
});

describe("a refusal", () => {
  const Order = z.object({ size: z.enum(["s", "m"]), items: z.array(z.string()), tags: z.record(Name, z.string()) });

  test("names every wrong field with its cause", () => {
    expect(() => parse(Order, { size: "xl", items: ["a", 2], tags: { "a b": "" } }, "order")).toThrow(
      /^Invalid order: size: expected one of "s"\|"m"; items\[1\]: expected string, received number; tags\["a b"\]: expected up to 128/,
    );
  });

  test("quotes an unknown key as it was written", () => {
    expect(() => options({ "Invalid input: x": 1 })).toThrow('Invalid options: Unrecognized key: "Invalid input: x"');
  });

  test("has a code, which is invalid_argument unless the caller gives another", () => {
    const refusal = (code) => expect.objectContaining({ name: "HoldfastError", code });
    expect(() => parse(Order, 1, "order")).toThrow(refusal("invalid_argument"));
    expect(() => parse(Order, 1, "order", "invalid_options")).toThrow(refusal("invalid_options"));
  });

  test("keeps its cause, and anything thrown has a message", () => {
    const error = new HoldfastError("store_failed", "The disk is full.", { cause: "ENOSPC" });
    expect([messageOf(error), messageOf(error.cause), messageOf(404)]).toEqual(["The disk is full.", "ENOSPC", "404"]);
  });
});

describe("the configuration page", () => {
  const sections = readFileSync("docs/configuration.md", "utf8").split(/^## /m);
  const defaults = { ...options({}), store: StoreOptions.parse(undefined) };

  /** The values in one column of a section's table, by key. A cell of prose gives none. */
  function column(heading, index = 1) {
    const rows = sections.find((section) => section.split("\n")[0].includes(heading)).match(/^\| `.*/gm);
    const read = (cell) => {
      if (/^[\d,]+$/.test(cell)) return Number(cell.replaceAll(",", ""));
      if (/^`".*"`$/.test(cell)) return Duration.parse(cell.slice(2, -2));
      return /^`(true|false)`$/.test(cell) ? cell === "`true`" : undefined;
    };
    const cells = rows.map((row) => row.split(/\s*\|\s*/).slice(1));
    return Object.fromEntries(cells.map((row) => [row[0].slice(1, -1), read(row[index])]));
  }

  test.each([
    ["timeouts", 1],
    ["limits", 1],
    ["pool", 1],
    ["store", 1],
    ["supervision", 1],
    ["reconnect", 2],
  ])("gives every default of [%s]", (table, index) => expect(defaults[table]).toEqual(column(`[${table}]`, index)));

  test("gives the default retention", () => expect(defaults.retention).toBe(column("Top level").retention));

  test("gives the largest size that a reply may be allowed", () => {
    const largest = Number(/raised to ([\d,]+)/.exec(sections.join())[1].replaceAll(",", ""));
    expect(options({ limits: { replySize: largest } }).limits.replySize).toBe(largest);
    expect(() => options({ limits: { replySize: largest + 1 } })).toThrow("limits.replySize");
  });
});

describe("the options", () => {
  test("have the presets as agents only while there is no other", () => {
    expect(options({}).agents).toMatchObject({ demo: { preset: "demo" }, claude: { preset: "claude" } });
    expect(options({ agents: { coder: { preset: "codex" } } }).agents).toEqual({ coder: { preset: "codex" } });
  });

  test("keep what a session declares", () => {
    const ops = { cwd: "/srv/ops", agent: "coder", node: "build-1", keepAlive: true, access: "edit" };
    expect(options({ sessions: { ops } }).sessions).toEqual({ ops });
  });

  test("take the ends of each range", () => {
    const reconnect = { initial: 500, max: 500, jitter: 1, stable: 0, budget: 0 };
    expect(options({ reconnect, timeouts: { drain: 0 } })).toMatchObject({ reconnect, timeouts: { drain: 0 } });
    expect(options({ supervision: { budget: 9 } }).supervision.budget).toBe(9);
  });

  test.each([
    ["sessions.ops.cwd", { sessions: { ops: {} } }],
    ["sessions.ops.cwd", { sessions: { ops: { cwd: "" } } }],
    ["sessions.ops.agent", { sessions: { ops: { cwd: "/", agent: "" } } }],
    ["timeouts.turn", { timeouts: { turn: 0 } }],
    ['timeouts: Unrecognized key: "trun"', { timeouts: { trun: "1h" } }],
    ["limits.queue", { limits: { queue: 0 } }],
    ["reconnect.max: expected at least `initial`", { reconnect: { initial: "2s", max: "1s" } }],
    ["reconnect.jitter", { reconnect: { jitter: 1.1 } }],
    ["reconnect.jitter", { reconnect: { jitter: -0.1 } }],
    ["reconnect.budget", { reconnect: { budget: -1 } }],
  ])("refuse a wrong %s in %j", (field, input) => expect(() => options(input)).toThrow(`Invalid options: ${field}`));
});

describe("the agent of a session", () => {
  const two = { coder: {}, critic: {} };

  test("is the one named, or else the only one", () => {
    expect(chooseAgent(two, "critic")).toBe("critic");
    expect(chooseAgent({ coder: {} }, undefined)).toBe("coder");
  });

  test.each([
    [two, undefined, undefined, "agent: none was named, and there is no defaultAgent. Choose one of coder, critic,"],
    [{ coder: {} }, "toString", "defaultAgent", "defaultAgent: there is no agent named toString. Choose one of coder,"],
  ])("is never guessed among %j, given %s", (agents, name, field, message) => {
    expect(() => chooseAgent(agents, name, field)).toThrow(
      expect.objectContaining({ code: "unknown_agent", message: expect.stringContaining(message) }),
    );
  });
});

import { readdirSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { describe, expect, test } from "vitest";
import { loadConfiguration } from "../../src/config/file.js";
import { parseOptions } from "../../src/config/options.js";
import { createHome, echoAgent } from "./home.js";

describe("holdfast.toml", () => {
  const sample = 'defaultAgent = "a"\n[agents.a]\npreset = "demo" # é\n[schedules.s]\nprompt = """\none\ntwo"""\n';

  test("reads the same with a byte-order mark and Windows line ends", () => {
    const home = createHome(sample);
    const clean = loadConfiguration(home.stateDir);
    home.configure(`\ufeff${sample.replaceAll("\n", "\r\n")}`);
    expect(loadConfiguration(home.stateDir)).toEqual(clean);
  });

  test("anchors relative paths beside the file, and keeps a local time local", () => {
    const { stateDir } = createHome(`
      agents.a = { command = "./bin/agent", args = ["./agent.js", "./elsewhere", "--acp"], eventLog = "logs/{id}" }
      agents.b = { command = "node", mcpServers.m.command = "tools/m" }
      sessions = { here.cwd = ".", there.cwd = "~/work" }
      schedules.s = { cwd = "../app", at = 2030-01-02T03:04:05 }`);
    writeFileSync(join(stateDir, "agent.js"), "");
    const beside = (path: string) => join(stateDir, path);
    expect(loadConfiguration(stateDir).options).toEqual({
      stateDir,
      agents: {
        a: {
          command: beside("bin/agent"),
          args: [beside("agent.js"), "./elsewhere", "--acp"],
          eventLog: beside("logs/{id}"),
        },
        b: { command: "node", mcpServers: { m: { command: beside("tools/m") } } },
      },
      sessions: { here: { cwd: stateDir }, there: { cwd: join(homedir(), "work") } },
      schedules: { s: { cwd: beside("../app"), at: "2030-01-02T03:04:05.000" } },
    });
  });

  test.each([
    ['a = 1\ntoken = "planted-secret\n', /holdfast\.toml:2:\d+: Invalid TOML(?!.*planted)/s],
    [Buffer.from(`\ufeff${sample}`, "utf16le"), /save it as UTF-8/],
    ['autostart = "false"', /autostart: expected true or false/],
    ['stateDir = "x"', /stateDir: set HOLDFAST_HOME/],
    ["timeouts.turn = 3600", /timeouts.turn: 3600 would be milliseconds. Give its unit, such as "3600s"/],
    ["timeouts = { start = 120, cancelGrace = 5 }", /timeouts.start: 120 would .*; timeouts.cancelGrace: 5 would/],
    ["schedules.daily.every = 86400", /schedules.daily.every: 86400 would/],
    ["platforms.phone.backoff.initial = 5", /platforms.phone.backoff.initial: 5 would/],
  ])("names the place and the fix of a mistake: %#", (content, message) => {
    const home = createHome();
    home.configure(content);
    expect(() => loadConfiguration(home.stateDir)).toThrow(message);
  });
});

describe("a duration in holdfast.toml", () => {
  const read = (toml: string) => parseOptions(loadConfiguration(createHome(toml).stateDir).options);
  const DAY = 86_400_000;

  test.each([
    ["90", 'retention: 90 would be milliseconds. Give its unit, such as "90 days"'],
    ["7776000", "retention: 7776000 would be milliseconds"],
    ['"6M"', 'retention: "6M" could be minutes or months. Write "6 minutes" or "6 months"'],
    ['"6m"', 'retention: "6m" could be minutes or months'],
    ['"90"', "retention: expected a duration"],
  ])("is refused with the fix as retention = %s", (value, message) =>
    expect(() => read(`retention = ${value}`)).toThrow(message),
  );

  test.each([
    ['"6 months"', 182.625],
    ['"1y"', 365.25],
    ['"1h30m"', 1 / 16],
    [String(30 * DAY), 30],
  ])("keeps history as retention = %s for %d days", (value, days) =>
    expect(read(`retention = ${value}`).retention).toBe(days * DAY),
  );

  test("may be a number that is plainly milliseconds", () => {
    const timeouts = { turn: 3_600_000, idle: 5000, cancelGrace: 250, drain: 0 };
    expect(read(stringify({ timeouts })).timeouts).toMatchObject(timeouts);
  });
});

describe("init and doctor", () => {
  test("init writes a private file that doctor accepts, and never loses an existing one", async () => {
    const home = createHome();
    expect((await home.run("init", "--agent", "demo")).code).toBe(0);
    expect(statSync(join(home.stateDir, "holdfast.toml")).mode & 0o777).toBe(0o600);
    expect(await home.json("doctor")).toContainEqual(expect.objectContaining({ subject: "agent demo", ok: true }));
    expect(await home.run("init")).toMatchObject({ code: 1, stderr: expect.stringContaining("--force") });
    await home.run("init", "--force", "--agent", "demo");
    expect(readdirSync(home.stateDir).filter((name) => name.endsWith(".bak"))).toHaveLength(1);
  });

  test("init says that Node is too old for an agent that is installed", async () => {
    const home = createHome();
    home.env.PATH = home.cwd;
    for (const program of ["node", "claude-agent-acp"])
      writeFileSync(join(home.cwd, program), "#!/bin/sh\necho v20.19.0", { mode: 0o755 });
    const { code, stderr } = await home.run("init", "--agent", "claude");
    expect([code, stderr]).toEqual([0, expect.stringMatching(/claude needs Node 22 or later, but .* is v20.19.0/)]);
    expect(stderr).not.toContain("not installed");
  });

  test("doctor names each thing that is wrong", async () => {
    const home = createHome(
      `defaultAgent = "echo"\n${echoAgent()}[agents.gone]\ncommand = "no-such-agent"\n[sessions.ops]\ncwd = "nowhere"`,
    );
    writeFileSync(join(home.stateDir, "holdfast.db"), "not a database, but long enough to be read as one");
    const { code, stdout } = await home.run("doctor", "--json");
    const failed = JSON.parse(stdout).filter(({ ok }) => !ok);
    expect([code, ...failed.map(({ subject }) => subject)]).toEqual([1, "store", "agent gone", "session ops"]);
    home.configure('[timeouts]\nstart = "soon"');
    expect(await home.run("doctor")).toMatchObject({ code: 2, stdout: expect.stringContaining("timeouts.start") });
  });
});

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { readLineage, readPs, scanProcesses } from "../../actors/agent/transport/process-table.js";
import { fakeAgent, isAlive, steps } from "../fakes/faulty-agent.js";
import { begin, openSystem, outcomeOf, scratch, withFake } from "./harness.js";
import { SimulatedTransport, simulatedPool } from "./simulated-transport.js";

const HANG = [{ say: "working" }, { wait: "ever" }];

describe("the process tree", () => {
  test("an agent that ignores a cancel loses its whole tree, and the conversation goes on", async () => {
    const { fake, session } = await withFake({ start: [{ deaf: true }] }, { timeouts: { cancelGrace: 20 } });
    const escapees = [{ spawn: { deaf: true } }, { spawn: { deaf: true, env: {} } }, { spawn: { detached: false } }];
    const turn = await begin(session, steps(...escapees, ...HANG));
    expect(fake.alive()).toHaveLength(4);
    fake.rescript({});
    await session.cancel();
    expect(await turn.outcome).toMatchObject({ kind: "cancelled", forced: true, text: "working" });
    expect(fake.alive()).toEqual([]);
    expect(await outcomeOf(session, "again")).toMatchObject({ kind: "completed", text: "again" });
    expect(fake.journal("session/load")[0].params.sessionId).toBe(fake.journal("session/prompt")[0].params.sessionId);
  });

  test.runIf(process.platform === "linux").each([
    ["is ended", false],
    ["is reported, and ended at shutdown, if the descriptors that this frees are taken too", true],
  ])("with no free file descriptor, an agent that ignores a cancel %s", { timeout: 30_000 }, async (_, isGreedy) => {
    const folder = scratch();
    const fake = fakeAgent(folder);
    const options = { stateDir: join(folder, "state"), agents: { fake: fake.options }, timeouts: { cancelGrace: 20 } };
    const program = `
      import fs from "node:fs";
      const system = await (await import("holdfast")).createSystem(${JSON.stringify(options)});
      const session = await system.session("one", { agent: "fake", cwd: ${JSON.stringify(folder)} });
      const turn = await session.send(${JSON.stringify(steps({ spawn: {} }, ...HANG))});
      const taken = [];
      const takeAll = () => { try { for (;;) taken.push(fs.openSync("/dev/null")); } catch {} };
      // Below the descriptors in use, a limit leaves none free, whatever is closed.
      const limitTo = (count) => new Promise((resolve) => process.once("message", resolve).send(count));
      const notices = [];
      for await (const { type, code } of turn) {
        if (type === "notice") notices.push(code);
        if (type !== "text") continue;
        ${isGreedy ? "await limitTo(3)" : "takeAll()"};
        void session.cancel();
      }
      for (const file of taken) fs.closeSync(file);
      ${isGreedy ? "await limitTo(200)" : ""};
      process.disconnect();
      console.log(JSON.stringify({ ...(await turn.outcome), notices }));
      await system.close();`;
    const host = spawn(
      "sh",
      ["-c", 'ulimit -n 200; exec "$0" --input-type=module -e "$1"', process.execPath, program],
      { stdio: ["ignore", "pipe", "inherit", "ipc"] },
    );
    host.on("message", (count) =>
      host.send(execFileSync("prlimit", [`--pid=${host.pid}`, `--nofile=${count}:`]).length),
    );
    const outcome = JSON.parse((await host.stdout.toArray()).join(""));
    expect(outcome).toMatchObject({ kind: "cancelled", notices: isGreedy ? ["agent_not_ended"] : [] });
    expect(outcome.forced).toBe(isGreedy ? undefined : true);
    expect(fake.alive()).toEqual([]);
  });

  test("what a crashed agent left is gone before its conversation is loaded again", async () => {
    const { fake, session } = await withFake();
    const crash = await outcomeOf(
      session,
      steps({ spawn: {} }, { say: "half" }, { stderr: "out of memory" }, { exit: 9 }),
    );
    expect(crash).toMatchObject({ kind: "failed", reason: "agent_exited", text: "half" });
    expect(crash.message).toMatch(/exited with code 9.*out of memory/);
    expect(fake.alive()).toEqual([]);
    expect(await outcomeOf(session, "again")).toMatchObject({ kind: "completed" });
    expect(fake.journal("session/prompt")).toHaveLength(2);
  });

  test("closing a session ends an agent that a wrapper started, and its servers", async () => {
    const folder = scratch();
    const fake = fakeAgent(folder, { start: [{ spawn: { env: {} } }] });
    const wrapped = { command: "sh", args: ["-c", '"$@"; exit', "sh", fake.options.command, ...fake.options.args] };
    const system = await openSystem(folder, { agents: { wrapped } });
    const session = await system.session("one", { agent: "wrapped", cwd: folder });
    await outcomeOf(session, "hello");
    expect(fake.alive()).toHaveLength(2);
    await session.close();
    await expect.poll(fake.alive).toEqual([]);
  });

  test("a turn that the child of a killed agent finishes is still a failure", async () => {
    const folder = scratch();
    const fake = fakeAgent(folder, { start: [{ deaf: true }] });
    const wrapped = { command: "sh", args: ["-c", '"$@"; exit', "sh", fake.options.command, ...fake.options.args] };
    const system = await openSystem(folder, { agents: { wrapped } });
    const session = await system.session("one", { agent: "wrapped", cwd: folder });
    const turn = await session.send(steps({ say: "begun" }, { wait: 800 }));
    for await (const event of turn) if (event.type === "text") break;
    process.kill((await readLineage(fake.alive()[0]))[0].parent, "SIGKILL");
    expect(await turn.outcome).toMatchObject({ kind: "failed", reason: "agent_exited", text: "begun" });
  });

  test("an agent that closes its output but lives on is ended", async () => {
    const { fake, session } = await withFake();
    const outcome = await outcomeOf(session, steps({ closeOutput: true }, { wait: "ever" }));
    expect(outcome).toMatchObject({ kind: "failed", reason: "agent_exited" });
    expect(fake.alive()).toEqual([]);
  });

  test("a start ends what a killed host left, and nothing of another state directory", async () => {
    const folder = scratch();
    const fake = fakeAgent(folder, { start: [{ deaf: true }] });
    const options = { stateDir: join(folder, "state"), agents: { fake: fake.options } };
    const program = `
      const system = await (await import("holdfast")).createSystem(${JSON.stringify(options)});
      const session = await system.session("one", { agent: "fake", cwd: ${JSON.stringify(folder)} });
      for await (const { type } of await session.send(${JSON.stringify(steps({ spawn: {} }, ...HANG))})) {
        if (type === "text") process.kill(process.pid, "SIGKILL");
      }`;
    const neighbour = await withFake();
    await outcomeOf(neighbour.session, "hello");
    await once(spawn(process.execPath, ["--input-type=module", "-e", program], { stdio: "inherit" }), "exit");
    expect(fake.alive()).toHaveLength(2);
    await openSystem(folder, options);
    expect(fake.alive()).toEqual([]);
    expect(neighbour.fake.alive()).toHaveLength(1);
  });

  test("a host that an agent started ends neither itself nor its parents", async () => {
    const { folder, system, session, settings } = await withFake();
    const { HOLDFAST_AGENT } = JSON.parse((await outcomeOf(session, steps({ tell: "env" }))).text);
    await system.close();
    const options = JSON.stringify({ ...settings, stateDir: join(folder, "state") });
    const program = `await (await (await import("holdfast")).createSystem(${options})).close()`;
    const script = 'sleep 600 >&- & "$0" --input-type=module -e "$1" && echo $!';
    const parent = spawn("sh", ["-c", script, process.execPath, program], { env: { ...process.env, HOLDFAST_AGENT } });
    const sibling = Number((await parent.stdout.toArray()).join(""));
    expect(sibling).toBeGreaterThan(0);
    expect(isAlive(sibling)).toBe(false);
  });

  test.runIf(process.platform === "linux")("`ps` gives the same table as /proc", async () => {
    const child = spawn("sleep", ["600"], { env: { PATH: process.env.PATH, HOLDFAST_AGENT: "a/1/b" }, detached: true });
    onTestFinished(() => void child.kill());
    await once(child, "spawn");
    for (const table of [await Readable.from(scanProcesses()).toArray(), await readPs("axeww")]) {
      const row = table.find(({ pid }) => pid === child.pid);
      expect(row).toMatchObject({ parent: process.pid, group: child.pid, name: "sleep" });
      expect(row.marker()).toBe("a/1/b");
    }
  });
});

test("an agent is stopped by closing its input, by SIGTERM after 3 s, and by SIGKILL after 1 s more", async () => {
  const agent = new SimulatedTransport((method) => (method === "session/new" ? { sessionId: "new" } : undefined));
  const { pool, clock } = await simulatedPool(() => agent);
  const request = {
    session: "one",
    agentName: "a",
    agent: { command: "a" },
    cwd: "/",
    settings: { access: "ask" },
    listener: { offered() {} },
  };
  const loan = await pool.acquire(request, new AbortController().signal);
  const [start, seen] = [clock.now(), {}];
  agent.signal = (name) => new Promise(() => Object.assign(seen, { [name]: clock.now() - start }));
  agent.endOfInput = () => agent.signal("input");
  await clock.until(loan.release());
  expect(seen).toEqual({ input: 0, SIGTERM: 3000, SIGKILL: 4000 });
});

describe("a start that fails", () => {
  async function causeOf(session) {
    const { reason, message } = await outcomeOf(session, "hello");
    return { code: reason, message };
  }

  test("a missing command says how to install it", async () => {
    const { session } = await withFake(
      {},
      { agent: (folder) => ({ preset: "gemini", command: join(folder, "gemini") }) },
    );
    const { code, message } = await causeOf(session);
    expect(code).toBe("agent_unavailable");
    expect(message).toMatch(/gemini was not found.*npm install -g @google\/gemini-cli.*agents\.fake\.command/);
  });

  test("a command that is no program is named", async () => {
    const { folder, session } = await withFake({}, { agent: (folder) => ({ command: join(folder, "notes") }) });
    writeFileSync(join(folder, "notes"), "");
    expect((await causeOf(session)).message).toMatch(/notes EACCES.*agents\.fake\.command/);
  });

  test("a directory that is gone is not blamed on the command", async () => {
    const { folder, session } = await withFake();
    rmSync(join(folder, "one"), { recursive: true });
    expect((await causeOf(session)).message).toContain(`the directory ${join(folder, "one")} does not exist`);
  });

  test("an unset secret is named", async () => {
    const { session } = await withFake({}, { agent: { env: { KEY: { env: "HOLDFAST_TEST_UNSET" } } } });
    expect((await causeOf(session)).message).toMatch(/agents\.fake\.env\.KEY.*HOLDFAST_TEST_UNSET/);
  });

  test("each phase has a deadline", async () => {
    const options = { agent: { model: "large" }, timeouts: { start: 1500 }, reconnect: { budget: 0 } };
    const phases = {
      initialize: "answer the ACP handshake",
      "session/new": "open the conversation",
      "session/set_model": "apply the mode and model",
    };
    const hangIn = async ([method, task]) => {
      const { fake, session } = await withFake({ [method]: [{ wait: "ever" }] }, options);
      expect(await causeOf(session)).toEqual({ code: "start_timeout", message: expect.stringContaining(task) });
      expect(fake.alive()).toEqual([]);
    };
    await Promise.all(Object.entries(phases).map(hangIn));
  });

  test("an exit reports what the agent wrote", async () => {
    const { session } = await withFake({ start: [{ stderr: "\u001b[31mbad flag --acp\u001b[0m" }, { exit: 2 }] });
    expect((await causeOf(session)).message).toMatch(/exited with code 2 while starting. It wrote: bad flag --acp/);
  });

  test("another version of the protocol is refused", async () => {
    const { session } = await withFake({ initialize: [{ result: { protocolVersion: 7 } }] });
    expect((await causeOf(session)).message).toContain("speaks version 7 of ACP");
  });

  test("a cancel during the start keeps the prompt from the agent, and leaves no process", async () => {
    const { fake, session } = await withFake({ "session/new": [{ wait: "ever" }] });
    const turn = await session.send("never");
    await expect.poll(() => fake.journal("session/new")).toHaveLength(1);
    await session.cancel();
    expect(await turn.outcome).toMatchObject({ kind: "cancelled" });
    await expect.poll(fake.alive).toEqual([]);
    expect(fake.journal("session/prompt")).toEqual([]);
  });

  test("a crash loop stops at its budget, with the last error", async () => {
    const { fake, session } = await withFake({ "session/new": [{ stderr: "bad state" }, { exit: 1 }] });
    expect((await causeOf(session)).message).toContain("bad state");
    expect(fake.journal("start")).toHaveLength(2);
  });
});

describe("the environment", () => {
  test("an agent gets the basics, its preset's variables and its own, and secrets are masked", async () => {
    onTestFinished(() => void vi.unstubAllEnvs());
    vi.stubEnv("TELEGRAM_BOT_TOKEN", "123456:for-the-bot-only");
    vi.stubEnv("HOLDFAST_DEMO_HOME", "/for/the/preset");
    vi.stubEnv("VAULT_VALUE", "taken-from-the-host");
    const env = { MODEL: "an-ordinary-value", SERVICE_API_KEY: "named-like-a-secret", OTHER: { env: "VAULT_VALUE" } };
    const { session } = await withFake({}, { agent: { preset: "demo", env } });
    const seen = JSON.parse((await outcomeOf(session, steps({ tell: "env" }))).text);
    expect(seen).toMatchObject({
      PATH: process.env.PATH,
      HOLDFAST_DEMO_HOME: "/for/the/preset",
      MODEL: "an-ordinary-value",
      SERVICE_API_KEY: "[secret]",
      OTHER: "[secret]",
    });
    expect(Object.keys(seen).filter((name) => /TELEGRAM|VAULT|VITEST|NODE_OPTIONS/.test(name))).toEqual([]);
  });

  test("a secret that a dying agent prints is masked in the outcome", async () => {
    const script = { "session/prompt": [{ stderr: "bad key named-like-a-secret" }, { exit: 1 }] };
    const { session } = await withFake(script, { agent: { env: { API_KEY: "named-like-a-secret" } } });
    expect((await outcomeOf(session, "hello")).message).toContain("bad key [secret]");
  });
});

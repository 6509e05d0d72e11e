import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
import { leftoversOf } from "../../actors/agent/transport/process-tree.js";
import { findSocket } from "../../src/server/socket.js";
import { isAlive } from "../fakes/faulty-agent.js";
import { httpClient } from "../server/http.js";

export const CLI = fileURLToPath(new URL("../../dist/src/cli/main.js", import.meta.url));
export const ECHO_AGENT = fileURLToPath(new URL("../fakes/echo-agent.mjs", import.meta.url));

export const echoAgent = (name = "echo") =>
  `[agents.${name}]\ncommand = ${JSON.stringify(process.execPath)}\nargs = [${JSON.stringify(ECHO_AGENT)}]\n`;

const LAST_STEPS = 30_000;

const quoted = (words: string[]) => words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");

/** The agents of a daemon that was killed would wait minutes for the next one. */
async function endSurvivors(stateDir: string) {
  const agents = join(stateDir, "agents");
  if (!existsSync(agents) || readdirSync(agents).length === 0) return;
  const owner = createHash("sha256").update(stateDir).digest("hex").slice(0, 24);
  await leftoversOf({ owner, epoch: Number.POSITIVE_INFINITY }).end();
}

/**
 * A state directory and a place to work, for the built CLI. Without `toml` the presets are the agents.
 * What was started ends with the test; pass `afterAll`-like `atEnd` to share one between tests.
 */
export function createHome(
  toml?: string,
  { folder = "state", command = [process.execPath, CLI], atEnd = onTestFinished } = {},
) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "holdfast-cli-")));
  const [stateDir, cwd] = [join(root, folder), join(root, "work")];
  for (const directory of [stateDir, cwd]) mkdirSync(directory, { recursive: true });
  const env: Record<string, string> = { PATH: process.env.PATH, HOME: root, HOLDFAST_HOME: stateDir };
  // A daemon has to know if an agent runs these tests, or it takes their commands for a stranger's.
  if (process.env.HOLDFAST_AGENT) env.HOLDFAST_AGENT = process.env.HOLDFAST_AGENT;
  const started = [];
  const configure = (text: string | Buffer) => writeFileSync(join(stateDir, "holdfast.toml"), text);
  if (toml !== undefined) configure(toml);

  function launch([program, ...args]: string[]) {
    const child = spawn(program, args, { cwd, env });
    const seen = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"]) child[name].setEncoding("utf8").on("data", (text) => (seen[name] += text));
    child.stdin.on("error", () => {});
    const done = once(child, "close").then(([code]) => ({ code, ...seen }));
    const shows = (text: string) => expect.poll(() => seen.stdout + seen.stderr).toContain(text);
    started.push({ child, done });
    return { child, seen, done, shows };
  }

  const start = (...args: string[]) => launch([...command, ...args]);
  const http = httpClient(() => findSocket(stateDir));
  const daemon = async () => (await http.get("/v1/daemon").catch(() => undefined))?.body;

  /** Runs a command with this standard input. */
  function pipe(input: string | Buffer, ...args: string[]) {
    const running = start(...args);
    running.child.stdin.end(input);
    return running.done;
  }

  /** Over HTTP, which spares each test the start of one more command. */
  async function shutDown() {
    const pid = (await http.post("/v1/daemon/shutdown").catch(() => undefined))?.body.pid;
    // A test may serve the directory from its own process.
    const isUp = () => (pid === process.pid ? daemon() : pid && isAlive(pid));
    for (const end = Date.now() + LAST_STEPS; Date.now() < end && (await isUp()); ) await delay(10);
  }

  atEnd(async () => {
    await shutDown();
    for (const { child } of started) child.kill("SIGKILL");
    await Promise.all(started.map(({ done }) => done));
    await endSurvivors(stateDir);
    rmSync(root, { recursive: true, force: true, maxRetries: 3 });
  });

  return {
    ...{ root, stateDir, cwd, env, http, configure, daemon, start, pipe },
    run: (...args: string[]) => pipe("", ...args),
    json: async (...args: string[]) => JSON.parse((await pipe("", ...args, "--json")).stdout),
    /** Runs a command on a pseudo-terminal, where `stdout` is all that a person would see. Linux only. */
    terminal: (...args: string[]) =>
      launch(["script", "--quiet", "--return", "--command", `exec ${quoted([...command, ...args])}`, "/dev/null"]),
    /** Runs a line of shell, for real pipes and files: what Node gives a child as standard input is a socket. */
    shell: (line: string) => launch(["sh", "-c", `holdfast() { ${quoted(command)} "$@"; }; ${line}`]),
    /** Resolves once the daemon answers. */
    async serve() {
      const running = start("serve");
      await new Promise((resolve, reject) => {
        running.child.stderr.on("data", () => running.seen.stderr.includes('"Serving"') && resolve(undefined));
        running.done.then(({ stderr }) => reject(new Error(`The daemon ended: ${stderr}`)));
      });
      return running;
    },
  };
}

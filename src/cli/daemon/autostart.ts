import { fork } from "node:child_process";
import { closeSync, mkdirSync, openSync } from "node:fs";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import { stateDirectory } from "../../../actors/state-directories.js";
import { loadConfiguration } from "../../config/file.js";
import { call } from "../client.js";
import { CliError } from "../failure.js";
import { note } from "../output.js";
import { logPath } from "./log-file.js";
import { isRunByAgent } from "./waiting-agents.js";

/** Empty when the daemon serves. */
export interface StartReport {
  code?: string;
  message?: string;
}

/** How long another owner of the state directory gets to start serving, or to finish leaving. */
const PATIENCE = { rounds: 3, polls: 60, interval: 50 };

/** Resolves once a daemon answers. Any number may try at once: the store's lock picks the one that stays. */
export async function autostart(): Promise<void> {
  const stateDir = stateDirectory();
  // The daemon would keep the agent's environment, and end every agent whose secrets that lacks.
  if (isRunByAgent(stateDir)) {
    if (await anotherAnswers()) return;
    throw new CliError("no_daemon", "No daemon is running, and an agent cannot start one. Try again shortly.");
  }
  const { autostart, file } = loadConfiguration(stateDir);
  if (!autostart) {
    throw new CliError(
      "no_daemon",
      `No daemon is running, and ${file} sets autostart = false. Run \`holdfast serve\`.`,
    );
  }
  const log = logPath(stateDir);
  for (let round = 1; ; round++) {
    const { code, message = "" } = await launch(stateDir, log);
    if (!code) return note(`Started a daemon${file ? "" : " without holdfast.toml"}; its log is ${log}`);
    if (code === "state_locked" && (await anotherAnswers())) return;
    if (code !== "state_locked" || round === PATIENCE.rounds) throw new CliError(code, message);
  }
}

function launch(stateDir: string, log: string): Promise<StartReport> {
  mkdirSync(stateDir, { recursive: true, mode: 0o700 });
  const output = openSync(log, "a", 0o600);
  const daemon = fork(createRequire(import.meta.url).resolve("#dist/src/cli/main.js"), ["serve"], {
    cwd: stateDir,
    env: { ...process.env, HOLDFAST_HOME: stateDir },
    execArgv: [],
    detached: true,
    stdio: ["ignore", output, output, "ipc"],
  });
  closeSync(output);
  return new Promise<StartReport>((resolve, reject) => {
    daemon.once("message", (report) => resolve(report as StartReport));
    daemon.once("error", reject);
    daemon.once("disconnect", () => resolve({ code: "start_failed", message: `The daemon did not start. See ${log}` }));
  }).finally(() => {
    if (daemon.connected) daemon.disconnect();
    daemon.unref();
  });
}

async function anotherAnswers(): Promise<boolean> {
  for (let poll = 0; poll < PATIENCE.polls; poll++) {
    if (await call("GET", "/v1/daemon").catch(() => undefined)) return true;
    await sleep(PATIENCE.interval);
  }
  return false;
}

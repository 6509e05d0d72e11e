import { randomBytes, randomUUID } from "node:crypto";
import { accessSync, constants, existsSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Database } from "../../../actors/store/database.js";
import { MIGRATIONS } from "../../../actors/store/migrations.js";
import { assertNoStrayLog, storePath } from "../../../actors/store/store-file.js";
import { inheritedEnvironment, secretParts } from "../../../machines/agent/environment.js";
import type { AgentOptions } from "../../../machines/agent/options.js";
import { presetOf } from "../../../machines/agent/presets/index.js";
import { messageOf } from "../../../machines/errors.js";
import { loadConfiguration } from "../../config/file.js";
import type { DaemonStatus } from "../../server/routes/daemon.js";
import { version } from "../../version.js";
import { call, withQuery } from "../client.js";
import { codeOf } from "../failure.js";
import type { Check, Finding } from "./check.js";

/** The names of this shell's keys that an agent would inherit from a daemon started here. */
function keysInShell(agents: AgentOptions[]): string[] {
  const inherited = agents.flatMap((agent) =>
    Object.entries(inheritedEnvironment(process.env, presetOf(agent))).filter(([name]) => !agent.env?.[name]),
  );
  const isKey = ([name, value]: [string, string]) => secretParts(name, value).includes(value);
  return [...new Set(inherited.filter(isKey).map(([name]) => name))];
}

export const checkDaemon: Check = async ({ stateDir, options }) => {
  const subject = "daemon";
  try {
    // A service is given its own variables on purpose.
    const keys = loadConfiguration(stateDir).autostart ? keysInShell(Object.values(options.agents)) : [];
    const daemon = await call<DaemonStatus>("GET", withQuery("/v1/daemon", { variables: keys.join() }));
    if (daemon.lacks?.length) {
      const message = `it started without ${daemon.lacks.join(" and ")}, which this shell has; after \`holdfast shutdown --when-idle\`, the next one gets that`;
      return [{ subject, ok: false, message }];
    }
    if (daemon.version === version()) return [{ subject, ok: true, message: `running as process ${daemon.pid}` }];
    const message = `it runs ${daemon.version}, and this command is ${version()}; \`holdfast restart --daemon\` starts this one`;
    return [{ subject, ok: false, message }];
  } catch (error) {
    if (codeOf(error) !== "no_daemon") throw error;
    return [{ subject, ok: true, message: "not running" }];
  }
};

/** Reads beside a running daemon, without taking its lock. */
export const checkStore: Check = async ({ stateDir }) => {
  const file = storePath(stateDir);
  const found = (ok: boolean, message: string): Finding[] => [{ subject: "store", ok, message: `${file} ${message}` }];
  if (existsSync(stateDir)) accessSync(stateDir, constants.R_OK | constants.W_OK | constants.X_OK);
  assertNoStrayLog(file);
  if (!existsSync(file)) return found(true, "is created at the first start");
  const database = new Database(file, { readOnly: true, timeout: 2000 });
  try {
    const verdict = database.prepare("PRAGMA quick_check(1)").get()?.quick_check;
    if (verdict !== "ok") return found(false, `is damaged (${verdict}); restore it from a backup`);
    const format = Number(database.prepare("SELECT format FROM store").get()?.format);
    return format > MIGRATIONS.length
      ? found(false, "is from a newer release; upgrade Holdfast")
      : found(true, "is sound");
  } catch (error) {
    return found(false, `cannot be read: ${(error as Error).message}`);
  } finally {
    database.close();
  }
};

/** About what a few commits need. */
const PROBE_BYTES = 256 * 1024;

/** Really writes, since a count of free blocks knows nothing of quotas. */
export const checkDisk: Check = async ({ stateDir }) => {
  if (!existsSync(stateDir)) return [];
  const probe = join(stateDir, `doctor-${randomUUID()}`);
  try {
    writeFileSync(probe, randomBytes(PROBE_BYTES), { mode: 0o600 });
    return [];
  } catch (error) {
    const isFull = ["ENOSPC", "EDQUOT"].includes(codeOf(error) ?? "");
    const message = isFull
      ? `the disk of ${stateDir} is full, so nothing can be stored; free some space`
      : `${stateDir} cannot be written to: ${messageOf(error)}`;
    return [{ subject: "disk", ok: false, message }];
  } finally {
    if (existsSync(probe)) rmSync(probe);
  }
};

export const checkDirectories: Check = async ({ options }) =>
  Object.entries(options.sessions).map(([name, { cwd }]) => {
    const ok = statSync(cwd, { throwIfNoEntry: false })?.isDirectory() ?? false;
    if (!ok && options.store.url)
      return { subject: `session ${name}`, ok: true, message: `${cwd} is left to other nodes` };
    const message = ok ? cwd : `${cwd} is not a directory; create it, or change sessions.${name}.cwd`;
    return { subject: `session ${name}`, ok, message };
  });

import { copyFileSync, existsSync, fstatSync, ftruncateSync, statSync, writeSync } from "node:fs";
import { join } from "node:path";

const STDERR = 2;
const LARGEST_LOG = 10_000_000;

export const logPath = (stateDir: string) => join(stateDir, "daemon.log");

/** Where pino's lines go, if standard error is the state directory's `daemon.log`. It keeps that file bounded. */
export function boundedLog(stateDir: string) {
  const log = logPath(stateDir);
  if (!existsSync(log)) return undefined;
  const [named, open] = [statSync(log), fstatSync(STDERR)];
  if (named.ino !== open.ino || named.dev !== open.dev) return undefined;
  return {
    write(line: string) {
      try {
        if (fstatSync(STDERR).size > LARGEST_LOG) rotate(log);
        writeSync(STDERR, line);
      } catch {
        // A full disk under the log must not end the sessions.
      }
    },
  };
}

/** Copied rather than renamed, since Node cannot reopen standard error, where a crash is reported. */
function rotate(log: string) {
  try {
    copyFileSync(log, `${log}.1`);
  } finally {
    ftruncateSync(STDERR);
  }
}

import { setTimeout as sleep } from "node:timers/promises";
import { readLineage } from "../../../actors/agent/transport/process-table.js";
import type { DaemonStatus } from "../../server/routes/daemon.js";
import { call, ignoreVersion } from "../client.js";
import { CliError, codeOf } from "../failure.js";
import { type JsonFlag, print } from "../output.js";

const POLL = 50;

/** Replaces the daemon by the version of this command line, and waits until that serves. */
export async function restartDaemon(flags: JsonFlag): Promise<void> {
  ignoreVersion();
  const body = { command: process.argv.slice(0, 2) };
  const before = await call<DaemonStatus & { successor: number }>("POST", "/v1/daemon/restart", body).catch((error) => {
    if (codeOf(error) !== "no_route") throw error;
    throw new CliError(
      "not_supported",
      "This daemon is too old to restart itself. Run `holdfast shutdown --when-idle`.",
    );
  });
  for (;;) {
    const daemon = await call<DaemonStatus>("GET", "/v1/daemon").catch(() => undefined);
    if (daemon && daemon.pid !== before.pid) {
      const was = daemon.version === before.version ? "" : `, in place of ${before.version}`;
      return print(flags, daemon, ({ version, pid }) => `Holdfast ${version} now serves as process ${pid}${was}.`);
    }
    if ((await readLineage(before.successor)).length === 0) {
      throw new CliError("start_failed", "The new daemon did not start. Its log says why, as does `holdfast serve`.");
    }
    await sleep(POLL);
  }
}

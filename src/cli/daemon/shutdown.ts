import { setTimeout as sleep } from "node:timers/promises";
import { readLineage } from "../../../actors/agent/transport/process-table.js";
import type { DaemonStatus } from "../../server/routes/daemon.js";
import { call } from "../client.js";
import { codeOf } from "../failure.js";
import { note } from "../output.js";

const POLL = 30;
/** After its socket, a daemon ends its agents and closes the store. A host of the library may live on. */
const LAST_STEPS = 20_000;

export async function shutdown(): Promise<void> {
  const daemon = await call<DaemonStatus>("POST", "/v1/daemon/shutdown").catch((error) => {
    if (codeOf(error) !== "no_daemon") throw error;
  });
  if (!daemon) return note("No daemon was running.");
  while ((await call<DaemonStatus>("GET", "/v1/daemon").catch(() => undefined))?.pid === daemon.pid) await sleep(POLL);
  const deadline = Date.now() + LAST_STEPS;
  while (Date.now() < deadline && (await readLineage(daemon.pid)).length > 0) await sleep(POLL);
  note("The daemon has stopped.");
}

import type { IncomingMessage } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { readLineage } from "../../../actors/agent/transport/process-table.js";
import { stateDirectory } from "../../../actors/state-directories.js";
import type { WorkflowSummary } from "../../../actors/workflow/api.js";
import { ASKER } from "../../../machines/agent/asker.js";
import type { SessionEvent } from "../../../machines/session/events.js";
import { shortId } from "../../../machines/session/short-id.js";
import type { SessionSummary } from "../../../machines/session/status.js";
import type { DaemonStatus } from "../../server/routes/daemon.js";
import { call, eventsOf, ignoreVersion, open, wholeListing } from "../client.js";
import { codeOf, ignoring } from "../failure.js";
import { inertLine, note } from "../output.js";
import { endWaitingAgents, mayHaveWaitingAgents } from "./waiting-agents.js";

const POLL = 30;
const IDLE_POLL = 250;
/** After its socket, a daemon ends its agents and closes the store. A host of the library may live on. */
const LAST_STEPS = 20_000;

export async function shutdown({ whenIdle = false }): Promise<void> {
  ignoreVersion();
  try {
    if (whenIdle) await untilIdle();
    await stop();
  } catch (error) {
    if (codeOf(error) !== "no_daemon") throw error;
    note("No daemon was running.");
    const stateDir = stateDirectory();
    if (!mayHaveWaitingAgents(stateDir)) return;
    if (whenIdle) note("Agents may still be working, and waiting for one. `holdfast shutdown` ends them.");
    else if (await endWaitingAgents(stateDir))
      note("The agents that were waiting for one have been ended, which cuts off their turns.");
  }
}

async function stop() {
  const events = await open("GET", "/v1/events", undefined, "text/event-stream");
  const reported = reportCutOff(events).catch(() => {});
  let daemon: DaemonStatus;
  try {
    daemon = await call<DaemonStatus>("POST", "/v1/daemon/shutdown");
    while ((await call<DaemonStatus>("GET", "/v1/daemon").catch(() => undefined))?.pid === daemon.pid)
      await sleep(POLL);
    await Promise.race([reported, sleep(POLL)]);
  } finally {
    // The daemon would wait for this stream's reader.
    events.destroy();
  }
  const deadline = Date.now() + LAST_STEPS;
  while (Date.now() < deadline && (await readLineage(daemon.pid)).length > 0) await sleep(POLL);
  note("The daemon has stopped.");
}

async function reportCutOff(stream: IncomingMessage) {
  for await (const events of eventsOf<SessionEvent>(stream)) {
    for (const event of events) {
      if (event.type === "outcome" && event.outcome.kind === "interrupted")
        note(inertLine(`Cut off: the turn ${shortId(event.turn ?? "")} of ${event.session}.`));
    }
  }
}

/** It needs only what every version answers, since this is how an older daemon is replaced. */
async function untilIdle() {
  const nodes = await call<{ name: string; here: boolean; leader: boolean }[]>("GET", "/v1/nodes");
  const here = nodes.find((node) => node.here)?.name;
  const hasRuns = nodes.every((node) => !node.here || node.leader);
  // A workflow's question can wait for days, and the next daemon asks it again.
  const isAtWork = ({ state, node, agent }: SessionSummary) =>
    node === here && agent !== ASKER && (state === "running" || state === "cancelling");
  for (let said = ""; ; await sleep(IDLE_POLL)) {
    const names = (await wholeListing<SessionSummary>("/v1/sessions")).filter(isAtWork).map(({ name }) => name);
    const runs = hasRuns ? await workingRuns() : [];
    if (names.length + runs.length === 0) return;
    const awaited = [
      names.length > 0 && `the turns of ${names.join(", ")}`,
      runs.length > 0 && `the steps of ${runs.join(", ")}`,
    ];
    const line = `Waiting for ${awaited.filter(Boolean).join(", and ")}. Ctrl+C leaves the daemon running.`;
    if (line !== said) note(line);
    said = line;
  }
}

async function workingRuns() {
  const runs = await wholeListing<WorkflowSummary>("/v1/workflow-runs", { state: "running" }).catch(
    ignoring("no_route"),
  );
  return (runs ?? []).filter(({ isWorking }) => isWorking).map(({ id }) => id);
}

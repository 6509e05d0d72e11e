import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { MARKER } from "../../../actors/agent/transport/process-table.js";
import { isEarlier, leftoversOf, ownerOf } from "../../../actors/agent/transport/process-tree.js";
import { attempt, canonical } from "../../../actors/paths.js";
import { CliError } from "../failure.js";

const anyHostOf = (stateDir: string) => ({ owner: ownerOf(canonical(stateDir)), epoch: Number.POSITIVE_INFINITY });

/** Whether this command runs under an agent of the state directory. */
export const isRunByAgent = (stateDir: string) => isEarlier(process.env[MARKER] ?? "", anyHostOf(stateDir));

const folderOf = (stateDir: string) => join(stateDir, "agents");

export const mayHaveWaitingAgents = (stateDir: string) => !!attempt(() => readdirSync(folderOf(stateDir)))?.length;

/** Ends the agents that wait for a host, with their commands and files. False if there were none. */
export async function endWaitingAgents(stateDir: string): Promise<boolean> {
  if (isRunByAgent(stateDir))
    throw new CliError("forbidden", "An agent cannot end the agents that wait for one. A person has to do that.");
  const { StateDirectory } = await import("../../../actors/store/directory.js");
  // The lock rules out a host that serves no socket, or is starting.
  const directory = attempt(() => new StateDirectory(stateDir));
  if (!directory) return false;
  try {
    const leftovers = leftoversOf(anyHostOf(stateDir));
    const wereAlive = (await leftovers.scan())?.length !== 0;
    if (!(await leftovers.end())) throw new CliError("stop_failed", "Some agent processes survived being killed.");
    rmSync(folderOf(stateDir), { recursive: true, force: true });
    return wereAlive;
  } finally {
    directory.release();
  }
}

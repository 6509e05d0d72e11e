import { mkdtempSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { attempt } from "../../../actors/paths.js";
import { stateDirectory } from "../../../actors/state-directories.js";
import { openMemory } from "../../../actors/store/sqlite.js";
import { worktreesIn } from "../../../actors/workspace/worktree.js";
import { PRESET_NAMES } from "../../../machines/agent/presets/index.js";
import { blame, isTable, loadConfiguration } from "../../config/file.js";
import type { SystemOptions } from "../../config/options.js";
import { type System, startSystem } from "../../system.js";
import { useOwnHost } from "../client.js";
import { note } from "../output.js";

/** How agents are run. The file's sessions, schedules, platforms and store are the daemon's alone. */
function agentOptions(options: Record<string, unknown>, wanted: string | undefined) {
  const { defaultAgent, agents, timeouts = {}, limits, pool, reconnect } = options;
  const own = Object.entries(isTable(agents) ? agents : {}).map(([name, agent]) => [
    name,
    // Nobody would be there when the quota is back.
    isTable(agent) ? { ...agent, resumeAfterQuota: false } : agent,
  ]);
  const preset = PRESET_NAMES.find((name) => name === wanted);
  return {
    ...{ defaultAgent, limits, pool, reconnect },
    agents: own.length > 0 ? { ...(preset && { [preset]: { preset } }), ...Object.fromEntries(own) } : agents,
    timeouts: isTable(timeouts) ? { ...timeouts, handover: 0, drain: 0 } : timeouts,
  } as SystemOptions;
}

/**
 * Lends a system that lives in this process and stores nothing. The client's requests go to it from now on.
 * Afterwards, every process that it started has ended.
 */
export async function withOwnSystem<Result>(agent: string | undefined, use: (system: System) => Promise<Result>) {
  const { file, options } = loadConfiguration(stateDirectory());
  const stateDir = realpathSync(mkdtempSync(join(tmpdir(), "holdfast-run-")));
  let system: System | undefined;
  try {
    system = await startSystem({ ...agentOptions(options, agent), stateDir }, { openDriver: openMemory }).catch(
      blame(file),
    );
    await system.listen();
    useOwnHost(stateDir);
    return await use(system);
  } finally {
    await system?.close();
    // A session that the agent has started may have one, with work in it.
    const worktrees = worktreesIn(stateDir);
    if (attempt(() => readdirSync(worktrees))?.length) note(`The worktrees of this run are kept in ${worktrees}`);
    else rmSync(stateDir, { recursive: true, force: true, maxRetries: 3 });
  }
}

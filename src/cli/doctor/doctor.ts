import { diagnoseAgent } from "../../../actors/agent/diagnose.js";
import { stateDirectory } from "../../../actors/state-directories.js";
import { messageOf } from "../../../machines/errors.js";
import { areConfigured } from "../../../machines/options.js";
import { parse } from "../../../machines/values.js";
import { configFile, loadConfiguration } from "../../config/file.js";
import { Options } from "../../config/options.js";
import { EXIT } from "../failure.js";
import { type JsonFlag, print, table } from "../output.js";
import type { Check, Finding } from "./check.js";
import { checkDatabase } from "./cluster.js";
import { checkPlatforms } from "./platforms.js";
import { checkSandbox } from "./sandbox.js";
import { checkDaemon, checkDirectories, checkDisk, checkStore } from "./state.js";
import { checkWorkflows } from "./workflows.js";

const checkAgents: Check = async ({ options: { agents, defaultAgent } }) => {
  const findings = Object.entries(agents).map(async ([name, agent]) => {
    const diagnosis = await diagnoseAgent(name, agent);
    // A preset that nobody chose need not be installed.
    const matters = diagnosis.ok || areConfigured(agents) || name === defaultAgent;
    return matters ? [{ subject: `agent ${name}`, ...diagnosis }] : [];
  });
  return (await Promise.all(findings)).flat();
};

const CHECKS: Record<string, Check> = {
  daemon: checkDaemon,
  disk: checkDisk,
  store: (context) => (context.options.store.url ? checkDatabase : checkStore)(context),
  agents: checkAgents,
  sandbox: checkSandbox,
  sessions: checkDirectories,
  platforms: checkPlatforms,
  workflows: checkWorkflows,
};

/** Resolves with the exit code. */
export async function doctor(flags: JsonFlag): Promise<number> {
  const stateDir = stateDirectory();
  const { finding, options } = checkConfiguration(stateDir);
  const checks = Object.entries(CHECKS).map(async ([subject, check]) =>
    options ? check({ stateDir, options }).catch((error) => [{ subject, ok: false, message: messageOf(error) }]) : [],
  );
  const findings = [finding, ...(await Promise.all(checks)).flat()];
  await print(flags, findings, () =>
    table(findings.map(({ ok, subject, message }) => [ok ? "ok" : "FAIL", subject, message])),
  );
  if (!options) return EXIT.usage;
  return findings.every(({ ok }) => ok) ? EXIT.ok : EXIT.failure;
}

function checkConfiguration(stateDir: string) {
  const found = (ok: boolean, message: string): Finding => ({ subject: "configuration", ok, message });
  try {
    const { file, options } = loadConfiguration(stateDir);
    const message = file ?? `none, so a new session needs --agent; \`holdfast init\` writes ${configFile(stateDir)}`;
    return { finding: found(true, message), options: parse(Options, options, configFile(stateDir)) };
  } catch (error) {
    return { finding: found(false, messageOf(error)) };
  }
}

import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stateDirectory } from "../../../actors/state-directories.js";
import { chooseAgent } from "../../../machines/options.js";
import { parse } from "../../../machines/values.js";
import { configFile, loadConfiguration } from "../../config/file.js";
import { Options } from "../../config/options.js";
import { EXIT } from "../failure.js";
import { type JsonFlag, note, print, table } from "../output.js";
import { checkLifecycle, type Result } from "./lifecycle.js";

const LONGEST_TURN = 180_000;
const LABELS = { ok: "ok", failed: "FAIL", skipped: "skip" };

/** `holdfast doctor --agent NAME`. It touches neither the daemon nor its store. Resolves with the exit code. */
export async function doctorAgent(name: string, flags: JsonFlag): Promise<number> {
  const stateDir = stateDirectory();
  const { agents, timeouts } = parse(
    Options,
    loadConfiguration(stateDir).options,
    configFile(stateDir),
    "invalid_options",
  );
  const agent = agents[chooseAgent(agents, name, "--agent")];
  note(`This sends up to seven short prompts to ${name}, which spends model tokens. Ctrl+C stops it.`);

  const folder = mkdtempSync(join(tmpdir(), "holdfast-doctor-"));
  const cwd = join(folder, "work");
  mkdirSync(cwd);
  const options = {
    stateDir: join(folder, "state"),
    // Nobody is watching what the model does, so every request for permission is refused, and a form expires.
    agents: { [name]: { ...agent, access: "ask" as const, allowCommands: [], resumeAfterQuota: false } },
    onPermission: () => false,
    timeouts: { ...timeouts, turn: Math.min(timeouts.turn, LONGEST_TURN), drain: 0, permission: 1 },
    pool: { spare: false },
    reconnect: { budget: 0 },
  };
  const stopping = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stopping.abort());
  const results: Result[] = [];
  try {
    for await (const result of checkLifecycle(options, cwd, stopping.signal)) results.push(result);
  } catch (error) {
    if (!stopping.signal.aborted) throw error;
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
  if (stopping.signal.aborted) return EXIT.cancelled;
  await print(flags, results, () =>
    table(results.map(({ result, check, message }) => [LABELS[result], check, message])),
  );
  return results.some(({ result }) => result === "failed") ? EXIT.failure : EXIT.ok;
}

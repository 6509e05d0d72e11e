import { existsSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { stateDirectory } from "../../../actors/state-directories.js";
import { configFile, loadConfiguration } from "../../config/file.js";
import { call } from "../client.js";
import { CliError } from "../failure.js";
import { note } from "../output.js";
import { agentsStep } from "./agents.js";
import { platformsStep } from "./platforms.js";
import type { InitFlags } from "./step.js";

export async function init(flags: InitFlags): Promise<void> {
  const stateDir = stateDirectory();
  const file = configFile(stateDir);
  if (existsSync(file) && !flags.force) {
    throw new CliError("name_taken", `${file} exists already. Edit it, or replace it with \`holdfast init --force\`.`);
  }
  const interactive = !flags.yes && Boolean(process.stdin.isTTY && process.stdout.isTTY);
  // Only the first part may have keys outside a table.
  const parts = [await agentsStep({ flags, interactive }), await platformsStep({ flags, interactive })];

  mkdirSync(stateDir, { recursive: true, mode: 0o700 });
  const isReplacement = existsSync(file);
  if (isReplacement) {
    const copy = `${file}.${Date.now()}.bak`;
    renameSync(file, copy);
    note(`Kept the old file as ${copy}`);
  }
  writeFileSync(file, `${parts.map((part) => part.trim()).join("\n\n")}\n`, { mode: 0o600, flag: "wx" });
  const running = await call("GET", "/v1/daemon").catch(() => undefined);
  // A replacement can drop sessions and schedules, so its owner decides when it applies.
  if (running && !isReplacement && (await call("POST", "/v1/daemon/reload").catch(() => undefined)))
    return note(`Wrote ${file}, and the daemon has read it.\nNext: holdfast doctor, then holdfast send NAME TEXT`);
  // A platform is heard only while a daemon runs, and no `send` comes to start one.
  const use = "platforms" in loadConfiguration(stateDir).options ? "holdfast serve" : "holdfast send NAME TEXT";
  note(`Wrote ${file}\nNext: holdfast doctor, then ${running ? "holdfast reload" : use}`);
}

import { homedir } from "node:os";
import { resolve } from "node:path";
import envPaths from "env-paths";

const usualDirectory = () => envPaths("holdfast", { suffix: "" }).data;

/** The daemon's: `HOLDFAST_HOME`, else the platform's place for application data. */
export function stateDirectory(): string {
  const chosen = process.env.HOLDFAST_HOME;
  return chosen ? resolve(chosen.replace(/^~(?=\/|$)/, homedir)) : usualDirectory();
}

/** What agents are kept out of. A host with a directory of its own, as `holdfast run` is, guards the daemon's too. */
export const guardedStateDirectories = (own: string): string[] => [own, stateDirectory(), usualDirectory()];

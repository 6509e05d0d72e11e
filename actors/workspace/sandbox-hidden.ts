import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { Environment } from "../../machines/agent/environment.js";
import { PRESETS } from "../../machines/agent/presets/index.js";
import type { Sandbox } from "../../machines/workspace/sandbox.js";
import { KEY_PLACES } from "../../machines/workspace/sandbox-places.js";
import { statePlacesOf } from "../agent/own-state.js";
import { canonical, contains } from "../paths.js";
import { guardedStateDirectories } from "../state-directories.js";
import { withAbsolutePaths } from "./sandbox.js";
import { regularText } from "./sandbox-git.js";

/** Canonical. Most of the known places are missing, and resolving those would take longer than all the rest. */
export const existing = (paths: string[]) => [...new Set(paths)].filter(existsSync).map(canonical);

export const homesOf = (env: Environment) => [...new Set([homedir(), env.HOME ?? homedir()])];

export const inHomes = (env: Environment, places: string[]) =>
  existing(homesOf(env).flatMap((home) => places.map((place) => join(home, place))));

/** Without a login, `.npmrc` only names a registry, which an install needs. */
const holdsLogin = (npmrc: string) => /_(auth|password)/i.test(regularText(npmrc));

/** What every sandbox hides, unless it is its own or named in `write`: Holdfast's state, keys and the agents' state. */
export function secretPlaces(stateDir: string, env: Environment): string[] {
  const { XAUTHORITY, GNUPGHOME } = process.env;
  const states = guardedStateDirectories(stateDir);
  // Copying `process.env` is slow, so it is done once.
  const variables = { ...process.env };
  const environments = homesOf(env).flatMap((HOME) => [{ HOME }, { ...variables, HOME }]);
  return [
    ...inHomes(env, KEY_PLACES),
    ...inHomes(env, [".npmrc"]).filter(holdsLogin),
    ...existing([
      ...states.flatMap((state) => ["", "run", "holdfast.toml"].map((part) => join(canonical(state), part))),
      ...Object.values(PRESETS).flatMap((preset) => environments.flatMap((env) => statePlacesOf(preset, env))),
      ...[env.XDG_RUNTIME_DIR, XAUTHORITY, GNUPGHOME].filter((path) => path !== undefined),
    ]),
  ];
}

/** The places in a session's directory that its sandbox hides. The host must not read them on the agent's word. */
export function hiddenIn(cwd: string, sandbox: Sandbox, stateDir: string): string[] {
  const { hide } = withAbsolutePaths(sandbox, cwd);
  return [...secretPlaces(stateDir, {}), ...existing(hide)].filter((place) => contains(cwd, place));
}

import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import type { AgentOptions } from "../../machines/agent/options.js";
import type { Directory } from "../../machines/session/access.js";
import { hasProtectedName, PROTECTED_NAMES, SETTINGS_VARIABLES } from "../../machines/session/protected-files.js";
import type { SessionRecord } from "../../machines/session/records.js";
import { SessionFiles } from "../files/session-files.js";
import { attempt, canonical, contains, landingOf } from "../paths.js";
import { guardedStateDirectories } from "../state-directories.js";
import { placesInGitSettings } from "../workspace/git-settings.js";
import type { SessionServices } from "./services.js";

/** What the file system says about the paths in one request of a session. */
export function directoryOf({ stateDir, options }: SessionServices, { id, cwd, agent }: SessionRecord): Directory {
  const guarded = [...guardedStateDirectories(stateDir), ...movedSettings(options().agents[agent])];
  const isUpload = (path: string) => {
    const real = landingOf(cwd, path);
    return real !== undefined && new SessionFiles(stateDir, id).isUpload(real);
  };
  const inside = (path: string) => {
    const real = landingOf(cwd, path);
    return real && contains(cwd, real) ? real : undefined;
  };
  let places: string[] | undefined;
  const isProtected = (path: string, real: string) => {
    // A session may work below such a place, as in a worktree in the state directory.
    places ??= [...guarded.map(canonical), ...linkTargets(cwd)].filter((place) => contains(cwd, place));
    return (
      [resolve(cwd, path), real].some((spelling) => hasProtectedName(join(basename(cwd), relative(cwd, spelling)))) ||
      places.some((place) => contains(place, real)) ||
      isInRepositoryData(cwd, real)
    );
  };
  return {
    is: (path) => inside(path) === cwd,
    isUpload,
    isInside: (path) => inside(path) !== undefined || isUpload(path),
    isOrdinaryFile(path) {
      const real = inside(path);
      if (!real || isProtected(path, real)) return false;
      // A directory may hold protected files, and a file with a second name may be one.
      const found = attempt(() => statSync(real));
      return !found || (found.isFile() && found.nlink === 1);
    },
  };
}

/** Where variables, the agent's own or inherited, put its settings. */
const movedSettings = (agent: AgentOptions | undefined): string[] =>
  SETTINGS_VARIABLES.flatMap((name) => {
    const value = agent?.env?.[name] ?? { env: name };
    return (typeof value === "string" ? value : process.env[value.env]) || [];
  });

/** Where the protected names at the top and the places in git's settings really lead, and the links in them. */
function linkTargets(cwd: string): string[] {
  const linksIn = (folder: string) =>
    (attempt(() => readdirSync(folder, { withFileTypes: true })) ?? []).flatMap((entry) =>
      entry.isSymbolicLink() ? join(folder, entry.name) : [],
    );
  const named = PROTECTED_NAMES.map((name) => join(cwd, name)).filter((path) => existsSync(path));
  // Without git's answer, any file may be a hook.
  return [...named, ...(attempt(() => placesInGitSettings(cwd)) ?? [cwd])]
    .flatMap((path) => [path, ...linksIn(path), ...linksIn(join(path, "hooks"))])
    .map(canonical);
}

/** Git's own folder can have any name, as a bare repository's has. */
function isInRepositoryData(cwd: string, real: string): boolean {
  for (let folder = real; folder !== cwd; ) {
    folder = dirname(folder);
    const has = (name: string) => existsSync(join(folder, name));
    if (has("HEAD") && (has("objects") || has("commondir"))) return true;
  }
  return false;
}

import { existsSync, lstatSync, mkdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, isAbsolute, join, relative, sep } from "node:path";
import type { Environment } from "../../machines/agent/environment.js";
import {
  OUTSIDE_VARIABLES,
  STARTUP_PLACES,
  STATE_FOLDERS,
  SYSTEM_PLACES,
  TEMPORARY_PLACES,
} from "../../machines/workspace/sandbox-places.js";
import { attempt, canonical, contains } from "../paths.js";
import { guardedStateDirectories } from "../state-directories.js";
import { type Invocation, type SandboxPlan, sandboxFolder } from "./sandbox.js";
import { findBubblewrap, NAMESPACES } from "./sandbox-bubblewrap.js";
import { allowCommits, checkoutOf, protectGit } from "./sandbox-git.js";
import { roomForLocks } from "./sandbox-git-locks.js";
import { existing, homesOf, inHomes, secretPlaces } from "./sandbox-hidden.js";
import { Mounts } from "./sandbox-mounts.js";

/**
 * What to start in order to run `invocation` by the plan. Rejects, with the cause and the fix, where that cannot be.
 * The file system is looked at anew for each process, and its sandbox is fixed from then on.
 */
export async function inSandbox(plan: SandboxPlan, invocation: Invocation): Promise<Invocation> {
  const bubblewrap = await findBubblewrap((path) => [plan.cwd, ...plan.write].some((place) => contains(place, path)));
  const env = { ...invocation.env, PATH: searchPathOf(invocation.env), TMPDIR: "/tmp" } as Environment;
  const mounts = mountsFor(plan, { ...invocation, env });
  for (const name of OUTSIDE_VARIABLES) delete env[name];
  // npm installs nothing without a cache that it can write.
  if (mounts.viewOf(canonical(join(env.HOME ?? homedir(), ".npm"))) !== "write") env.npm_config_cache ??= "/tmp/.npm";
  const { command, args, cwd } = invocation;
  // By the shell, a missing command has its usual exit code.
  const inner = ["/bin/sh", "-c", 'exec "$@"', "sh", command, ...args];
  return { command: bubblewrap, args: [...NAMESPACES, ...mounts.toArguments(), "--chdir", cwd, ...inner], env, cwd };
}

/** Of two rules for one path, the later holds. */
function mountsFor(plan: SandboxPlan, invocation: Invocation): Mounts {
  const { env } = invocation;
  const mounts = new Mounts();
  const stateDir = canonical(plan.stateDir);
  const checkout = checkoutOf(plan.cwd);
  const isOwnWorktree = checkout?.linked !== undefined && dirname(checkout.root) === join(stateDir, "worktrees");
  const workspace = isOwnWorktree ? checkout.root : plan.cwd;
  const programs = [invocation.command, ...invocation.args, ...(plan.programs ?? []), env.SHELL ?? ""].filter(
    isAbsolute,
  );

  emptySharedPlaces(mounts, [
    ...[workspace, invocation.cwd, checkout?.linked?.common, ...homesOf(env), ...programs, ...plan.write],
    ...[...(env.PATH?.split(delimiter) ?? []), env.SSL_CERT_FILE, env.SSL_CERT_DIR, env.NODE_EXTRA_CA_CERTS],
  ]);
  const ownState = (plan.ownState ?? []).map(canonical);
  mounts.set(workspace, plan.isReadOnly ? "read" : "write");
  const written = allowWriting(mounts, plan, workspace);
  for (const path of secretPlaces(stateDir, env))
    if (![workspace, ...written, ...ownState].includes(path)) mounts.cover(path);
  // What is hidden in a worktree, such as `.env`, is hidden in the person's own checkout too.
  const source = isOwnWorktree && checkout.linked && dirname(checkout.linked.common);
  const originals = plan.hide.flatMap((path) =>
    source && contains(workspace, path) ? join(source, relative(workspace, path)) : [],
  );
  for (const path of existing([...plan.hide, ...originals])) mounts.cover(path);
  if (checkout?.linked && !plan.isReadOnly) {
    allowCommits(mounts, checkout.linked, isOwnWorktree);
    if (!written.includes(checkout.linked.common)) mounts.additions.push(...roomForLocks(checkout.linked, stateDir));
  }
  protectGit(mounts, workspace, checkout, written);
  for (const path of inHomes(env, STARTUP_PLACES)) if (!written.includes(path)) mounts.protect(path);

  // `holdfast.toml` can name an agent's script that lies beside it.
  for (const path of programs.filter((path) => contains(stateDir, path) && !contains(workspace, path)))
    if (canonical(path) === path && attempt(() => statSync(path))?.isFile()) mounts.set(path, "read");
  if (plan.uploads) showUploads(mounts, plan);
  for (const path of listeningSockets()) if (!written.some((place) => contains(place, path))) mounts.cover(path);
  return mounts;
}

/** Empties the folders in which other programs keep their sockets. What the command `needs` of them can still be read. */
function emptySharedPlaces(mounts: Mounts, needs: (string | undefined)[]) {
  mounts.set(canonical("/run"), "hidden");
  const nameServers = canonical("/etc/resolv.conf");
  // The file is replaced when the network changes.
  const resolver = dirname(nameServers) === "/run" ? nameServers : dirname(nameServers);
  for (const path of [resolver, ...SYSTEM_PLACES]) if (contains("/run", path)) mounts.set(path, "read");
  const needed = needs.flatMap((path) => (path && isAbsolute(path) && existsSync(path) ? [path, canonical(path)] : []));
  for (const temporary of TEMPORARY_PLACES.map(canonical)) {
    mounts.set(temporary, "private");
    for (const path of needed.filter((path) => path !== temporary && contains(temporary, path))) {
      // A program needs the files around it too.
      const [top = ""] = relative(temporary, path).split(sep);
      mounts.set(join(temporary, top), "read");
    }
  }
}

/** Returns the real paths of `write`. Throws where the plan would open the state, or a link leads out of the sandbox. */
function allowWriting(mounts: Mounts, { cwd, write, ownState = [], stateDir }: SandboxPlan, workspace: string) {
  if (canonical(cwd) !== cwd) throw new Error(`its directory ${cwd} has become a link. Put the directory back`);
  const writable = [workspace, ...ownState, ...write];
  for (const path of writable) {
    const real = canonical(path);
    const outer = writable.find(
      (place) => place !== path && contains(place, path) && join(canonical(place), relative(place, path)) !== real,
    );
    if (outer)
      throw new Error(
        `${path} leads through a link in ${outer}, which an agent could have made. If you mean ${real}, name that`,
      );
    if (guardedStateDirectories(stateDir).some((state) => holdsState(canonical(state), real)))
      throw new Error(`a sandbox hides Holdfast's state, and so cannot work in ${real}. Choose another directory`);
  }
  // Only what exists can be mounted. A file is left to its agent to make.
  for (const folder of ownState.filter((path) => !path.endsWith(".json")))
    attempt(() => mkdirSync(folder, { recursive: true, mode: 0o700 }));
  for (const path of [...ownState, ...write]) mounts.set(canonical(path), "write");
  return write.map(canonical);
}

const holdsState = (stateDir: string, path: string) =>
  [stateDir, join(stateDir, "worktrees")].includes(path) ||
  STATE_FOLDERS.some((folder) => contains(join(stateDir, folder), path));

function showUploads(mounts: Mounts, { stateDir, cwd, uploads = [] }: SandboxPlan) {
  const folder = sandboxFolder(stateDir, cwd);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  // By this, retention knows when the folder has no further use.
  attempt(() => symlinkSync(cwd, join(folder, "workspace")));
  for (const path of [folder, ...uploads]) mounts.set(canonical(path), "read");
}

/** Version managers put links under `/run` on the search path. */
const searchPathOf = ({ PATH = "/usr/bin:/bin" }: Environment) =>
  PATH.split(delimiter)
    .map((folder) => (folder.startsWith("/run/") ? canonical(folder) : folder))
    .join(delimiter);

/** A read-only mount does not keep anyone from connecting to a socket. */
function listeningSockets(): string[] {
  const bound = [...readFileSync("/proc/net/unix", "utf8").matchAll(/^(?:\S+ +){7}(\/.*)$/gm)].map(
    ([, path = ""]) => path,
  );
  return [...new Set(bound)].filter((path) => attempt(() => lstatSync(path))?.isSocket()).map(canonical);
}

import type { ChildProcess } from "node:child_process";
import { hash } from "node:crypto";
import { constants } from "node:os";
import { join, resolve } from "node:path";
import type { Environment } from "../../machines/agent/environment.js";
import type { Sandbox } from "../../machines/workspace/sandbox.js";
import { OUTSIDE_FOLDER } from "../files/session-files.js";
import { canonical, expandHome, resolvesInside } from "../paths.js";

/** The rules of one sandbox, with absolute paths. Processes with equal plans can stand in for each other. */
export interface SandboxPlan extends Sandbox {
  stateDir: string;
  /** The session's directory. */
  cwd: string;
  isReadOnly: boolean;
  /** Where the agent keeps its login and its conversations. */
  ownState?: string[];
  /** Folders in the state directory that can be read. */
  uploads?: string[];
  /** The words of further commands that will be started inside. The files that they name stay visible. */
  programs?: string[];
}

export interface Invocation {
  command: string;
  args: string[];
  env: Environment;
  cwd: string;
}

/** Links are not followed, since an agent may have made them. */
export function withAbsolutePaths({ write, hide }: Sandbox, cwd: string): Sandbox {
  const absolute = (path: string) => resolve(cwd, expandHome(path));
  return { write: write.map(absolute), hide: hide.map(absolute) };
}

/** Holds the uploads of the sandboxed sessions in one directory, since they may share a process. */
export const sandboxFolder = (stateDir: string, cwd: string) =>
  join(stateDir, "sandboxes", hash("sha256", cwd).slice(0, 24));

/** The agent's `own` folder serves only if no link, which the agent could have made, leads the upload elsewhere. */
export function uploadFolder({ stateDir, cwd, ownState = [] }: SandboxPlan, own: string | undefined): string {
  const isOwn = own && ownState.some((place) => resolvesInside(canonical(place), join(own, OUTSIDE_FOLDER)));
  return isOwn ? own : sandboxFolder(stateDir, cwd);
}

const SIGNALLED = 128;

/** Bubblewrap reports the signal that ended its command as a shell does, by an exit code. */
export function exitOf(child: ChildProcess | undefined, plan: SandboxPlan | undefined) {
  const { exitCode: code = null, signalCode: signal = null } = child ?? {};
  const inner = plan && code && Object.entries(constants.signals).find(([, number]) => number === code - SIGNALLED);
  return inner ? { code: null, signal: inner[0] } : { code, signal };
}

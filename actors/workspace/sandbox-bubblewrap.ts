import { execFile } from "node:child_process";
import { accessSync, constants, existsSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { promisify } from "node:util";
import { messageOf } from "../../machines/errors.js";
import { attempt, canonical } from "../paths.js";

/** Not `--die-with-parent`, since an agent outlives its daemon. Its host has given it a session without a terminal. */
export const NAMESPACES = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"];

const TRIAL = [...NAMESPACES, "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "/bin/sh", "-c", ""];
const LONGEST_TRIAL = 10_000;

const INSTALL = "Install it, as with `sudo apt install bubblewrap` or `sudo dnf install bubblewrap`";
const ALLOW =
  "Allow it to make user namespaces: on Ubuntu 24.04 and later with an AppArmor profile for bwrap, " +
  "in a container by its security options, and elsewhere with `sysctl user.max_user_namespaces`";

let working: string | undefined;

/**
 * The path of a bubblewrap that has been seen to work. Rejects with the cause and the fix.
 * One that an agent could have put on the search path is passed over.
 */
export async function findBubblewrap(isWritable = (_path: string) => false): Promise<string> {
  if (process.platform !== "linux")
    throw new Error(`a sandbox needs Linux with bubblewrap, and this is ${process.platform}. Turn \`sandbox\` off`);
  const program = (process.env.PATH ?? "")
    .split(delimiter)
    .filter((folder) => isAbsolute(folder) && !folder.includes("/node_modules/"))
    .map((folder) => join(folder, "bwrap"))
    .filter((path) => existsSync(path) && attempt(() => accessSync(path, constants.X_OK) ?? true))
    .find((path) => ![path, canonical(path)].some(isWritable));
  if (!program) throw new Error(`a sandbox needs bubblewrap, and there is no bwrap in PATH. ${INSTALL}`);
  if (program === working) return program;
  await promisify(execFile)(program, TRIAL, { env: {}, timeout: LONGEST_TRIAL }).catch((error) => {
    throw new Error(`bubblewrap cannot make a sandbox here (${error.stderr?.trim() || messageOf(error)}). ${ALLOW}`);
  });
  working = program;
  return program;
}

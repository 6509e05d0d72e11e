import { chmodSync, mkdirSync, mkdtempSync, realpathSync, rmdirSync, rmSync, statSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { HoldfastError, messageOf } from "../../machines/errors.js";

/** A socket's address holds 104 bytes on macOS, and the kernel cuts a longer one short. */
const LONGEST_ADDRESS = 103;
const SOCKET = "api.sock";

const runFolder = (stateDir: string) => join(stateDir, "run");

/** The socket's path through `run`, which may be a link. */
export const socketPath = (stateDir: string) => join(runFolder(stateDir), SOCKET);

/** Where the socket of a state directory is, or was before its host died. */
export function findSocket(stateDir: string): string | undefined {
  try {
    const folder = realpathSync(runFolder(stateDir));
    // After a reboot, anyone can make a folder where a stale link points.
    const trusted = [process.getuid?.(), statSync(stateDir).uid].includes(statSync(folder).uid);
    return trusted ? join(folder, SOCKET) : undefined;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT") return undefined;
    const cause = code === "ENOTDIR" ? "it is not a directory" : messageOf(error);
    throw new HoldfastError("invalid_options", `${stateDir} cannot hold the state: ${cause}. Set HOLDFAST_HOME.`);
  }
}

/** Makes the owner-only folder for a new socket: `run`, or a short one that `run` links to. */
export function prepareSocket(stateDir: string): string {
  removeSocket(stateDir);
  mkdirSync(stateDir, { recursive: true, mode: 0o700 });
  const folder = runFolder(realpathSync(stateDir));
  if (Buffer.byteLength(join(folder, SOCKET)) > LONGEST_ADDRESS) symlinkSync(mkdtempSync("/tmp/holdfast-"), folder);
  else mkdirSync(folder, { recursive: true, mode: 0o700 });
  chmodSync(folder, 0o700);
  return join(realpathSync(folder), SOCKET);
}

/** Only for the directory's owner. */
export function removeSocket(stateDir: string): void {
  const socket = findSocket(stateDir);
  try {
    if (socket) rmSync(socket, { force: true });
    if (socket) rmdirSync(dirname(socket));
    rmSync(runFolder(stateDir), { force: true });
  } catch (error) {
    // Whatever else is in the folder is not ours to delete.
    if ((error as NodeJS.ErrnoException).code !== "ENOTEMPTY") throw error;
  }
}

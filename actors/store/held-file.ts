import { statSync, unwatchFile, watchFile } from "node:fs";
import { join } from "node:path";

const WATCH_INTERVAL = 1000;

export const lockPath = (stateDir: string) => join(stateDir, "owner.lock");

function identityOf(path: string) {
  try {
    const { dev, ino } = statSync(path, { bigint: true });
    return `${dev}:${ino}`;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT" || code === "ENOTDIR") return undefined;
    throw error;
  }
}

/** The path of a file that this process holds open. While it is open, no other file can get its identity. */
export class HeldFile {
  readonly #identity: string | undefined;

  constructor(readonly path: string) {
    this.#identity = identityOf(path);
  }

  /** False once the file, or a folder above it, has been removed, moved or replaced. */
  get isInPlace(): boolean {
    return identityOf(this.path) === this.#identity;
  }
}

/** Calls `changed` within a second of a change at `path`. It polls, since no event tells of a moved folder above. */
export function watchPath(path: string, changed: () => void): () => void {
  const listener = () => changed();
  watchFile(path, { interval: WATCH_INTERVAL, persistent: false }, listener);
  return () => unwatchFile(path, listener);
}

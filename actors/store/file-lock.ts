import { closeSync, constants, openSync } from "node:fs";
import { createRequire } from "node:module";

interface NativeLocks {
  tryLock(descriptor: number, offset: number, length: number, options: { shared: boolean }): boolean;
}

function load(): NativeLocks | undefined {
  try {
    return createRequire(import.meta.url)("fs-native-extensions");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ADDON_NOT_FOUND") return undefined;
    throw error;
  }
}

const native = load();

/** The library has no build for Alpine, where only SQLite's own locks are to be had. */
export const hasFileLocks = native !== undefined;

/**
 * Locks a file, or one byte of it, and returns the way to unlock it; or nothing if another holds it.
 * SQLite's locks belong to a process, which loses them when it closes any descriptor of the file, as a copy does.
 * This one belongs to its own descriptor, which no child inherits. The two kinds exclude each other.
 */
export function lockFile(file: string, { shared = false, byte }: { shared?: boolean; byte?: number } = {}) {
  const descriptor = openSync(file, constants.O_RDWR | constants.O_CREAT, 0o600);
  let isLocked = false;
  try {
    isLocked = !!native?.tryLock(descriptor, byte ?? 0, byte === undefined ? 0 : 1, { shared });
    return isLocked ? () => closeSync(descriptor) : undefined;
  } finally {
    if (!isLocked) closeSync(descriptor);
  }
}

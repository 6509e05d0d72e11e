import files from "node:fs/promises";
import { syncBuiltinESMExports } from "node:module";
import { beforeAll, vi } from "vitest";

/**
 * For the tests of the calling file, every path is a directory, without a real file operation, whose timing no seed
 * could replay. Unlike a mock of the module, this needs no process of its own.
 */
export function simulateDirectories() {
  beforeAll(() => {
    const stat = vi.spyOn(files, "stat").mockResolvedValue({ isDirectory: () => true });
    syncBuiltinESMExports();
    return () => {
      stat.mockRestore();
      syncBuiltinESMExports();
    };
  });
}

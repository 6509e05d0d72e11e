import { statSync } from "node:fs";
import module from "node:module";
import { join } from "node:path";
import { stateDirectory } from "../../actors/state-directories.js";

/** Has Node keep the compiled form of the modules that are loaded from now on. Node.js 20 has no such cache. */
export function useCompileCache(): void {
  const { enableCompileCache } = module as { enableCompileCache?: (folder: string) => unknown };
  // The cache holds code. So it is not in Node's default place, the temporary folder, where an agent could write,
  // nor in another user's directory.
  if (isOwn(stateDirectory())) enableCompileCache?.(join(stateDirectory(), "compiled"));
}

function isOwn(directory: string): boolean {
  try {
    return statSync(directory).uid === (process.getuid?.() ?? 0);
  } catch {
    // Whoever needs the directory reports what is wrong with it.
    return false;
  }
}

import { resolve } from "node:path";
import type { Sandbox } from "../../machines/workspace/sandbox.js";
import { expandHome } from "../paths.js";

/** Links are not followed, since an agent may have made them. */
export function withAbsolutePaths({ write, hide }: Sandbox, cwd: string): Sandbox {
  const absolute = (path: string) => resolve(cwd, expandHome(path));
  return { write: write.map(absolute), hide: hide.map(absolute) };
}

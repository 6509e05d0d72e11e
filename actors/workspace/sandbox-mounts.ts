import { existsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { attempt } from "../paths.js";

/** `private` is an empty folder that can be written, and that ends with the sandbox. */
type View = "read" | "write" | "hidden" | "private";

/** What a sandbox sees at each canonical path. The nearest folder above with a rule decides, and `/` can be read. */
export class Mounts {
  readonly #views = new Map<string, View>();
  /** Arguments for places that exist only in the sandbox. They apply after the rules. */
  readonly additions: string[] = [];

  viewOf(path: string): View {
    return this.#views.get(path) ?? (path === "/" ? "read" : this.viewOf(dirname(path)));
  }

  /** Replaces an earlier rule for the same path. A path that does not exist can have no rule. */
  set(path: string, view: View): void {
    if (existsSync(path)) this.#views.set(path, view);
  }

  /** Takes away writing, and shows nothing that is hidden. */
  protect(path: string): void {
    if (this.viewOf(path) === "write") this.set(path, "read");
  }

  /** Hides what would be visible. */
  cover(path: string): void {
    if (["read", "write"].includes(this.viewOf(path))) this.set(path, "hidden");
  }

  /** Bubblewrap's, which it applies in order. */
  toArguments(): string[] {
    const views = new Map([["/", this.viewOf("/")], ...this.#views, ...this.#pins()]);
    const [root = [], ...others] = [...views]
      .sort(([a], [b]) => a.length - b.length)
      .map(([path, view]) => {
        if (view === "read" || view === "write") return [view === "read" ? "--ro-bind" : "--bind", path, path];
        return attempt(() => statSync(path))?.isDirectory() ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path];
      });
    // Last, since the places below them need folders to be mounted on.
    const sealed = others.flatMap(([flag, path = ""]) =>
      flag === "--tmpfs" && views.get(path) === "hidden" ? ["--remount-ro", path] : [],
    );
    return [...root, "--dev", "/dev", "--proc", "/proc", ...others.flat(), ...this.additions, ...sealed];
  }

  /** A mount cannot be renamed. Otherwise a folder could be moved aside with the rules below it, and made anew. */
  *#pins(): Generator<[string, View]> {
    for (const path of this.#views.keys()) {
      for (let folder = dirname(path); folder !== "/" && this.viewOf(folder) === "write"; folder = dirname(folder))
        yield [folder, "write"];
    }
  }
}

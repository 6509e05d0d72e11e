// Removes the declarations that no public type leads to.
import { execFileSync } from "node:child_process";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { manifest, ROOT } from "./manifest.js";

const exported = Object.values(manifest.exports).map((path) => join(path).replace(/\*.*/, ""));
const roots = manifest.files
  .filter((file) => exported.some((start) => file.startsWith(start)))
  .map((file) => file.replace(/\.js$/, ".d.ts"));

const flags = ["--ignoreConfig", "--listFilesOnly", "--module", "nodenext"];
const listed = execFileSync(join(ROOT, "node_modules/.bin/tsc"), [...flags, ...roots], { cwd: ROOT, encoding: "utf8" });
const reached = new Set(listed.split("\n"));

for (const name of readdirSync(join(ROOT, "dist"), { recursive: true, encoding: "utf8" })) {
  const file = join(ROOT, "dist", name);
  if (file.endsWith(".d.ts") && !reached.has(file)) rmSync(file);
}

import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

/** Read as files, and never imported. */
const ASSETS = /^dist\/(LICENSES\.txt|src\/inspector\/page\/main\.(js|css))$/;

/** The files in an installed package's `dist/` that no entry point leads to, and the dependencies that none loads. */
export function unusedIn(root: string): string[] {
  const read = (file: string) => readFileSync(join(root, file), "utf8").replaceAll("\\\n", "");
  const { bin, exports, dependencies } = JSON.parse(read("package.json"));
  const files = readdirSync(join(root, "dist"), { recursive: true, encoding: "utf8" })
    .map((file) => join("dist", file))
    .filter((file) => /\.\w+$/.test(file) && !ASSETS.test(file));
  const typesOf = (file: string) => file.replace(/\.js$/, ".d.ts");
  const starts = Object.values<string>(exports).map((path) => join(path).replace(/(\*|\.js$).*/, ""));
  const reached = new Set([bin.holdfast, ...files.filter((file) => starts.some((start) => file.startsWith(start)))]);
  const named = new Set<string>();
  for (const file of reached)
    for (const [, path] of read(file).matchAll(/(?:from|import|[\w)]\(|import\(|script:)\s*"([#@.\w/$-]+)"/g)) {
      const found = path.startsWith(".") ? join(dirname(file), path) : path.replace(/^#/, "");
      const next = file.endsWith(".d.ts") ? typesOf(found) : found;
      if (files.includes(next)) reached.add(next);
      else named.add(path);
    }
  return [
    ...files.filter((file) => !reached.has(file)),
    ...Object.keys(dependencies).filter((name) => !named.has(name)),
  ];
}

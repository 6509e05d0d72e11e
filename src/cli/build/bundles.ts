// Replaces the compiler's output with a bundle, for each script that `files` in package.json names.
// The package then holds only the parts of libraries that run, and a start has few modules to find and link.
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join, relative } from "node:path";
import { type BuildOptions, build, type Metafile, type Plugin } from "esbuild";
import { lazyBuiltins } from "./lazy-builtins.js";
import { licencesOf } from "./licences.js";
import { manifest, ROOT } from "./manifest.js";

/** Installed for their types and for workflows' files. As hundreds of modules, they would slow every start. */
const ALSO_BUNDLED = ["rxjs", "zod"];

const installed = Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies });
const external = [manifest.name, ...installed.filter((name) => !ALSO_BUNDLED.includes(name))];

/** esbuild leaves out the unused parts of zod, such as its translations, only under this form of import. */
const zodAsNamespace: Plugin = {
  name: "zod-as-namespace",
  setup(bundler) {
    bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => ({
      contents: (await readFile(path, "utf8")).replace('import { z } from "zod"', 'import * as z from "zod"'),
      loader: "ts",
    }));
  },
};

/** In a bundle, `import.meta.url` is the bundle's address. */
const noRelativeFiles: Plugin = {
  name: "no-relative-files",
  setup(bundler) {
    bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) =>
      /new URL\([^\n]*import\.meta\.url/.test(await readFile(path, "utf8"))
        ? { errors: [{ text: `${path} is bundled, so it has to find files through "#dist/…".` }] }
        : undefined,
    );
  },
};

/** These would triple what each `send` has to parse, so they have bundles of their own. */
const rarePartsOfSend: Plugin = {
  name: "rare-parts-of-send",
  setup(bundler) {
    bundler.onResolve({ filter: /\/(ask|file-block)\.js$/ }, ({ path, resolveDir }) => ({
      path: `#dist/${relative(ROOT, join(resolveDir, path))}`,
      external: true,
    }));
  },
};

async function bundle(entryPoints: string[], { plugins = [], ...options }: BuildOptions): Promise<Metafile> {
  const { metafile } = await build({
    absWorkingDir: ROOT,
    entryPoints,
    outbase: ".",
    outdir: "dist",
    chunkNames: "chunks/[name]-[hash]",
    bundle: true,
    format: "esm",
    platform: "node",
    target: "node20.19",
    external,
    // For Node, rxjs offers only CommonJS, of which nothing can be left out.
    alias: { rxjs: "./node_modules/rxjs/dist/esm/index.js" },
    plugins: [lazyBuiltins, noRelativeFiles, zodAsNamespace, ...plugins],
    // Names stay, for stack traces.
    minifyWhitespace: true,
    lineLimit: 200,
    // The licences are in one file. Elsewhere, a single wide character would double the memory of its chunk.
    legalComments: "none",
    // Without any import or export, a file that holds CommonJS libraries is taken for CommonJS by linters.
    footer: { js: "export {};" },
    ...options,
    metafile: true,
  });
  return metafile;
}

/** A script that is left out of `files` would work in a checkout, and fail once installed. */
function assertPackaged(output: string): void {
  const code = readFileSync(join(ROOT, output), "utf8").replaceAll("\\\n", "");
  for (const [path] of code.matchAll(/(?<=#)dist\/[\w/-]+\.js/g))
    if (!manifest.files.includes(path)) throw new Error(`${output} loads ${path}. Add it to "files" in package.json.`);
}

/** Somebody waits for each of these. Sharing code with the other scripts would cut it into many more chunks. */
const ON_THEIR_OWN: Record<string, BuildOptions> = {
  "src/cli/main.ts": { external: ["./entries/*"] },
  "src/cli/entries/send.ts": { plugins: [rarePartsOfSend] },
  "src/cli/entries/serve.ts": { splitting: true },
  "src/cli/entries/terminal.ts": { splitting: true },
};

const sources = manifest.files
  .flatMap((file) => /^dist\/(.+)\.js$/.exec(file)?.[1]?.concat(".ts") ?? [])
  .filter((source) => existsSync(join(ROOT, source)));

rmSync(join(ROOT, "dist/chunks"), { recursive: true, force: true });
const bundles = await Promise.all([
  ...Object.entries(ON_THEIR_OWN).map(([source, options]) => bundle([source], options)),
  bundle(
    sources.filter((source) => !(source in ON_THEIR_OWN)),
    { splitting: true },
  ),
]);
const outputs = bundles.flatMap((metafile) => Object.entries(metafile.outputs));
const imported = new Set(outputs.flatMap(([, { imports }]) => imports.map(({ path }) => path)));
for (const [output] of outputs) {
  assertPackaged(output);
  // esbuild writes a chunk even for an `import()` in code that it has left out.
  if (output.startsWith("dist/chunks/") && !imported.has(output)) rmSync(join(ROOT, output));
}
const inputs = outputs.flatMap(([, { inputs }]) => Object.keys(inputs));
writeFileSync(join(ROOT, "dist/LICENSES.txt"), licencesOf(inputs));

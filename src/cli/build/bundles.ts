// Replaces three of the compiler's outputs with bundles, since Node spends most of a start on finding and linking
// modules. The library and the other commands are not bundled.
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { isBuiltin } from "node:module";
import { join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { type BuildOptions, build, type Plugin } from "esbuild";

const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
const ENTRIES = join(ROOT, "dist/src/cli/entries");
const CHUNKS = "chunks";

/** What every start loads, apart from native code and from `xstate`, which workflows' files share with the daemon. */
const BUNDLED = [
  "@hono/node-server",
  "@xstate/store",
  "commander",
  "env-paths",
  "hono",
  "mime",
  "parse-duration",
  "pino",
  "rxjs",
  "smol-toml",
  "unbash",
  "zod",
];

const { dependencies, peerDependencies } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
const external = Object.keys({ ...dependencies, ...peerDependencies }).filter((name) => !BUNDLED.includes(name));

/** An `import` of one of Node's modules reads every export, and so loads what Node itself would put off. */
const lazyBuiltins: Plugin = {
  name: "lazy-builtins",
  setup(bundler) {
    bundler.onResolve({ filter: /^[\w:/]+$/ }, ({ path }) =>
      isBuiltin(path) ? { path, namespace: "builtin" } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: "builtin" }, ({ path }) => ({
      contents: `module.exports = process.getBuiltinModule("${path}")`,
    }));
  },
};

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

/** These would triple what each `send` has to parse, so they come from the compiler's output when they are needed. */
const rarePartsOfSend: Plugin = {
  name: "rare-parts-of-send",
  setup(bundler) {
    bundler.onResolve({ filter: /\/(ask|file-block)\.js$/ }, ({ path, resolveDir }) => ({
      path: `#dist/${relative(ROOT, join(resolveDir, path))}`,
      external: true,
    }));
  },
};

/** Resolves with the files that went into the bundle. */
async function bundle(name: string, { splitting = false, plugins = [] }: BuildOptions): Promise<string[]> {
  const { metafile } = await build({
    absWorkingDir: ROOT,
    entryPoints: [`src/cli/entries/${name}.ts`],
    outdir: ENTRIES,
    chunkNames: `${CHUNKS}/${name}-[hash]`,
    bundle: true,
    splitting,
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
    metafile: true,
  });
  return Object.keys(metafile.inputs);
}

function licenceOf(folder: string): string {
  const file = readdirSync(join(ROOT, folder)).find((name) => /^licen[cs]e/i.test(name));
  if (!file) throw new Error(`${folder} is bundled, but has no licence to copy.`);
  return `${folder.replace(/.*node_modules\//, "")}\n\n${readFileSync(join(ROOT, folder, file), "utf8")}`;
}

rmSync(join(ENTRIES, CHUNKS), { recursive: true, force: true });
// In one file, the daemon would import every platform's library at its start.
const inputs = [
  ...(await bundle("send", { plugins: [rarePartsOfSend] })),
  ...(await bundle("serve", { splitting: true })),
  ...(await bundle("terminal", { splitting: true })),
];
const packages = new Set(inputs.flatMap((file) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []));
writeFileSync(join(ENTRIES, "LICENSES.txt"), [...packages].sort().map(licenceOf).join("\n\n"));

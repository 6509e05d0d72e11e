import { isBuiltin } from "node:module";
import { relative } from "node:path";
import type { Plugin } from "esbuild";
import { ROOT } from "./manifest.js";

/** Every statement is marked pure, so that esbuild keeps only the exports that are used. */
function asModule(path: string): string {
  const names = Object.keys(process.getBuiltinModule(path) ?? {}).filter((name) => /^[a-z_]\w*$/i.test(name));
  return [
    `const builtin = /* @__PURE__ */ process.getBuiltinModule("${path}");`,
    "export default builtin;",
    ...names.map((name) => `const _${name} = /* @__PURE__ */ Reflect.get(builtin, "${name}");`),
    `export { ${names.map((name) => `_${name} as ${name}`)} };`,
  ].join("\n");
}

/**
 * An `import` of one of Node's modules reads every export, and so loads what Node itself would put off.
 * So does esbuild's conversion from CommonJS.
 */
export const lazyBuiltins: Plugin = {
  name: "lazy-builtins",
  setup(bundler) {
    bundler.onResolve({ filter: /^[\w:/]+$/ }, ({ path, importer, kind }) => {
      if (!isBuiltin(path)) return undefined;
      const namespace = kind === "import-statement" ? "imported" : "required";
      // One for each importer, since a shared one would become a chunk of its own.
      return { path, namespace, suffix: `?${relative(ROOT, importer)}` };
    });
    bundler.onLoad({ filter: /./, namespace: "imported" }, ({ path }) => ({ contents: asModule(path) }));
    bundler.onLoad({ filter: /./, namespace: "required" }, ({ path }) => ({
      contents: `module.exports = process.getBuiltinModule("${path}")`,
    }));
  },
};

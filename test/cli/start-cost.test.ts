import { build } from "esbuild";
import { expect, test } from "vitest";

// One value imported from a module with schemas is enough to miss the first frame's target.
test.each(["terminal/app", "cli/read/wait", "cli/read/follow-log"])("%s starts without zod or xstate", async (name) => {
  const entry = `dist/src/${name}.js`;
  const options = { bundle: true, write: false, packages: "external", platform: "node", format: "esm" } as const;
  const { metafile } = await build({ ...options, entryPoints: [entry], metafile: true });
  const loaded = new Set([entry]);
  for (const file of loaded)
    for (const { path, kind } of metafile.inputs[file]?.imports ?? [])
      if (kind === "import-statement") loaded.add(path);
  expect(loaded).toContain("dist/src/cli/client.js");
  expect([...loaded].filter((path) => /^(zod|xstate)\b/.test(path))).toEqual([]);
});

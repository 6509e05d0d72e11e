// Bundles the page, with every chart drawn, into dist/.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { drawCharts } from "./charts.js";
import { playStory } from "./play-story.js";
import { SCRIPTS } from "./stories.js";

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));

const LICENCES = [
  "preact/LICENSE",
  "xstate/LICENSE",
  "zod/LICENSE",
  "parse-duration/License",
  "marked/LICENSE",
  "entities/LICENSE",
  "lowlight/license",
  "highlight.js/LICENSE",
];
const licences = LICENCES.map((file) => `${file}\n${readFileSync(here(`../../../node_modules/${file}`), "utf8")}`);

const stories = Object.fromEntries(Object.entries(SCRIPTS).map(([id, script]) => [id, playStory(script)]));

await build({
  entryPoints: [here("../page/main.tsx"), here("../page/main.css")],
  outdir: here("../../../dist/src/inspector/page"),
  tsconfig: here("../tsconfig.json"),
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome120", "firefox121", "safari17.2"],
  define: {
    CHARTS: JSON.stringify(JSON.stringify(await drawCharts())),
    STORIES: JSON.stringify(JSON.stringify(stories)),
  },
  footer: { js: `/*\n${licences.join("\n")}*/` },
});

await build({
  entryPoints: [here("drawing-worker.ts")],
  outdir: here("../../../dist/src/inspector"),
  bundle: true,
  minify: true,
  platform: "node",
  format: "esm",
  footer: {
    js: `/*\nThis file holds elkjs, whose source is at https://github.com/kieler/elkjs.\n${readFileSync(here("../../../node_modules/elkjs/LICENSE.md"), "utf8")}*/`,
  },
});

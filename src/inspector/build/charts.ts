import { hash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { chartOf } from "../../../actors/observe/chart.js";
import { machines } from "../../../machines/index.js";
import type { Chart } from "../page/drawing.js";
import { draw } from "./draw.js";
import { layOut } from "./layout.js";

const CACHE = new URL("../../../node_modules/.cache/holdfast-charts/", import.meta.url);

/** Every machine, drawn. A layout takes a while, so it is kept until the chart or the way of drawing changes. */
export async function drawCharts(): Promise<Record<string, Chart>> {
  const sources = ["boxes.ts", "layout.ts", "draw.ts"].map((file) =>
    readFileSync(new URL(file, import.meta.url), "utf8"),
  );
  const { version } = createRequire(import.meta.url)("elkjs/package.json");
  mkdirSync(CACHE, { recursive: true });
  const charts: Record<string, Chart> = {};
  for (const [id, machine] of Object.entries(machines)) {
    const root = chartOf(machine);
    const file = new URL(hash("sha256", JSON.stringify([version, sources, root])), CACHE);
    if (!existsSync(file)) {
      const draft = new URL(`draft-${process.pid}`, CACHE);
      writeFileSync(draft, JSON.stringify(draw(await layOut(root))));
      renameSync(draft, file);
    }
    charts[id] = { root, ...JSON.parse(readFileSync(file, "utf8")) };
  }
  return charts;
}

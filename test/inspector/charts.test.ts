import { spawnSync } from "node:child_process";
import { appendFileSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { machines } from "holdfast/machines";
import { describe, expect, onTestFinished, test } from "vitest";
import { createMachine } from "xstate";
import { chartOf, configOf, eventLabel, statesOf, transitionsOf } from "../../actors/observe/chart.js";
import { activeNodes } from "../../machines/active-nodes.js";
import { leavesOf } from "../../machines/state-value.js";
import { drawCharts } from "../../src/inspector/build/charts.js";
import { simulate } from "../../src/inspector/page/simulation.js";

const charts = await drawCharts();

describe.each(Object.keys(machines))("%s", (id) => {
  const root = chartOf(machines[id]);

  test("is drawn with every state and every transition but its ignores", () => {
    const [, , ...shapes] = charts[id].shape;
    const pills = shapes.filter(([, attributes]) => attributes.class?.startsWith("pill"));
    const labelled = new Set(pills.flatMap(([, attributes]) => attributes["data-transitions"].split(" ")));
    expect(labelled).toEqual(new Set(transitionsOf(root).flatMap(({ id, ignored }) => (ignored ? [] : id))));
    expect(shapes.flatMap(([, attributes]) => attributes["data-state"] ?? [])).toEqual(
      statesOf(root).map(({ id }) => id),
    );
  });

  test("is given to Stately's inspector with the same states and transitions", () => {
    const copy = chartOf(createMachine(JSON.parse(JSON.stringify(configOf(root)))));
    const arrows = (chart) =>
      new Set(transitionsOf(chart).map(({ source, event, targets }) => `${source} ${eventLabel(event)} ${targets}`));
    expect(arrows(copy)).toEqual(arrows(root));
  });

  test("can be clicked into every state, each of which lights a box", () => {
    const { start, choicesAt } = simulate(root);
    const positions = new Map([[JSON.stringify(start.value), start]]);
    for (const position of positions.values()) {
      for (const { next } of choicesAt(position)) positions.set(JSON.stringify(next.value), next);
    }
    const lit = [...positions.values()].flatMap(({ value }) => leavesOf(value).map((leaf) => `${id}.${leaf}`));
    expect(Object.keys(charts[id].boxes)).toEqual(expect.arrayContaining(lit));
    const reached = new Set(
      [...positions.values()].flatMap(({ snapshot }) => activeNodes(snapshot).map(({ id }) => id)),
    );
    expect(
      statesOf(root)
        .filter(({ id }) => !reached.has(id))
        .map(({ id }) => id),
    ).toEqual([]);
  });
});

test("a simulated event reaches both regions of the session", () => {
  const { start, choicesAt } = simulate(chartOf(machines.session));
  const click = (position, event: string, guard?: string) =>
    choicesAt(position).find((choice) => choice.event === event && choice.guard === guard).next;
  const running = click(click(start, ""), "", "hasTurnToRun");
  expect(click(running, "pause").value).toEqual({ queue: "paused", work: "settling" });
});

test("the check of visualizations names what is changed, missing or left over", () => {
  const folder = mkdtempSync(join(tmpdir(), "holdfast-charts-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const run = (...flags: string[]) =>
    spawnSync(process.execPath, ["--import", "tsx", "src/inspector/build/visualizations.ts", folder, ...flags], {
      encoding: "utf8",
    });
  expect(run().status).toBe(0);
  expect(readdirSync(folder)).toHaveLength(Object.keys(machines).length + 1);

  appendFileSync(join(folder, "child.svg"), " ");
  rmSync(join(folder, "poller.svg"));
  writeFileSync(join(folder, "gone.svg"), "");
  expect(run("--check")).toMatchObject({
    status: 1,
    stderr: expect.stringContaining(": child.svg, poller.svg, gone.svg."),
  });
});

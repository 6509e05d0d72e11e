import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { isFull } from "../sample.js";

// An event that no state handles leaves no trace in the chart, so only the compiler can know of it.
test.runIf(isFull)("the models name every event of their chart's type", () => {
  const { stdout, status } = spawnSync("npx", ["tsc", "-p", "test/model/charts"], { encoding: "utf8" });
  expect({ stdout, status }).toEqual({ stdout: "", status: 0 });
});

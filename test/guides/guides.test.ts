// `npm run test:agents` follows the guides. This is what can be checked without an agent.
import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { readsAs, stepsOf } from "./steps.js";

const textIn = (folder: string) => readdirSync(folder).map((file) => readFileSync(`${folder}/${file}`, "utf8"));

test.each(readdirSync("docs/guides"))("the guide %s is in the README, and a test follows it", (file) => {
  const page = `docs/guides/${file}`;
  expect(stepsOf(page)).not.toEqual([]);
  expect(readFileSync("README.md", "utf8").includes(`(${page})`)).toBe(true);
  expect(textIn("test/agents/guides").join().includes(`follow("${page}"`)).toBe(true);
});

test("a screen may differ from its guide only in ids, times and what the guide leaves out", () => {
  const shown = "Merged docs at b5ba3a8d46 after 4s.\n…\n1 file, …";
  expect(readsAs("Merged docs at 0123456789 after 1m 2s.\nmore\n\n1  file, +1", shown)).toBe(true);
  expect(readsAs("Merged loud at 0123456789 after 4s.\n1 file, +1", shown)).toBe(false);
  expect(readsAs("Merged docs at 0123456789 after 4s.\n1 file, +1\nA warning", shown)).toBe(false);
});

import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { isFull } from "../sample.js";

test.runIf(isFull)(
  "the examples of the testing page run as they are, without a test runner",
  { timeout: 180_000 },
  async () => {
    const examples = [...readFileSync("docs/testing.md", "utf8").matchAll(/^```js\n(.*?)^```/gms)].map(
      ([, code]) => code,
    );
    expect(examples).toHaveLength(4);
    for (const example of examples) {
      const run = promisify(execFile)(process.execPath, ["--input-type=module", "-e", example]);
      expect(await run).toEqual({ stdout: "", stderr: "" });
    }
  },
);

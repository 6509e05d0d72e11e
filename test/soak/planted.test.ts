import { execFile } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";

/** Classic lifecycle faults, as edits of the compiled package, and what the generated histories should say of each. */
const FAULTS = {
  "a second cancel that kills the loop": {
    says: /cancel failed|it crashed|differs from the reference model/,
    edits: [
      [
        "actors/session/session-effects.js",
        'this.parts.log("debug", "Already stopping", { event: event.type })',
        '{ if (event.type === "cancel") throw new Error("The loop is dead."); }',
      ],
    ],
  },
  "a send that is accepted after close": {
    says: /accepted after a close/,
    edits: [["machines/session/session.js", '"refuseAsClosed"', '["enqueue", "storeAndAcknowledge"]']],
  },
  "a stale cancel that hits the next turn": {
    says: /no cancel was meant for it/,
    edits: [
      [
        "actors/session/commands.js",
        "turn: command.turn ?? (run?.turn.id === command.next ? command.next : undefined)",
        "turn: run?.turn.id",
      ],
    ],
  },
  "an acknowledgement before the commit": {
    says: /acknowledged before it was stored/,
    edits: [["actors/session/journal.js", "this.#writeFor(turn, turnWrites.accept(", "resolve?.(); $&"]],
  },
  "a queue that is stranded after a forced stop": {
    says: /it is idle while/,
    edits: [
      ["machines/session/rules.js", "const stop = context.run?.stop;", "$& context.policy.stranded = report?.forced;"],
      ["machines/session/session-setup.js", "hasTurnToRun: and([", "$&({ context }) => !context.policy.stranded, "],
    ],
  },
};

/** The same histories as `npm test` plays. */
const CHECK = `
  import { checkHistories, collisions, playHistory } from "./dist/src/testing/index.js";
  try {
    for (const history of collisions()) await playHistory(history);
    await checkHistories();
  } catch (error) {
    console.log(error.message);
  }`;

test.each(Object.keys(FAULTS))("generated histories alone catch %s", { timeout: 600_000 }, async (name) => {
  const copy = mkdtempSync(join(tmpdir(), "holdfast-planted-"));
  onTestFinished(() => rmSync(copy, { recursive: true }));
  cpSync("package.json", join(copy, "package.json"));
  // The build's bundles would not see the edits.
  await promisify(execFile)("node_modules/.bin/tsc", ["--noCheck", "--outDir", join(copy, "dist")]);
  symlinkSync(resolve("node_modules"), join(copy, "node_modules"));
  for (const [file, right, wrong] of FAULTS[name].edits) {
    const source = readFileSync(join(copy, "dist", file), "utf8");
    expect(source).toContain(right);
    writeFileSync(join(copy, "dist", file), source.replace(right, wrong));
  }
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", CHECK], { cwd: copy });
  console.log(stdout.replace(/\n {4}at .*/s, ""));
  expect(stdout).toMatch(FAULTS[name].says);
});

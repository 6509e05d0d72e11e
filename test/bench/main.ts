// `npm run bench -- [--quick | --write] [SECTION...]` prints every figure. docs/performance.md has the main ones. Linux only.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { cpus, tmpdir, totalmem } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { ACPX, installPackages } from "../agents/packages.js";

const { values, positionals } = parseArgs({
  options: { quick: { type: "boolean" }, write: { type: "boolean" } },
  allowPositionals: true,
});
if (values.quick && values.write) throw new Error("A quick run is too rough to be written down.");
if (values.quick) process.env.BENCH_QUICK = "1";

// Loaded only now, since their sizes depend on that variable.
const { markdown, NODE, withoutDetails } = await import("./section.js");
const SECTIONS = [
  (await import("./turns.js")).turns,
  (await import("./send.js")).send,
  (await import("./restart.js")).restart,
  (await import("./agents.js")).agents,
  ...(await import("./busy.js")).busySections,
  (await import("./worktree.js")).worktree,
  (await import("./sandbox.js")).sandbox,
  (await import("./growth.js")).growth,
  (await import("./chat.js")).chat,
  (await import("./band.js")).band,
  (await import("./schedules.js")).schedules,
  (await import("./workflows.js")).workflows,
  (await import("./delegation.js")).delegation,
  (await import("./interfaces.js")).interfaces,
  (await import("./jobs/section.js")).jobsSection,
  (await import("./inspector.js")).inspector,
  (await import("./terminal.js")).terminal,
  (await import("./cluster.js")).cluster,
];

const names = SECTIONS.map(({ name }) => name);
const unknown = positionals.find((name) => !names.includes(name));
if (unknown) throw new Error(`There is no section ${unknown}. Choose from: ${names.join(", ")}.`);

installPackages(["node", "mcp", "acpx"]);

process.env.BENCH_SCRATCH = mkdtempSync(join(tmpdir(), "holdfast-bench-"));
process.on("exit", () => rmSync(process.env.BENCH_SCRATCH, { recursive: true, force: true }));

const hardware = `${cpus().length} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GB`;
const node = execFileSync(NODE, ["--version"], { encoding: "utf8" }).trim();
console.log(`Measured on Linux with ${hardware}, Node ${node} and ${ACPX}${values.quick ? ", in a quick run" : ""}.`);
for (const section of SECTIONS) {
  if (positionals.length > 0 && !positionals.includes(section.name)) continue;
  const table = await section.run();
  console.log(`\n## ${section.title}\n\n${markdown(table)}`);
  if (values.write && !section.isDetail) writeDown(section, markdown(withoutDetails(table)));
}

/** Replaces the table in the part of the page that opens with the section's name, or adds such a part. */
function writeDown({ name, title }, table: string) {
  const page = fileURLToPath(new URL("../../docs/performance.md", import.meta.url));
  const parts = readFileSync(page, "utf8").split(/^(?=## )/m);
  const at = parts.findIndex((part) => part.split("\n")[2]?.startsWith(`\`${name}\``));
  if (at < 0) parts.push(`\n## ${title}\n\n\`${name}\`.\n\n${table}\n`);
  else parts[at] = parts[at].replace(/(^\|.*\n)+/m, () => `${table}\n`);
  writeFileSync(page, parts.join(""));
  execFileSync("npx", ["biome", "format", "--write", page], { stdio: "ignore" });
}

import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { PRESETS } from "../../machines/agent/presets/index.js";

export const REAL_AGENTS = ["copilot", "gemini", "claude", "codex", "opencode"] as const;
export type RealAgent = (typeof REAL_AGENTS)[number];

/** The version that is tested is the one that users are told to install. */
const advised = (name: RealAgent) => PRESETS[name].install.split(" ").at(-1);

export const ACPX = "acpx@0.19.1";

const PACKAGES = {
  copilot: [advised("copilot")],
  gemini: [advised("gemini")],
  claude: [advised("claude")],
  codex: [advised("codex"), "@openai/codex@0.177.4"],
  opencode: [advised("opencode")],
  node: [`node-linux-${process.arch}@24.24.0`],
  mcp: ["@modelcontextprotocol/server-everything@2026.8.31"],
  acpx: [ACPX],
  aiSdk: ["@mcpc-tech/acp-ai-provider@0.2.9", "@agentclientprotocol/sdk@0.14.1", "ai@6.0.357"],
  stryker: ["@stryker-mutator/core@9.6.1", "@stryker-mutator/vitest-runner@9.6.1"],
};
type Package = keyof typeof PACKAGES;

export const packageCache =
  process.env.HOLDFAST_AGENT_PACKAGES ??
  join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "holdfast-agents");

export const installed = (name: Package, path: string) => join(packageCache, name, "node_modules", path);

/** The agents named in AGENTS, such as "copilot,gemini", or else all. */
export function chosenAgents(): RealAgent[] {
  const names = process.env.AGENTS?.split(",") ?? REAL_AGENTS;
  const unknown = names.find((name) => !REAL_AGENTS.includes(name));
  if (unknown) throw new Error(`AGENTS names ${unknown}; expected some of ${REAL_AGENTS.join(", ")}.`);
  return [...names];
}

/** The agents, with Node 24 and an MCP server. */
export const install = (agents: readonly RealAgent[]) => installPackages([...agents, "node", "mcp"]);

/** Installs into the user's cache, without running any of the packages' scripts. */
export function installPackages(names: readonly Package[]): void {
  for (const name of names) {
    const folder = join(packageCache, name);
    const stamp = join(folder, "installed.txt");
    const wanted = PACKAGES[name].join(" ");
    if (existsSync(stamp) && readFileSync(stamp, "utf8") === wanted) continue;
    console.log(`Installing ${wanted} into ${folder}`);
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, "package.json"), '{ "private": true }\n');
    const flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--save-exact", "--engine-strict=false"];
    execFileSync("npm", ["install", ...flags, ...PACKAGES[name]], { cwd: folder, stdio: "inherit" });
    writeFileSync(stamp, wanted);
  }
}

// `npm run test:agents`. Arguments go to vitest; AGENTS=copilot,gemini narrows it to those agents.
import { fileURLToPath } from "node:url";
import { packHoldfast } from "./guides/package.js";
import { runIsolated } from "./isolation.js";
import { chosenAgents, install, installPackages } from "./packages.js";

const vitest = fileURLToPath(new URL("vitest.mjs", import.meta.resolve("vitest/package.json")));
const agents = chosenAgents();

install(agents);
installPackages(["acpx", "aiSdk"]);
const coversGuides = (path: string) => "test/agents/guides".startsWith(path) || path.includes("guides");
const files = process.argv.slice(2).filter((argument) => argument.startsWith("test/"));
const followsGuides = agents.includes("claude") && (files.length === 0 || files.some(coversGuides));
process.exitCode = runIsolated([process.execPath, vitest, "run", "--testTimeout=180000", ...process.argv.slice(2)], {
  SUITE: "agents",
  AGENTS: agents.join(),
  CI: process.env.CI,
  NO_COLOR: process.env.NO_COLOR,
  TRANSCRIPT: process.env.TRANSCRIPT,
  ...(followsGuides && packHoldfast()),
});

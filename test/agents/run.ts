// `npm run test:agents`. Arguments go to vitest; AGENTS=copilot,gemini narrows it to those agents.
import { fileURLToPath } from "node:url";
import { runIsolated } from "./isolation.js";
import { chosenAgents, install, installPackages } from "./packages.js";

const vitest = fileURLToPath(new URL("vitest.mjs", import.meta.resolve("vitest/package.json")));
const agents = chosenAgents();

install(agents);
installPackages(["acpx", "aiSdk"]);
process.exitCode = runIsolated([process.execPath, vitest, "run", "--testTimeout=180000", ...process.argv.slice(2)], {
  SUITE: "agents",
  AGENTS: agents.join(),
  CI: process.env.CI,
});

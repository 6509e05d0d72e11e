// `npm run test:mutation -- --mutate FILE`. Arguments go to Stryker.
import { runIsolated } from "../agents/isolation.js";
import { installed, installPackages } from "../agents/packages.js";

installPackages(["stryker"]);
const stryker = installed("stryker", "@stryker-mutator/core/bin/stryker.js");
// A mutant may choose a real agent or a platform's real address, so it gets neither a network nor the user's PATH.
const command = [process.execPath, stryker, "run", "test/mutation/stryker.config.mjs", ...process.argv.slice(2)];
process.exitCode = runIsolated(command);

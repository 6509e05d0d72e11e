// npm's `prepare` script. It is plain JavaScript, since it may run before any build tool is installed.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, realpathSync, unlinkSync } from "node:fs";
import { join, sep } from "node:path";

const { env } = process;
const here = realpathSync(".");
const npm = (...args) =>
  execFileSync(process.execPath, [env.npm_execpath, ...args, "--global=false", "--location=project"], {
    stdio: "inherit",
  });

// For a git URL, npm runs a nested `npm install` in a temporary clone, and then packs the clone. Under `--global`
// the nested install is global too: it fetches no build tools, and links the clone where the package is to go.
const isGlobal = env.npm_config_global === "true" || env.npm_config_location === "global";
const cache = env.npm_config_cache;
const isClone = Boolean(cache) && existsSync(cache) && here.startsWith(realpathSync(cache) + sep);
// Only the nested install has this variable. npm runs the script again before it packs.
const isNested = Boolean(env._PACOTE_NO_PREPARE_);
if (isGlobal && isClone) {
  if (isNested) process.exit();
  // No dependency has been unpacked there yet: `bundleDependencies` makes npm unpack this package first.
  const destination = join(env.npm_config_global_prefix, "lib", "node_modules", env.npm_package_name);
  if (existsSync(destination) && realpathSync(destination) === here) {
    unlinkSync(destination);
    mkdirSync(destination);
  }
  npm("ci", "--include=dev", "--include=optional", "--ignore-scripts", "--no-audit", "--no-fund");
}
npm("run", "build");
if (isClone && !isNested) await import("./trim.mjs");

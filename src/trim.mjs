// Removes from the libraries in `bundleDependencies` what cannot run on this machine. Only for npm's temporary clone
// of a git URL, which is packed for this one installation. A tarball from a checkout stays whole, and fits any machine.
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";

const { env, platform, arch } = process;

function keepOnly(folder, ...names) {
  for (const name of readdirSync(folder)) if (!names.includes(name)) rmSync(join(folder, name), { recursive: true });
}

// What runs of rxjs is in Holdfast's bundles. The public types name its declarations.
keepOnly("node_modules/rxjs", "package.json", "LICENSE.txt", "dist");
keepOnly("node_modules/rxjs/dist", "types");

// SQLite's driver has a binary for each platform, and the source from which any other platform compiles one.
const sqlite = "node_modules/@photostructure/sqlite";
const target = `${env.npm_config_os || platform}-${env.npm_config_cpu || arch}`;
const isPrebuilt = await import("@photostructure/sqlite").then(
  () => readdirSync(join(sqlite, "prebuilds")).includes(target),
  () => false,
);
if (isPrebuilt && !env.npm_config_build_from_source) {
  keepOnly(join(sqlite, "prebuilds"), target);
  rmSync(join(sqlite, "src"), { recursive: true, force: true });
}

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { packageCache } from "../packages.js";

export interface PackedHoldfast {
  tarball: string;
  /** A global installation of the tarball. */
  prefix: string;
  /** With these, npm can install the tarball again without a network. */
  cache: string;
  registry: string;
}

const npm = (...args: string[]) => execFileSync("npm", args, { encoding: "utf8" }).trim();

/** Packs the built checkout and installs it, while there is still a network. Returns the variable for the tests. */
export function packHoldfast() {
  const folder = mkdtempSync(join(tmpdir(), "holdfast-packed-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  const name = npm("pack", "--silent", "--ignore-scripts", "--pack-destination", folder).split("\n").at(-1);
  const [tarball, prefix, cache] = [join(folder, name), join(folder, "prefix"), join(packageCache, "npm-cache")];
  npm(
    "install",
    "-g",
    "--prefix",
    prefix,
    "--cache",
    cache,

    "--no-audit",
    "--loglevel=error",
    tarball,
  );
  const packed: PackedHoldfast = { tarball, prefix, cache, registry: npm("config", "get", "registry") };
  return { HOLDFAST_PACKED: JSON.stringify(packed) };
}

export const packedHoldfast = (): PackedHoldfast => JSON.parse(process.env.HOLDFAST_PACKED);

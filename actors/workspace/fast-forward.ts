import { rmdirSync, unlinkSync } from "node:fs";
import { dirname } from "node:path";
import { messageOf } from "../../machines/errors.js";
import { naming } from "../../machines/workspace/wording.js";
import { attempt } from "../paths.js";
import type { Checkout } from "./checkout.js";
import { fieldsOf, type GitOptions } from "./git.js";
import { bytesOf, notBySetup, readable, stampsOf } from "./setup-files.js";
import { Snapshot } from "./snapshot.js";

const FLAGS = [
  "--ff-only",
  "--quiet",
  "--no-stat",
  "--no-autostash",
  "--no-verify-signatures",
  "--no-overwrite-ignore",
];

/** Even `--quiet` reports on a slow checkout, after this many seconds. */
const WITHOUT_PROGRESS = { GIT_PROGRESS_DELAY: "86400" };

const list = async (checkout: Checkout, args: string[], options?: GitOptions) =>
  fieldsOf(await checkout.git(args, { ...options, encoding: "latin1" }));

/**
 * Moves a clean checkout and its branch from one commit to a later one. Git stops halfway where a filter fails, a
 * folder cannot be written or the branch is locked, so what it had written by then is taken back.
 */
export async function fastForward(checkout: Checkout, from: string, to: string): Promise<void> {
  const { top } = checkout.location;
  const paths = await list(checkout, ["diff-tree", "-r", "-z", "--name-only", from, to]);
  const stamps = await stampsOf(top, paths);
  try {
    await checkout.git(["merge", ...FLAGS, to], { outlivesHost: true, env: WITHOUT_PROGRESS });
  } catch (error) {
    if ((await checkout.resolve("HEAD")) !== from) throw error;
    const touched = await notBySetup(top, paths, stamps);
    const left = await takeBack(checkout, from, to, touched).catch(() => touched);
    if (left.length === 0) throw error;
    throw new Error(`${messageOf(error)}\nCheck ${naming(left.map(readable))}, which could not be put back.`);
  }
}

/** Resolves to the files that are not as before. Only a file that equals `to`'s is replaced, never a person's edit. */
async function takeBack(checkout: Checkout, from: string, to: string, touched: string[]): Promise<string[]> {
  const { top } = checkout.location;
  // This fails while another git is at work here, which may be what has written the files.
  await checkout.git(["read-tree", "--reset", from]);
  if (touched.length === 0) return [];
  const written = await Snapshot.use(checkout, { isPassing: true }, async (snapshot) => {
    await checkout.git(["read-tree", to], snapshot.options());
    const files = new Set(await list(checkout, ["ls-files", "-z"], snapshot.options()));
    for (const path of await list(checkout, ["ls-files", "-z", "--modified"], snapshot.options())) files.delete(path);
    return files;
  });
  for (const path of touched) {
    if (written.has(path)) attempt(() => unlinkSync(bytesOf(top, path)));
    // Only empty folders go.
    for (let folder = path; folder !== "."; folder = dirname(folder)) attempt(() => rmdirSync(bytesOf(top, folder)));
  }
  const input = `${touched.join("\0")}\0`;
  await checkout.tryGit(["checkout-index", "--index", "--quiet", "-z", "--stdin"], { input, encoding: "latin1" });
  const unclean = new Set(await list(checkout, ["ls-files", "-z", "--modified", "--others", "--exclude-standard"]));
  return touched.filter((path) => unclean.has(path));
}

import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import open from "open";
import { stateDirectory } from "../../actors/state-directories.js";

/** Other users can read a command's arguments, so the browser is given a private file that leads to the address. */
export async function openInBrowser(url: string): Promise<void> {
  const file = join(stateDirectory(), "inspector.html");
  rmSync(file, { force: true });
  writeFileSync(file, `<!doctype html><meta http-equiv="refresh" content="0;url=${url}">\n`, {
    mode: 0o600,
    flag: "wx",
  });
  // Where there is no browser, the address has been printed.
  await open(file).then(
    (opener) => opener.on("error", () => {}),
    () => {},
  );
}

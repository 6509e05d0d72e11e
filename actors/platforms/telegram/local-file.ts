import { open } from "node:fs/promises";
import { normalize, sep } from "node:path";
import { PlatformError } from "../../../machines/chat/port.js";

/**
 * A Bot API server that runs with `--local` answers with a path on its own disk, in a folder named after the token.
 * No other file is read, and errors leave the path out.
 */
export async function openLocalFile(
  path: string,
  token: string,
  signal: AbortSignal,
): Promise<AsyncIterable<Uint8Array>> {
  const folders = normalize(path).split(sep);
  if (!folders.includes(token) && !folders.includes(token.replaceAll(":", "~"))) {
    throw new PlatformError("rejected", "The Bot API server named a file outside this bot's folder.");
  }
  const file = await open(normalize(path)).catch((error: NodeJS.ErrnoException) => {
    const advice = "Let Holdfast read the server's directory under the same path.";
    throw new PlatformError("rejected", `The Bot API server's file cannot be read (${error.code}). ${advice}`);
  });
  return file.createReadStream({ signal });
}

import { fstatSync } from "node:fs";
import type { ContentBlock, Prompt } from "../../../machines/agent/content.js";
import { hasMention } from "../../../machines/agent/mentions.js";
import { attachmentUri } from "../../../machines/files/uri.js";
import { LARGEST_PROMPT_BODY } from "../../server/limits.js";
import { tooLarge } from "../client.js";
import { CliError, codeOf } from "../failure.js";
import { note } from "../output.js";

/** How long standard input may stay open before the wait is explained. */
const PATIENCE = 1000;

export async function filesOf(paths: string[] = []): Promise<ContentBlock[]> {
  const files: ContentBlock[] = [];
  for (const path of paths) files.push(await (await import("../../../actors/files/file-block.js")).fileBlock(path));
  return files;
}

/** The prompt of `send`. Files need no words. */
export async function promptOf(words: string[], paths: string[] = []): Promise<Prompt> {
  const files = await filesOf(paths);
  const isAllInput = words.join() === "-" || words.length + files.length === 0;
  const piped = isAllInput ? "" : await readPiped();
  // Piped text is often somebody else's. As a file, it cannot make an agent read the `@path` that it names.
  const isFile = hasMention(piped);
  if (isFile) files.unshift({ type: "resource", resource: { uri: attachmentUri("stdin.txt"), text: piped } });
  const text = isAllInput ? await readInput() : joined(words, isFile ? "" : piped);
  if (/\S/.test(text)) return files.length > 0 ? [{ type: "text", text }, ...files] : text;
  if (files.length > 0) return files;
  throw new CliError("invalid_argument", "The prompt is empty. Give it as an argument or on standard input.");
}

/** The words of a command, then a blank line and what a pipe or file holds. */
export const withInput = async (words: string[]): Promise<string> => joined(words, await readPiped());

const joined = (words: string[], piped: string) =>
  [words.join(" "), piped].filter((part) => /\S/.test(part)).join("\n\n");

/** A terminal is the person's, and a socket is what a program that starts commands leaves open for ever. */
async function readPiped(): Promise<string> {
  const input = fstatSync(0);
  return input.isFIFO() || input.isFile() ? readInput() : "";
}

/** All of standard input, whatever it is. */
export async function readInput(): Promise<string> {
  const { isTTY } = process.stdin;
  if (isTTY) note("Type the prompt, then Ctrl+D on a line of its own.");
  const explain = () => note("Waiting for the end of standard input, for the prompt. To send none, add </dev/null.");
  const waiting = isTTY ? undefined : setTimeout(explain, PATIENCE);
  const decoder = new TextDecoder("utf-8", { fatal: true });
  let text = "";
  try {
    for await (const bytes of process.stdin) {
      // Binary data and UTF-16 can be valid UTF-8, but are full of zeros.
      if (bytes.includes(0)) throw notText();
      text += decoder.decode(bytes, { stream: true });
      if (text.length > LARGEST_PROMPT_BODY) throw tooLarge();
    }
    return text + decoder.decode();
  } catch (error) {
    throw codeOf(error) === "ERR_ENCODING_INVALID_ENCODED_DATA" ? notText() : error;
  } finally {
    clearTimeout(waiting);
  }
}

const notText = () =>
  new CliError(
    "invalid_argument",
    "Standard input is not UTF-8 text, so nothing was sent. Convert other text first, as with `iconv -f UTF-16 -t UTF-8`.",
  );

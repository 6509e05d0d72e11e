import { isUtf8 } from "node:buffer";
import { createReadStream } from "node:fs";
import { basename } from "node:path";
import type { ContentBlock } from "../../machines/agent/content.js";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import { mimeTypeOf } from "../../machines/files/names.js";
import { describeSize } from "../../machines/files/size.js";
import { attachmentUri } from "../../machines/files/uri.js";

/** As base64, this fills the largest request. `limits.promptSize` applies within it. */
const LARGEST_FILE = 150_000_000;

/** Nothing for binary data. A PDF can be all ASCII, and is still no text to read. */
export function textIn(bytes: Buffer): string | undefined {
  const isText = isUtf8(bytes) && !bytes.includes(0) && bytes.toString("latin1", 0, 5) !== "%PDF-";
  return isText ? bytes.toString() : undefined;
}

/** A block for a prompt that holds the file, so that the turn does not depend on the file staying where it is. */
export async function fileBlock(path: string): Promise<ContentBlock> {
  const chunks: Buffer[] = [];
  try {
    // A stream, since a pipe has no size to look at first.
    for await (const chunk of createReadStream(path, { end: LARGEST_FILE })) chunks.push(chunk);
  } catch (cause) {
    throw new HoldfastError("invalid_argument", `The file ${path} cannot be read: ${messageOf(cause)}`, { cause });
  }
  const bytes = Buffer.concat(chunks);
  if (bytes.length > LARGEST_FILE) {
    const problem = `The file ${path} is larger than ${describeSize(LARGEST_FILE)}. Name its path in the prompt instead.`;
    throw new HoldfastError("too_large", problem);
  }
  const [name, text] = [basename(path), textIn(bytes)];
  const content = text === undefined ? { blob: bytes.toString("base64") } : { text };
  return { type: "resource", resource: { uri: attachmentUri(name), mimeType: mimeTypeOf(name), ...content } };
}

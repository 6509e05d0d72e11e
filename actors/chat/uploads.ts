import type { Address } from "../../machines/chat/inbound.js";
import { type Call, PlatformError } from "../../machines/chat/port.js";
import type { FilePayload, TextPayload } from "../../machines/chat/records.js";
import { literal } from "../../machines/chat/split.js";
import { warning } from "../../machines/chat/wording.js";
import { describeSize } from "../../machines/files/size.js";
import type { PlatformContext } from "./context.js";

/** Within the deadline of a delivery's attempt. */
export const UPLOAD_DEADLINE = 50_000;
/** The chat's later messages wait behind an upload, so one that keeps failing is given up after this long. */
export const UPLOAD_PATIENCE = 90_000;

/** Throws `rejected` for a file that cannot go to this platform. */
export async function upload(
  { adapter, core }: PlatformContext,
  to: Address,
  { sessionId, id, size, replyTo }: FilePayload,
  call: Call & { key: string },
): Promise<string | undefined> {
  const { uploadLimit = Number.POSITIVE_INFINITY } = adapter.traits;
  if (!adapter.upload) throw new PlatformError("rejected", "This platform takes no files.");
  if (size > uploadLimit) throw new PlatformError("rejected", `This platform takes ${describeSize(uploadLimit)}.`);
  const file = await (await core.sessions.get(sessionId))?.file(id);
  if (!file) throw new PlatformError("rejected", "It has been removed.");
  call.signal.throwIfAborted();
  return adapter.upload(to, { path: file.path, name: file.name, mimeType: file.mimeType, replyTo, silent: true }, call);
}

/** What the chat gets in place of a file that could not be uploaded. */
export function withoutUpload({ thread, replyTo, name, path, size }: FilePayload, cause: string): TextPayload {
  const problem = warning(`${literal(name)} (${describeSize(size)}) could not be uploaded`, cause);
  return { kind: "text", thread, replyTo, silent: true, text: `${problem}\n\nIt was kept as ${literal(path, 1000)}.` };
}

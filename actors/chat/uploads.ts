import type { Address } from "../../machines/chat/inbound.js";
import { type Call, PlatformError } from "../../machines/chat/port.js";
import type { FilePayload, TextPayload } from "../../machines/chat/records.js";
import { literal } from "../../machines/chat/split.js";
import { warning } from "../../machines/chat/wording.js";
import { describeSize } from "../../machines/files/size.js";
import type { SessionEvent } from "../../machines/session/events.js";
import type { Post } from "../store/chat-outbox.js";
import type { PlatformContext } from "./context.js";
import { type Origin, replyPost } from "./posts.js";

/** Within the deadline of a delivery's attempt. */
export const UPLOAD_DEADLINE = 50_000;
/** The chat's later messages wait behind an upload, so one that keeps failing is given up after this long. */
export const UPLOAD_PATIENCE = 90_000;
/** In one turn. An agent may look at hundreds of screenshots, which must not crowd out what its answer hands over. */
const MOST_FILES = { ofTools: 10, ofMessages: 20 };

/** Chooses the files of one turn, or of the time between two, that go to its chat. */
export class FilePosts {
  readonly #counts = { ofTools: 0, ofMessages: 0 };

  postsFor(origin: Origin, event: SessionEvent & { type: "file" }): Post[] {
    const { id, name, path, size, session, sessionId, parent } = event;
    const source = parent ? "ofTools" : "ofMessages";
    const excess = ++this.#counts[source] - MOST_FILES[source];
    const rest = `There are more files than a chat should get. ${literal(`holdfast log ${session}`)} lists them all.`;
    if (excess > 0) return excess === 1 ? [replyPost(origin, "more-files", rest, { silent: true })] : [];
    const { thread } = origin.to;
    const payload: FilePayload = { kind: "file", thread, replyTo: origin.replyTo, sessionId, id, name, path, size };
    return [{ ...replyPost(origin, `file-${id}`, ""), payload }];
  }
}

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

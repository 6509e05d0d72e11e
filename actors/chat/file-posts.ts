import type { Address } from "../../machines/chat/inbound.js";
import type { FilePayload } from "../../machines/chat/records.js";
import { literal } from "../../machines/chat/split.js";
import type { KeptFile, SessionEvent } from "../../machines/session/events.js";
import type { Post } from "../store/chat-outbox.js";
import { type Origin, replyPost, textPost } from "./posts.js";

/** In one turn. An agent may look at hundreds of screenshots, which must not crowd out what its answer hands over. */
const MOST_FILES = { ofTools: 10, ofMessages: 20 };

const tooMany = (session: string) =>
  `There are more files than a chat should get. ${literal(`holdfast log ${session}`)} lists them all.`;

const payloadOf = ({ thread }: Address, sessionId: string, { id, name, path, size }: KeptFile): FilePayload => ({
  kind: "file",
  thread,
  sessionId,
  id,
  name,
  path,
  size,
});

/** Chooses the files of one turn, or of the time between two, that go to its chat. */
export class FilePosts {
  readonly #counts = { ofTools: 0, ofMessages: 0 };

  postsFor(origin: Origin, event: SessionEvent & { type: "file" }): Post[] {
    const source = event.parent ? "ofTools" : "ofMessages";
    const excess = ++this.#counts[source] - MOST_FILES[source];
    if (excess > 1) return [];
    if (excess === 1) return [replyPost(origin, "more-files", tooMany(event.session), { silent: true })];
    const payload = { ...payloadOf(origin.to, event.sessionId, event), replyTo: origin.replyTo };
    return [{ ...replyPost(origin, `file-${event.id}`, ""), payload }];
  }
}

/** The files that go with the message under `key`. */
export function attachmentPosts(to: Address, key: string, sessionId: string, files: KeptFile[]): Post[] {
  const posts = files
    .slice(0, MOST_FILES.ofMessages)
    .map((file): Post => ({ key: `${key}:${file.id}`, chat: to.chat, payload: payloadOf(to, sessionId, file) }));
  const rest = textPost(`${key}:more-files`, to, { text: tooMany(sessionId), silent: true });
  return files.length > posts.length ? [...posts, rest] : posts;
}

import type { FilePayload } from "../../machines/chat/records.js";
import { literal } from "../../machines/chat/split.js";
import type { SessionEvent } from "../../machines/session/events.js";
import type { Post } from "../store/chat-outbox.js";
import { type Origin, replyPost } from "./posts.js";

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

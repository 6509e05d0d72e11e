import { type Reply, replyOf } from "../../machines/session/messages.js";
import { isQuestion } from "../../machines/session/question-events.js";
import { OUTPUT_ROOM } from "../heap.js";
import { Sequences } from "../sequence.js";
import { OutputReader, outputReads } from "../store/output.js";
import type { Store } from "../store/store.js";

const LONG = 1_000_000;
const longReplies = new Sequences();

export interface StoredReply {
  /** The latest run's reply. The answer is the text since the last call or question that began a paragraph. */
  reply: Reply;
  /** False if some of it was damaged, or does not fit in memory. */
  isWhole: boolean;
}

/** Lends a turn's reply to `use`. The process holds one long reply at a time, however many sessions recover at once. */
export async function withStoredReply(
  store: Store,
  session: string,
  seq: number,
  use: (reply: StoredReply) => Promise<void>,
): Promise<void> {
  const task = async () => use(await readReply(store, session, seq));
  const isLong = (await store.read(outputReads.size(session, seq))) > LONG;
  return isLong ? longReplies.run("heap", task) : task();
}

async function readReply(store: Store, session: string, seq: number): Promise<StoredReply> {
  let text = "";
  let isWhole = true;
  const calls = new Set<string>();
  const callsAt: number[] = [];
  const output = new OutputReader(store, session, seq);
  for (let events = await output.next(); events; events = await output.next()) {
    for (const event of events) {
      if (event.type === "notice" && event.code === "resumed") [text, isWhole, callsAt.length] = ["", true, 0];
      if (event.type === "notice" && event.code === "output_damaged") isWhole = false;
      if ((event.type === "tool" || isQuestion(event)) && !calls.has(event.id)) {
        calls.add(event.id);
        callsAt.push(text.length);
      }
      if (event.type !== "text") continue;
      const room = OUTPUT_ROOM - text.length;
      isWhole &&= event.text.length <= room;
      text += event.text.slice(0, room);
    }
  }
  const gapAt = callsAt.findLast((at) => at < text.length && text.slice(Math.max(0, at - 2), at + 2).includes("\n\n"));
  const answerAt = gapAt === undefined ? 0 : gapAt + text.slice(gapAt, gapAt + 3).search(/[^\n]|$/);
  return { reply: replyOf(text, answerAt), isWhole };
}

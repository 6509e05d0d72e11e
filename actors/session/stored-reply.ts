import { OUTPUT_ROOM } from "../heap.js";
import { Sequences } from "../sequence.js";
import { OutputReader, outputReads } from "../store/output.js";
import type { Store } from "../store/store.js";

const LONG = 1_000_000;
const longReplies = new Sequences();

export interface StoredReply {
  /** The text of the turn's latest run. */
  text: string;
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
  const output = new OutputReader(store, session, seq);
  for (let events = await output.next(); events; events = await output.next()) {
    for (const event of events) {
      if (event.type === "notice" && event.code === "resumed") [text, isWhole] = ["", true];
      if (event.type === "notice" && event.code === "output_damaged") isWhole = false;
      if (event.type !== "text") continue;
      const room = OUTPUT_ROOM - text.length;
      isWhole &&= event.text.length <= room;
      text += event.text.slice(0, room);
    }
  }
  return { text, isWhole };
}

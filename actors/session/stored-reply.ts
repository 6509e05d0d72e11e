import { OUTPUT_ROOM } from "../heap.js";
import { OutputReader } from "../store/output.js";
import type { Store } from "../store/store.js";

/** The text of a turn's latest run, as far as it was stored and fits in memory. */
export async function storedReply(store: Store, session: string, seq: number) {
  let text = "";
  let isWhole = true;
  for await (const { events } of new OutputReader(store, session, seq).read()) {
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

import type { TranscriptEvent } from "../../machines/session/events.js";
import type { TurnEntry } from "../session/api.js";
import { query } from "./driver.js";
import { OutputReader } from "./output.js";
import type { Store } from "./store.js";

type EventTypes = TranscriptEvent["type"][];

const SEQ_OF_ID = "(SELECT seq FROM turns WHERE session_id = ? AND id = ?)";

/** The turns in a range whose output may hold an event of these types. */
const turnsWith = (types: EventTypes, session: string, first: string, last: string) =>
  query(
    `SELECT id, seq FROM turns t WHERE session_id = ? AND seq BETWEEN ${SEQ_OF_ID} AND ${SEQ_OF_ID} AND EXISTS
     (SELECT 1 FROM output WHERE session_id = t.session_id AND seq = t.seq
      AND (${types.map(() => "events LIKE ?").join(" OR ")}))`,
    [session, session, first, session, last, ...types.map((type) => `%"type":"${type}"%`)],
    (rows) => new Map(rows.map((row) => [String(row.id), Number(row.seq)])),
  );

/** Adds what `read` finds in a turn's output to those turns of a page that have events of these types. */
export async function addFromOutput(
  store: Pick<Store, "read">,
  session: string,
  page: TurnEntry[],
  types: EventTypes,
  read: (output: OutputReader) => Promise<Partial<TurnEntry>>,
): Promise<TurnEntry[]> {
  const found = await store.read(turnsWith(types, session, page[0]?.id ?? "", page.at(-1)?.id ?? ""));
  const entries: TurnEntry[] = [];
  for (const entry of page) {
    const seq = found.get(entry.id);
    entries.push(seq === undefined ? entry : { ...entry, ...(await read(new OutputReader(store, session, seq))) });
  }
  return entries;
}

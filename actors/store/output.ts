import { z } from "zod";
import { messageOf } from "../../machines/errors.js";
import type { TranscriptEvent } from "../../machines/session/events.js";
import { MergedEvents, StoredEvent, ToolOutputs } from "../../machines/session/tool-output.js";
import { parse } from "../../machines/values.js";
import { LONGEST_JSON, MORE_HEAP } from "../heap.js";
import { query, type Row } from "./driver.js";
import type { Store } from "./store.js";

/** A page ends with the part that takes it past either of these. */
const PAGE_BYTES = 1_000_000;
const PAGE_PARTS = 500;

const Events = z.array(StoredEvent);
const unreadable = (message: string): StoredEvent[] => [{ type: "notice", code: "output_damaged", message }];

function readEvents({ events }: Row): StoredEvent[] {
  if (events === null) return unreadable(`Some stored output is too large to read. ${MORE_HEAP}`);
  try {
    return parse(Events, JSON.parse(String(events)), "output");
  } catch (error) {
    return unreadable(`Some stored output is damaged: ${messageOf(error)}`);
  }
}

const ONE_TURN = "session_id = ? AND seq = ?";

export const outputReads = {
  pageAfter: (session: string, seq: number, part: number) =>
    query(
      `SELECT part, OCTET_LENGTH(events) AS size,
       CASE WHEN OCTET_LENGTH(events) <= ${LONGEST_JSON} THEN events END AS events
       FROM output WHERE ${ONE_TURN} AND part IN (SELECT part FROM
       (SELECT part, SUM(size) OVER (ORDER BY part) - size AS ahead FROM
       (SELECT part, OCTET_LENGTH(events) AS size FROM output WHERE ${ONE_TURN} AND part > ?
       ORDER BY part LIMIT ${PAGE_PARTS}) counted) summed WHERE ahead < ${PAGE_BYTES}) ORDER BY part`,
      [session, seq, session, seq, part],
      (rows) => rows.map((row) => ({ part: Number(row.part), size: Number(row.size), events: readEvents(row) })),
    ),

  /** In bytes. */
  size: (session: string, seq: number) =>
    query(`SELECT SUM(OCTET_LENGTH(events)) AS size FROM output WHERE ${ONE_TURN}`, [session, seq], ([row]) =>
      Number(row?.size ?? 0),
    ),
};

/** Reads a turn's stored output a page at a time. */
export class OutputReader {
  /** The latest page had room to spare, so it held all that was stored at the time. */
  reachedEnd = false;
  #part = 0;
  readonly #tools = new ToolOutputs();

  constructor(
    private readonly store: Pick<Store, "read">,
    private readonly session: string,
    private readonly seq: number,
  ) {}

  /** The next page of what is stored by now, if there is more. */
  async next(): Promise<TranscriptEvent[] | undefined> {
    const page = await this.store.read(outputReads.pageAfter(this.session, this.seq, this.#part));
    const merged = new MergedEvents();
    for (const event of page.flatMap(({ events }) => events)) {
      if (event.type === "notice" && event.code === "output_damaged") this.#tools.forget();
      merged.add(this.#tools.decode(event));
    }
    this.reachedEnd = page.length < PAGE_PARTS && page.reduce((sum, { size }) => sum + size, 0) < PAGE_BYTES;
    this.#part = page.at(-1)?.part ?? this.#part;
    return page.length > 0 ? merged.take() : undefined;
  }
}

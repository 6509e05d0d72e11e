import { z } from "zod";
import { Offers } from "../../machines/agent/offers.js";
import { query, unlessDamaged, write } from "./driver.js";

/** Apart from the session's row, which is written at every turn and read for every list. */
export const OFFER_TABLES = ["CREATE TABLE offers (session_id TEXT PRIMARY KEY, offers TEXT NOT NULL)"];

/** `agent` is the name and the preset of the agent that made them. */
const StoredOffers = Offers.extend({ agent: z.string() });
export type StoredOffers = z.output<typeof StoredOffers>;

/** The agent lists them again at its next connection, so damaged ones are merely unknown. */
const readOffers = (text: unknown) => unlessDamaged(StoredOffers, text);

export const offersOf = (session: string) =>
  query("SELECT offers FROM offers WHERE session_id = ?", [session], ([row]) => row && readOffers(row.offers));

export const storeOffers = (session: string, offers: StoredOffers) =>
  write(
    "INSERT INTO offers VALUES (?, ?) ON CONFLICT (session_id) DO UPDATE SET offers = excluded.offers",
    session,
    JSON.stringify(offers),
  );

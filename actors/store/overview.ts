import { query } from "./driver.js";
import { readLastTurn } from "./last-turn.js";

const OPEN_AT_HOME = "queue <> 'closed' AND COALESCE(home, '') = ?";
const MATCHING = `FROM sessions WHERE ${OPEN_AT_HOME} AND (LOWER(name) LIKE ? ESCAPE '!' OR name LIKE ? ESCAPE '!')`;

/** What the inspector asks about the sessions of one `home`. Most have no actor, and reading every record would stall the rest. */
export const overviewReads = {
  /** How many sessions are stored in each queue state but `closed`. */
  counts: (home = "") =>
    query(`SELECT queue, COUNT(*) AS count FROM sessions WHERE ${OPEN_AT_HOME} GROUP BY queue`, [home], (rows) =>
      Object.fromEntries(rows.map((row) => [String(row.queue), Number(row.count)])),
    ),

  /** The ids of the first open sessions whose name contains `search`, by name. */
  matching: (search: string, limit: number, home = "") =>
    query(`SELECT id ${MATCHING} ORDER BY name LIMIT ?`, [home, ...patterns(search), limit], (rows) =>
      rows.map((row) => String(row.id)),
    ),

  countMatching: (search: string, home = "") =>
    query(`SELECT COUNT(*) AS count ${MATCHING}`, [home, ...patterns(search)], ([row]) => Number(row?.count)),

  /** By session with unfinished turns: how many of them wait. */
  backlogs: () =>
    query(
      `SELECT session_id, SUM(CASE WHEN state = 'queued' THEN 1 ELSE 0 END) AS queued FROM turns
       WHERE state IN ('queued', 'dispatched') GROUP BY session_id`,
      [],
      (rows) => new Map(rows.map((row) => [String(row.session_id), { queued: Number(row.queued) }])),
    ),

  names: (home: string) =>
    query(`SELECT id, name FROM sessions WHERE ${OPEN_AT_HOME}`, [home], (rows) =>
      rows.map((row) => ({ id: String(row.id), name: String(row.name) })),
    ),

  /** The sessions whose row alone may say that they need a person. The rule of `needs` decides. */
  mayNeedPerson: (home = "") =>
    query(
      `SELECT id, name, queue, last_turn, last_outcome, last_at FROM sessions WHERE ${OPEN_AT_HOME}
       AND (queue = 'blocked' OR last_outcome IN ('failed', 'interrupted'))`,
      [home],
      (rows) =>
        rows.map((row) => ({
          id: String(row.id),
          name: String(row.name),
          isBlocked: row.queue === "blocked",
          lastTurn: readLastTurn(row),
        })),
    ),
};

/** SQLite lowers only ASCII, so other letters are also tried as typed. */
const patterns = (search: string) => [search.toLowerCase(), search].map((text) => `%${text.replace(/[!%_]/g, "!$&")}%`);

import { groupsOf, type SessionRecord } from "../../machines/session/records.js";
import { query, write } from "./driver.js";
import { readSession } from "./sessions.js";

/** A group is a session's descendants, under the session's id, or the sessions that share a budget. */
export const MEMBER_TABLES = [
  // `label` is what a parent calls its child. Other rows have none.
  "CREATE TABLE members (group_id TEXT NOT NULL, session_id TEXT NOT NULL, label TEXT, PRIMARY KEY (group_id, session_id))",
  "CREATE INDEX members_session ON members (session_id)",
  "CREATE INDEX members_label ON members (group_id, label)",
];

const MEMBERS = "SELECT s.* FROM members m JOIN sessions s ON s.id = m.session_id WHERE m.group_id = ?";

export const membersOf = (group: string, { onlyOpen = false } = {}) =>
  query(`${MEMBERS} ${onlyOpen ? "AND s.queue <> 'closed' ORDER BY s.name" : ""}`, [group], (rows) =>
    rows.map(readSession),
  );

/** The open child with this label, or else the one that closed last. */
export const childOf = (parent: string, label: string) =>
  query(
    `${MEMBERS} AND m.label = ? ORDER BY s.queue = 'closed', s.queue_at DESC LIMIT 1`,
    [parent, label],
    ([row]) => row && readSession(row),
  );

/** Each with an ancestor that is still open. */
export const descendantsClosedBefore = (before: number) =>
  query(
    `SELECT a.*, m.session_id FROM sessions s JOIN members m ON m.session_id = s.id JOIN sessions a ON a.id = m.group_id
     WHERE s.queue = 'closed' AND s.queue_at < ? AND a.queue <> 'closed'`,
    [before],
    (rows) => rows.map((row) => ({ id: String(row.session_id), ancestor: readSession(row) })),
  );

export const joinGroups = (record: SessionRecord) =>
  groupsOf(record).map((group) => {
    const label = group === record.ancestors?.at(-1) ? record.label : undefined;
    return write("INSERT INTO members VALUES (?, ?, ?)", group, record.id, label ?? null);
  });

export const parentIdOf = (session: string) =>
  query("SELECT group_id FROM members WHERE session_id = ? AND label IS NOT NULL", [session], ([row]) =>
    row ? String(row.group_id) : undefined,
  );

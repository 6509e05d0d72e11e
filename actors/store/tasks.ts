import { Task } from "../../machines/delegation/task.js";
import { query, write } from "./driver.js";

/** A prompt that a session gave a descendant, until the session has read its result. */
export const TASK_TABLES = [
  `CREATE TABLE tasks (
    child_id TEXT NOT NULL, turn TEXT NOT NULL, parent_id TEXT NOT NULL, name TEXT NOT NULL, stop TEXT, report TEXT,
    PRIMARY KEY (child_id, turn))`,
  "CREATE INDEX tasks_parent ON tasks (parent_id)",
  // The session's last turn at the time when a cancel stopped the work that it waited for.
  "ALTER TABLE sessions ADD COLUMN stopped_after TEXT",
];

const ONE_TASK = "WHERE child_id = ? AND turn = ?";
/** Of a task `t` and its parent `sessions`. A task's row outlasts its report by a moment. */
const IS_AWAITED = `COALESCE(t.stop, '') <> 'withdrawn'
  AND NOT COALESCE(t.report = sessions.last_turn AND sessions.last_outcome = 'completed', FALSE)`;

export const taskReads = {
  of: (parent: string) =>
    query("SELECT * FROM tasks WHERE parent_id = ? ORDER BY turn", [parent], (rows) =>
      rows.map(({ child_id: child, turn, name, stop, report }) =>
        Task.parse({ child, turn, name, stop: stop ?? undefined, report: report ?? undefined }),
      ),
    ),

  /** The names of the children whose results the session has yet to read. */
  awaited: (parent: string) =>
    query(
      `SELECT DISTINCT s.name FROM tasks t JOIN sessions s ON s.id = t.child_id JOIN sessions ON sessions.id = t.parent_id
       WHERE t.parent_id = ? AND ${IS_AWAITED} ORDER BY s.name`,
      [parent],
      (rows) => rows.map((row) => String(row.name)),
    ),

  /** The id of the latest turn after which the session's children were stopped. */
  stoppedAfter: (parent: string) =>
    query("SELECT stopped_after FROM sessions WHERE id = ?", [parent], ([row]) => row?.stopped_after?.toString()),

  /**
   * The sessions of one home that have tasks, or that have closed before a child did. With a plain join, SQLite would
   * read every session at each start.
   */
  unsettled: (home = "") =>
    query(
      `SELECT s.id FROM tasks t CROSS JOIN sessions s WHERE s.id = t.parent_id AND COALESCE(s.home, '') = ?
       UNION SELECT m.group_id FROM members m CROSS JOIN sessions c LEFT JOIN sessions p ON p.id = m.group_id
       WHERE m.session_id = c.id AND m.label IS NOT NULL AND c.queue <> 'closed' AND c.origin = 'delegated'
       AND COALESCE(p.queue, 'closed') = 'closed' AND COALESCE(c.home, '') = ?`,
      [home, home],
      (rows) => rows.map((row) => String(row.id)),
    ),
};

export const taskWrites = {
  add: (parent: string, { child, turn, name }: Task) =>
    write("INSERT INTO tasks (child_id, turn, parent_id, name) VALUES (?, ?, ?, ?)", child, turn, parent, name),

  update: ({ child, turn, stop, report }: Task) =>
    write(`UPDATE tasks SET stop = ?, report = ? ${ONE_TASK}`, stop ?? null, report ?? null, child, turn),

  /** Goes before the withdrawal of all the session's tasks, in the same commit. */
  noteStop: (parent: string) =>
    write(
      `UPDATE sessions SET stopped_after = last_turn
       WHERE id = ? AND EXISTS (SELECT 1 FROM tasks t WHERE t.parent_id = sessions.id AND ${IS_AWAITED})`,
      parent,
    ),

  remove: ({ child, turn }: Task) => write(`DELETE FROM tasks ${ONE_TASK}`, child, turn),
};

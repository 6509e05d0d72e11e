import type { SessionRecord } from "../../machines/session/records.js";
import { query, write } from "./driver.js";

/** Finds the sessions that have a worktree. Their records hold the rest. */
export const WORKTREE_TABLES = [
  "CREATE TABLE worktrees (session_id TEXT PRIMARY KEY, path TEXT NOT NULL)",
  "CREATE INDEX worktrees_path ON worktrees (path)",
];

/** A condition on rows of `sessions`. */
export const HAS_WORKTREE = "id IN (SELECT session_id FROM worktrees)";

export const worktreeReads = {
  paths: () => query("SELECT path FROM worktrees", [], (rows) => rows.map((row) => String(row.path))),

  /** The id of the session that has it. */
  ownerOf: (path: string) =>
    query("SELECT session_id FROM worktrees WHERE path = ?", [path], ([row]) => row && String(row.session_id)),

  closedBefore: (before: number) =>
    query(`SELECT id FROM sessions WHERE queue = 'closed' AND queue_at < ? AND ${HAS_WORKTREE}`, [before], (rows) =>
      rows.map((row) => String(row.id)),
    ),
};

export const worktreeWrites = {
  index: ({ id, worktree }: SessionRecord) =>
    worktree
      ? [
          write(
            "INSERT INTO worktrees VALUES (?, ?) ON CONFLICT (session_id) DO UPDATE SET path = excluded.path",
            ...[id, worktree.path],
          ),
        ]
      : [],

  forget: (session: string) => write("DELETE FROM worktrees WHERE session_id = ?", session),
};

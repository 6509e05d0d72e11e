import { defined } from "../../machines/session/arguments.js";
import type { SessionRecord } from "../../machines/session/records.js";
import { sessionWrites } from "../store/sessions.js";
import { worktreeWrites } from "../store/worktrees.js";

/** What a new session takes over from a closed one. A worktree has one owner, so `writes` take it from the old one. */
export function successionOf(closed: SessionRecord) {
  const { id, agent, cwd, origin, home, conversation, preset, charged, overrides, keepAlive, setup } = closed;
  const worktree = closed.worktree && defined({ ...closed.worktree, kept: undefined });
  const fields = { agent, cwd, origin, home, conversation, preset, charged, overrides, keepAlive, setup, worktree };
  const writes = worktree
    ? [...sessionWrites.update({ ...closed, worktree: undefined, hadWorktree: true }), worktreeWrites.forget(id)]
    : [];
  return { fields: defined(fields), writes };
}

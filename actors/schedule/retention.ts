import { existsSync } from "node:fs";
import type { Worktree } from "../../machines/workspace/worktree.js";
import { scheduleReads, scheduleWrites } from "../store/schedules.js";
import type { Sweep } from "../store/sweeper.js";
import { removeIfUnchanged } from "../workspace/worktree.js";

const stillHoldsWork = async (worktree: Worktree | undefined) =>
  !!worktree && existsSync(worktree.path) && !(await removeIfUnchanged(worktree).catch(() => false));

/** Clears away ended runs. One whose worktree still holds changes is spared, since it is what names them. */
export const sweepRuns: Sweep = async (store, { before, now }) => {
  const expired = await store.read(scheduleReads.expiredRuns(before));
  const writes = [];
  for (const run of expired)
    writes.push(
      (await stillHoldsWork(run.worktree)) ? scheduleWrites.spareRun(run, now) : scheduleWrites.forgetRun(run),
    );
  await store.commit(...writes);
  return expired.length > 0;
};

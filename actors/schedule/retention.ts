import { scheduleReads, scheduleWrites } from "../store/schedules.js";
import type { Sweep } from "../store/sweeper.js";
import { worktreeReads } from "../store/worktrees.js";

/** Clears away ended runs. One whose worktree is still kept is spared, since it says what that work was for. */
export const sweepRuns: Sweep = async (store, { before, now }) => {
  const expired = await store.read(scheduleReads.expiredRuns(before));
  const writes = [];
  for (const run of expired) {
    const isKept = run.worktree && (await store.read(worktreeReads.ownerOf(run.worktree.path)));
    writes.push(isKept ? scheduleWrites.spareRun(run, now) : scheduleWrites.forgetRun(run));
  }
  await store.commit(...writes);
  return expired.length > 0;
};

import { sessionWrites } from "../store/sessions.js";
import type { Sweep } from "../store/sweeper.js";
import { worktreeReads } from "../store/worktrees.js";
import type { Sessions } from "./sessions.js";

/** Looks again at the worktrees of closed sessions. One that still holds work gives its session another period. */
export const sweepWorktrees =
  (sessions: () => Sessions): Sweep =>
  async (store, { before, now }) => {
    for (const id of await store.read(worktreeReads.closedBefore(before))) {
      const isKept = await (await sessions().get(id))?.command({ type: "clear" }).catch(() => true);
      if (isKept) await store.commit(sessionWrites.setQueue(id, "closed", undefined, now));
    }
    return false;
  };

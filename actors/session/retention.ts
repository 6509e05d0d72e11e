import { descendantsClosedBefore } from "../store/members.js";
import { retention } from "../store/retention.js";
import { sessionWrites } from "../store/sessions.js";
import { type Sweep, sweep } from "../store/sweeper.js";
import { budgetOf } from "./services.js";
import type { Sessions } from "./sessions.js";

const removeExpired = sweep(({ before }) => retention.expiredSessions(before), sessionWrites.remove);

/** Removes closed sessions. A budget adds up its members' records, so one that still counts gets another period. */
export const sweepSessions =
  (sessions: () => Sessions): Sweep =>
  async (store, times) => {
    const found = await store.read(descendantsClosedBefore(times.before));
    const counted = found.filter(({ ancestor }) => ancestor.record && budgetOf(sessions().services, ancestor.record));
    if (counted.length > 0)
      await store.commit(...counted.map(({ id }) => sessionWrites.setQueue(id, "closed", undefined, times.now)));
    return removeExpired(store, times);
  };

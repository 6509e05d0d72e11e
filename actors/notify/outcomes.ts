import { audit, concatMap, filter, map, merge, mergeAll, mergeMap, type Observable, startWith, take } from "rxjs";
import { promptText } from "../../machines/agent/content.js";
import { isReport } from "../../machines/delegation/turn-ids.js";
import { isNews, outcomeAlert, outcomeText } from "../../machines/notify/notice.js";
import { Sequences } from "../sequence.js";
import { turnEntry } from "../session/lookups.js";
import type { Sessions } from "../session/sessions.js";
import type { TurnKey } from "../store/notices.js";
import type { Scope } from "../supervisor/scope.js";
import type { NoticeSender } from "./notices.js";
import { persistently } from "./persistently.js";

/** How long a turn's followers have to take its outcome: as it ends, and after a start or a gap, when they reconnect. */
const GRACE = { live: 2000, afterGap: 5000 };
/** After this long, a marked prompt that its session does not have was refused. */
const ADMISSION = 600_000;

/** Tells the outcome of each turn that no client was given. The marks are stored, so a crash or a gap loses none. */
export function passOnOutcomes(scope: Scope, sessions: Sessions, sender: NoticeSender): Observable<unknown> {
  const { unwatched, gaps } = sessions.port;
  const order = new Sequences();
  const wait = (ms: number) => scope.after(ms).pipe(take(1));

  async function passOn(key: TurnKey): Promise<void> {
    const mark = await unwatched.find(key);
    if (!mark) return;
    const { sessionId, turn } = mark;
    const session = await sessions.get(sessionId);
    const entry = session && (await turnEntry(session, turn));
    if (!entry) return scope.clock.now() - mark.markedAt > ADMISSION ? unwatched.clear(mark) : undefined;
    const { outcome, acceptedAt, endedAt = acceptedAt, work } = entry;
    if (!outcome) return;
    // Of the turns in which a session reads its children's results, the last has its answer.
    const isInterim = isReport(turn) && outcome.kind === "completed" && (await session.status()).waitsFor;
    if (!outcome.continuedBy && isNews(outcome) && !isInterim) {
      const prompt = isReport(turn) ? "the results of its children" : promptText(entry.prompt);
      const ended = { session: session.name, turn, prompt, outcome, duration: endedAt - acceptedAt };
      const notice = { key: `outcome:${sessionId}:${turn}`, text: outcomeText(ended), sessionId };
      const files = work?.files.filter(({ parent }) => !parent);
      await sender.tell(notice, outcomeAlert(ended), files);
    }
    await unwatched.clear(mark, outcome.continuedBy);
    if (outcome.continuedBy) await passOn({ sessionId, turn: outcome.continuedBy });
  }

  const live = sessions.events.pipe(
    filter(({ type }) => type === "outcome"),
    // Only the key waits, and not the reply.
    map(({ sessionId, turn = "" }) => ({ sessionId, turn })),
    mergeMap((key) => wait(GRACE.live).pipe(map(() => key))),
  );
  const stored = gaps.pipe(
    startWith(undefined),
    audit(() => wait(GRACE.afterGap)),
    concatMap(() => unwatched.list()),
    mergeAll(),
  );
  return merge(live, stored).pipe(
    mergeMap((key) => persistently(scope, () => order.run(key.sessionId, () => passOn(key)))),
  );
}

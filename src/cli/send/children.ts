import type { TurnEntry } from "../../../actors/session/api.js";
import { isReport } from "../../../machines/delegation/turn-ids.js";
import type { FollowedEvent, SessionEvent } from "../../../machines/session/events.js";
import type { Outcome } from "../../../machines/session/outcome.js";
import type { SessionStatus } from "../../../machines/session/status.js";
import { call, lostDaemon, route, withQuery } from "../client.js";
import { inertLine } from "../output.js";
import { acrossRestarts, openEvents, whenBack } from "./reconnect.js";
import type { Screen } from "./screen.js";
import { type ShownTurn, showEvents, TurnView } from "./view.js";

type Flags = Parameters<typeof showEvents>[3];

const isOfChild = (event: FollowedEvent, { session }: ShownTurn): event is SessionEvent =>
  ["permission", "question", "answer"].includes(event.type) && !session.endsWith(event.sessionId);

/** As `showEvents`, for a session that may delegate. The outcome and the answer are those of its last word. */
export async function showWithChildren(
  events: AsyncIterable<SessionEvent[]>,
  view: TurnView,
  turn: ShownTurn,
  screen: Screen,
  flags: Flags,
): Promise<Outcome> {
  const first = await showEvents(events, view, screen, { ...flags, answer: false });
  const last = first.kind === "completed" ? await awaitChildren(turn, first, screen, flags) : first;
  if (flags.answer) await screen.reply(last.answer).then(() => screen.endReply());
  return last;
}

/** Asks the children's questions, and shows each turn in which the session reads their results. */
async function awaitChildren(turn: ShownTurn, first: Outcome, screen: Screen, flags: Flags): Promise<Outcome> {
  const { session } = turn;
  const say = (text: string) => screen.say(text);
  const follow = async <Event>(path: string) =>
    acrossRestarts<Event>(await whenBack(() => openEvents(path)), path, say);
  const questions = new TurnView(screen, turn, false);
  let [outcome, after, isOwed, told] = [first, turn.id, false, ""];
  try {
    for await (const events of await follow<FollowedEvent>(session)) {
      for (const event of events.filter((event) => isOfChild(event, turn))) {
        if (event.type !== "answer") say(`From ${event.session}:`);
        await questions.show([event]);
      }
      if (!events.some(({ type }) => type === "synced" || type === "state" || type === "outcome")) continue;
      // First, so that every result that it counts as read is among the turns.
      const { waitsFor, childrenStoppedAfter, state, error } = await whenBack(() =>
        call<SessionStatus>("GET", session),
      );
      const isSpent = error?.code === "budget_spent";
      const later = await whenBack(() => call<TurnEntry[]>("GET", withQuery(`${session}/turns`, { after })));
      const reports = later.filter((entry) => isReport(entry.id) && (entry.outcome || !isSpent));
      const wasStopped = [after, ...later.map(({ id }) => id)].some((id) => id === childrenStoppedAfter);
      for (const { id } of reports) {
        const view = new TurnView(screen, { ...turn, id }, !flags.json && !flags.answer);
        outcome = await showEvents(await follow(session + route`/turns/${id}`), view, screen, {
          ...flags,
          answer: false,
        });
        [after, isOwed] = [id, false];
      }
      if (!waitsFor && !isOwed && !(wasStopped && outcome.kind === "completed")) return outcome;
      if (isSpent) say(error.message);
      if (!waitsFor || isSpent || state === "closed")
        return { kind: "cancelled", reason: isSpent ? "budget" : "cancel", text: outcome.text, answer: outcome.answer };
      if (reports.length > 0) continue;
      const line = `Waiting for ${inertLine(waitsFor.slice(0, 8).join(", "))}${waitsFor.length > 8 ? " and more" : ""}.`;
      if (line !== told) say(line);
      [told, isOwed] = [line, true];
    }
    throw lostDaemon();
  } finally {
    questions.close();
  }
}

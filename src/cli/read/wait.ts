import { deferred } from "../../../actors/deferred.js";
import type { FollowedEvent, SessionEvent } from "../../../machines/session/events.js";
import type { Outcome } from "../../../machines/session/outcome.js";
import { describeOutcome } from "../../../machines/session/outcome-wording.js";
import { questionsInTree } from "../../../machines/session/questions-in-tree.js";
import { shortId } from "../../../machines/session/short-id.js";
import type { SessionStatus, SessionSummary } from "../../../machines/session/status.js";
import { call, lostDaemon, route } from "../client.js";
import { describeQuestions } from "../describe.js";
import { CliError, EXIT, exitCodeFor, ignoring } from "../failure.js";
import { inertLine, type JsonFlag, note, print } from "../output.js";
import { acrossRestarts, openEvents, whenBack } from "../send/reconnect.js";
import { onTimeout } from "../timeout.js";
import { daemonHistory, idOf } from "./history.js";

export interface WaitFlags extends JsonFlag {
  any?: boolean;
  all?: boolean;
  turn?: string;
  needs?: boolean;
  timeout?: string;
}

/** How the wait for one session ended. Without an outcome, it has had no turn, or it `needs` a person. */
interface Ending {
  session: string;
  turn?: string | undefined;
  outcome?: Outcome | undefined;
  needs?: SessionStatus["needs"];
}

/** Of several exit codes, the first in this order counts. */
const WORST_FIRST: number[] = [EXIT.failure, EXIT.cancelled, EXIT.needsPerson];

const hasWork = ({ state, queued, waitsFor }: Pick<SessionSummary, "state" | "queued" | "waitsFor">) =>
  queued > 0 || waitsFor !== undefined || state === "running" || state === "cancelling" || state === "parked";

/** Resolves with the exit code. Streams may still be open by then. */
export async function wait(names: string[], flags: WaitFlags): Promise<number> {
  if (names.length === 0 && !flags.any && !flags.all)
    throw new CliError("invalid_argument", "Name the sessions, or give --all or --any for those that have work.");
  if (flags.turn !== undefined && names.length !== 1)
    throw new CliError("invalid_argument", "--turn needs exactly one session's name.");
  const timedOut = deferred<undefined>();
  await onTimeout(flags.timeout, () => timedOut.resolve(undefined));
  const left = await sessionsNamed(names);
  if (left.size === 0) note("No session has work.");

  let isOver = false;
  const waits = [...left].map(async ([id]): Promise<number> => {
    const ending = await (flags.turn === undefined ? untilDone(id, flags) : untilTurnEnds(id, flags.turn));
    if (isOver) return EXIT.ok;
    isOver = flags.any ?? false;
    left.delete(id);
    await print(flags, ending, () => `${ending.session}: ${describeEnding(ending)}`);
    return ending.outcome ? exitCodeFor(ending.outcome) : ending.needs ? EXIT.needsPerson : EXIT.ok;
  });
  const codes = await Promise.race([
    Promise.all(flags.any && left.size > 0 ? [Promise.race(waits)] : waits),
    timedOut.promise,
  ]);
  isOver = true;
  if (codes) return WORST_FIRST.find((code) => codes.includes(code)) ?? EXIT.ok;
  note(`The time is up. The work goes on in ${[...left.values()].join(", ")}.`);
  return EXIT.timeout;
}

/** Names by id, which a rename leaves alone. */
async function sessionsNamed(names: string[]): Promise<Map<string, string>> {
  if (names.length > 0)
    return new Map(await Promise.all(names.map(async (name) => [await idOf(daemonHistory, name), name] as const)));
  // A parked session without prompts has nothing to finish.
  const busy = (await daemonHistory.sessions()).filter((it) => hasWork(it) && (it.state !== "parked" || it.queued > 0));
  return new Map(busy.map(({ id, name }) => [id, name]));
}

function describeEnding({ turn = "", outcome, needs }: Ending) {
  if (outcome) return `${describeOutcome(outcome)} (turn ${inertLine(shortId(turn))})`;
  return needs ? `needs a person (${needs})` : "nothing to wait for";
}

async function untilDone(id: string, flags: WaitFlags): Promise<Ending> {
  const status = await statusOnceDone(id, flags.needs);
  const { name: session, turn, lastTurn } = status;
  if (hasWork(status)) return { session, turn, needs: needIn(status) };
  const outcome = await lastOutcomeOf(status);
  const wasStopped = status.childrenStoppedAfter === lastTurn?.id;
  if (!wasStopped || outcome?.kind !== "completed") return { session, turn: lastTurn?.id, outcome };
  const { text, answer } = outcome;
  return { session, turn: lastTurn?.id, outcome: { kind: "cancelled", reason: "cancel", text, answer } };
}

async function untilTurnEnds(id: string, turn: string): Promise<Ending> {
  const { outcome } = await daemonHistory.turn(id, turn);
  // It only tells what holds the turn up. The turn's own stream meets any failure too.
  if (!outcome) statusOnceDone(id).catch(() => {});
  return untilEnded(id, turn);
}

const needIn = ({ needs, childQuestions: [question] = [] }: SessionStatus): Ending["needs"] =>
  needs ?? (question && ("fields" in question ? "question" : "permission"));

/** Once no turn runs or waits, and no child owes a result. Meanwhile it says what a person would have to do. */
async function statusOnceDone(id: string, stopsAtNeed = false): Promise<SessionStatus> {
  const path = route`/v1/sessions/${id}`;
  let told = "";
  for await (const events of acrossRestarts<FollowedEvent>(await openEvents(path), path, note)) {
    const latest = events.findLast((event) => event.type === "state");
    const isAtWork = !latest || (hasWork(latest) && !latest.needs && latest.state !== "paused");
    // A child's question leaves its parent's state as it is.
    if (isAtWork && !events.some(({ type }) => type === "permission" || type === "question")) continue;
    const status = await whenBack(() => call<SessionStatus>("GET", path));
    if (!hasWork(status)) return status;
    const { state } = status;
    const needs = needIn(status);
    const gist = [needs ?? state, ...questionsInTree(status).map((question) => question.id)].join();
    if ((needs || state === "paused") && gist !== told)
      note([status.explanation, ...describeQuestions(status)].join(""));
    told = gist;
    if (needs && stopsAtNeed) return status;
  }
  throw lostDaemon();
}

async function lastOutcomeOf({ id, lastTurn }: SessionStatus) {
  // Retention may have removed the turn.
  return lastTurn && (await untilEnded(id, lastTurn.id).catch(ignoring("not_found")))?.outcome;
}

async function untilEnded(id: string, turn: string): Promise<Ending> {
  const path = route`/v1/sessions/${id}/turns/${turn}`;
  for await (const events of acrossRestarts<SessionEvent>(await whenBack(() => openEvents(path)), path, note)) {
    const last = events.at(-1);
    if (last?.type === "outcome") return { session: last.session, turn: last.turn, outcome: last.outcome };
  }
  throw lostDaemon();
}

import { HoldfastError } from "../../machines/errors.js";
import { agentOptionsOf, timeoutsOf } from "../../machines/options.js";
import type { SessionInput, SessionPolicy } from "../../machines/session/context.js";
import { withReaction } from "../../machines/session/interruption.js";
import { endsWithTurn, lastsOneTurn } from "../../machines/session/lifetime.js";
import { inRunningOrder } from "../../machines/session/queue.js";
import { type LastTurn, RANK, type SessionRecord } from "../../machines/session/records.js";
import { type Recovery, recover } from "../../machines/session/recovery.js";
import { turnsOf } from "../../machines/session/rules.js";
import { readFacts, withNotedStop } from "../../machines/session/run-facts.js";
import { storeLastTurn } from "../store/last-turn.js";
import { offersOf, type StoredOffers } from "../store/offers.js";
import { type StoredSession, sessionReads, sessionWrites } from "../store/sessions.js";
import type { Journal } from "../store/store.js";
import { turnReads, turnWrites } from "../store/turns.js";
import { Failure } from "../supervisor/child.js";
import type { Scope } from "../supervisor/scope.js";
import { type Aftermath, aftermathOf } from "./interruption.js";
import { announce } from "./journal.js";
import { type Reattachment, reattachmentOf } from "./reattachment.js";
import { readFamily, type SessionServices } from "./services.js";
import { withStoredReply } from "./stored-reply.js";

const INCOMPLETE = "Its text is incomplete: some of its stored output is damaged or too large to read.";

export interface Loaded {
  input: SessionInput;
  journal: Journal;
  lastSeq: number;
  lastTurn?: LastTurn | undefined;
  offers?: StoredOffers | undefined;
  reattachment?: Reattachment | undefined;
  /** When the queue entered its stored state. */
  queueAt: number;
}

export function policyOf({ options, ownerSettings, budgets }: SessionServices, record: SessionRecord): SessionPolicy {
  const { limits, reconnect } = options();
  const timeouts = timeoutsOf(options(), record.agent);
  const { preset, resumeAfterQuota = false, run } = agentOptionsOf(options(), record.agent) ?? {};
  const declared = ownerSettings.get(record.id)?.declared;
  const spentBudget = budgets.spentFor(record);
  return {
    timeouts,
    limits,
    reconnect,
    resumeAfterQuota,
    preset,
    isInProcess: run !== undefined,
    declared,
    spentBudget,
  };
}

function openJournal(scope: Scope, { store }: SessionServices) {
  const journal = store.journal();
  // At once, so that nothing of a transition that threw is stored; and awaited, so that the next attempt sees the rest.
  scope.signal.addEventListener("abort", () => void journal.close());
  scope.defer(() => journal.close());
  return journal;
}

/** A session that has just been created has nothing to read. */
export function loadNew(scope: Scope, services: SessionServices, { record, queueAt }: StoredSession): Loaded {
  const input: SessionInput = {
    record,
    policy: policyOf(services, record),
    storedAs: "open",
    queue: [],
    block: undefined,
  };
  return { input, journal: openJournal(scope, services), lastSeq: 0, queueAt };
}

/** Reads a session from the store, and settles whatever its last actor left unfinished. `cancelled` has turns whose cancel is not stored. */
export async function load(
  scope: Scope,
  services: SessionServices,
  id: string,
  cancelled?: ReadonlySet<string>,
): Promise<Loaded> {
  const { store, feeds } = services;
  const journal = openJournal(scope, services);
  // An earlier attempt may have been given up in the middle of a slow commit, which can still land.
  await store.caughtUp();
  const row = await store.read(sessionReads.byId(id));
  if (!row?.record) {
    const cause = row?.damage ?? new HoldfastError("not_found", `The session ${id} is no longer stored.`);
    throw new Failure(cause.message, { final: true }, { cause });
  }
  services.homes().assertHere(row);
  const { record, queueAt } = row;
  await readFamily(services, record);
  // A crash, or a node that was down, may have kept an ancestor's close from reaching it.
  const above = await Promise.all(record.ancestors?.map((it) => store.read(sessionReads.byId(it))) ?? []);
  const isOrphan = above.some((ancestor) => !ancestor || ancestor.queue === "closed");
  const [stored, lastSeq] = await Promise.all([
    store.read(turnReads.unfinished(id)),
    store.read(turnReads.lastSeq(id)),
  ]);
  const survivor = services.pool.survivors?.claim(id);
  const unfinished = survivor ? withNotedStop(readFacts(survivor.facts), stored) : stored;
  const unstoredStops = unfinished.flatMap((left, index) =>
    !left.verdict && left.stop && left.stop !== Object(stored[index]).stop ? [{ seq: left.seq, stop: left.stop }] : [],
  );
  const reattachment =
    survivor &&
    (await reattachmentOf(scope, services, { record, queue: isOrphan ? "closed" : row.queue }, unfinished, survivor));
  const { earlier, unsent = [] } = reattachment ?? {};
  const running = turnsOf(earlier?.run).map((turn) => turn.id);
  const {
    queue: kept,
    held,
    ended,
  } = recover(
    record,
    unfinished
      .filter((left) => !running.includes(left.id))
      .map((left) => (unsent.includes(left.id) ? { ...left, dispatched: false } : left))
      .map((left) => (cancelled?.has(left.id) ? { ...left, stop: "cancel" } : left)),
  );
  const now = scope.clock.now();
  // A worker lives for one agent. Whatever became of that, it never runs again.
  const wasPausing = row.queue === "open" && unstoredStops.some(({ stop }) => stop === "pause");
  const isOver = isOrphan || endsWithTurn(record) || (lastsOneTurn(record) && ended.length > 0);
  const storedAs = isOver && !earlier ? "closed" : wasPausing ? "paused" : row.queue;
  const writes = [
    ...unstoredStops.map(({ seq, stop }) => turnWrites.stop(id, seq, stop)),
    ...kept
      .filter((turn) => unsent.includes(turn.id) || held.includes(turn))
      .map((turn) => turnWrites.requeue(id, turn)),
  ];
  if (storedAs !== row.queue) writes.push(sessionWrites.setQueue(id, storedAs, undefined, now));
  await journal.write(...writes);
  const source = { session: record.name, sessionId: id };
  // Steers end with the turn that they joined, which is settled last: until then, a crash begins this again.
  const interrupted = ended.filter(({ verdict }) => verdict.kind === "interrupted" && !earlier);
  const cut = interrupted.find((turn) => turn.id === record.interruption?.continuedBy) ?? interrupted[0];
  const before = { record, storedAs, lastSeq };
  const after: Aftermath = cut
    ? aftermathOf(services, before, cut.id, now)
    : { ...before, reaction: "next", writes: [] };
  const queue = after.continuation ? inRunningOrder([after.continuation, ...kept]) : kept;
  let { lastTurn } = row;
  const settle = ({ id: turn, seq, verdict }: Recovery["ended"][number]) =>
    withStoredReply(store, id, seq, async ({ reply, isWhole }) => {
      const lack = !isWhole && "message" in verdict && { message: `${verdict.message} ${INCOMPLETE}` };
      const outcome = { ...verdict, ...lack, ...reply };
      lastTurn = { id: turn, outcome: verdict.kind, at: now };
      const end = [turnWrites.end(id, seq, outcome, now), storeLastTurn(id, lastTurn)];
      await journal.write(...end, ...(turn === cut?.id ? after.writes : []));
      scope.signal.throwIfAborted();
      announce(services, { ...source, turn }, { type: "outcome", outcome });
    });
  for (const turn of ended) if (turn !== cut) await settle(turn);
  if (cut) await settle({ ...cut, verdict: withReaction(cut.verdict, after.record, after.reaction) });

  // The last actor may have stored outcomes and not announced them.
  const waiting = new Set([...running, ...queue.map((turn) => turn.id)]);
  for (const { source } of feeds.list(id).filter((feed) => !waiting.has(feed.source.turn))) {
    const outcome = (await store.read(turnReads.byId(id, source.turn)))?.outcome;
    scope.signal.throwIfAborted();
    if (outcome) announce(services, source, { type: "outcome", outcome });
  }
  const offers = await store.read(offersOf(id));
  scope.signal.throwIfAborted();
  for (const { id: turn, rank } of queue) feeds.open({ ...source, turn }, { hasOutput: rank === RANK.held });
  for (const turn of running) feeds.open({ ...source, turn }, { hasOutput: turn === running[0] });

  const retryAfter =
    row.block?.retryAfter === undefined ? undefined : Math.max(0, queueAt + row.block.retryAfter - now);
  const block = row.block && { ...row.block, retryAfter };
  const input: SessionInput = {
    // The replay counts the run's usage again.
    record: earlier ? { ...after.record, usage: earlier.usageBefore } : after.record,
    ...{ policy: policyOf(services, record), storedAs: after.storedAs, queue, block },
    ...(reattachment && { hasSurvivor: true, run: earlier?.run }),
  };
  return {
    input,
    journal,
    lastSeq: after.lastSeq,
    lastTurn,
    offers,
    reattachment,
    queueAt: block || after.storedAs !== storedAs ? now : queueAt,
  };
}

import type { Survivor } from "../../machines/agent/port.js";
import { withChosen } from "../../machines/session/choices.js";
import { endsWithTurn } from "../../machines/session/lifetime.js";
import type { QueueState, SessionRecord } from "../../machines/session/records.js";
import type { UnfinishedTurn } from "../../machines/session/recovery.js";
import { type EarlierRun, earlierRun, isSettled, readFacts, unsentTurns } from "../../machines/session/run-facts.js";
import { StoredPart } from "../../machines/session/stored-part.js";
import { OutputReader } from "../store/output.js";
import { sessionReads } from "../store/sessions.js";
import type { Scope } from "../supervisor/scope.js";
import { currentSettings, withToolServer } from "./connection.js";
import type { SessionServices } from "./services.js";

/** The agent that an earlier host left to a session, and the run that is with it. */
export interface Reattachment {
  survivor: Survivor;
  /** The ids of turns that may be stored as dispatched, although the agent has not taken them. */
  unsent: string[];
  earlier?: EarlierRun & { stored: StoredPart };
}

/** The open sessions of this node for which an agent has survived. */
export async function withSurvivors({ pool, store, homes }: SessionServices): Promise<string[]> {
  const rows = await Promise.all((pool.survivors?.sessions ?? []).map((id) => store.read(sessionReads.byId(id))));
  return rows.flatMap((row) => (row?.record && row.queue !== "closed" && row.home === homes().here ? row.id : []));
}

/** A claimed agent that does not agree with the store in everything is ended first. */
export async function reattachmentOf(
  scope: Scope,
  services: SessionServices,
  { record, queue }: { record: SessionRecord; queue: QueueState },
  unfinished: UnfinishedTurn[],
  found: Survivor,
): Promise<Reattachment | undefined> {
  const claimed = (isSettled(readFacts(found.facts), unfinished) && found.rested()) || found;
  const withdraw = scope.defer(() => claimed.end());
  const survivor: Survivor = {
    ...claimed,
    async attach(request, signal) {
      const loan = await claimed.attach(request, signal);
      withdraw();
      return loan;
    },
  };
  const { agent: agentName, cwd, conversation, chosen } = record;
  const agent = services.options().agents[agentName];
  const settings = await withToolServer(services, record, withChosen(currentSettings(services, record), chosen));
  const isOwn = agent && queue !== "closed" && conversation === claimed.conversation;
  if (isOwn && (await claimed.fits({ agentName, agent, cwd, settings }))) {
    const { isPrompting } = claimed;
    const facts = readFacts(claimed.facts);
    const unsent = unsentTurns(facts, unfinished, isPrompting);
    const isIdle =
      !isPrompting && unfinished.every((left) => !left.verdict && (!left.dispatched || unsent.includes(left.id)));
    if (isIdle && !endsWithTurn(record)) return { survivor, unsent };
    const earlier = isPrompting ? earlierRun(record, unfinished, facts, scope.clock.now()) : undefined;
    const stored = earlier && (await readStoredPart(services, record.id, earlier.run.turn.seq));
    if (earlier && stored) return { survivor, unsent, earlier: { ...earlier, stored } };
  }
  scope.log.warn({ session: record.name }, "Its agent cannot be reattached, and is ended");
  withdraw();
  await claimed.end();
  return undefined;
}

/** Nothing if some of it is damaged. */
async function readStoredPart({ store }: SessionServices, session: string, seq: number) {
  const stored = new StoredPart();
  const output = new OutputReader(store, session, seq);
  for (let events = await output.next(); events; events = await output.next()) {
    if (events.some((event) => event.type === "notice" && event.code === "output_damaged")) return undefined;
    for (const event of events) stored.add(event);
  }
  return stored;
}

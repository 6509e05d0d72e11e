import { sessionMachine } from "../../machines/session/session.js";
import {
  describeWait,
  explain,
  explainFailure,
  explainInterruption,
  explainKept,
  explainPool,
  type SessionStatus,
  type SessionView,
} from "../../machines/session/status.js";
import type { StoredOffers } from "../store/offers.js";
import type { SessionRow } from "../store/sessions.js";
import type { SessionSnapshot } from "./api.js";
import { choicesFor } from "./choices.js";
import { currentSettings } from "./connection.js";
import { policyOf } from "./load.js";
import type { Registry } from "./registry.js";
import type { SessionServices } from "./services.js";
import { viewOfRow, waitingOfRow } from "./view.js";

interface Sessions {
  services: SessionServices;
  registry: Registry;
}

/** The snapshot that a dormant session would wake into. */
export function restingSnapshot(services: SessionServices, row: SessionRow): SessionSnapshot {
  if (row.damage) throw row.damage;
  const { record, queue, block } = row;
  const counters = { generation: 0, failures: 0, repeats: 0, lastFailure: undefined };
  return sessionMachine.resolveState({
    value: { queue, work: queue === "closed" ? "closed" : "idle" },
    context: {
      record,
      policy: policyOf(services, record),
      storedAs: queue,
      queue: [],
      run: undefined,
      block,
      ...counters,
    },
  });
}

/** The live view where there is one, else what the row says. */
export function viewOf({ registry, services }: Sessions, row: SessionRow): SessionView {
  const { views, options } = services;
  const problem = row.queue === "closed" ? undefined : services.problems.get(row.name);
  const doubt = problem && {
    state: "parked" as const,
    wait: undefined,
    error: { code: problem.code, message: problem.message },
  };
  const live = views.get(row.id);
  if (live)
    return views.withNeeds({ ...live, ...registry.down(row.id, row.name), ...(live.turn === undefined && doubt) });
  const view = viewOfRow(row, row.record && policyOf(services, row.record));
  const waiting = waitingOfRow(row, view);
  const since = row.record ? row.queueAt : 0;
  const wait =
    waiting && describeWait(waiting.phase, { name: row.name, timeouts: options().timeouts, since, ...waiting });
  return views.withNeeds({ ...view, wait, ...(row.record && registry.down(row.id, row.name)), ...doubt });
}

export function statusOf(
  sessions: Sessions,
  known: SessionRow | SessionSnapshot,
  now: number,
  offers?: StoredOffers,
): SessionStatus {
  const { services } = sessions;
  const row = "context" in known ? rowOf(known) : known;
  const view = viewOf(sessions, row);
  const context = sessions.registry.live(row.id)?.context;
  const [queue = [], joined] = [context?.queue, context?.run?.joined].map((turns) => turns?.map(({ id }) => id));
  const status = {
    ...view,
    queue,
    ...(joined?.length && { joined }),
    ...poolUseOf(sessions, row.id),
    explanation: explain(view, now),
  };
  status.explanation +=
    explainFailure(view, now) + explainInterruption(view, now) + explainKept(view) + explainPool(status);
  if (!row.record) return status;
  const { conversation, chosen } = row.record;
  const { access, allowCommands, model, sandbox } = currentSettings(services, row.record);
  const agent = services.options().agents[row.agent];
  const resumeCommand = agent && conversation ? services.pool.resumeCommand(agent, conversation) : undefined;
  const remembered = row.record.remembered?.map(({ id, subject }) => ({ id, subject }));
  return {
    ...status,
    ...(remembered?.length && { remembered }),
    access,
    ...(allowCommands?.length && { allowCommands }),
    ...(sandbox && { sandbox }),
    model: chosen.model ?? model,
    choices: choicesFor(services, row.record, offers),
    resumeCommand,
  };
}

/** Read from the pool on demand: it changes at every turn of every holder, too often for each waiter's view. */
function poolUseOf(
  { registry, services }: Sessions,
  id: string,
): Pick<SessionStatus, "backgroundWork" | "poolHolders"> {
  const { pool, views } = services;
  const holders = pool.holders();
  if (holders.some(({ session, work }) => session === id && work === "background")) return { backgroundWork: true };
  if (!registry.live(id)?.connection.waitsFor) return {};
  return {
    poolHolders: holders.flatMap(({ session, work }) => {
      const name = views.get(session)?.name;
      return name ? { session: name, work } : [];
    }),
  };
}

function rowOf({ context: { record, storedAs, block } }: SessionSnapshot): SessionRow {
  return {
    id: record.id,
    name: record.name,
    agent: record.agent,
    cwd: record.cwd,
    home: record.home,
    record,
    queue: storedAs,
    block,
    queueAt: 0,
  };
}

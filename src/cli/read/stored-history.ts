import type { TurnEntry } from "../../../actors/session/api.js";
import { summaryOf, viewOfRow } from "../../../actors/session/view.js";
import { stateDirectory } from "../../../actors/state-directories.js";
import { withAnswers } from "../../../actors/store/answers.js";
import { overviewReads } from "../../../actors/store/overview.js";
import { openReader, type StoreReader } from "../../../actors/store/reader.js";
import { type SessionRow, sessionReads } from "../../../actors/store/sessions.js";
import { fullTurnId } from "../../../actors/store/short-id.js";
import { turnReads } from "../../../actors/store/turns.js";
import { withWork } from "../../../actors/store/work.js";
import { needOf } from "../../../machines/session/needs.js";
import type { SessionView } from "../../../machines/session/status.js";
import { isTable, loadConfiguration } from "../../config/file.js";
import { isRunByAgent } from "../daemon/waiting-agents.js";
import { CliError } from "../failure.js";
import { note } from "../output.js";
import type { History } from "./history-api.js";

const EMPTY: StoreReader = { read: async (query) => query.read([]) };

/** The store as the last daemon left it. `absence` is the error for whoever cannot read it. */
export function storedHistory(absence: CliError): History {
  const stateDir = stateDirectory();
  // Only the daemon knows what an agent may see.
  if (isRunByAgent(stateDir)) throw absence;
  if (isClustered(stateDir))
    throw new CliError(absence.code, `${absence.message} The sessions of a cluster are read through one of its nodes.`);
  const store = openReader(stateDir) ?? EMPTY;
  if (store !== EMPTY) note("No daemon is running, so this is what is stored. `holdfast serve` starts one.");

  const withDetails = async (session: string, page: TurnEntry[]) =>
    withWork(store, session, await withAnswers(store, session, page));
  async function viewsOf(rows: SessionRow[]) {
    const backlogs = await store.read(overviewReads.backlogs());
    return rows.map((row) => viewWithoutHost(row, backlogs.get(row.id)));
  }

  return {
    sessions: async (all) => (await viewsOf(await store.read(sessionReads.page({ all })))).map(summaryOf),
    async session(typed) {
      const name = typed.normalize();
      const row = (await store.read(sessionReads.byName(name))) ?? (await store.read(sessionReads.byId(name)));
      const [view] = await viewsOf(row ? [row] : []);
      if (view) return view;
      throw new CliError("not_found", `There is no open session named ${name}. See \`holdfast list --all\`.`);
    },
    turns: async (session, page) =>
      withDetails(session, await store.read(turnReads.page(session, { ...page, activity: true }))),
    async turn(session, given) {
      const id = await fullTurnId(store, session, given);
      const stored = await store.read(turnReads.byId(session, id));
      if (!stored) throw new CliError("not_found", `That session has no turn ${id}.`);
      if ((await store.read(turnReads.promptOf(session, id))) === undefined)
        throw new CliError("not_found", `The turn ${id} is older than the retention period.`);
      const { seq: _, ...entry } = stored;
      return (await withDetails(session, [entry]))[0] ?? entry;
    },
  };
}

function isClustered(stateDir: string) {
  try {
    const { store } = loadConfiguration(stateDir).options;
    return isTable(store) && store.url !== undefined;
  } catch (error) {
    // A broken file keeps the daemon from starting, which is just when the history is wanted.
    note((error as Error).message);
    return false;
  }
}

/** Work that no host serves is parked, as it is on a node that is down. */
function viewWithoutHost(row: SessionRow, backlog: { queued: number } | undefined): SessionView {
  const stored = viewOfRow(row, undefined);
  const state = backlog && stored.state === "idle" ? "parked" : stored.state;
  const view = { ...stored, ...backlog, state };
  return { ...view, needs: needOf(view, Date.now(), Number.POSITIVE_INFINITY) };
}

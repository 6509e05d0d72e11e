import { HoldfastError } from "../../machines/errors.js";
import { ListArguments } from "../../machines/session/arguments.js";
import type { SessionSummary } from "../../machines/session/status.js";
import { parse } from "../../machines/values.js";
import { canonical } from "../paths.js";
import { sessionReads } from "../store/sessions.js";
import type { ListOptions } from "./api.js";
import { addFamilies } from "./family.js";
import { viewOf } from "./status.js";
import { summaryOf } from "./view.js";

type Sessions = Parameters<typeof viewOf>[0] & { agentFor(name: string | undefined, session: string): string };

/** One page of sessions, from the store and from their homes. */
export async function listSessions(sessions: Sessions, options: ListOptions): Promise<SessionSummary[]> {
  const { services } = sessions;
  const page = parse(ListArguments, options, "list options");
  const rows = await services.store.read(sessionReads.page(page));
  if (rows.length === 0 && page.after !== undefined && !(await services.store.read(sessionReads.byId(page.after)))) {
    throw new HoldfastError(
      "not_found",
      `after: no session has the id ${page.after}. Give an id from the page before.`,
    );
  }
  const known = rows.map((row) => summaryOf(viewOf(sessions, row)));
  await addFamilies(services, rows, known);
  const listed = await services.homes().complete(known);
  // A declared session that could not be identified has no row, and ends the last page.
  const isLastPage = page.limit === undefined || rows.length < page.limit;
  for (const name of isLastPage && !page.worktrees ? services.problems.keys() : []) {
    const declaration = services.options().sessions[name];
    if (!declaration || (await services.store.read(sessionReads.byName(name)))) continue;
    const place = { agent: sessions.agentFor(declaration.agent, name), cwd: canonical(declaration.cwd) };
    listed.push({ id: "", name, ...place, origin: "declared", state: "parked", needs: "parked", queued: 0 });
  }
  return listed;
}

import { call, route, wholeListing, withQuery } from "../client.js";
import { CliError, codeOf } from "../failure.js";
import type { History } from "./history-api.js";

export const daemonHistory: History = {
  sessions: (all) => wholeListing("/v1/sessions", { all }),
  session: (name) => call("GET", route`/v1/sessions/${name}`),
  turns: (session, page) =>
    call(
      "GET",
      withQuery(route`/v1/sessions/${session}/turns`, { ...page, activity: true, answers: true, work: true }),
    ),
  turn: (session, id) => call("GET", route`/v1/sessions/${session}/turns/${id}`),
};

/** Asks the daemon or, where none runs, the store. It starts none. */
export async function fromHistory<Result>(ask: (history: History) => Promise<Result>): Promise<[Result, History]> {
  try {
    return [await ask(daemonHistory), daemonHistory];
  } catch (error) {
    if (codeOf(error) !== "no_daemon") throw error;
    const history = (await import("./stored-history.js")).storedHistory(error as CliError);
    return [await ask(history), history];
  }
}

/** The open session of that name, or else the one closed session that had it. */
export async function idOf(history: History, name: string): Promise<string> {
  try {
    return (await history.session(name)).id;
  } catch (error) {
    if (codeOf(error) !== "not_found") throw error;
    const ids = (await history.sessions(true)).flatMap((session) => (session.name === name ? session.id : []));
    const [id, another] = ids;
    if (!id) throw error;
    if (!another) return id;
    throw new CliError(
      "identity_ambiguous",
      `Several closed sessions were named ${name}. Give one's id: ${ids.join(", ")}`,
    );
  }
}

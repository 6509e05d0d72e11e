import type { TurnEntry } from "../../../actors/session/api.js";
import { LONGEST_PAGE } from "../../server/limits.js";
import { describeQuestions } from "../describe.js";
import { describeTurn } from "../log.js";
import { type JsonFlag, print, printPages } from "../output.js";
import { fromHistory, idOf } from "./history.js";
import type { History } from "./history-api.js";

export interface LogFlags extends JsonFlag {
  last?: number;
  turn?: string;
  follow?: boolean;
}

export async function log(name: string, flags: LogFlags): Promise<void> {
  const [session, history] = await fromHistory((history) => idOf(history, name));
  const turns = turnsOf(history, session, flags);
  if (flags.follow) return (await import("./follow-log.js")).followLog(session, turns, flags);
  await printPages(flags, turns, (page) => page.map(describeTurn).join("\n"), `${name} has no turns.`);
  if (flags.json || flags.turn !== undefined) return;
  await print(flags, await history.session(session), (view) => describeQuestions(view).join("\n"));
}

async function* turnsOf(history: History, session: string, { last, turn }: LogFlags): AsyncGenerator<TurnEntry[]> {
  if (turn !== undefined) return yield [await history.turn(session, turn)];
  if (last) return yield* await newestPages(history, session, last);
  let page = await history.turns(session, {});
  for (; page.length > 0; page = await history.turns(session, { after: page.at(-1)?.id })) yield page;
}

async function newestPages(history: History, session: string, count: number): Promise<TurnEntry[][]> {
  const found: TurnEntry[][] = [];
  for (let left = count; left > 0 && found[0]?.length !== 0; left -= found[0]?.length ?? 0) {
    const page = { newest: true, before: found[0]?.[0]?.id, limit: Math.min(left, LONGEST_PAGE) };
    found.unshift(await history.turns(session, page));
  }
  return found;
}

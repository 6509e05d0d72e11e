import { isQuestion, subjectOf } from "../../machines/session/question-events.js";
import type { AnsweredQuestion, TurnEntry } from "../session/api.js";
import { query } from "./driver.js";
import { OutputReader } from "./output.js";
import type { Store } from "./store.js";

const SEQ_OF_ID = "(SELECT seq FROM turns WHERE session_id = ? AND id = ?)";

/** The turns in a range whose output may hold an answer. */
const turnsWithAnswers = (session: string, first: string, last: string) =>
  query(
    `SELECT id, seq FROM turns t WHERE session_id = ? AND seq BETWEEN ${SEQ_OF_ID} AND ${SEQ_OF_ID} AND EXISTS
     (SELECT 1 FROM output WHERE session_id = t.session_id AND seq = t.seq AND events LIKE '%"type":"answer"%')`,
    [session, session, first, session, last],
    (rows) => new Map(rows.map((row) => [String(row.id), Number(row.seq)])),
  );

async function answersIn(output: OutputReader): Promise<AnsweredQuestion[]> {
  const subjects = new Map<string, string>();
  const answers: AnsweredQuestion[] = [];
  for (let events = await output.next(); events; events = await output.next()) {
    for (const event of events) {
      if (isQuestion(event)) subjects.set(event.id, subjectOf(event));
      if (event.type !== "answer") continue;
      const { type: _, ...answer } = event;
      answers.push({ ...answer, subject: subjects.get(event.id) ?? "" });
    }
  }
  return answers;
}

/** Adds `answers` to those turns of a page that had questions. */
export async function withAnswers(store: Store, session: string, page: TurnEntry[]): Promise<TurnEntry[]> {
  const found = await store.read(turnsWithAnswers(session, page[0]?.id ?? "", page.at(-1)?.id ?? ""));
  const entries: TurnEntry[] = [];
  for (const entry of page) {
    const seq = found.get(entry.id);
    entries.push(
      seq === undefined ? entry : { ...entry, answers: await answersIn(new OutputReader(store, session, seq)) },
    );
  }
  return entries;
}

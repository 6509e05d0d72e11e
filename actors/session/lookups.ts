import type { Session, TurnEntry } from "./api.js";

/** One turn of the history. Nothing if its prompt was never accepted, or is older than the retention period. */
export async function turnEntry(session: Session, id: string): Promise<TurnEntry | undefined> {
  if (!(await session.turn(id))) return undefined;
  const [previous] = await session.turns({ before: id, limit: 1, activity: true });
  const [entry] = await session.turns({ after: previous?.id, limit: 1, activity: true, answers: true, work: true });
  return entry?.id === id ? entry : undefined;
}

/** A replayed turn also has questions that are settled. A home that does not answer may still be asking. */
export async function mayBeOpen(session: Session, question: string): Promise<boolean> {
  const { questions, childQuestions = [], error } = await session.status();
  return error?.code === "node_down" || [...questions, ...childQuestions].some(({ id }) => id === question);
}

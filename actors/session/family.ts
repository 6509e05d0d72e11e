import { defined } from "../../machines/session/arguments.js";
import type { SessionEvent } from "../../machines/session/events.js";
import { isQuestion } from "../../machines/session/question-events.js";
import type { SessionRecord } from "../../machines/session/records.js";
import { explainChildren, type SessionStatus, type SessionSummary } from "../../machines/session/status.js";
import type { SessionRow } from "../store/sessions.js";
import { taskReads } from "../store/tasks.js";
import { currentSettings } from "./connection.js";
import type { Registry } from "./registry.js";
import { budgetOf, type SessionServices } from "./services.js";

interface Sessions {
  services: SessionServices;
  registry: Registry;
}

/** Adds to each row of a listing, in place, its parent and the children that it waits for. */
export async function addFamilies({ lineage, store }: SessionServices, rows: SessionRow[], listed: SessionSummary[]) {
  for (const [index, summary] of listed.entries()) {
    const record = rows[index]?.record;
    if (!record?.ancestors && !record?.hasDelegated) continue;
    await lineage.read(record);
    const waitsFor = record.hasDelegated ? await store.read(taskReads.awaited(record.id)) : [];
    Object.assign(summary, defined({ parent: lineage.parentOf(record)?.name }), waitsFor.length > 0 && { waitsFor });
  }
}

interface Tasks {
  waitsFor: string[];
  stoppedAfter?: string | undefined;
}

/** In this order, so that a cancel which empties `waitsFor` is never missed. */
export async function tasksOf({ store }: SessionServices, id: string): Promise<Tasks> {
  const waitsFor = await store.read(taskReads.awaited(id));
  return waitsFor.length > 0 ? { waitsFor } : { waitsFor, stoppedAfter: await store.read(taskReads.stoppedAfter(id)) };
}

/** Adds what a session has to do with others: its parent, its children and its budget. */
export function withFamily(sessions: Sessions, record: SessionRecord, status: SessionStatus, tasks?: Tasks) {
  const { waitsFor = [], stoppedAfter } = tasks ?? {};
  const { services } = sessions;
  const budget = budgetOf(services, record);
  const childQuestions = record.hasDelegated ? questionsBelow(sessions, record.id) : [];
  const family = defined({
    parent: services.lineage.parentOf(record)?.name,
    waitsFor: waitsFor.length > 0 ? waitsFor : undefined,
    childrenStoppedAfter: stoppedAfter,
    childQuestions: childQuestions.length > 0 ? childQuestions : undefined,
    delegate: currentSettings(services, record).delegate,
    budget,
    spent: budget || record.hasDelegated ? services.budgets.spentBy(record) : undefined,
  });
  return { ...status, ...family, explanation: status.explanation + explainChildren(waitsFor) };
}

/** The open questions of a session's descendants. A tree has one home, so they are all on this node. */
export function questionsBelow({ services, registry }: Sessions, id: string) {
  return services.views
    .busy()
    .filter((view) => view.questions.length > 0 && registry.live(view.id)?.context.record.ancestors?.includes(id))
    .flatMap((view) => view.questions.map((question) => ({ ...question, session: view.name, sessionId: view.id })));
}

/** Whoever follows a session also hears its descendants' questions, and so puts them where it would put its own. */
export function relayQuestion({ services, registry }: Sessions, event: SessionEvent): void {
  if (event.type !== "answer" && !isQuestion(event)) return;
  for (const id of registry.live(event.sessionId)?.context.record.ancestors ?? [])
    services.hints.publish(id, event.type === "answer" ? { type: "relayed", answer: event } : { type: "status" });
}

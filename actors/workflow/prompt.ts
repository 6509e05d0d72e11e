import type { Prompt } from "../../machines/agent/content.js";
import { NO_REPLY } from "../../machines/session/messages.js";
import type { Outcome } from "../../machines/session/outcome.js";
import { isQuestion } from "../../machines/session/question-events.js";
import { parse } from "../../machines/values.js";
import { askingAgain, askingFor, parseAnswer } from "../../machines/workflow/schema.js";
import { PromptInput, type PromptOutput } from "../../machines/workflow/steps.js";
import { deferred } from "../deferred.js";
import type { SessionSnapshot, Turn } from "../session/api.js";
import { type FinalOutcome, finalOutcome } from "../session/final-outcome.js";
import type { SessionHandle } from "../session/handle.js";
import { refuseInTime } from "../session/timely-refusal.js";
import { forever, StepFailure, type StepWork } from "./step.js";

/** The first turn's id is the step's key. */
export const turnOf = (key: string, attempt: number) => (attempt === 1 ? key : `${key}.${attempt}`);

/** Each turn has an id of its own, so sending it again after a restart only finds it. */
export async function performPrompt(work: StepWork): Promise<PromptOutput> {
  const { sessions, step, key, schema, signal } = work;
  const { text, session: name, attempts, schema: _, deadline, ...options } = parse(PromptInput, step.input, "input");
  const endsAt = work.scope.clock.now() + deadline;
  const perform = async () => {
    // A turn that an earlier actor sent needs no open session, and may have ended with a closed one.
    const known = sessions.hasOpened(name) && !signal.aborted ? undefined : await sessions.find(step, name);
    const session = known && (await known.turn(key)) ? known : undefined;
    if (!session) signal.throwIfAborted();
    // The schema says whether a further turn was sent, but an abandoned step's may be gone.
    if (session && signal.aborted) await cancelTurns(session, key, attempts);
    if (step.origin !== undefined && !schema) signal.throwIfAborted();
    const prompted = session ?? (await sessions.open(step, name, options));
    const stop = work.services.options().notify && limitQuestions(prompted, endsAt, work);
    return converse(prompted, text, attempts, work).finally(stop);
  };
  return name === undefined ? perform() : sessions.turns.run(name, perform);
}

/** Keeps the session's questions from using up the step's deadline. Returns the function that ends this. */
function limitQuestions(session: SessionHandle, endsAt: number, { scope }: StepWork): () => void {
  const over = new AbortController();
  const signal = AbortSignal.any([over.signal, scope.signal]);
  async function hear() {
    for await (const event of session.follow({ signal }))
      if (isQuestion(event)) refuseInTime(session, event.id, Math.max(0, endsAt - scope.clock.now()));
  }
  // The step's own turn meets the same failure.
  hear().catch(() => {});
  return () => over.abort();
}

async function cancelTurns(session: SessionHandle, key: string, attempts: number) {
  for (let attempt = 1; attempt <= attempts; attempt++) await (await session.turn(turnOf(key, attempt)))?.cancel();
}

async function converse(session: SessionHandle, text: Prompt, attempts: number, work: StepWork) {
  const { key, schema } = work;
  let prompt = schema ? askingFor(schema, text) : text;
  for (let attempt = 1; ; attempt++) {
    const outcome = await completed(session, prompt, turnOf(key, attempt), work);
    const output = { ...outcome, session: session.name };
    if (!schema) return output;
    const parsed = await parseAnswer(schema, outcome.answer);
    if ("value" in parsed) return { ...output, value: parsed.value };
    const message = `The agent gave no answer that fits the schema in ${attempts} ${attempts > 1 ? "turns" : "turn"}: ${parsed.problem}`;
    if (attempt === attempts) throw new StepFailure({ ...output, kind: "failed", reason: "invalid_answer", message });
    prompt = askingAgain(parsed.problem);
  }
}

async function completed(session: SessionHandle, prompt: Prompt, id: string, work: StepWork) {
  const take = async (turn: string) => ({
    turn,
    outcome: await outcomeOf(session, await session.send(prompt, { id: turn, signal: work.signal })),
  });
  let last = await take(id);
  // Under `afterInterruption = "continue"`, the session has asked its agent to carry on.
  if (last.outcome.continuedBy) last = await take(last.outcome.continuedBy);
  const { outcome } = session.mayDelegate ? await withChildren(session, last, work) : last;
  if (outcome.kind === "completed") return outcome;
  if (outcome.kind === "deferred") return forever();
  const spent = outcome.kind === "cancelled" && outcome.reason === "budget" && (await session.status()).error;
  const ofCancel = spent ? spent.message : `The turn in ${session.name} was cancelled.`;
  throw new StepFailure({ ...outcome, message: "message" in outcome ? outcome.message : ofCancel });
}

/** A step includes the work that its session delegates, and its cancel stops that too. */
async function withChildren(session: SessionHandle, own: FinalOutcome, { scope, signal }: StepWork) {
  const either = AbortSignal.any([signal, scope.signal]);
  const last = await finalOutcome(session, own, { signal: either, endsWithBudget: true });
  if (last.outcome.kind !== "deferred" || !signal.aborted) return last;
  await session.cancel();
  throw signal.reason;
}

/** A spent budget holds a waiting turn for good, which counts as stopping it. */
async function outcomeOf(session: SessionHandle, turn: Turn): Promise<Outcome> {
  const held = deferred<Outcome>();
  const watch = ({ context: { block, queue } }: SessionSnapshot) => {
    const isHeld = block?.reason === "budget_spent" && queue.some(({ id }) => id === turn.id);
    if (isHeld) held.resolve({ kind: "cancelled", reason: "budget", ...NO_REPLY });
  };
  const watching = session.actor.subscribe(watch);
  watch(session.actor.getSnapshot());
  return Promise.race([turn.outcome, held.promise]).finally(() => watching.unsubscribe());
}

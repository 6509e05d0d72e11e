import type { Prompt } from "../../machines/agent/content.js";
import type { Outcome } from "../../machines/session/outcome.js";
import { parse } from "../../machines/values.js";
import { askingAgain, askingFor, parseAnswer } from "../../machines/workflow/schema.js";
import { PromptInput, type PromptOutput } from "../../machines/workflow/steps.js";
import { deferred } from "../deferred.js";
import type { SessionSnapshot, Turn } from "../session/api.js";
import type { SessionHandle } from "../session/handle.js";
import { forever, StepFailure, type StepWork } from "./step.js";

/** The first turn's id is the step's key. */
export const turnOf = (key: string, attempt: number) => (attempt === 1 ? key : `${key}.${attempt}`);

/** Each turn has an id of its own, so sending it again after a restart only finds it. */
export async function performPrompt(work: StepWork): Promise<PromptOutput> {
  const { sessions, step, key, schema, signal } = work;
  const {
    text,
    session: name,
    attempts,
    schema: _,
    deadline: __,
    ...options
  } = parse(PromptInput, step.input, "input");
  const perform = async () => {
    const known = await sessions.find(step, name);
    const session = known && (await known.turn(key)) ? known : undefined;
    if (!session) signal.throwIfAborted();
    // The schema says whether a further turn was sent, but an abandoned step's may be gone.
    if (session && signal.aborted) await cancelTurns(session, key, attempts);
    if (step.origin !== undefined && !schema) signal.throwIfAborted();
    return converse(session ?? (await sessions.open(step, name, options)), text, attempts, work);
  };
  return name === undefined ? perform() : sessions.turns.run(name, perform);
}

async function cancelTurns(session: SessionHandle, key: string, attempts: number) {
  for (let attempt = 1; attempt <= attempts; attempt++) await (await session.turn(turnOf(key, attempt)))?.cancel();
}

async function converse(session: SessionHandle, text: Prompt, attempts: number, { key, schema, signal }: StepWork) {
  let prompt = schema ? askingFor(schema, text) : text;
  for (let attempt = 1; ; attempt++) {
    const outcome = await completed(session, prompt, turnOf(key, attempt), signal);
    const output = { ...outcome, session: session.name };
    if (!schema) return output;
    const parsed = await parseAnswer(schema, outcome.answer);
    if ("value" in parsed) return { ...output, value: parsed.value };
    const message = `The agent gave no answer that fits the schema in ${attempts} ${attempts > 1 ? "turns" : "turn"}: ${parsed.problem}`;
    if (attempt === attempts) throw new StepFailure({ ...output, kind: "failed", reason: "invalid_answer", message });
    prompt = askingAgain(parsed.problem);
  }
}

async function completed(session: SessionHandle, prompt: Prompt, id: string, signal: AbortSignal) {
  let outcome = await outcomeOf(session, await session.send(prompt, { id, signal }));
  // Under `afterInterruption = "continue"`, the session has asked its agent to carry on.
  if (outcome.continuedBy)
    outcome = await outcomeOf(session, await session.send(prompt, { id: outcome.continuedBy, signal }));
  if (outcome.kind === "completed") return outcome;
  if (outcome.kind === "deferred") return forever();
  const message = "message" in outcome ? outcome.message : `The turn in ${session.name} was cancelled.`;
  throw new StepFailure({ ...outcome, message });
}

/** A spent budget stops a turn or holds it for good, and either ends the run. */
async function outcomeOf(session: SessionHandle, turn: Turn): Promise<Outcome> {
  const held = deferred<undefined>();
  const watch = ({ context: { block, queue } }: SessionSnapshot) => {
    if (block?.reason === "budget_spent" && queue.some(({ id }) => id === turn.id)) held.resolve(undefined);
  };
  const watching = session.actor.subscribe(watch);
  watch(session.actor.getSnapshot());
  const outcome = await Promise.race([turn.outcome, held.promise]);
  watching.unsubscribe();
  if (outcome && !(outcome.kind === "cancelled" && outcome.reason === "budget")) return outcome;
  const message = (await session.status()).error?.message ?? "A budget is spent.";
  throw new StepFailure({ kind: "cancelled", reason: "budget", message });
}

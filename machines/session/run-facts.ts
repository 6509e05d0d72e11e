import { z } from "zod";
import { Usage } from "../agent/content.js";
import { shifted } from "../shifted.js";
import type { Run } from "./context.js";
import { lastsOneTurn } from "./lifetime.js";
import { Verdict } from "./outcome.js";
import type { Settlement } from "./questions.js";
import { type SessionRecord, StopReason } from "./records.js";
import type { UnfinishedTurn } from "./recovery.js";

const Asked = z.object({
  type: z.literal("asked"),
  key: z.string(),
  id: z.string(),
  since: z.number(),
  deadline: z.number(),
});
const Settled = z.object({
  type: z.literal("settled"),
  key: z.string(),
  at: z.number(),
  settlement: z.custom<Settlement>((value) => typeof Object(value).answer === "string"),
});

/** What a session keeps beside its agent's output, since a replay of that would not tell it. Part of the files' format. */
export const RunFact = z.discriminatedUnion("type", [
  z.object({ type: z.literal("dispatching"), turn: z.string() }),
  /** `usage` is the session's before the run. */
  z.object({ type: z.literal("began"), turn: z.string(), at: z.number(), usage: Usage.optional() }),
  z.object({ type: z.literal("steer"), turn: z.string(), state: z.enum(["sending", "taken", "refused"]) }),
  /** The agent is asked to stop before the store has the reason. */
  z.object({ type: z.literal("stop"), reason: StopReason }),
  z.object({ type: z.literal("failing"), verdict: Verdict }),
  /** The process must serve no further turn. */
  z.object({ type: z.literal("retired") }),
  /** The host slept, or its clock was set, after the facts before this one. */
  z.object({ type: z.literal("woke"), gap: z.number(), at: z.number() }),
  Asked,
  Settled,
]);
export type RunFact = z.output<typeof RunFact>;

/** Without `asked`, a rule answered it. */
export interface EarlierQuestion {
  asked?: z.output<typeof Asked>;
  settled?: z.output<typeof Settled>;
}

/** A run that an earlier host began. */
export interface EarlierRun {
  run: Run;
  usageBefore: Usage | undefined;
  /** How much of `timeouts.turn` it has used. */
  worked: number;
  /** By key. */
  questions: Map<string, EarlierQuestion>;
}

/** None, if any cannot be read. Their times are shifted past each sleep, which counts against no limit. */
export function readFacts(kept: unknown[]): RunFact[] {
  const facts = z.array(RunFact).safeParse(kept).data ?? [];
  for (const [index, waking] of facts.entries()) {
    if (waking.type !== "woke") continue;
    for (const fact of facts.slice(0, index)) {
      if (fact.type === "asked") fact.since = shifted(fact.since, waking.gap, waking.at);
      if (fact.type === "began" || fact.type === "settled") fact.at = shifted(fact.at, waking.gap, waking.at);
    }
  }
  return facts;
}

const beginningIn = (facts: RunFact[]) => facts.find((fact) => fact.type === "began");

/** How far each steer has come, in the order of sending. */
const steersIn = (facts: RunFact[]) =>
  new Map(facts.flatMap((fact) => (fact.type === "steer" ? [[fact.turn, fact.state] as const] : [])));

/** The turns that are stored as dispatched, although the agent has not taken them. */
export function unsentTurns(facts: RunFact[], unfinished: UnfinishedTurn[], isPrompting: boolean): string[] {
  if (!isPrompting) return facts.flatMap((fact) => (fact.type === "dispatching" ? fact.turn : []));
  const [began, steers] = [beginningIn(facts), steersIn(facts)];
  const isUntaken = (id: string) => id !== began?.turn && (steers.get(id) ?? "refused") === "refused";
  return unfinished.flatMap((left) => (!left.verdict && left.dispatched && isUntaken(left.id) ? left.id : []));
}

/** The turns, with the stop of their run that a crash kept from the store. */
export function withNotedStop(facts: RunFact[], unfinished: UnfinishedTurn[]): UnfinishedTurn[] {
  const stop = facts.findLast((fact) => fact.type === "stop")?.reason;
  const verdict = facts.find((fact) => fact.type === "failing")?.verdict;
  const [began, steers] = [beginningIn(facts), steersIn(facts)];
  return unfinished.map((left) => {
    if (left.verdict || !left.dispatched || (left.id !== began?.turn && steers.get(left.id) !== "taken")) return left;
    if (stop) return { ...left, stop };
    return verdict && !left.stop ? { id: left.id, seq: left.seq, verdict } : left;
  });
}

/** Whether the store has the end of the run that the facts tell of, and nothing was stopping that run. */
export function isSettled(facts: RunFact[], unfinished: UnfinishedTurn[]): boolean {
  const began = beginningIn(facts);
  const wasStopped = facts.some(({ type }) => type === "stop" || type === "failing" || type === "retired");
  return !!began && !wasStopped && unfinished.every(({ id }) => id !== began.turn);
}

/** The run that the facts tell of. Nothing, unless the store agrees with them and the run may go on. */
export function earlierRun(
  record: SessionRecord,
  unfinished: UnfinishedTurn[],
  facts: RunFact[],
  now: number,
): EarlierRun | undefined {
  const began = beginningIn(facts);
  const dispatched = unfinished.flatMap((left) => (!left.verdict && left.dispatched ? [left] : []));
  const own = dispatched.find(({ id }) => id === began?.turn);
  if (!began || !own) return undefined;
  const { turn, stop } = own;
  // The other reasons end the process anyway.
  const mayGoOn = !stop || stop === "cancel" || stop === "interrupt" || (stop === "pause" && !lastsOneTurn(record));
  if (!mayGoOn || facts.some(({ type }) => type === "retired")) return undefined;

  const steers = [...steersIn(facts)].flatMap(([steer, state]) =>
    dispatched.filter(({ id }) => id === steer && state === "taken"),
  );
  const questions = new Map<string, EarlierQuestion>();
  for (const fact of facts)
    if ("key" in fact) questions.set(fact.key, { ...questions.get(fact.key), [fact.type]: fact });
  let waited = 0;
  let waitedUntil = began.at;
  for (const { asked, settled } of questions.values()) {
    const until = Math.max(waitedUntil, settled?.at ?? now);
    if (asked) [waited, waitedUntil] = [waited + Math.max(0, until - Math.max(waitedUntil, asked.since)), until];
  }
  return {
    run: { turn, stop, joined: steers.map((steer) => steer.turn), cancelled: [], canSteer: false },
    usageBefore: began.usage,
    worked: Math.max(0, now - began.at - waited),
    questions,
  };
}

import { z } from "zod";
import { Usage } from "../agent/content.js";
import type { Run } from "./context.js";
import { lastsOneTurn } from "./lifetime.js";
import type { Settlement } from "./questions.js";
import { RANK, type SessionRecord } from "./records.js";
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
  /** The store has the notice which sets this run's output apart from that of the turn's earlier runs. */
  z.object({ type: z.literal("setApart") }),
  z.object({ type: z.literal("steered"), turn: z.string() }),
  z.object({ type: z.literal("stopping") }),
  /** The process must serve no further turn. */
  z.object({ type: z.literal("retired") }),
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

/** The turn that was about to be sent to an agent which has had no prompt since. */
export function unsentTurn(kept: unknown[]): string | undefined {
  return z
    .array(RunFact)
    .safeParse(kept)
    .data?.find((fact) => fact.type === "dispatching")?.turn;
}

/** Whether the store has the end of the run that the facts tell of, and nothing was stopping that run. */
export function isSettled(kept: unknown[], unfinished: UnfinishedTurn[]): boolean {
  const facts = z.array(RunFact).safeParse(kept).data ?? [];
  const began = facts.find((fact) => fact.type === "began");
  const wasStopped = facts.some(({ type }) => type === "stopping" || type === "retired");
  return !!began && !wasStopped && unfinished.every(({ id }) => id !== began.turn);
}

/** The run that the facts tell of. Nothing, unless the store agrees with them and the run may go on. */
export function earlierRun(
  record: SessionRecord,
  unfinished: UnfinishedTurn[],
  kept: unknown[],
  now: number,
): EarlierRun | undefined {
  const facts = z.array(RunFact).safeParse(kept).data ?? [];
  const has = (type: RunFact["type"]) => facts.some((fact) => fact.type === type);
  const began = facts.find((fact) => fact.type === "began");
  const dispatched = unfinished.flatMap((left) => (!left.damage && left.dispatched ? [left] : []));
  const own = dispatched.find(({ id }) => id === began?.turn);
  if (!began || !own || (own.turn.rank === RANK.held && !has("setApart"))) return undefined;
  const { turn, stop } = own;
  // The other reasons end the process anyway. Without a stored one, nobody knows why the agent was stopped.
  const mayGoOn = stop === "cancel" || stop === "interrupt" || (stop === "pause" && !lastsOneTurn(record));
  if (has("retired") || (stop ? !mayGoOn : has("stopping"))) return undefined;

  const steers = facts.flatMap((fact) =>
    fact.type === "steered" ? dispatched.filter(({ id }) => id === fact.turn) : [],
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

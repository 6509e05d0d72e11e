import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { HoldfastError } from "../../machines/errors.js";
import { heartbeatPrompt, isWatched, needsAttention, RULES_FILE } from "../../machines/schedule/heartbeat.js";
import type { Definition } from "../../machines/schedule/options.js";
import type { RunChange, RunRecord, Standing } from "../../machines/schedule/records.js";
import { isNarrower, settingsOf } from "../../machines/session/access.js";
import { covers } from "../../machines/session/allow-commands.js";
import { lastsOneTurn } from "../../machines/session/lifetime.js";
import type { SessionSummary, SessionView } from "../../machines/session/status.js";
import type { Session } from "../session/api.js";
import { turnEntry } from "../session/lookups.js";
import { isDeclared } from "../session/services.js";
import type { ScheduleServices } from "./services.js";

/** A worker gets only what its schedule grants, whatever its agent may do elsewhere. */
export const workerOverrides = ({
  access = "read-only",
  allowCommands = [],
  model,
  options,
  mcpServers,
  sandbox,
  delegate = false,
  budget,
}: Definition) => ({
  access,
  allowCommands,
  model,
  ...(options && { options }),
  mcpServers,
  ...(sandbox !== undefined && { sandbox }),
  delegate,
  ...(budget && { budget }),
});

const admits = (allowCommands: string[]) => (entry: string) => covers(allowCommands, entry);

/** Takes from a running worker what its schedule no longer grants. It gains nothing. */
export async function narrowWorker(worker: Session, definition: Definition) {
  if ((await worker.status()).error?.code === "record_damaged") return;
  const { access, allowCommands: held = [] } = settingsOf(worker.actor.getSnapshot().context.record, undefined);
  const granted = workerOverrides(definition);
  const kept = held.filter(admits(granted.allowCommands));
  const change = {
    ...(isNarrower(granted.access, access) && { access: granted.access }),
    ...(kept.length < held.length && { allowCommands: [...kept, ...granted.allowCommands.filter(admits(held))] }),
  };
  // A worker that has ended meanwhile refuses.
  if (Object.keys(change).length > 0) await worker.set(change).catch(() => {});
}

/** A declared session by its name; any other by the id that it had when the schedule was defined. */
export async function targetSession(
  { sessions }: ScheduleServices,
  schedule: string,
  name: string,
  { sessionId }: Standing,
): Promise<Session> {
  const session = await sessions.get(isDeclared(sessions.services, name) ? name : (sessionId ?? name));
  if (session && (await session.status()).state !== "closed") return session;
  throw new HoldfastError(
    "session_closed",
    `The session ${name} is closed. To prompt a new session of that name, run \`holdfast schedule play ${schedule}\`.`,
  );
}

/** A parked session is not busy: its prompt fails, and so somebody is told. */
export const skipsAsBusy = (
  { heartbeat, ifBusy = heartbeat ? "skip" : "wait" }: Definition,
  { state, queued }: SessionView,
) => ifBusy === "skip" && state !== "parked" && (state !== "idle" || queued > 0);

/** The run's turn, if its prompt was accepted. */
export async function storedTurn({ sessions }: ScheduleServices, { sessionId, turn }: RunRecord) {
  const session = sessionId && (await sessions.get(sessionId));
  return session && turn ? turnEntry(session, turn) : undefined;
}

/** Whether Holdfast stopped before the worker had an agent, as while its worktree was being prepared. */
export const wasCutOffUnsent = async (services: ScheduleServices, run: RunRecord, worker: Session) =>
  !(await worker.status()).conversation && (await storedTurn(services, run))?.outcome?.kind === "interrupted";

/** Closes a worker that has delegated, and its descendants. Resolves to their usage, or to nothing for any other run. */
export async function closeTree({ sessions }: ScheduleServices, run: RunRecord): Promise<RunChange | undefined> {
  const worker = run.target === "worker" && run.sessionId ? await sessions.get(run.sessionId) : undefined;
  if (!worker || !(await sessions.trees.usage(worker.id))) return undefined;
  await worker.as({ kind: "schedule", schedule: run.schedule }).command({ type: "close", keepsHistory: true });
  return { usage: await sessions.trees.usage(worker.id) };
}

/** Removes a worker that never got as far as a prompt, or as a conversation for it. Resolves to whether the run has no session now. */
export async function removeUnstartedWorker(services: ScheduleServices, run: RunRecord): Promise<boolean> {
  const { sessions } = services;
  const key = run.sessionId ?? run.session;
  const worker = run.target === "worker" && key ? await sessions.get(key) : undefined;
  if (!worker) return run.target === "worker";
  const status = await worker.status();
  const { conversation } = status;
  const turn = await storedTurn(services, run);
  const failedToStart = (run.outcome === "failed" || run.outcome === "timed_out") && !run.output && !conversation;
  // Its turn has what `setup` printed.
  if (turn && status.worktree?.isReady === false) return false;
  if (!lastsOneTurn(status) || (turn && !failedToStart)) return false;
  // After any other failure, the agent may have opened a conversation and not said so.
  const openedNone = !run.sessionId || run.reason === "agent_unavailable" || run.reason === "login_required";
  await worker
    .as({ kind: "schedule", schedule: run.schedule })
    .command({ type: "close", hadNoConversation: openedNone && !conversation });
  // Closing keeps a worker whose worktree holds something.
  return !status.worktree || !(await sessions.get(worker.id));
}

/** A worker's worktree, as its run records it. */
export function worktreeOf({ branch = "", worktree }: SessionSummary): RunRecord["worktree"] {
  if (!worktree) return undefined;
  const { path, holds, hasCommits = false } = worktree;
  return { path, branch, ...(holds && { kept: { holds, hasCommits } }) };
}

/** A prompt, and for a heartbeat the sessions that it looked at. This is what a prompt hook is given. */
export interface Draft {
  prompt: string;
  sessions?: (Pick<SessionView, "name" | "state" | "title" | "cwd" | "needs"> & { needsAttention: boolean })[];
}

/** What a heartbeat tells its session. Nothing if no other session needs attention. */
export async function heartbeatFor(
  { sessions }: ScheduleServices,
  { prompt, watch }: Definition,
  self: { id: string; cwd: string },
): Promise<Draft | undefined> {
  const watched = (await sessions.list()).filter(({ id, name }) => id !== self.id && isWatched(name, watch));
  const viewOf = async (summary: SessionSummary): Promise<SessionView> => {
    const mayWait = summary.id && (summary.needs || summary.state !== "idle");
    const session = mayWait ? await sessions.get(summary.id) : undefined;
    const status = await session?.status().catch(() => undefined);
    const outcome = status?.needs === "failed" && (await (await session?.turn(status.lastTurn?.id ?? ""))?.outcome);
    if (status && outcome && "message" in outcome)
      return { ...status, error: { code: outcome.kind, message: outcome.message } };
    // A declared session that cannot be identified may have no record.
    return status ?? { ...summary, questions: [], error: sessions.services.problems.get(summary.name) };
  };
  const views = await Promise.all(watched.map(viewOf));
  if (!views.some(needsAttention)) return undefined;
  const rules = await readFile(join(self.cwd, RULES_FILE), "utf8").catch((error) => {
    if (error.code !== "ENOENT") throw error;
    return undefined;
  });
  return {
    prompt: heartbeatPrompt(views, [prompt, rules], sessions.clock.now()),
    sessions: views.map((view) => {
      const { name, state, title, cwd, needs } = view;
      return { name, state, title, cwd, needs, needsAttention: needsAttention(view) };
    }),
  };
}

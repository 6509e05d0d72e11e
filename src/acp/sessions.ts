import { randomBytes } from "node:crypto";
import { basename, isAbsolute } from "node:path";
import type { SessionInfo } from "@agentclientprotocol/sdk";
import { canonical } from "../../actors/paths.js";
import type { TurnEntry } from "../../actors/session/api.js";
import type { Choices } from "../../machines/session/choices.js";
import type { SessionStatus, SessionSummary } from "../../machines/session/status.js";
import { call, route, wholeListing, withQuery } from "../cli/client.js";
import { CliError, ignoring } from "../cli/failure.js";
import { withLastingDaemon } from "./daemon.js";
import { titleOf } from "./options.js";

export interface AcpFlags {
  session?: string;
  agent?: string;
}

/** How many other sessions are asked what an agent offers. */
const SESSIONS_ASKED = 5;

const pathOf = (session: string) => route`/v1/sessions/${session}`;

export const statusOf = (session: string) => withLastingDaemon(() => call<SessionStatus>("GET", pathOf(session)));

const find = (session: string) => statusOf(session).catch(ignoring("not_found"));

/** The folder's name as far as a session's may have it, and six random hex digits. */
function nameFor(cwd: string): string {
  const words = basename(cwd)
    .normalize()
    .match(/[\p{L}\p{N}][\p{L}\p{M}\p{N}._]*/gu) ?? ["editor"];
  return `${[...words.join("-")].slice(0, 24).join("")}-${randomBytes(3).toString("hex")}`;
}

/** The session of a new thread. One that `--session` names keeps its own directory, as with `send`. */
export async function sessionForThread({ session, agent }: AcpFlags, cwd: string): Promise<SessionStatus> {
  if (!isAbsolute(cwd)) throw new CliError("invalid_argument", `cwd: expected an absolute path, not "${cwd}".`);
  const name = session ?? nameFor(cwd);
  const existing = await find(name);
  if (existing && session === undefined) return sessionForThread({ ...(agent && { agent }) }, cwd);
  if (!existing) return withLastingDaemon(() => call("PUT", pathOf(name), { agent, cwd }));
  if (agent === undefined || agent === existing.agent) return existing;
  throw new CliError("identity_conflict", `The session ${name} has the agent ${existing.agent}, not ${agent}.`);
}

/** A declared session that could not be identified has no id. */
const openSessions = async () =>
  (await withLastingDaemon(() => wholeListing<SessionSummary>("/v1/sessions"))).filter(({ id }) => id);

/** The sessions that an editor may load, the latest first. */
export async function listSessions(
  { session, agent }: AcpFlags,
  cwd: string | null | undefined,
  isDraft: (found: SessionSummary) => boolean,
): Promise<SessionInfo[]> {
  const directory = cwd && canonical(cwd);
  const isHere = (found: SessionSummary) => found.cwd === directory || found.worktree?.source === directory;
  const isWanted = (found: SessionSummary) =>
    session === undefined
      ? (!agent || found.agent === agent) && (!directory || isHere(found)) && !isDraft(found)
      : found.name === session.normalize();
  const timeOf = ({ since = 0, lastTurn }: SessionSummary) => Math.max(since, lastTurn?.at ?? 0);
  const wanted = (await openSessions()).filter(isWanted).sort((a, b) => timeOf(b) - timeOf(a));
  return wanted.map((found) => ({
    sessionId: found.id,
    // In the editor's own spelling, which it compares.
    cwd: cwd && isHere(found) ? cwd : (found.worktree?.source ?? found.cwd),
    title: titleOf(found),
    updatedAt: timeOf(found) ? new Date(timeOf(found)).toISOString() : null,
  }));
}

/** An agent lists its choices only once it is connected, and a person picks a model or a mode before the first prompt. */
export async function expectedChoices({ id, agent, cwd, choices }: SessionStatus): Promise<Choices | undefined> {
  if (choices) return undefined;
  const others = (await openSessions()).filter((other) => other.agent === agent && other.id !== id);
  const likelihood = (other: SessionSummary) => 2 * Number(other.lastTurn !== undefined) + Number(other.cwd === cwd);
  for (const other of others.sort((a, b) => likelihood(b) - likelihood(a)).slice(0, SESSIONS_ASKED)) {
    const found = (await find(other.id))?.choices;
    // Commands come from a project's files.
    if (found) return other.cwd === cwd ? found : { ...found, commands: [] };
  }
  return undefined;
}

/** Counts no further than `limit`. */
export const countTurns = async (id: string, limit: number) =>
  (await call<TurnEntry[]>("GET", withQuery(`${pathOf(id)}/turns`, { limit, newest: true, activity: true }))).length;

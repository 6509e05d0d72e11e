import { type Command, InvalidArgumentError } from "commander";
import type { TurnEntry } from "../../../actors/session/api.js";
import type { PlatformStatus } from "../../../machines/chat/status.js";
import type { SessionStatus, SessionSummary } from "../../../machines/session/status.js";
import { describeUsage, usageFigures } from "../../../machines/session/usage-wording.js";
import { describeSandbox } from "../../../machines/workspace/sandbox.js";
import { LONGEST_PAGE } from "../../server/limits.js";
import type { DaemonStatus } from "../../server/routes/daemon.js";
import { call, pages, route, withQuery } from "../client.js";
import { describeAnswering, describeQuestion } from "../describe.js";
import { CliError, codeOf } from "../failure.js";
import { describeTurn } from "../log.js";
import { inertLine, JSON_FLAG, type JsonFlag, localTime, print, printPages, table } from "../output.js";

export function readCommands(program: Command) {
  program
    .command("status [name]")
    .description("say what a session waits for, or whether the daemon answers")
    .option(...JSON_FLAG)
    .action(async (name: string | undefined, flags: JsonFlag) => {
      if (name === undefined) await printDaemon(flags);
      else await print(flags, await call<SessionStatus>("GET", route`/v1/sessions/${name}`), describeSession);
    });

  program
    .command("list")
    .description("list the sessions")
    .option("--all", "include closed sessions and finished workers, and show ids")
    .option(...JSON_FLAG)
    .action((flags: JsonFlag & { all?: boolean }) => {
      const sessions = pages<SessionSummary>("/v1/sessions", { all: flags.all });
      const describe = (page: SessionSummary[], first: boolean) => describeSessions(page, first, flags.all);
      return printPages(flags, sessions, describe, "No sessions yet. `holdfast send NAME TEXT` starts one.");
    });

  program
    .command("log <name>")
    .description("print a session's turns, oldest first")
    .option("-n, --last <count>", "only the newest turns", count)
    .option("--turn <id>", "only this turn")
    .option(...JSON_FLAG)
    .action(async (name: string, flags: LogFlags) => {
      const session = route`/v1/sessions/${await idOf(name)}`;
      const describe = (turns: TurnEntry[]) => turns.map(describeTurn).join("\n");
      await printPages(flags, turnsOf(session, flags), describe, `${name} has no turns.`);
      if (flags.json || flags.turn !== undefined) return;
      await print(flags, await call<SessionStatus>("GET", session), (status) => describeQuestions(status).join("\n"));
    });
}

const DETAILS = { activity: true, answers: true, work: true };

interface LogFlags extends JsonFlag {
  last?: number;
  turn?: string;
}

function count(text: string) {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Expected a whole number above zero.");
}

/** The open session of that name, or else the one closed session that had it. */
async function idOf(name: string): Promise<string> {
  try {
    return (await call<SessionStatus>("GET", route`/v1/sessions/${name}`)).id;
  } catch (error) {
    if (codeOf(error) !== "not_found") throw error;
    const ids: string[] = [];
    for await (const page of pages<SessionSummary>("/v1/sessions", { all: true })) {
      ids.push(...page.filter((session) => session.name === name).map(({ id }) => id));
    }
    const [id, another] = ids;
    if (!id) throw error;
    if (!another) return id;
    throw new CliError(
      "identity_ambiguous",
      `Several closed sessions were named ${name}. Give one's id: ${ids.join(", ")}`,
    );
  }
}

async function* turnsOf(session: string, { last, turn }: LogFlags): AsyncGenerator<TurnEntry[]> {
  const path = `${session}/turns`;
  if (turn !== undefined) yield [await call("GET", path + route`/${turn}`)];
  else if (last) yield* await newestPages(path, last);
  else yield* pages(path, DETAILS);
}

async function newestPages(path: string, count: number): Promise<TurnEntry[][]> {
  const found: TurnEntry[][] = [];
  for (let left = count; left > 0 && found[0]?.length !== 0; left -= found[0]?.length ?? 0) {
    const query = {
      ...DETAILS,
      newest: true,
      before: found[0]?.[0]?.id,
      limit: Math.min(left, LONGEST_PAGE),
    };
    found.unshift(await call("GET", withQuery(path, query)));
  }
  return found;
}

async function printDaemon(flags: JsonFlag) {
  const daemon = await call<DaemonStatus>("GET", "/v1/daemon");
  const platforms = flags.json ? [] : await call<PlatformStatus[]>("GET", "/v1/platforms");
  await print(flags, daemon, ({ version, pid, startedAt, stateDir }) =>
    [
      `Holdfast ${version} has served ${stateDir} since ${localTime(startedAt)}, as process ${pid}.`,
      ...platforms.map(({ explanation }) => explanation),
    ].join("\n"),
  );
}

const describeQuestions = ({ name, questions }: SessionStatus) =>
  questions.map((question) => `\nIt asks: ${describeQuestion(question)}\n${describeAnswering(name, question)}`);

function describeRemembered({ name, remembered }: SessionStatus) {
  if (!remembered) return [];
  const entries = remembered.map(({ id, subject }) => `  ${id}  ${inertLine(subject)}`);
  return [`\nAllowed for this session, until \`holdfast forget ${name} [ID]\`:`, ...entries];
}

function describeSession(status: SessionStatus) {
  const { agent, cwd, origin, title, access, model, conversation, turn, resumeCommand } = status;
  const chosen =
    status.choices?.options.filter(({ category }) => category === "mode" || category === "thought_level") ?? [];
  const facts = {
    title,
    agent,
    node: status.node,
    directory: cwd,
    branch: status.branch,
    source: status.worktree?.source,
    origin,
    access,
    sandbox: status.sandbox && describeSandbox(status.sandbox),
    model: status.choices?.model ?? model,
    ...Object.fromEntries(chosen.map(({ id, current }) => [id, current])),
    usage: describeUsage(status.usage),
    conversation,
    turn,
    resume: resumeCommand,
  };
  const questions = [...describeRemembered(status), ...describeQuestions(status)];
  const known = Object.entries(facts).filter(([, value]) => value);
  return [status.explanation, table(known.map(([label, value]) => [`  ${label}`, value])), ...questions].join("\n");
}

const describeState = ({ state, interrupted }: SessionSummary) => (interrupted ? `${state} (interrupted)` : state);

function describeSessions(sessions: SessionSummary[], first: boolean, withIds = false) {
  const node = sessions.some(({ node }) => node) ? (["node"] as const) : [];
  const figures = ["tokens", "cost", "context"] as const;
  const columns = [
    "name",
    "state",
    "queued",
    "agent",
    "origin",
    ...node,
    ...figures,
    ...(withIds ? (["id"] as const) : []),
    "cwd",
  ] as const;
  const rows = sessions
    .map((session) => ({ ...session, state: describeState(session), ...usageFigures(session.usage) }))
    .map((row) => columns.map((column) => row[column]));
  const heading = columns.map((column) => (column === "cwd" ? "DIRECTORY" : column.toUpperCase()));
  return table(first ? [heading, ...rows] : rows);
}

import { type Command, Option } from "commander";
import type { PlatformStatus } from "../../../machines/chat/status.js";
import { shortId } from "../../../machines/session/short-id.js";
import type { SessionStatus } from "../../../machines/session/status.js";
import { describeUsage } from "../../../machines/session/usage-wording.js";
import { describeSandbox } from "../../../machines/workspace/sandbox-wording.js";
import type { DaemonStatus } from "../../server/routes/daemon.js";
import { call, route } from "../client.js";
import { describeQuestions } from "../describe.js";
import { complain } from "../failure.js";
import { inertLine, JSON_FLAG, type JsonFlag, localTime, print, table } from "../output.js";
import type { ListFlags } from "../read/list.js";
import type { LogFlags } from "../read/log.js";
import type { WaitFlags } from "../read/wait.js";
import { numberLike } from "./flags.js";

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
    .description("list the sessions, those that need a person first")
    .option("--all", "include closed sessions and finished workers, and show ids")
    .option(...JSON_FLAG)
    .action(async (flags: ListFlags) => (await import("../read/list.js")).list(flags));

  program
    .command("log <name>")
    .description("print a session's turns, oldest first")
    .option("-n, --last <count>", "only the newest turns", numberLike(/^[1-9]\d*$/, "a whole number above zero"))
    .option("--turn <id>", "only this turn")
    .option("-f, --follow", "then go on with each turn as it runs")
    .option(...JSON_FLAG)
    .action(async (name: string, flags: LogFlags) => (await import("../read/log.js")).log(name, flags));

  program
    .command("wait [names...]")
    .description("wait until sessions have finished their work, and say how it ended")
    .option("--all", "for all of them, which is the default; without names, for every session that has work")
    .addOption(new Option("--any", "only for the first to finish").conflicts("all"))
    .option("--turn <id>", "for this turn of one session")
    .addOption(
      new Option("--needs", "also stop waiting for a session that needs a person, and exit 4").conflicts("turn"),
    )
    .option("--timeout <duration>", "give up after this long, such as 10m, and exit 124")
    .option("--json", "print a line of JSON for each session")
    .action(async (names: string[], flags: WaitFlags) => {
      const code = await (await import("../read/wait.js")).wait(names, flags).catch(complain);
      // The streams of the other sessions are still open.
      process.stdout.write("", () => process.exit(code));
    });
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

function describeRemembered({ name, remembered }: SessionStatus) {
  if (!remembered) return [];
  const entries = remembered.map(({ id, subject }) => `  ${id}  ${inertLine(subject)}`);
  return [`\nAllowed for this session, until \`holdfast forget ${name} [ID]\`:`, ...entries];
}

/** With its descendants. */
function describeSpending({ spent, budget = {} }: SessionStatus) {
  const of = (limit: number | undefined) => (limit === undefined ? "" : ` of ${limit}`);
  const cost = spent?.cost || budget.cost ? `, a cost of ${Number(spent?.cost.toFixed(4))}${of(budget.cost)}` : "";
  return spent && `${spent.tokens}${of(budget.tokens)} tokens${cost}`;
}

function describeSession(status: SessionStatus) {
  const { agent, cwd, origin, title, access, model, conversation, turn, lastTurn, resumeCommand } = status;
  const chosen =
    status.choices?.options.filter(({ category }) => category === "mode" || category === "thought_level") ?? [];
  const facts = {
    needs: status.needs,
    title,
    agent,
    node: status.node,
    directory: cwd,
    branch: status.branch,
    source: status.worktree?.source,
    origin,
    access,
    commands: status.allowCommands?.join(", "),
    parent: status.parent,
    delegate: status.delegate && `depth ${status.delegate.depth}, ${status.delegate.width} children at once`,
    spent: describeSpending(status),
    sandbox: status.sandbox && describeSandbox(status.sandbox),
    model: status.choices?.model ?? model,
    ...Object.fromEntries(chosen.map(({ id, current }) => [id, current])),
    usage: describeUsage(status.usage),
    conversation,
    turn: turn && shortId(turn),
    "last turn": lastTurn && `${shortId(lastTurn.id)}, ${lastTurn.outcome}`,
    resume: resumeCommand,
  };
  const questions = [...describeRemembered(status), ...describeQuestions(status)];
  const known = Object.entries(facts).filter(([, value]) => value);
  return [status.explanation, table(known.map(([label, value]) => [`  ${label}`, value])), ...questions].join("\n");
}

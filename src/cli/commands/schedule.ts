import { resolve } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import type { ScheduledRun, ScheduleStatus } from "../../../actors/schedule/api.js";
import { LARGEST_BODY } from "../../server/limits.js";
import { call, pages, route, withQuery } from "../client.js";
import { CliError, EXIT } from "../failure.js";
import { type JsonFlag, note, print, printPages } from "../output.js";
import { withInput } from "../send/input.js";
import { breathe, whenBack, withDaemon } from "../send/reconnect.js";
import { jsonCommandsOf, numberLike, repeated } from "./flags.js";
import { BUDGET_FLAG } from "./set.js";

const words = () => import("./schedule-words.js");

const SIGNALS = {
  pause: "hold its trigger; a run that is under way goes on",
  play: "lift a pause, and forget its failures",
};

/** The rest are a schedule's options under their own names. */
interface AddFlags extends JsonFlag {
  cwd?: string;
  session?: string;
  input?: string;
  allowCommand?: string[];
  replace?: boolean;
}

const wholeNumber = numberLike(/^\d+$/, "a whole number");

function chatTargets(text: string, earlier: object[] = []) {
  const [platform, chat, thread, ...rest] = text.split(":");
  if (platform && chat && rest.length === 0) return [...earlier, { platform, chat, thread }];
  throw new InvalidArgumentError("Expected PLATFORM:CHAT or PLATFORM:CHAT:THREAD.");
}

export function scheduleCommands(program: Command) {
  const schedule = program.commandsGroup("Schedules:").command("schedule").description("run prompts at set times");
  const command = jsonCommandsOf(schedule);

  command("list", "list the schedules, each with its next time").action(async (flags: JsonFlag) =>
    printPages(
      flags,
      pages<ScheduleStatus>("/v1/schedules", {}, "name"),
      (await words()).describeSchedules,
      "No schedules yet. See `holdfast schedule add --help`.",
    ),
  );
  command("status <name>", "show a schedule and its next times").action((name: string, flags: JsonFlag) =>
    show(flags, call("GET", route`/v1/schedules/${name}`)),
  );

  command("add <name> [prompt...]", "store a schedule; its trigger is one of --cron, --every and --at")
    .option("--cron <expression>", 'such as "0 3 * * mon-fri"')
    .option("--every <duration>", 'such as "15m"')
    .option("--anchor <time>", "with --every: its first time")
    .option("--at <time>", 'once, such as "2030-05-01 09:00"')
    .option("--timezone <zone>", 'such as "Europe/Berlin" (default: that of the daemon)')
    .option("--agent <agent>", "the worker's agent")
    .option("--cwd <directory>", "the worker's directory (default: this one)")
    .option("--worktree", "give each run a git worktree of its own")
    .option("--sandbox", "run the worker and its gate in a sandbox")
    .option("--delegate", "let the worker start other sessions, which belong to its run")
    .option(...BUDGET_FLAG)
    .option("--setup <command>", "a shell command that prepares each worktree, such as npm ci")
    .option("--access <level>", "read-only (default), ask, edit or full")
    .option("--allow-command <words>", "admit commands that begin with these words; can be repeated", repeated)
    .option("--model <model>", "the worker's model")
    .option("--gate <command>", "a shell command that has to pass after the turn")
    .option("--workflow <name>", "start this workflow instead of a new worker; a prompt is its input's task")
    .option("--input <json>", "with --workflow: its input")
    .option("--session <name>", "prompt this session instead of a new worker")
    .option("--if-busy <policy>", "with --session: wait (default) or skip")
    .option("--heartbeat", "with --session: run only when other sessions are waiting or parked")
    .option("--watch <name>", 'with --heartbeat: look only at this session, or at "prefix*"; can be repeated', repeated)
    .option("--missed <policy>", "latest (default) or skip")
    .option("--grace <duration>", "how late a run may be under --missed skip (default: 1m)")
    .option("--overlap <policy>", "skip (default) or queue")
    .option("--deadline <duration>", "for the whole run (default: 1h)")
    .option("--slow-down <duration>", "the rest after the second failure in a row (default: 5m)")
    .option("--pause-after <count>", "failures in a row before it pauses itself (default: 5)", wholeNumber)
    .option("--prompt-hook <command>", "a shell command that can print another prompt, or veto with exit code 1")
    .option("--result-hook <command>", "a shell command that is given each result as JSON")
    .option("--hook-timeout <duration>", "for each hook (default: 30s)")
    .option("--notify <platform:chat>", "where results go; can be repeated, and questions go to the first", chatTargets)
    .option("--replace", "replace a schedule of this name")
    .action(
      async (
        name: string,
        text: string[],
        { json, replace, allowCommand, cwd, input: given, ...options }: AddFlags,
      ) => {
        const directory = cwd?.startsWith("~") || (!cwd && options.session) ? cwd : resolve(cwd ?? ".");
        const prompt = (await withInput(text)) || undefined;
        const input =
          given === undefined
            ? undefined
            : await (await import("../workflow/values.js")).objectFrom("--input", given, []);
        const body = { ...options, input, prompt, allowCommands: allowCommand, cwd: directory };
        // The daemon would hang up on the rest, and its refusal could be lost with it.
        if (Buffer.byteLength(JSON.stringify(body)) > LARGEST_BODY)
          throw new CliError("too_large", `The schedule is larger than ${LARGEST_BODY / 1e6} MB. Shorten its prompt.`);
        const path = withQuery(route`/v1/schedules/${name}`, { replace });
        return show(
          { json },
          withDaemon(() => call("PUT", path, body)),
        );
      },
    );

  command("remove <name>", "cancel its run and forget it; its history stays").action(
    async (name: string, flags: JsonFlag) =>
      print(flags, await call("DELETE", route`/v1/schedules/${name}`), () => `${name} is removed.`),
  );
  for (const [signal, description] of Object.entries(SIGNALS)) {
    command(`${signal} <name>`, description).action(async (name: string, flags: JsonFlag) => {
      const status = await call<ScheduleStatus>("POST", route`/v1/schedules/${name}/${signal}`);
      await print(flags, status, () => status.explanation);
    });
  }

  command("cancel <name> [run]", "cancel the run that is under way; with an id, no other").action(
    async (name: string, run: string | undefined, flags: JsonFlag) => {
      const status = await call<ScheduleStatus>("POST", route`/v1/schedules/${name}/cancel`, { run });
      await print(flags, status, () => status.explanation);
    },
  );

  command("run <name>", "run it now, and print its output; its times stay as they are")
    .option("--id <id>", "repeating an id gives the same run")
    .option("--no-wait", "print the run's id once it is stored")
    .action(runNow);

  command("runs <name> [id]", "list its latest runs, oldest first, or show one with its output")
    .option("-n, --last <count>", "how many, up to 1000", wholeNumber, 20)
    .option("--all", "the whole history")
    .option("--failed", "only those that failed")
    .action(
      async (
        name: string,
        id: string | undefined,
        flags: JsonFlag & { last: number; all?: boolean; failed?: boolean },
      ) => {
        const { describeRun, describeRuns } = await words();
        const path = route`/v1/schedules/${name}/runs`;
        if (id !== undefined) return print(flags, await call<ScheduledRun>("GET", path + route`/${id}`), describeRun);
        const runs = flags.all
          ? pages<ScheduledRun>(path, { failed: flags.failed })
          : [
              await call<ScheduledRun[]>(
                "GET",
                withQuery(path, { newest: true, limit: flags.last, failed: flags.failed }),
              ),
            ];
        await printPages(
          flags,
          runs,
          describeRuns,
          flags.failed ? `No run of ${name} has failed.` : `${name} has not run yet.`,
        );
      },
    );
}

async function show(flags: JsonFlag, status: Promise<ScheduleStatus>) {
  await print(flags, await status, (await words()).describeSchedule);
}

async function runNow(name: string, flags: JsonFlag & { id?: string; wait: boolean }) {
  const path = route`/v1/schedules/${name}/runs`;
  // Without an id, the request for a run is not harmless to repeat.
  await withDaemon(() => call("GET", "/v1/daemon"));
  let run = await call<ScheduledRun>("POST", path, { id: flags.id });
  const waiting = withQuery(path + route`/${run.id}`, { wait: 60_000 });
  while (flags.wait && run.state !== "ended") {
    run = await whenBack(() => call<ScheduledRun>("GET", waiting), note);
    // A daemon that is shutting down lets every wait go at once.
    if (run.state !== "ended") await breathe();
  }
  await print(flags, run, () => (flags.wait ? (run.output?.trimEnd() ?? "") : run.id));
  if (run.state !== "ended") return;
  if (!flags.json) note((await words()).describeEnd(run));
  if (!flags.json && run.worktree && run.session) note(`Review its work with \`holdfast diff ${run.session}\`.`);
  if (run.outcome !== "completed") process.exitCode = run.outcome === "cancelled" ? EXIT.cancelled : EXIT.failure;
}

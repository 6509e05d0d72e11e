import { resolve } from "node:path";
import type { Command } from "commander";
import type { WorkflowEntry, WorkflowRun, WorkflowSummary } from "../../../actors/workflow/api.js";
import { call, pages, route, withQuery } from "../client.js";
import { CliError, ignoring } from "../failure.js";
import { type JsonFlag, note, print, printPages } from "../output.js";
import { withDaemon } from "../send/reconnect.js";
import { jsonCommandsOf } from "./flags.js";

const words = () => import("../workflow/words.js");
const values = () => import("../workflow/values.js");
const runPath = (id: string) => route`/v1/workflow-runs/${id}`;
const exists = async (id: string) =>
  (await withDaemon(() => call<WorkflowRun>("GET", runPath(id))).catch(ignoring("not_found"))) !== undefined;

const NO_WAIT = ["--no-wait", "print the run's id once it is stored"] as const;

interface WaitFlags extends JsonFlag {
  wait: boolean;
}

export function workflowCommands(program: Command) {
  const workflow = program
    .commandsGroup("Workflows:")
    .command("workflow")
    .description("run your own statecharts over sessions");
  const command = jsonCommandsOf(workflow);

  command("run <name> [field=value...]", "start a run, show its progress, and print its output")
    .option("--input <json>", "its input as JSON, or - to read that from standard input")
    .option("--id <id>", "repeating an id gives the same run")
    .option("--cwd <directory>", "where its steps work (default: this directory)")
    .option(...NO_WAIT)
    .action(
      async (name: string, fields: string[], flags: WaitFlags & { input?: string; id?: string; cwd?: string }) => {
        const { cwd = "." } = flags;
        const input = await (await values()).valueFrom("--input", flags.input, fields);
        // Chosen here, so that a request that is repeated across a restart starts nothing twice.
        const id = flags.id ?? `${[...name].slice(0, 60).join("")}-${crypto.randomUUID().slice(0, 8)}`;
        const body = { id, input, cwd: cwd.startsWith("~") ? cwd : resolve(cwd) };
        const isRepeat = flags.id !== undefined && (await exists(id));
        const run = await withDaemon(() => call<WorkflowRun>("POST", route`/v1/workflows/${name}/runs`, body));
        if (isRepeat && flags.wait && !flags.json)
          note(`The run ${id} was started before, and no step runs again. For a new run, choose another id.`);
        await carryOn(run, flags, 0);
      },
    );

  command("list", "list the latest runs, newest first")
    .option("--workflow <name>", "only those of this workflow")
    .option("--state <state>", "running, parked, stopping, done, failed or cancelled")
    .option("--all", "all of them, and not only the latest 20")
    .action(async ({ json, all, ...filter }: JsonFlag & { all?: boolean; workflow?: string; state?: string }) => {
      const runs = all
        ? pages<WorkflowSummary>("/v1/workflow-runs", filter)
        : [await call<WorkflowSummary[]>("GET", withQuery("/v1/workflow-runs", { ...filter, limit: 20 }))];
      await printPages({ json }, runs, (await words()).describeRuns, "No runs. See `holdfast workflow run --help`.");
    });

  command("status <run-id>", "show where a run stands, and what it waits for").action(
    async (id: string, flags: JsonFlag) =>
      print(flags, await call<WorkflowRun>("GET", runPath(id)), (await words()).describeRun),
  );

  command("history <run-id>", "show a run's latest transitions and steps").action(
    async (id: string, flags: JsonFlag) => {
      const entries = await call<WorkflowEntry[]>("GET", `${runPath(id)}/history`);
      await print(flags, entries, (await words()).describeHistory);
    },
  );

  command("wait <run-id>", "follow a run until it ends; Ctrl+C leaves it running").action(
    async (id: string, flags: JsonFlag) => {
      const run = await withDaemon(() => call<WorkflowRun>("GET", runPath(id)));
      process.exitCode = await (await import("../workflow/follow.js")).followRun(id, run.seq - 1, flags);
    },
  );

  command("send <run-id> <event> [field=value...]", "send an event to a run's chart")
    .option("--data <json>", "the event's fields as JSON, or - to read that from standard input")
    .action(async (id: string, type: string, fields: string[], flags: JsonFlag & { data?: string }) => {
      const data = await (await values()).objectFrom("--data", flags.data, fields);
      const { taken } = await call<{ taken: boolean }>("POST", `${runPath(id)}/events`, { ...data, type });
      const run = await call<WorkflowRun>("GET", runPath(id));
      const { explainRun } = await words();
      if (!taken) throw new CliError("event_not_taken", `${explainRun(run)} It takes no event ${type} there.`);
      await print(flags, run, explainRun);
    });

  command("cancel <run-id>", "stop a run's steps and close its sessions").action(
    async (id: string, flags: JsonFlag) => {
      await call("POST", `${runPath(id)}/cancel`);
      await print(
        flags,
        await call<WorkflowRun>("GET", withQuery(runPath(id), { wait: 60_000 })),
        (await words()).explainRun,
      );
    },
  );

  command("retry <run-id>", "take a failed run on from where it failed, and follow it")
    .option(...NO_WAIT)
    .action(async (id: string, flags: WaitFlags) => {
      await withDaemon(() => call("GET", runPath(id)));
      const run = await call<WorkflowRun>("POST", `${runPath(id)}/retry`);
      await carryOn(run, flags, run.seq - 1);
    });
}

async function carryOn(run: WorkflowRun, flags: WaitFlags, after: number) {
  if (!flags.wait) return print(flags, run, () => run.id);
  const { followRun } = await import("../workflow/follow.js");
  process.exitCode = await followRun(run.id, after, { ...flags, cancelsOnInterrupt: true });
}

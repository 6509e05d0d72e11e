import type { WorkflowEntry, WorkflowRun } from "../../../actors/workflow/api.js";
import { LONGEST_WAIT } from "../../server/limits.js";
import { call, route, withQuery } from "../client.js";
import { CliError, codeOf, EXIT } from "../failure.js";
import { type JsonFlag, print, shellWord } from "../output.js";
import { breathe, whenBack } from "../send/reconnect.js";
import { Screen } from "../send/screen.js";
import { RunQuestions } from "./questions.js";
import { describeEntry, describeOutput, explainRun } from "./words.js";

const goesOn = ({ state }: Pick<WorkflowRun, "state">) => state === "running" || state === "stopping";

/** Shows a run's history from `after` on standard error, then prints its output. Resolves with the exit code. */
export async function followRun(id: string, after: number, flags: JsonFlag & { cancelsOnInterrupt?: boolean }) {
  const screen = new Screen();
  const path = route`/v1/workflow-runs/${id}`;
  const ask = <Result>(method: "GET" | "POST", path: string) =>
    whenBack(
      () => call<Result>(method, path),
      (text) => screen.say(text),
    );
  const questions = new RunQuestions(screen);
  function cancel() {
    process.once("SIGINT", () => process.exit(EXIT.cancelled));
    screen.say("Cancelling; Ctrl+C again stops waiting.");
    ask("POST", `${path}/cancel`).catch((error) => screen.say(`The cancel failed: ${error.message}`));
  }
  if (flags.cancelsOnInterrupt) process.once("SIGINT", cancel);
  screen.say(`Run ${id}`);
  let last: WorkflowEntry | undefined;
  try {
    for (;;) {
      const query = { after: last?.seq ?? Math.max(0, after), wait: LONGEST_WAIT };
      const entries = await ask<WorkflowEntry[]>("GET", withQuery(`${path}/history`, query));
      for (const entry of entries) {
        for (const line of describeEntry(entry, last)) screen.say(line);
        last = entry;
      }
      // A daemon that is shutting down lets every wait go at once.
      if (entries.length === 0) await breathe();
      const run = await ask<WorkflowRun>("GET", path);
      questions.listenTo(goesOn(run) ? run.steps : []);
      if (goesOn(run) || (last && last.seq < run.seq)) continue;
      await print(flags, run, () => describeOutput(run.output));
      screen.say(explainRun(run));
      return run.state === "done" ? EXIT.ok : run.state === "cancelled" ? EXIT.cancelled : EXIT.failure;
    }
  } catch (error) {
    if (codeOf(error) !== "daemon_lost") throw error;
    const next = `holdfast workflow wait ${shellWord(id)}`;
    throw new CliError("daemon_lost", `The daemon stopped answering. The run is stored, and goes on with: ${next}`);
  } finally {
    questions.listenTo([]);
  }
}

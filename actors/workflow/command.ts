import { HoldfastError } from "../../machines/errors.js";
import { defaultAgentOf } from "../../machines/options.js";
import { parse } from "../../machines/values.js";
import { CommandInput, type CommandOutput } from "../../machines/workflow/steps.js";
import { sandboxOf } from "../../machines/workspace/sandbox.js";
import { runShell } from "../workspace/shell.js";
import { definitionOf } from "./services.js";
import { StepFailure, type StepWork } from "./step.js";

const SHOWN_TAIL = 500;

/** Nothing can find a command again after a restart, so the run notes beforehand that it may have begun. */
export async function performCommand(work: StepWork): Promise<CommandOutput> {
  const { scope, services, journal, step, key } = work;
  const { command, args, input, cwd, session, repeatable } = parse(CommandInput, step.input, "input");
  if (journal.steps.get(step.serial)?.isBegun) {
    const message = "Holdfast stopped while this command ran. It was not run again, since it is not `repeatable`.";
    throw new StepFailure({ kind: "interrupted", message });
  }
  const signal = AbortSignal.any([work.signal, scope.signal]);
  signal.throwIfAborted();
  const { node, ...place } = await (session === undefined ? plainDirectory(work, cwd) : workspaceOf(work, session));
  const { homes } = services.sessions;
  const remote = node === homes.here ? undefined : node;
  // The step waits for a node that is down, and its command has not begun meanwhile.
  if (remote) await homes.reach(remote);
  if (!repeatable) await journal.note(step, { isBegun: true });
  const line = { command, args, input, env: { HOLDFAST_STEP: key }, ...place };
  const { ending: exit, tail: output } = await (remote
    ? homes.runOn(remote, key, line, signal)
    : (services.standIns?.runShell ?? runShell)(services, line, signal));
  if (exit === 0) return { output };
  const how = typeof exit === "number" ? `exited with ${exit}` : `was ended by ${exit}`;
  const message = [`The command ${how}.`, shownTailOf(output.trim())].filter(Boolean).join("\n");
  throw new StepFailure({ kind: "failed", reason: "exit", message, exit, output });
}

/** Begins with a whole line where there is one, and marks the cut. */
const shownTailOf = (output: string) =>
  output.length > SHOWN_TAIL ? `…${output.slice(-SHOWN_TAIL).replace(/^.*(?=\n)/, "")}` : output;

/** It may run what the workflow's agent wrote, so it has that agent's sandbox. */
async function plainDirectory({ services, journal, sessions }: StepWork, cwd: string | undefined) {
  const options = services.options();
  const { agent = defaultAgentOf(options), sandbox } = definitionOf(services, journal.run.workflow) ?? {};
  const [only, another] = Object.values(options.agents);
  const chosen = agent === undefined ? (another ? undefined : only) : options.agents[agent];
  return { node: await sessions.node(), cwd: sessions.directory(cwd), sandbox: sandboxOf(chosen?.sandbox, sandbox) };
}

async function workspaceOf({ sessions, step }: StepWork, name: string) {
  if (!(await sessions.find(step, name)))
    throw new HoldfastError("not_found", `The run has no session ${name} yet. A prompt step has to make it first.`);
  const { cwd, node, sandbox } = await (await sessions.turns.run(name, () => sessions.open(step, name, {}))).status();
  return { node, cwd, sandbox };
}

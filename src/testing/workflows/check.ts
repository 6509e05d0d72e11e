import { messageOf } from "../../../machines/errors.js";
import { describeValue } from "../../../machines/state-value.js";
import { playWorkflow } from "./play.js";
import type { WorkflowHistory, WorkflowPlay, WorkflowScenario } from "./scenario.js";

export interface WorkflowCheck extends WorkflowScenario {
  /** Your own rules, for every history. A throw fails the check. */
  check?(play: WorkflowPlay): unknown;
}

const stepsOf = ({ entries }: WorkflowPlay) => entries.flatMap(({ started = [] }) => started);

/** Plays without a fault, then with each step failing. A step that only a failure leads to is failed in turn. */
async function* playsWithFailures(scenario: WorkflowScenario) {
  const histories: WorkflowHistory[] = [{}];
  const known = new Set<string>();
  for (const history of histories) {
    const play = await playWorkflow(scenario, history);
    yield play;
    const fresh = stepsOf(play).filter(({ id }) => !known.has(id));
    for (const { id, key } of fresh) {
      known.add(id);
      histories.push({ failing: [...(history.failing ?? []), key] });
    }
  }
}

const crashesOf = ({ commits }: WorkflowPlay): WorkflowHistory[] =>
  Array.from({ length: commits }, (_, at) => at + 1).flatMap((commit) => [
    { crash: { commit, when: "before" } },
    { crash: { commit, when: "after" } },
  ]);

/** The history without a fault, one for each step that can fail, and a crash before and after every commit. */
export async function workflowHistories(scenario: WorkflowScenario): Promise<WorkflowHistory[]> {
  const plays: WorkflowPlay[] = [];
  for await (const play of playsWithFailures(scenario)) plays.push(play);
  return [...plays.map(({ history }) => history), ...crashesOf(plays[0] as WorkflowPlay)];
}

/** A step without `onError` may fail its run, since `retry` goes on from there. */
function faultsOf(play: WorkflowPlay): string[] {
  const { faults, history, run } = play;
  const isExcused = run.error?.reason === "step_failed" && (history.crash || history.failing);
  if (run.state !== "failed" || isExcused) return faults;
  return [...faults, `The run failed in ${describeValue(run.value)}. ${run.error?.message}`];
}

/**
 * Plays every history of `workflowHistories`, and resolves to the plays. It rejects at the first in which the chart
 * throws, loops or waits until its deadline, a guarantee breaks, or `check` throws.
 */
export async function checkWorkflow(scenario: WorkflowCheck): Promise<WorkflowPlay[]> {
  const plays: WorkflowPlay[] = [];
  async function judge(play: WorkflowPlay) {
    try {
      const faults = faultsOf(play);
      if (faults.length > 0) throw new Error(faults.join("\n"));
      await scenario.check?.(play);
      plays.push(play);
    } catch (cause) {
      const failed = stepsOf(play).filter(({ key }) => play.history.failing?.includes(key));
      const steps = failed.length > 0 ? `Failing: ${failed.map(({ id }) => id).join(", ")}. ` : "";
      const replay = `playWorkflow(scenario, ${JSON.stringify(play.history)})`;
      throw new Error(`${messageOf(cause)}\n${steps}Replay it with ${replay}.`, { cause });
    }
  }
  for await (const play of playsWithFailures(scenario)) await judge(play);
  for (const history of crashesOf(plays[0] as WorkflowPlay)) await judge(await playWorkflow(scenario, history));
  return plays;
}

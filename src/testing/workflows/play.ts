import { tmpdir } from "node:os";
import { deferred } from "../../../actors/deferred.js";
import { workflowReads } from "../../../actors/store/workflows.js";
import type { WorkflowRun } from "../../../actors/workflow/api.js";
import type { StandIns } from "../../../actors/workflow/services.js";
import { type Form, isForm, type Values } from "../../../machines/agent/form.js";
import type { InProcessRun } from "../../../machines/agent/in-process.js";
import { hasEnded, keyOf } from "../../../machines/workflow/records.js";
import type { System } from "../../api.js";
import { TestHost } from "../host.js";
import type { Scripted, WorkflowHistory, WorkflowPlay, WorkflowScenario } from "./scenario.js";

const RUN = "run";
const YEAR = 365 * 86_400_000;
const FAILURE = "The history failed this step.";

const answerTo = <Occasion, Answer>(script: Scripted<Occasion, Answer>, occasion: Occasion) =>
  typeof script === "function" ? (script as (occasion: Occasion) => Answer)(occasion) : script;

/** A step's further turns add a number to its key. */
const keyOfTurn = (turn = "") => turn.replace(/\.\d+$/, "");

function usualValues({ fields }: Form): Values {
  const values = fields.map(({ name, type, choices, min = 1, ...field }) => {
    const first = choices?.[0]?.value ?? "text";
    return [name, field.default ?? { string: first, array: [first], number: min, integer: min, boolean: true }[type]];
  });
  return Object.fromEntries(values);
}

/** Runs a workflow to its end on the real runner, with simulated time and scripted surroundings. */
export const playWorkflow = (scenario: WorkflowScenario, history: WorkflowHistory = {}): Promise<WorkflowPlay> =>
  new WorkflowPlayer(scenario, history).play();

class WorkflowPlayer {
  readonly #host: TestHost;
  readonly #seen: Omit<WorkflowPlay, "history" | "run" | "entries"> = {
    ...{ prompts: [], commands: [], questions: [] },
    ...{ commits: 0, faults: [] },
  };
  /** The ids of the turns that reached an agent. */
  readonly #turns = new Set<string | undefined>();
  readonly #answered = new Set<string>();
  /** Resolves at a crash, and rejects when the scenario's own code throws. */
  #interruption = deferred<undefined>();
  /** A stored turn can reach its agent before the start has returned. */
  #started = deferred<System>();

  constructor(
    private readonly scenario: WorkflowScenario,
    private readonly history: WorkflowHistory,
  ) {
    const names = Object.keys(scenario.agents ?? { scripted: {} });
    const agents = Object.fromEntries(names.map((name) => [name, { run: this.#agent(name) }]));
    const standIns: StandIns = {
      runShell: (_, command) => this.#runCommand(command),
      beforePromise: (key) => {
        if (this.#fails(key)) throw new Error(FAILURE);
      },
    };
    const options = { agents, workflows: { workflow: scenario.workflow }, onPermission: () => true };
    this.#host = new TestHost(options, { standIns });
    this.#host.onEvent = (event) => event.type === "question" && this.#answerAll(event.sessionId);
  }

  async play(): Promise<WorkflowPlay> {
    const host = this.#host;
    try {
      let system = await host.start();
      host.disk.hooks = { before: () => this.#atCommit("before"), after: () => this.#atCommit("after") };
      for (;;) {
        this.#started.resolve(system);
        const run = await host.clock.until(Promise.race([this.#follow(system), this.#interruption.promise]), YEAR);
        if (run) return await this.#result(system, run);
        this.#interruption = deferred();
        system = await host.restart();
      }
    } finally {
      host.crash();
      await host.clock.settle();
      await host.disk.close();
    }
  }

  async #follow(system: System): Promise<WorkflowRun> {
    const { workflows } = system;
    // After a crash, the same id finds the run, if it was stored.
    let run = await workflows.start("workflow", { id: RUN, input: this.scenario.input ?? {}, cwd: tmpdir() });
    for (const { id } of await system.list()) void this.#answerAll(id);
    for (; !hasEnded(run); run = await workflows.status(RUN)) {
      const event = this.scenario.event?.(run);
      if (!event || !(await workflows.send(RUN, event)))
        await workflows.history(RUN, { after: run.seq, timeout: YEAR });
    }
    return run;
  }

  async #result(system: System, run: WorkflowRun): Promise<WorkflowPlay> {
    this.#host.disk.hooks = {};
    for (const { name } of await system.list()) this.#seen.faults.push(`The session ${name} outlived the run.`);
    return { ...this.#seen, history: this.history, run, entries: await system.workflows.history(RUN) };
  }

  #atCommit(when: "before" | "after") {
    if (when === "before") this.#seen.commits++;
    const { crash } = this.history;
    if (crash?.commit !== this.#seen.commits || crash.when !== when) return;
    this.#started = deferred();
    this.#host.crash();
    this.#interruption.resolve(undefined);
  }

  #fails(key: string) {
    return this.history.failing?.includes(key);
  }

  /** A throw in the scenario, such as a failed assertion, must not pass for a step's error. */
  #ask<Occasion, Answer>(script: Scripted<Occasion, Answer>, occasion: Occasion): Answer {
    try {
      return answerTo(script, occasion);
    } catch (error) {
      this.#interruption.reject(error);
      throw error;
    }
  }

  #agent(agent: string): InProcessRun {
    const behaviourFor = async ({ session, prompt }: Parameters<InProcessRun>[0]) => {
      const { name = "", turn } = (await (await (await this.#started.promise).get(session))?.status()) ?? {};
      const { prompts, faults } = this.#seen;
      if (this.#turns.has(turn)) faults.push(`The prompt ${turn} reached an agent twice.`);
      this.#turns.add(turn);
      const nth = prompts.filter((earlier) => earlier.agent === agent).length + 1;
      const reached = { key: keyOfTurn(turn), nth, agent, session: name.slice(RUN.length + 1), prompt };
      prompts.push(reached);
      if (this.#fails(reached.key)) return { fail: new Error(FAILURE) };
      const answer = this.#ask(this.scenario.agents?.[agent] ?? {}, reached);
      return typeof answer === "string" ? { reply: answer } : answer;
    };
    const perform = (...args: Parameters<TestHost["agent"]["perform"]>) => this.#host.agent.perform(...args);
    return async function* (turn) {
      yield* perform(turn, await behaviourFor(turn));
    };
  }

  async #runCommand({ command, args = [], input, cwd, env }: Parameters<StandIns["runShell"]>[1]) {
    const { commands, faults } = this.#seen;
    const key = env?.HOLDFAST_STEP ?? "";
    if (commands.some((earlier) => earlier.key === key) && !(await this.#isRepeatable(key)))
      faults.push(`The command ${key} ran twice.`);
    const reached = { key, nth: commands.length + 1, command, args, input, cwd };
    commands.push(reached);
    const { exit = 0, output = "" } = this.#fails(key)
      ? { exit: 1, output: FAILURE }
      : this.#ask(this.scenario.command ?? {}, reached);
    return { ending: exit, stdout: output, tail: output };
  }

  async #isRepeatable(key: string) {
    const stored = await this.#host.disk.read(workflowReads.run(RUN));
    return stored?.steps.some((step) => keyOf(RUN, step) === key && Object(step.input).repeatable);
  }

  async #answerAll(sessionId: string) {
    const interruption = this.#interruption;
    const session = await (await this.#started.promise).get(sessionId);
    const { questions = [], turn } = (await session?.status()) ?? {};
    for (const question of questions) {
      // A question step keeps its id when a later turn asks it again.
      const asking = `${turn} ${question.id}`;
      if (!isForm(question) || this.#answered.has(asking)) continue;
      this.#answered.add(asking);
      const { message, fields, url } = question;
      const reached = { key: keyOfTurn(turn), nth: this.#seen.questions.length + 1, message, fields, url };
      this.#seen.questions.push(reached);
      const answer = async () => {
        const values = this.#fails(reached.key) ? "deny" : answerTo(this.scenario.question ?? usualValues, reached);
        if (values === "deny") await session?.deny(question.id);
        else if (values !== "ignore") await session?.answer(question.id, values);
      };
      // What a crash cut off is asked again.
      await answer().catch((error) => interruption.reject(error));
    }
  }
}

import {
  chartModel,
  checkWorkflow,
  createTestHost,
  playWorkflow,
  totalityFaults,
  workflowHistories,
} from "holdfast/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { fromPromise } from "xstate";
import contest from "../../docs/examples/contest.js";
import review from "../../docs/examples/review.js";
import { chart, END, keep, prompting, single } from "./host.js";

const verdict = (approved: boolean) => JSON.stringify({ approved, comments: "Name it better." });

describe("testing a workflow", () => {
  test("the test host scripts each named agent apart, also after a restart", async () => {
    const host = await createTestHost({ agents: { coder: {}, reviewer: { access: "read-only" } } });
    onTestFinished(() => host.stop());
    host.agentNamed("reviewer").when("look", { reply: "Fine." });
    const system = await host.restart();
    const ask = async (agent) => (await (await (await system.session(agent, { agent })).send("look")).outcome).answer;
    expect([await ask("coder"), await ask("reviewer")]).toEqual(["echo: look", "Fine."]);
    expect(host.agentNamed("coder").prompts).toEqual(["look"]);
    expect(() => host.agentNamed("other")).toThrow("no scripted agent named other");
  });

  test("the review example sends failing tests and a rejection back to the coder", async () => {
    const { run, prompts, commands } = await playWorkflow({
      workflow: { machine: review },
      input: { task: "Add a flag" },
      agents: { coder: { delay: "1m", reply: "Done." }, reviewer: ({ nth }) => verdict(nth > 1) },
      command: ({ nth }) => (nth === 1 ? { exit: 1, output: "1 failed" } : {}),
    });
    expect(run).toMatchObject({ state: "done", output: { approved: true, rounds: 3 } });
    expect(run.endedAt - run.startedAt).toBe(180_000);
    expect(prompts.filter(({ session }) => session === "author").map(({ prompt }) => prompt)).toEqual([
      "Add a flag",
      "The tests fail. Fix the cause.\n\n1 failed",
      "A reviewer asks for changes:\n\nName it better.",
    ]);
    expect(commands.map(({ command }) => command)).toEqual(["npm test", "npm test", "npm test"]);
  });

  test("the contest example ends in every history, whichever step fails and wherever the host dies", async () => {
    const plays = await checkWorkflow({
      workflow: { machine: contest },
      input: { task: "Add a flag" },
      agents: { claude: "One.", codex: "Two.", gemini: "Three." },
      check: ({ run }) => expect(run.state).toBe("done"),
    });
    const failing = plays.filter(({ history }) => !history.crash);
    expect(failing.map(({ run }) => [run.output.winner, run.output.failures.length])).toEqual([
      ["claude", 0],
      ["codex", 1],
      ["claude", 1],
      ["claude", 1],
      [undefined, 0],
    ]);
    const crashed = plays.filter(({ history }) => history.crash);
    expect(crashed).toHaveLength(2 * plays[0].commits);
    expect(crashed.some(({ run }) => run.output.failures.length > 0)).toBe(true);
    expect(crashed.some(({ questions }) => questions.length > 1)).toBe(true);
  });

  test("a step that only a failure leads to is failed too, as is a promise", async () => {
    const machine = chart(
      {
        states: {
          a: { invoke: { id: "own", src: "own", onDone: "end", onError: "b" } },
          b: { invoke: { id: "undo", src: "command", input: { command: "undo" }, onDone: "end" } },
          ...END,
        },
      },
      { actors: { own: fromPromise(async () => 1) } },
    );
    const histories = await workflowHistories({ workflow: { machine } });
    const failing = ["workflow:run:1", "workflow:run:2"];
    expect(histories.filter(({ crash }) => !crash)).toEqual([{}, { failing: failing.slice(0, 1) }, { failing }]);
    const { run } = await playWorkflow({ workflow: { machine } }, { failing });
    expect(run.error).toMatchObject({ reason: "step_failed", step: "undo" });
  });

  test("a handler that throws only after a crash is found, with the history that replays it", async () => {
    const onError = { target: "end", actions: keep("log", (error) => error.output.trim()) };
    const invoke = { id: "build", src: "command", input: { command: "make" }, onDone: "end", onError };
    const scenario = { workflow: { machine: chart({ states: { a: { invoke }, ...END } }) } };
    const { message } = await checkWorkflow(scenario).catch((error) => error);
    expect(message).toMatch(/threw at the end of the step build.*\n.*"crash"/);
    const { run } = await playWorkflow(scenario, JSON.parse(/\{.*\}/.exec(message)[0]));
    expect(run.error.reason).toBe("threw");
  });

  test("a chart that waits for ever after a failure is found, and a scenario's events move it", async () => {
    const states = { a: prompting("go", "end", { onError: "stuck" }), stuck: { on: { skip: "end" } }, ...END };
    const scenario = { workflow: { machine: chart({ states }), deadline: "1h" } };
    await expect(checkWorkflow(scenario)).rejects.toThrow(/failed in stuck.*deadline.*\nFailing: go/);
    const event = ({ value }) => (value === "stuck" ? { type: "skip" } : undefined);
    expect((await playWorkflow({ ...scenario, event }, { failing: ["workflow:run:1"] })).run.state).toBe("done");
  });

  test("a scenario that throws, or gives an answer that does not fit, fails the play", async () => {
    const command = () => expect.unreachable("no command was expected");
    await expect(playWorkflow({ workflow: { machine: single("command", { command: "x" }) }, command })).rejects.toThrow(
      "no command was expected",
    );
    const machine = single("question", { message: "How many?", fields: [{ name: "count", type: "integer" }] });
    await expect(playWorkflow({ workflow: { machine }, question: { count: "many" } })).rejects.toThrow("count");
  });

  test("totality is checked on a chart with steps, and names the samples that it lacks", () => {
    const machine = chart({ states: { a: prompting("go", "end", { onError: "stuck" }), stuck: {}, ...END } });
    expect(totalityFaults(chartModel(machine))).toEqual([
      "w.stuck waits without a deadline",
      'an end cannot be reached from "stuck"',
    ]);
    const inputs = [{ task: "Add a flag" }];
    expect(totalityFaults(chartModel(review))[0]).toMatch(/^start throws, unless the model lacks `inputs`/);
    expect(totalityFaults(chartModel(review, { inputs }))[0]).toMatch(/"reviewing" throws.*`outputs`/);
    const outputs = { review: [true, false].map((approved) => ({ value: { approved, comments: "" } })) };
    expect(totalityFaults(chartModel(review, { inputs, outputs }))).toEqual([]);
    expect(totalityFaults(chartModel(contest, { inputs }))).toEqual([]);
  });
});

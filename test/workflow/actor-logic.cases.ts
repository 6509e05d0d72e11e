import { fromSession, fromTurn, TurnError } from "holdfast";
import { createTestHost, settle } from "holdfast/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { assign, createActor, sendTo, setup, toPromise } from "xstate";

async function started(options = {}) {
  const host = await createTestHost(options);
  onTestFinished(() => host.stop());
  return host;
}

describe("a plain XState host", () => {
  test("a turn emits its events, and its output is the outcome", async () => {
    const { system } = await started();
    const actor = createActor(fromTurn(system), { input: { session: "s", text: "hello" } });
    const texts = [];
    actor.on("text", ({ text }) => texts.push(text));
    expect(await toPromise(actor.start())).toMatchObject({ kind: "completed", answer: "echo: hello" });
    expect(texts).toEqual(["echo: hello"]);
  });

  test("a turn that fails is an error with its outcome", async () => {
    const { system, agent } = await started();
    agent.when("", { say: "Half. ", fail: new Error("No luck.") });
    const error = await toPromise(createActor(fromTurn(system), { input: { session: "s", text: "go" } }).start()).catch(
      (error) => error,
    );
    expect(error).toBeInstanceOf(TurnError);
    expect(error.outcome).toMatchObject({ kind: "failed", text: "Half. " });
  });

  test("leaving the state cancels the turn, and one that is left at once is never sent", async () => {
    const { system, agent } = await started();
    agent.when("", { hold: true });
    const machine = setup({ actors: { turn: fromTurn(system) } }).createMachine({
      initial: "working",
      states: {
        working: { invoke: { src: "turn", input: { session: "s", text: "go" } }, on: { stop: "idle" } },
        idle: {},
      },
    });
    createActor(machine).start().send({ type: "stop" });
    await settle();
    expect(agent.prompts).toEqual([]);
    const actor = createActor(machine).start();
    const turn = await agent.received("go");
    actor.send({ type: "stop" });
    await settle();
    expect(turn.state).toBe("cancelled");
  });

  test("a session takes commands in order, and its parent hears and answers its question", async () => {
    const { system, agent } = await started();
    agent.when("first", { ask: "Delete it?" });
    const machine = setup({ actors: { session: fromSession(system) } }).createMachine({
      context: { answers: [] },
      invoke: { id: "coder", src: "session", input: { session: "s", access: "ask" } },
      entry: ["first", "second"].map((text) => sendTo("coder", { type: "send", text })),
      on: {
        "session.permission": { actions: sendTo("coder", ({ event }) => ({ type: "approve", id: event.id })) },
        "session.outcome": {
          actions: assign({ answers: ({ context, event }) => [...context.answers, event.outcome.answer] }),
        },
      },
    });
    const actor = createActor(machine).start();
    await expect.poll(() => actor.getSnapshot().context.answers).toEqual(["allowed", "echo: second"]);
    actor.stop();
    expect((await (await system.get("s")).status()).state).toBe("idle");
  });

  test("a session that cannot be opened, and a refused command, are events", async () => {
    const { system } = await started();
    const errorOf = (input, command?) =>
      new Promise((resolve) => {
        const actor = createActor(fromSession(system), { input });
        actor.on("session.error", resolve);
        actor.start();
        if (command) actor.send(command);
      });
    expect((await errorOf({ session: "s", agent: "nobody" })).error.message).toContain("nobody");
    expect(await errorOf({ session: "s" }, { type: "discard" })).toMatchObject({ command: { type: "discard" } });
  });
});

// Compiled under `strict` and run in a project that has installed the package.
import { fromSession, fromTurn, type SessionActorEvent } from "holdfast";
import contest from "holdfast/examples/contest";
import review from "holdfast/examples/review";
import { checkWorkflow, createTestHost, playWorkflow } from "holdfast/testing";
import { steps } from "holdfast/workflow";
import { assign, createActor, sendTo, setup, toPromise } from "xstate";

const host = await createTestHost({ agents: { coder: {} } });
const [turn, session] = [fromTurn(host.system), fromSession(host.system)];
const own = setup({
  types: { events: {} as SessionActorEvent, context: {} as { answer: string }, output: {} as string },
  actors: { turn, session, ...steps },
});

const machine = own.createMachine({
  context: { answer: "" },
  output: ({ context }) => context.answer,
  invoke: { id: "coder", src: "session", input: { session: "coder", access: "ask" } },
  on: { "session.permission": { actions: sendTo("coder", ({ event }) => ({ type: "deny", id: event.id })) } },
  initial: "working",
  states: {
    working: {
      invoke: {
        src: "turn",
        input: { session: "coder", text: "hello" },
        onDone: { target: "done", actions: assign({ answer: ({ event }) => event.output.answer }) },
      },
    },
    done: { type: "final" },
  },
});
console.log(await toPromise(createActor(machine).start()));
await host.stop();

const input = { task: "Add a flag" };
const reviewing = { coder: "Done.", reviewer: '{ "approved": true, "comments": "" }' };
const plays = [
  await playWorkflow({ workflow: { machine: review }, input, agents: reviewing }),
  await playWorkflow({ workflow: { machine: contest }, input, agents: { claude: {}, codex: {}, gemini: {} } }),
  ...(await checkWorkflow({ workflow: { machine: review }, input, agents: reviewing })).slice(0, 1),
];
console.log(plays.map(({ run }) => run.state).join(" "));

export function refused() {
  // @ts-expect-error A turn needs its text.
  createActor(turn, { input: { session: "s" } });
  // @ts-expect-error There is no such level.
  createActor(session, { input: { session: "s", access: "root" } });
  const running = createActor(turn, { input: { session: "s", text: "go" } });
  // @ts-expect-error A completed outcome has no message.
  running.getSnapshot().output?.message;
  // @ts-expect-error A turn has no such event.
  running.on("words", () => {});
  const actor = createActor(session, { input: { session: "s" } });
  // @ts-expect-error An approval names its question.
  actor.send({ type: "approve" });
  // @ts-expect-error A session has no such command.
  actor.send({ type: "explode" });
  actor.on("session.outcome", ({ outcome }) => outcome.answer.length);
  // @ts-expect-error Text has no outcome.
  actor.on("session.text", ({ outcome }) => outcome);
  // @ts-expect-error A session sends no such event.
  own.createStateConfig({ on: { "session.words": {} } });
  // @ts-expect-error A command step needs its command.
  own.createStateConfig({ invoke: { src: "command", input: { cwd: "." } } });
  // @ts-expect-error The example needs a task.
  createActor(review, { input: {} });
  // @ts-expect-error An exit code is a number.
  void playWorkflow({ workflow: { machine }, command: { exit: "1" } });
}

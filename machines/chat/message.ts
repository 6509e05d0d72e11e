import { assign, fromPromise, setup } from "xstate";
import { boundedBy, effect, ignore } from "../declare.js";
import type { Outcome } from "../session/outcome.js";

/** Why a prompt is not wanted any more. Only a person's `stop` is answered in the chat. */
export type Withdrawal = "stop" | "interrupt" | "left";

/** Why a prompt has to wait again: the platform has stopped the chat or is not connected, or a step failed. */
export type Setback = "held" | "failed";

/** What came of a step towards the session. `answered` means that the message ended without a turn. */
export type Step = "ready" | "answered" | Setback;

export interface MessageInput {
  /** More pieces may follow. */
  isPartial: boolean;
  /** How many more times an interrupted turn is run again. */
  rerunsLeft: number;
  /** Without it, the platform has no working indicator. */
  workingEvery: number | undefined;
}

export interface MessageContext extends MessageInput {
  withdrawal?: Withdrawal | undefined;
  setback?: Setback | undefined;
  /** Another client of the platform has been given the message, so its turn here is cancelled. */
  isTakenOver?: boolean;
}

export type MessageEvent =
  | { type: "piece" }
  | { type: "gathered" }
  /** The inbox lets a prompt go to its session, or a command be carried out. */
  | { type: "handOver" | "obey" }
  /** A turn goes back to the queue when it is paused, or its session is blocked. */
  | { type: "running" | "queued" }
  /** The notice about an earlier queued prompt has counted this one too. */
  | { type: "told" }
  | { type: "withdraw"; why: Withdrawal }
  | { type: "takenOver" }
  /** `shared` is the end of a steer whose answer the chat gets with the turn that it joined. */
  | { type: "ended"; as: Outcome["kind"] | "shared" };

const afterStep = (next: "sending" | "accepted") =>
  [
    { guard: { type: "steppedTo", params: "ready" }, target: next },
    { guard: { type: "steppedTo", params: "answered" }, target: "closed" },
    { target: "waiting", actions: "noteSetback" },
  ] as const;

const outputOf = (event: object) => (event as { output: Step }).output;

/** One message from a chat, from the gathering of its pieces until its answer is in the outbox. */
export const messageMachine = setup({
  types: { context: {} as MessageContext, events: {} as MessageEvent, input: {} as MessageInput },
  actors: {
    /** Finds the session, claims the message and downloads its files. */
    prepare: fromPromise<Step>(async () => "ready"),
    submit: fromPromise<Step>(async () => "ready"),
    obey: fromPromise<void>(async () => {}),
    storeAnswer: fromPromise<void>(async () => {}),
    storeRerun: fromPromise<void>(async () => {}),
  },
  actions: {
    failOverdue: effect(),
    joinPieces: effect(),
    followTurn: effect(),
    cancelIfUnwanted: effect(),
    /** The message stays unsettled: a restart that found only its cancelled turn would settle it. */
    storeTakeover: effect(),
    sayQueued: effect(),
    showWorking: effect(),
    hideWorking: effect(),
    noteSetback: assign({ setback: ({ event }) => outputOf(event) as Setback }),
    noteWithdrawal: assign({
      withdrawal: ({ context, event }) => context.withdrawal ?? (event as { why: Withdrawal }).why,
    }),
    noteTakeover: assign({ isTakenOver: true }),
    countRerun: assign(({ context }) => ({ rerunsLeft: Math.max(0, context.rerunsLeft - 1), isTakenOver: false })),
  },
  guards: {
    isPartial: ({ context }) => context.isPartial,
    isWanted: ({ context }) => !context.withdrawal,
    steppedTo: ({ event }, step: Step) => outputOf(event) === step,
    runsAgain: ({ context: { withdrawal, rerunsLeft, isTakenOver = false } }, as: string) =>
      !withdrawal && (as === "interrupted" ? rerunsLeft > 0 : as === "cancelled" && isTakenOver),
  },
  delays: {
    nextPiece: 1000,
    allPieces: 5000,
    storeDeadline: 60_000,
    // A prompt that starts within a moment needs no notice.
    patience: 1500,
    workingEvery: ({ context }) => context.workingEvery ?? 60_000,
  },
}).createMachine({
  id: "message",
  context: ({ input }) => input,
  initial: "arrived",
  on: {
    withdraw: { actions: "noteWithdrawal" },
    ...ignore("the message is whole", "piece", "gathered"),
    ...ignore("the inbox releases only a waiting message", "handOver", "obey"),
    ...ignore("no turn of this message is in that state", "running", "queued", "told", "takenOver", "ended"),
  },
  states: {
    arrived: { always: [{ guard: "isPartial", target: "gathering" }, { target: "waiting" }] },
    gathering: {
      exit: "joinPieces",
      initial: "open",
      states: {
        open: { after: { nextPiece: "#message.waiting" }, on: { piece: { target: "open", reenter: true } } },
      },
      after: { allPieces: "waiting" },
      on: { gathered: "waiting", withdraw: { target: "waiting", actions: "noteWithdrawal" } },
    },
    waiting: { ...boundedBy("inbox"), on: { handOver: "preparing", obey: "obeying" } },
    obeying: { ...boundedBy("controlLane"), invoke: { src: "obey", onDone: "closed" } },
    preparing: { ...boundedBy("inbox"), invoke: { src: "prepare", onDone: afterStep("sending") } },
    sending: {
      ...boundedBy("inbox"),
      invoke: { src: "submit", onDone: afterStep("accepted") },
      on: { takenOver: { guard: "isWanted", actions: ["noteTakeover", "storeTakeover"] } },
    },
    accepted: {
      entry: ["followTurn", "cancelIfUnwanted"],
      initial: "queued",
      states: {
        queued: {
          initial: "untold",
          states: {
            untold: { after: { patience: { target: "told", actions: "sayQueued" } }, on: { told: "told" } },
            told: boundedBy("session"),
          },
          on: { running: "running" },
        },
        running: {
          exit: "hideWorking",
          initial: "shown",
          states: { shown: { entry: "showWorking", after: { workingEvery: { target: "shown", reenter: true } } } },
          on: { queued: "queued.told" },
        },
      },
      on: {
        withdraw: { actions: ["noteWithdrawal", "cancelIfUnwanted"] },
        takenOver: { guard: "isWanted", actions: ["noteTakeover", "storeTakeover", "cancelIfUnwanted"] },
        ended: [
          { guard: { type: "runsAgain", params: ({ event }) => event.as }, target: "rerunning" },
          { target: "answering" },
        ],
      },
    },
    rerunning: {
      entry: "countRerun",
      invoke: { src: "storeRerun", onDone: "waiting" },
      after: { storeDeadline: { target: "closed", actions: "failOverdue" } },
    },
    answering: {
      invoke: { src: "storeAnswer", onDone: "closed" },
      after: { storeDeadline: { target: "closed", actions: "failOverdue" } },
    },
    closed: { type: "final" },
  },
});

import { assign, fromPromise, setup } from "xstate";
import { boundedBy } from "../declare.js";
import { HoldfastError } from "../errors.js";
import type { Moved } from "./options.js";

/** A node, and the session's directory there. */
export interface Home {
  home: string;
  cwd: string;
}

export interface MovePlan {
  id: string;
  name: string;
  from: Home;
  to: Home;
  /** Whether the lease of the present home stood when the move began. */
  isUp: boolean;
  force: boolean;
  handOverDeadline: number;
  arrivalDeadline: number;
}

export interface MoveContext {
  plan: MovePlan;
  conversation: Moved["conversation"];
  /** Why the session was not moved. */
  error?: unknown;
}

const plan = ({ context }: { context: MoveContext }) => context.plan;
const output = <Output>({ event }: { event: { output: Output } }) => event.output;
const recordError = { type: "recordError", params: ({ event }: { event: { error: unknown } }) => event } as const;
const fail = { target: "closed", actions: recordError } as const;

/** Changes a session's home. Nothing else ever does: an expired lease leaves a session where it is. */
export const moveMachine = setup({
  types: { context: {} as MoveContext, input: {} as MovePlan, events: {} as { type: never } },
  actors: {
    handOver: fromPromise<void, MovePlan>(async () => {}),
    isHomeUp: fromPromise<boolean, MovePlan>(async () => true),
    seize: fromPromise<void, MovePlan>(async () => {}),
    hasArrived: fromPromise<boolean, MovePlan>(async () => true),
    findConversation: fromPromise<Moved["conversation"], MovePlan>(async () => "none"),
  },
  actions: {
    recordError: assign((_, { error }: { error: unknown }) => ({ error })),
    forgetError: assign({ error: undefined }),
    recordConversation: assign((_, conversation: Moved["conversation"]) => ({ conversation })),
    recordSilence: assign(({ context: { plan } }) => ({
      error: new HoldfastError("node_down", `The node ${plan.from.home} did not answer. The move may still happen.`),
    })),
    refuseWithoutForce: assign(({ context: { plan } }) => ({
      error: new HoldfastError(
        "node_down",
        `The node ${plan.from.home} cannot be reached. If it is only frozen or cut off, its agent may still be running; use --force to move ${plan.name} all the same.`,
      ),
    })),
    refuseAsOvertaken: assign(({ context: { plan } }) => ({
      error: new HoldfastError(
        "identity_conflict",
        `${plan.name} was not moved, because its home changed or came back meanwhile. Try again.`,
      ),
    })),
  },
  guards: {
    isThereAlready: ({ context: { plan } }) => plan.to.home === plan.from.home && plan.to.cwd === plan.from.cwd,
    wasHomeUp: ({ context }) => context.plan.isUp,
    isForced: ({ context }) => context.plan.force,
    isSo: (_, answer: boolean) => answer,
  },
  delays: {
    handOverDeadline: ({ context }) => context.plan.handOverDeadline,
    arrivalDeadline: ({ context }) => context.plan.arrivalDeadline,
  },
}).createMachine({
  id: "move",
  context: ({ input }) => ({ plan: input, conversation: "unknown" }),
  initial: "starting",
  states: {
    starting: {
      always: [
        { guard: "isThereAlready", target: "confirming" },
        { guard: "wasHomeUp", target: "handingOver" },
        { target: "homeDown" },
      ],
    },
    handingOver: {
      description: "The home stops the session as at a shutdown, and only then stores the new home.",
      invoke: { src: "handOver", input: plan, onDone: "confirming", onError: { ...fail, target: "checkingHome" } },
      after: { handOverDeadline: { target: "checkingHome", actions: "recordSilence" } },
    },
    checkingHome: {
      ...boundedBy("node"),
      invoke: {
        src: "isHomeUp",
        input: plan,
        onDone: [
          { guard: { type: "isSo", params: output }, target: "closed" },
          { target: "homeDown", actions: "forgetError" },
        ],
        onError: fail,
      },
    },
    homeDown: {
      always: [
        { guard: "isForced", target: "seizing" },
        { target: "closed", actions: "refuseWithoutForce" },
      ],
    },
    seizing: { ...boundedBy("node"), invoke: { src: "seize", input: plan, onDone: "confirming", onError: fail } },
    confirming: {
      ...boundedBy("node"),
      invoke: {
        src: "hasArrived",
        input: plan,
        onDone: [
          { guard: { type: "isSo", params: output }, target: "arriving" },
          { target: "closed", actions: "refuseAsOvertaken" },
        ],
        onError: fail,
      },
    },
    arriving: {
      description: "The session has moved. Its new home wakes it, and looks for its conversation.",
      invoke: {
        src: "findConversation",
        input: plan,
        onDone: { target: "closed", actions: { type: "recordConversation", params: output } },
        onError: "closed",
      },
      after: { arrivalDeadline: "closed" },
    },
    closed: { type: "final" },
  },
});

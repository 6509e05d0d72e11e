import { boundedBy, ignore, rests } from "../declare.js";
import type { SessionContext } from "./context.js";
import type { QueueState, StopReason } from "./records.js";
import { budgetBlock } from "./rules.js";
import { sessionSetup } from "./session-setup.js";

const stopFor = (params: StopReason) => ({ type: "stopFor", params }) as const;
const storeAs = (params: QueueState) => [{ type: "recordQueueState", params }, "storeQueueState"] as const;
const output = <Output>({ event }: { event: { output: Output } }) => event.output;
const error = ({ event }: { event: { error: unknown } }) => event.error;

const reattached = [{ type: "recordReattachment", params: output }, "resumeRun"] as const;

/** Every event that stops a run. Each records its reason, and all take the same way out. */
function whenStopped<const Action extends string>(way: { target?: string; actions: readonly Action[] }) {
  const stop = (reason: StopReason) => ({ ...way, actions: [stopFor(reason), ...way.actions] });
  return {
    cancel: { guard: "namesRunningTurn", ...stop("cancel") },
    send: { guard: "isInterrupt", ...stop("interrupt") },
    pause: stop("pause"),
    restart: stop("restart"),
    reset: stop("reset"),
    close: stop("close"),
  } as const;
}

/** A step of preparing a worktree. If it fails, the turn ends as if the agent could not be reached. */
function preparing<const Source extends string, const Next>(src: Source, onDone: Next) {
  const target = "#session.work.settling";
  const onError = { target, actions: [{ type: "recordSetupFailure", params: error }, "settleUnreachable"] } as const;
  return {
    exit: "endPreparation",
    invoke: { src, input: ({ context }: { context: SessionContext }) => context, onDone, onError },
    after: { setupDeadline: { target, actions: ["recordOverdueSetup", "settleUnreachable"] } },
  } as const;
}

/** What can happen to a prompt that is with the agent. */
const whileSent = {
  "run.ended": { target: "#session.work.settling", actions: ["settleSent", "learnFromRun"] },
  "steer.refused": { guard: "namesWantedSteer", actions: ["requeueSteer", "storeRefusedSteer"] },
  drained: { target: "#session.work.settling", actions: ["abandonRun", "settleSent"] },
} as const;

/**
 * A named, durable queue bound to one agent conversation. `queue` decides what is accepted and
 * whether it may run; `work` runs one turn at a time. Both regions see every event.
 *
 * Actions named `store…` stage writes, in order. Whoever must know that they are on disk waits for
 * the commit. A commit that fails ends this actor, and its supervisor rebuilds it from the store.
 */
export const sessionMachine = sessionSetup.createMachine({
  id: "session",
  type: "parallel",
  context: ({ input }) => ({
    ...input,
    run: input.run,
    block: input.block ?? budgetBlock(input),
    generation: 0,
    failures: 0,
    lastFailure: undefined,
    repeats: 0,
  }),
  on: {
    update: { actions: ["updateRecord", "storeRecord"] },
    configure: { actions: "updatePolicy" },
  },
  states: {
    queue: {
      initial: "restoring",
      on: {
        send: [{ guard: "isRefused", actions: "refuse" }, { actions: ["enqueue", "storeAndAcknowledge"] }],
        cancel: [
          {
            guard: "namesWorkersHeldTurn",
            target: ".closing",
            actions: ["endNamedTurn", "dropNamedTurn", ...storeAs("closed")],
          },
          { guard: "namesQueuedTurn", actions: ["endNamedTurn", "dropNamedTurn"] },
        ],
        edit: { guard: "namesUnsentTurn", actions: ["replacePrompt", "storePrompt"] },
        restart: { actions: ["retireConnection", "clearBlock"] },
        reset: { actions: ["retireConversation", "storeRecord", "clearBlock"] },
        evict: { guard: "hasNothingToDo", target: ".closed" },
        close: { target: ".closing", actions: storeAs("closed") },
        shutdown: ".draining",
        ...ignore("nothing holds the queue", "play"),
      },
      states: {
        restoring: {
          always: [
            { guard: { type: "wasStoredAs", params: "closed" }, target: "closing" },
            { guard: { type: "wasStoredAs", params: "paused" }, target: "paused" },
            { guard: "isBlocked", target: "blocked" },
            { target: "open" },
          ],
        },
        open: {
          ...rests("turns run as they come"),
          always: [
            { guard: "isFinishedWorker", target: "closing", actions: storeAs("closed") },
            { guard: "isBlocked", target: "blocked", actions: [...storeAs("blocked"), "announceBlock"] },
            { guard: "isOutdated", target: "outdated" },
          ],
          on: { pause: { target: "paused", actions: storeAs("paused") } },
        },
        paused: {
          ...rests("a person holds the queue"),
          always: { guard: "isFinishedWorker", target: "closing", actions: storeAs("closed") },
          on: {
            play: { target: "open", actions: ["clearBlock", ...storeAs("open")] },
            ...ignore("it is paused already", "pause"),
          },
        },
        blocked: {
          description: "A login, a quota, a budget, failing reconnects or a poisoned conversation. The queue is kept.",
          ...rests("a person has to remove the cause, unless a quota resets"),
          always: { guard: "isUnblocked", target: "open", actions: storeAs("open") },
          after: { quotaReset: { guard: "resumesAfterQuota", actions: "clearBlock" } },
          on: {
            play: { actions: "clearBlock" },
            send: { guard: "isWorthAnotherTry", actions: ["enqueue", "storeAndAcknowledge", "clearBlock"] },
            pause: { target: "paused", actions: storeAs("paused") },
          },
        },
        outdated: {
          ...rests("its declared agent or directory has changed, and only a reset may move it"),
          always: { guard: "isUpToDate", target: "open" },
          on: { pause: { target: "paused", actions: storeAs("paused") } },
        },
        closing: {
          ...boundedBy("runLoop"),
          always: [
            { guard: "hasQueuedTurns", actions: ["endQueuedTurns", "dropQueuedTurns"] },
            { guard: "hasStoppedWork", target: "closed" },
          ],
          on: {
            send: { actions: "refuseAsClosed" },
            ...ignore("the session is closing", "pause", "restart", "reset", "close", "evict"),
          },
        },
        draining: {
          description: "The host is shutting down. Queued turns stay stored.",
          always: [
            { guard: "hasJustFinishedAsWorker", actions: storeAs("closed") },
            { guard: "hasStoppedWork", target: "closed" },
          ],
          after: { drain: { actions: "endDrain" } },
          on: {
            send: { actions: "refuseAsShuttingDown" },
            ...ignore("the host is shutting down", "pause", "restart", "reset", "close", "evict", "shutdown"),
          },
        },
        closed: { type: "final" },
      },
    },

    work: {
      initial: "idle",
      on: {
        cancel: { description: "its turn is not running", actions: "noteNothingToStop" },
        ...ignore("no prompt is with the agent", "run.ended", "steer.refused", "drained"),
        ...ignore("a prompt is read only when it is dispatched", "edit"),
        ...ignore("there is work to do", "evict"),
        ...ignore("its run has been stopped meanwhile", "checked", "dispatch.stored"),
        ...ignore("no run is being settled", "settlement.stored"),
      },
      states: {
        idle: {
          entry: "restLoan",
          always: [
            { guard: "hasSurvivor", target: "reattaching" },
            { guard: "isEnding", target: "closed" },
            { guard: "hasTurnToPrepareFor", target: "running.unprepared", actions: "takeNextTurn" },
            { guard: "hasTurnToRun", target: "running", actions: "takeNextTurn" },
          ],
          after: { idleLimit: { target: "idle", reenter: true, actions: "lookForBackgroundWork" } },
          on: {
            send: { guard: "isInterrupt", actions: "noteNothingToStop" },
            restart: { actions: "restLoan" },
            reset: { actions: "restLoan" },
            evict: { actions: "dropLoan" },
          },
        },

        reattaching: {
          description: "An earlier host left the agent running. Its prompt, if it has one, is not sent again.",
          ...boundedBy("loan"),
          invoke: {
            src: "reattach",
            input: ({ context }) => context,
            onDone: [
              { guard: "isRunStopped", target: "cancelling", actions: reattached },
              { guard: "hasRun", target: "running.prompting", actions: reattached },
              { target: "idle", actions: reattached },
            ],
            onError: { actions: "giveUpOnAgent" },
          },
          on: { ...whenStopped({ actions: ["storeStop"] }), drained: { actions: "giveUpOnAgent" } },
        },

        running: {
          initial: "checking",
          // Until `prompting` the agent has heard nothing, so a run can simply be dropped.
          on: {
            ...whenStopped({ target: "settling", actions: ["settleUnsent"] }),
            shutdown: { target: "settling", actions: [stopFor("shutdown"), "settleUnsent"] },
          },
          states: {
            unprepared: { always: [{ guard: "lacksCheckout", target: "checkingOut" }, { target: "settingUp" }] },
            checkingOut: {
              description: "Its worktree is made. A try that was cut short is cleared away, and repeated.",
              ...preparing("checkOutWorktree", {
                target: "settingUp",
                actions: [{ type: "recordCheckout", params: output }, "storeRecord"],
              }),
            },
            settingUp: {
              description: "The repository's hook and `setup` run, at each turn until `setup` has passed.",
              ...preparing("setUpWorktree", { target: "checking", actions: ["recordSetup", "storeRecord"] }),
            },
            checking: {
              description: "Is the connection from an earlier turn still alive, wanted and quiet?",
              entry: "checkLoan",
              exit: "endCheck",
              on: {
                checked: [
                  { guard: "isReady", target: "starting", actions: "recordCheck" },
                  { guard: "isDead", target: "disposing", actions: ["recordCheck", "logFailure"] },
                  { target: "disposing" },
                ],
              },
              after: { startDeadline: "disposing" },
            },
            disposing: {
              invoke: {
                src: "disposeLoan",
                input: ({ context }) => context,
                onDone: "disconnected",
                onError: "disconnected",
              },
              after: { startDeadline: "disconnected" },
            },
            disconnected: {
              always: [
                { guard: "isExhausted", target: "#session.work.settling", actions: "settleUnreachable" },
                { guard: "keepsFailing", target: "retrying" },
                { target: "connecting" },
              ],
            },
            connecting: {
              ...boundedBy("loan"),
              invoke: {
                src: "connect",
                input: ({ context }) => context,
                onDone: [
                  {
                    guard: { type: "replacesConversation", params: output },
                    target: "starting",
                    actions: ["announceLostConversation", { type: "recordConnection", params: output }, "storeRecord"],
                  },
                  { target: "starting", actions: [{ type: "recordConnection", params: output }, "storeRecord"] },
                ],
                onError: [
                  {
                    guard: { type: "mayRetry", params: error },
                    target: "retrying",
                    actions: [{ type: "recordConnectFailure", params: error }, "logFailure"],
                  },
                  {
                    target: "#session.work.settling",
                    actions: [{ type: "recordConnectFailure", params: error }, "logFailure", "settleUnreachable"],
                  },
                ],
              },
            },
            retrying: { after: { reconnectBackoff: "connecting" } },
            starting: {
              description: "The dispatch is on disk before the prompt's first byte is sent.",
              entry: "storeDispatch",
              on: {
                "dispatch.stored": [
                  { guard: "wasNarrowed", target: "disposing", actions: "storeWithdrawnDispatch" },
                  { target: "prompting", actions: "startRun" },
                ],
              },
              after: { storeDeadline: { actions: "giveUpOnStore" } },
            },
            prompting: {
              ...boundedBy("runLoop"),
              always: { guard: "hasSteerToSend", actions: ["joinNextSteer", "steerRun"] },
              on: {
                ...whenStopped({ target: "#session.work.cancelling", actions: ["storeStop"] }),
                ...whileSent,
                ...ignore("the turn may finish while the host drains", "shutdown"),
              },
            },
          },
        },

        cancelling: {
          ...boundedBy("runLoop"),
          entry: "cancelRun",
          on: {
            // Targetless: entering again would ask the agent twice and restart its grace.
            ...whenStopped({ actions: ["storeStop", "noteAlreadyStopping"] }),
            ...whileSent,
          },
        },

        settling: {
          description: "An outcome is on disk before anyone hears of it.",
          entry: "storeSettlement",
          on: { "settlement.stored": { target: "idle", actions: ["announceOutcome", "forgetRun"] } },
          after: { storeDeadline: { actions: "giveUpOnStore" } },
        },

        closed: { type: "final" },
      },
    },
  },
});

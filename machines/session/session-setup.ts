import { and, assign, fromPromise, not, or, raise, setup, stateIn } from "xstate";
import { effect } from "../declare.js";
import { messageOf } from "../errors.js";
import { backoffDelay } from "../supervisor/backoff.js";
import { formatDuration } from "../values.js";
import type { Worktree } from "../workspace/worktree.js";
import type { Connected, RunReport, SessionContext, SessionInput, SessionMachineEvent } from "./context.js";
import { endsWithTurn, lastsOneTurn } from "./lifetime.js";
import { asOwnTurn, enqueue, withPrompt } from "./queue.js";
import { type PendingTurn, type QueueState, RANK, type StopReason } from "./records.js";
import * as rules from "./rules.js";
import { withoutContext } from "./usage.js";

const unprovided = () => new Promise<never>(() => {});

type Step = { context: SessionContext; event: SessionMachineEvent };

/** The turn that a `cancel`, an `edit` or a `steer.refused` is about, if it is among `turns`. */
export const named = (event: SessionMachineEvent, turns: readonly PendingTurn[]) =>
  "turn" in event ? turns.find((turn) => turn.id === event.turn) : undefined;

/** A held turn may have been with the agent before. */
const isFresh = (turn: PendingTurn | undefined) => turn !== undefined && turn.rank !== RANK.held;
const namesFreshQueuedTurn = ({ context, event }: Step) => isFresh(named(event, context.queue));
const namesFreshRun = ({ context: { run }, event }: Step) => isFresh(run && named(event, [run.turn]));
const isRefused = ({ context, event }: Step) =>
  event.type === "send" && !event.acknowledged && !!rules.refusalOf(context, event.turn);
const asksToInterrupt = ({ event }: Step) => event.type === "send" && event.turn.mode === "interrupt";
const hasQueuedTurns = ({ context }: Step) => context.queue.length > 0;
const isOutdated = ({ context }: Step) => rules.isOutdated(context);
const isBlocked = ({ context }: Step) => context.block !== undefined;
const spendsNoWaitingPrompt = ({ context: { queue, block }, event }: Step) =>
  queue.length === 0 ||
  block?.stage === "connect" ||
  // A prompt that goes to the front, such as the agent's compact command, may be the cure.
  (block?.reason === "poisoned" && event.type === "send" && event.turn.mode !== "queue");
const nextTurnSteers = ({ context: { run, queue } }: Step) => !!run?.canSteer && queue[0]?.mode === "steer";

const setupFailure = (message: string) => ({ reason: "setup_failed" as const, message });

/** The session's vocabulary. `session.ts` is the chart that uses it. */
export const sessionSetup = setup({
  types: { context: {} as SessionContext, events: {} as SessionMachineEvent, input: {} as SessionInput },

  actors: {
    checkOutWorktree: fromPromise<Worktree, SessionContext>(unprovided),
    setUpWorktree: fromPromise<void, SessionContext>(unprovided),
    disposeLoan: fromPromise<void, SessionContext>(unprovided),
    reattach: fromPromise<Connected, SessionContext>(unprovided),
    connect: fromPromise<Connected, SessionContext>(unprovided),
  },

  actions: {
    storeRecord: effect(),
    storeQueueState: effect(),
    storeAndAcknowledge: effect(),
    storePrompt: effect(),
    storeDispatch: effect(),
    storeWithdrawnDispatch: effect(),
    storeStop: effect(),
    storeSettlement: effect(),
    storeRefusedSteer: effect(),
    refuse: effect(),
    refuseAsClosed: effect(),
    refuseAsShuttingDown: effect(),
    endNamedTurn: effect(),
    endQueuedTurns: effect(),
    announceOutcome: effect(),
    announceBlock: effect(),
    announceLostConversation: effect(),
    endPreparation: effect(),
    checkLoan: effect(),
    endCheck: effect(),
    startRun: effect(),
    resumeRun: effect(),
    steerRun: effect(),
    cancelRun: effect(),
    abandonRun: effect(),
    restLoan: effect(),
    dropLoan: effect(),
    lookForBackgroundWork: effect(),
    logFailure: effect(),
    giveUpOnStore: effect(),
    giveUpOnAgent: effect(),
    noteNothingToStop: effect(),
    noteAlreadyStopping: effect(),

    endDrain: raise({ type: "drained" }),
    enqueue: assign(({ context, event }) => {
      if (event.type !== "send") return {};
      const queue = enqueue(context.queue, event.turn);
      return context.policy.spentBudget ? { queue, block: rules.currentBlock({ ...context, queue }) } : { queue };
    }),
    dropNamedTurn: assign({ queue: ({ context, event }) => context.queue.filter((turn) => !named(event, [turn])) }),
    replacePrompt: assign(({ context: { queue, run }, event }) => {
      const replace = (turn: PendingTurn) =>
        event.type === "edit" && turn.id === event.turn ? withPrompt(turn, event.prompt) : turn;
      return { queue: queue.map(replace), run: run && { ...run, turn: replace(run.turn) } };
    }),
    dropQueuedTurns: assign({ queue: [] }),
    takeNextTurn: assign(({ context }) => {
      const [turn] = context.queue;
      return { queue: context.queue.slice(1), run: turn && { turn, joined: [], cancelled: [], canSteer: false } };
    }),
    joinNextSteer: assign(({ context: { run, queue } }) => ({
      queue: queue.slice(1),
      run: run && { ...run, joined: [...run.joined, ...queue.slice(0, 1)] },
    })),
    requeueSteer: assign(({ context: { run, queue }, event }) => {
      const steer = named(event, run?.joined ?? []);
      if (!run || !steer) return {};
      return {
        queue: enqueue(queue, asOwnTurn(steer)),
        run: { ...run, joined: run.joined.filter((it) => it !== steer) },
      };
    }),
    stopFor: assign(({ context: { run }, event }, reason: StopReason) => {
      if (!run) return {};
      const steer = named(event, run.joined);
      const cancelled = steer ? [...run.cancelled, steer.id] : run.cancelled;
      return {
        run: {
          ...run,
          cancelled,
          stop: rules.mergeStop(run.stop, (event.type === "cancel" && event.reason) || reason),
        },
      };
    }),
    settleUnsent: assign(({ context }) => rules.settleUnsent(context)),
    settleUnreachable: assign(({ context }) => rules.settleUnreachable(context)),
    settleSent: assign(({ context, event }) => rules.settleSent(context, reportOf(event))),
    learnFromRun: assign(({ context, event }) =>
      event.type === "run.ended" ? rules.learnFrom(context, event.report) : {},
    ),
    forgetRun: assign(() => ({ run: undefined })),

    recordCheckout: assign(({ context }, worktree: Worktree) => ({ record: { ...context.record, worktree } })),
    recordSetup: assign(({ context: { record } }) => ({
      record: { ...record, worktree: record.worktree && { ...record.worktree, ready: true } },
    })),
    recordSetupFailure: assign((_, error: unknown) => ({ lastFailure: setupFailure(messageOf(error)) })),
    recordOverdueSetup: assign(({ context }) => {
      const limit = formatDuration(context.policy.timeouts.setup);
      return { lastFailure: setupFailure(`Preparing the worktree had not ended after ${limit} (timeouts.setup).`) };
    }),
    recordCheck: assign(({ context, event }) => {
      if (event.type !== "checked" || event.check.state === "unusable") return {};
      const { check } = event;
      const failures = rules.failuresAfter(context, check.uptime);
      if (check.state === "ready")
        return { failures, run: context.run && { ...context.run, canSteer: check.canSteer } };
      const lastFailure = { reason: "agent_exited" as const, message: check.cause };
      return { failures: failures + 1, lastFailure, generation: context.generation + 1 };
    }),
    recordConnection: assign(({ context: { record, run, policy } }, { conversation, canSteer }: Connected) => ({
      record: { ...record, conversation, preset: policy.preset },
      run: run && { ...run, canSteer },
    })),
    recordReattachment: assign(({ context: { run } }, { canSteer }: Connected) => ({
      hasSurvivor: false,
      run: run && { ...run, canSteer },
    })),
    recordConnectFailure: assign(({ context }, error: unknown) => {
      const lastFailure = rules.toFailure(error);
      return { lastFailure, failures: context.failures + (rules.isPassingFault(lastFailure) ? 1 : 0) };
    }),
    retireConnection: assign({ generation: ({ context }) => context.generation + 1 }),
    retireConversation: assign(({ context: { record, policy } }) => ({
      record: {
        ...record,
        ...rules.placeAfterReset({ record, policy }),
        conversation: undefined,
        preset: undefined,
        title: undefined,
        chosen: {},
        interruption: undefined,
        ...(record.usage && { usage: withoutContext(record.usage) }),
      },
      repeats: 0,
    })),
    recordQueueState: assign((_, storedAs: QueueState) => ({ storedAs })),
    clearBlock: assign({ block: ({ context }) => rules.budgetBlock(context), failures: 0 }),
    updateRecord: assign(({ context, event }) =>
      event.type === "update" ? { record: { ...context.record, ...event.change } } : {},
    ),
    updatePolicy: assign(({ context, event }) =>
      event.type === "configure"
        ? { policy: event.policy, block: rules.currentBlock({ ...context, policy: event.policy }) }
        : {},
    ),
  },

  guards: {
    wasStoredAs: ({ context }, state: QueueState) => context.storedAs === state,
    isEnding: or([stateIn({ queue: "closing" }), stateIn({ queue: "draining" }), stateIn({ queue: "closed" })]),
    isRefused,
    isInterrupt: and([asksToInterrupt, not(isRefused), not("isEnding")]),
    isWorthAnotherTry: and([not(isRefused), spendsNoWaitingPrompt]),
    hasQueuedTurns,
    hasSurvivor: ({ context }) => context.hasSurvivor === true,
    hasRun: ({ context }) => context.run !== undefined,
    isRunStopped: ({ context }) => context.run?.stop !== undefined,
    hasTurnToRun: and([hasQueuedTurns, stateIn({ queue: "open" }), not(isOutdated), not(isBlocked)]),
    hasTurnToPrepareFor: and(["lacksSetup", "hasTurnToRun"]),
    lacksCheckout: ({ context: { record } }) => record.worktree !== undefined && !record.worktree.made,
    lacksSetup: ({ context: { record } }) => record.worktree !== undefined && !record.worktree.ready,
    hasSteerToSend: and([nextTurnSteers, stateIn({ queue: "open" })]),
    hasNothingToDo: and([stateIn({ work: "idle" }), not(hasQueuedTurns)]),
    hasStoppedWork: stateIn({ work: "closed" }),
    namesQueuedTurn: ({ context, event }) => !!named(event, context.queue),
    namesUnsentTurn: or([namesFreshQueuedTurn, and([namesFreshRun, "isBeforeDispatch"])]),
    isBeforeDispatch: and([
      stateIn({ work: "running" }),
      not(stateIn({ work: { running: "starting" } })),
      not(stateIn({ work: { running: "prompting" } })),
    ]),
    namesWorkersHeldTurn: ({ context, event }) =>
      lastsOneTurn(context.record) && named(event, context.queue)?.seq === 1,
    namesRunningTurn: ({ context, event }) => !!named(event, rules.turnsOf(context.run)),
    namesWantedSteer: ({ context: { run }, event }) =>
      !!named(event, run?.joined.filter(({ id }) => !run.cancelled.includes(id)) ?? []),
    isBlocked,
    isUnblocked: not(isBlocked),
    resumesAfterQuota: ({ context }) => context.policy.resumeAfterQuota && context.block?.retryAfter !== undefined,
    isOutdated,
    isUpToDate: not(isOutdated),
    isFinishedWorker: ({ context: { record, run } }) =>
      run?.verdict !== undefined && (run.verdict.kind === "completed" ? endsWithTurn : lastsOneTurn)(record),
    hasJustFinishedAsWorker: and(["isFinishedWorker", ({ context }) => context.storedAs !== "closed"]),
    isReady: ({ event }) => event.type === "checked" && event.check.state === "ready",
    isDead: ({ event }) => event.type === "checked" && event.check.state === "dead",
    /** The connection was opened with more access than the session has now. */
    wasNarrowed: ({ event }) => event.type === "dispatch.stored" && event.wasNarrowed === true,
    replacesConversation: ({ context: { record } }, { conversation }: Connected) =>
      record.conversation !== undefined && record.conversation !== conversation,
    mayRetry: ({ context }, error: unknown) =>
      rules.isPassingFault(rules.toFailure(error)) &&
      !rules.isExhausted({ ...context, failures: context.failures + 1 }),
    isExhausted: ({ context }) => rules.isExhausted(context),
    /** One lost connection is replaced at once. */
    keepsFailing: ({ context }) => context.failures > 1,
  },

  delays: {
    idleLimit: ({ context }) => context.policy.timeouts.idle,
    startDeadline: ({ context }) => context.policy.timeouts.start,
    setupDeadline: ({ context }) => context.policy.timeouts.setup,
    storeDeadline: ({ context }) => context.policy.timeouts.control,
    drain: ({ context }) => context.policy.timeouts.drain,
    reconnectBackoff: ({ context }) => backoffDelay(context.policy.reconnect, context.failures),
    quotaReset: ({ context }) => context.block?.retryAfter ?? 0,
  },
});

function reportOf(event: SessionMachineEvent): RunReport | undefined {
  return event.type === "run.ended" ? event.report : undefined;
}

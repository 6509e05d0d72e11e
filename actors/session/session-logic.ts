import type { Effects } from "../../machines/declare.js";
import { HoldfastError } from "../../machines/errors.js";
import type { Run, SessionContext, SessionMachineEvent } from "../../machines/session/context.js";
import { refusalOf } from "../../machines/session/rules.js";
import type { sessionMachine } from "../../machines/session/session.js";
import { named } from "../../machines/session/session-setup.js";
import { remedy } from "../../machines/session/status.js";
import type { Ledger } from "./ledger.js";
import type { Link } from "./link.js";
import type { RunLoop } from "./run-loop.js";

/** The parts that perform a session's effects. */
export interface SessionParts {
  ledger: Ledger;
  link: Link;
  runs: RunLoop;
  send(event: SessionMachineEvent): void;
  notify(code: "blocked", message: string): void;
  log(level: "debug" | "warn" | "error", message: string, fields?: Record<string, unknown>): void;
  lookForBackgroundWork(): void;
}

const withRun =
  (perform: (run: Run, context: SessionContext, event: SessionMachineEvent) => unknown) =>
  (context: SessionContext, event: SessionMachineEvent) =>
    context.run && perform(context.run, context, event);

/** A write that fails has ended the session's actor already. */
const leaveToSupervisor = () => {};

export const closedError = ({ name, origin }: { name: string; origin?: string | undefined }) =>
  origin === "scheduled"
    ? new HoldfastError(
        "worker_finished",
        `${name} was a scheduled run, and has ended. To continue its conversation, use \`holdfast adopt --conversation\`.`,
      )
    : new HoldfastError("session_closed", `The session ${name} is closed.`);

export function sessionEffects(parts: SessionParts): Effects<typeof sessionMachine> {
  const { ledger, link, runs, send, log } = parts;
  return {
    disposeLoan: (context) => link.dispose(context),
    connect: (context, signal) => link.connect(context, signal),
    delays: { reconnectBackoff: (context) => link.chooseRetryDelay(context) },

    storeRecord: ({ record }) => ledger.storeRecord(record),
    storeQueueState: (context) => ledger.storeQueueState(context),
    storeAndAcknowledge: (_, event) => event.type === "send" && ledger.accept(event.turn),
    storeDispatch: withRun((run) =>
      ledger
        .storeDispatch(run.turn, () => send({ type: "dispatch.stored", wasNarrowed: link.wasNarrowed }))
        .catch(leaveToSupervisor),
    ),
    storeWithdrawnDispatch: withRun((run) => ledger.storeRequeued([run.turn])),
    storeStop: withRun((run) => ledger.storeStop(run)),
    storeSettlement: withRun((run, { queue }) =>
      ledger.storeSettlement(run, queue).then(() => send({ type: "settlement.stored" }), leaveToSupervisor),
    ),
    storeRefusedSteer: withRun((run, { queue }, event) => {
      ledger.follow(run);
      void ledger.storeRequeued(queue.filter((turn) => named(event, [turn])));
    }),
    giveUpOnStore: () => {
      throw new HoldfastError("store_failed", "The store did not answer before its deadline (timeouts.control).");
    },

    refuse: (context, event) => event.type === "send" && ledger.refuse(event.turn.id, refusalOf(context, event.turn)),
    refuseAsClosed: ({ record }, event) => event.type === "send" && ledger.refuse(event.turn.id, closedError(record)),
    refuseAsShuttingDown: (_, event) =>
      event.type === "send" &&
      ledger.refuse(event.turn.id, new HoldfastError("shutting_down", "Holdfast is shutting down.")),
    endNamedTurn: ({ queue }, event) => {
      const turn = named(event, queue);
      if (turn) ledger.cancel([turn], "cancel");
    },
    endQueuedTurns: ({ queue }) => ledger.cancel(queue, "close"),

    announceOutcome: () => ledger.announceSettlement(),
    announceBlock: ({ record, block }) =>
      parts.notify("blocked", `${block?.message} The queue is kept, and waits for ${remedy(record.name, block)}.`),
    announceLostConversation: withRun((run, { record }) => {
      const message = `The agent no longer has the conversation ${record.conversation}, so a fresh one was started.`;
      log("warn", message);
      ledger.transcriptOf(run).add({ type: "notice", code: "conversation_lost", message });
    }),

    checkLoan: (context) => link.check(context, (check) => send({ type: "checked", check })),
    endCheck: () => link.endCheck(),

    startRun: withRun((run) => runs.start(ledger.source(run.turn.id), ledger.takePrompt(), ledger.transcriptOf(run))),
    steerRun: withRun((run) => {
      const steer = run.joined.at(-1);
      ledger.follow(run);
      if (steer) runs.steer(ledger.storeSteer(steer), () => send({ type: "steer.refused", turn: steer.id }));
    }),
    cancelRun: () => runs.send({ type: "cancel" }),
    abandonRun: () => runs.send({ type: "close" }),

    restLoan: (context) => link.rest(context),
    dropLoan: () => link.release(),
    lookForBackgroundWork: () => parts.lookForBackgroundWork(),

    logFailure: ({ lastFailure }) =>
      log("warn", "The connection to the agent is dead or could not be made", {
        reason: lastFailure?.reason,
        cause: lastFailure?.message,
      }),
    noteNothingToStop: (_, event) => log("debug", "Nothing to stop", { event: event.type }),
    noteAlreadyStopping: (_, event) => log("debug", "Already stopping", { event: event.type }),
  };
}

import type { Effects } from "../../machines/declare.js";
import { HoldfastError } from "../../machines/errors.js";
import type { Run, SessionContext, SessionMachineEvent } from "../../machines/session/context.js";
import { closedError } from "../../machines/session/lifetime.js";
import { refusalOf } from "../../machines/session/rules.js";
import type { sessionMachine } from "../../machines/session/session.js";
import { named } from "../../machines/session/session-setup.js";
import { remedy } from "../../machines/session/status.js";
import type { AgentConnection } from "./connection.js";
import type { SessionJournal } from "./journal.js";
import type { RunLoop } from "./run-loop.js";

/** The parts that perform a session's effects. */
export interface SessionParts {
  journal: SessionJournal;
  connection: AgentConnection;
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

export function sessionEffects(parts: SessionParts): Effects<typeof sessionMachine> {
  const { journal, connection, runs, send, log } = parts;
  return {
    disposeLoan: (context) => connection.dispose(context),
    connect: (context, signal) => connection.connect(context, signal),
    delays: { reconnectBackoff: (context) => connection.chooseRetryDelay(context) },

    storeRecord: ({ record }) => journal.storeRecord(record),
    storeQueueState: (context) => journal.storeQueueState(context),
    storeAndAcknowledge: (_, event) => event.type === "send" && journal.accept(event.turn),
    storeDispatch: withRun((run) =>
      journal
        .storeDispatch(run.turn, () => send({ type: "dispatch.stored", wasNarrowed: connection.wasNarrowed }))
        .catch(leaveToSupervisor),
    ),
    storeWithdrawnDispatch: withRun((run) => journal.storeRequeued([run.turn])),
    storeStop: withRun((run) => journal.storeStop(run)),
    storeSettlement: withRun((run, { queue }) =>
      journal.storeSettlement(run, queue).then(() => send({ type: "settlement.stored" }), leaveToSupervisor),
    ),
    storeRefusedSteer: withRun((run, { queue }, event) => {
      journal.follow(run);
      void journal.storeRequeued(queue.filter((turn) => named(event, [turn])));
    }),
    giveUpOnStore: () => {
      throw new HoldfastError("store_failed", "The store did not answer before its deadline (timeouts.control).");
    },

    refuse: (context, event) => event.type === "send" && journal.refuse(event.turn.id, refusalOf(context, event.turn)),
    refuseAsClosed: ({ record }, event) => event.type === "send" && journal.refuse(event.turn.id, closedError(record)),
    refuseAsShuttingDown: (_, event) =>
      event.type === "send" &&
      journal.refuse(event.turn.id, new HoldfastError("shutting_down", "Holdfast is shutting down.")),
    endNamedTurn: ({ queue }, event) => {
      const turn = named(event, queue);
      if (turn) journal.cancel([turn], "cancel");
    },
    endQueuedTurns: ({ queue }) => journal.cancel(queue, "close"),

    announceOutcome: () => journal.announceSettlement(),
    announceBlock: ({ record, block }) =>
      parts.notify("blocked", `${block?.message} The queue is kept, and waits for ${remedy(record.name, block)}.`),
    announceLostConversation: withRun((run, { record }) => {
      const message = `The agent no longer has the conversation ${record.conversation}, so a fresh one was started.`;
      log("warn", message);
      journal.transcriptOf(run).add({ type: "notice", code: "conversation_lost", message });
    }),

    checkLoan: (context) => connection.check(context, (check) => send({ type: "checked", check })),
    endCheck: () => connection.endCheck(),

    startRun: withRun((run) =>
      runs.start(journal.source(run.turn.id), journal.takePrompt(), journal.transcriptOf(run)),
    ),
    steerRun: withRun((run) => {
      const steer = run.joined.at(-1);
      journal.follow(run);
      if (steer) runs.steer(journal.storeSteer(steer), () => send({ type: "steer.refused", turn: steer.id }));
    }),
    cancelRun: () => runs.send({ type: "cancel" }),
    abandonRun: () => runs.send({ type: "close" }),

    restLoan: (context) => connection.rest(context),
    dropLoan: () => connection.release(),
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

import type { Effects } from "../../machines/declare.js";
import { HoldfastError, shuttingDown } from "../../machines/errors.js";
import type { SessionContext as Context, SessionMachineEvent as Event } from "../../machines/session/context.js";
import { mention, withReaction } from "../../machines/session/interruption.js";
import { closedError } from "../../machines/session/lifetime.js";
import { RANK } from "../../machines/session/records.js";
import { refusalOf } from "../../machines/session/rules.js";
import type { RunFact } from "../../machines/session/run-facts.js";
import type { sessionMachine } from "../../machines/session/session.js";
import { named } from "../../machines/session/session-setup.js";
import { remedy } from "../../machines/session/status.js";
import type { AgentConnection } from "./connection.js";
import type { SessionJournal } from "./journal.js";
import type { Preparation } from "./preparation.js";
import type { Reattachment } from "./reattachment.js";
import type { RunLoop } from "./run-loop.js";

/** The parts that perform a session's effects. */
export interface SessionParts {
  journal: SessionJournal;
  connection: AgentConnection;
  runs: RunLoop;
  /** Until it has been performed. */
  reattachment: Reattachment | undefined;
  /** While a step of preparing its worktree runs. */
  preparation?: Preparation | undefined;
  prepare(context: Context): Preparation;
  /** From the sending of a prompt to the end of its run. */
  enterDirectory(context: Context): void;
  leaveDirectory?: (() => void) | undefined;
  send(event: Event): void;
  notify(code: "blocked", message: string): void;
  log(level: "debug" | "warn" | "error", message: string, fields?: Record<string, unknown>): void;
  lookForBackgroundWork(): void;
  restrict(): void;
}

/** A write that fails has ended the session's actor already. */
const leaveToSupervisor = () => {};

/** A class, because a closure for each effect would add 3 KB to every idle session. */
export class SessionEffects implements Effects<typeof sessionMachine> {
  readonly delays = { reconnectBackoff: (context: Context) => this.parts.connection.chooseRetryDelay(context) };

  constructor(private readonly parts: SessionParts) {}

  storeRecord({ record }: Context, event: Event) {
    if (event.type === "reset") this.parts.journal.forgetLastTurn();
    this.parts.journal.storeRecord(record);
  }

  storeQueueState(context: Context) {
    this.parts.journal.storeQueueState(context);
  }

  storeAndAcknowledge(_: Context, event: Event) {
    if (event.type === "send") this.parts.journal.accept(event.turn);
  }

  storePrompt(_: Context, event: Event) {
    if (event.type === "edit") this.parts.journal.storePrompt(event.turn, event.prompt);
  }

  storeDispatch({ run }: Context) {
    const { journal, connection, send } = this.parts;
    const report = () => send({ type: "dispatch.stored", wasNarrowed: connection.wasNarrowed });
    if (!run) return;
    const handover = connection.loan?.handover;
    handover?.keep({ type: "dispatching", turn: run.turn.id } satisfies RunFact);
    // A replay needs the notice that sets this run's output apart from that of the turn's earlier runs.
    if (handover && run.turn.rank === RANK.held) journal.transcriptOf(run).flush();
    journal.storeDispatch(run.turn, report).catch(leaveToSupervisor);
  }

  storeWithdrawnDispatch({ run }: Context) {
    if (run) void this.parts.journal.storeRequeued([run.turn]);
  }

  storeStop({ run }: Context, event: Event) {
    if (event.type === "restart" || event.type === "reset") this.parts.runs.keep({ type: "retired" });
    if (run?.stop) this.parts.runs.keep({ type: "stop", reason: run.stop });
    if (run) this.parts.journal.storeStop(run);
  }

  storeSettlement(context: Context) {
    const { journal, send } = this.parts;
    let { run } = context;
    this.parts.leaveDirectory?.();
    if (run?.verdict?.kind === "interrupted") {
      const { record, reaction } = journal.storeInterruption(run.turn, context);
      send({ type: "update", change: { interruption: record.interruption } });
      run = { ...run, verdict: withReaction(run.verdict, record, reaction) };
    }
    if (run)
      journal.storeSettlement(run, context.queue).then(() => send({ type: "settlement.stored" }), leaveToSupervisor);
  }

  storeRefusedSteer({ run, queue }: Context, event: Event) {
    if (run) this.parts.journal.follow(run);
    void this.parts.journal.storeRequeued(queue.filter((turn) => named(event, [turn])));
  }

  giveUpOnStore() {
    throw new HoldfastError("store_failed", "The store did not answer before its deadline (timeouts.control).");
  }

  refuse(context: Context, event: Event) {
    if (event.type === "send") this.parts.journal.refuse(event.turn.id, refusalOf(context, event.turn));
  }

  refuseAsClosed({ record }: Context, event: Event) {
    if (event.type === "send") this.parts.journal.refuse(event.turn.id, closedError(record));
  }

  refuseAsShuttingDown(_: Context, event: Event) {
    if (event.type === "send") this.parts.journal.refuse(event.turn.id, shuttingDown());
  }

  endNamedTurn({ queue }: Context, event: Event) {
    const turn = named(event, queue);
    if (turn) this.parts.journal.cancel([turn], "cancel");
  }

  endQueuedTurns({ queue }: Context) {
    this.parts.journal.cancel(queue, "close");
  }

  announceOutcome() {
    this.parts.journal.announceSettlement();
  }

  announceBlock({ record, block }: Context) {
    this.parts.notify("blocked", `${block?.message} The queue is kept, and waits for ${remedy(record.name, block)}.`);
  }

  announceLostConversation({ run, record }: Context) {
    const message = `The agent no longer has the conversation ${record.conversation}, so a fresh one was started.`;
    this.parts.log("warn", message);
    if (run) this.parts.journal.transcriptOf(run).add({ type: "notice", code: "conversation_lost", message });
  }

  connect(context: Context, signal: AbortSignal) {
    return this.parts.connection.connect(context, signal);
  }

  reattach(context: Context, signal: AbortSignal) {
    return this.parts.connection.connect(context, signal, this.parts.reattachment?.survivor);
  }

  /** Access that was narrowed meanwhile applies before the agent is heard. */
  resumeRun(context: Context) {
    const { run } = context;
    const { runs, journal, reattachment } = this.parts;
    const earlier = reattachment?.earlier;
    this.parts.reattachment = undefined;
    if (run && earlier) {
      journal.follow(run);
      runs.start(journal.source(run.turn.id), undefined, journal.transcriptOf(run, earlier.stored), earlier);
      this.parts.enterDirectory(context);
    }
    this.parts.restrict();
  }

  giveUpOnAgent() {
    throw new Error("The agent that an earlier host left running could not be reattached.");
  }

  checkOutWorktree(context: Context) {
    return this.parts.prepare(context).checkOut();
  }

  setUpWorktree(context: Context) {
    return this.parts.prepare(context).setUp();
  }

  endPreparation() {
    this.parts.preparation?.end();
    this.parts.preparation = undefined;
  }

  checkLoan(context: Context) {
    void this.parts.connection.check(context, (check) => this.parts.send({ type: "checked", check }));
  }

  endCheck() {
    this.parts.connection.endCheck();
  }

  restLoan(context: Context) {
    this.parts.connection.rest(context);
  }

  disposeLoan(context: Context) {
    return this.parts.connection.dispose(context);
  }

  dropLoan() {
    void this.parts.connection.release();
  }

  lookForBackgroundWork() {
    this.parts.lookForBackgroundWork();
  }

  startRun(context: Context) {
    const { run, record, policy } = context;
    const { runs, journal, send } = this.parts;
    if (!run) return;
    let prompt = journal.takePrompt();
    if (record.interruption && !(prompt instanceof HoldfastError)) {
      const [told, interruption] = mention(record.interruption, run.turn.id, prompt);
      // A function in the host gets its prompts as they were sent.
      if (!policy.isInProcess) prompt = told;
      send({ type: "update", change: { interruption } });
    }
    runs.start(journal.source(run.turn.id), prompt, journal.transcriptOf(run));
    this.parts.enterDirectory(context);
  }

  steerRun({ run }: Context) {
    const { runs, journal, send } = this.parts;
    const steer = run?.joined.at(-1);
    if (run) journal.follow(run);
    if (steer) runs.steer(steer.id, journal.storeSteer(steer), () => send({ type: "steer.refused", turn: steer.id }));
  }

  cancelRun() {
    this.parts.runs.send({ type: "cancel" });
  }

  abandonRun() {
    this.parts.runs.send({ type: "close" });
  }

  logFailure({ lastFailure }: Context) {
    const fields = { reason: lastFailure?.reason, cause: lastFailure?.message };
    this.parts.log("warn", "The connection to the agent is dead or could not be made", fields);
  }

  noteNothingToStop(_: Context, event: Event) {
    this.parts.log("debug", "Nothing to stop", { event: event.type });
  }

  noteAlreadyStopping(_: Context, event: Event) {
    this.parts.log("debug", "Already stopping", { event: event.type });
  }
}

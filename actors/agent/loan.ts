import { waitFor } from "xstate";
import type { Access } from "../../machines/agent/access.js";
import type { Prompt } from "../../machines/agent/content.js";
import { activityOf, loanMachine } from "../../machines/agent/loan.js";
import { overdueError } from "../../machines/agent/overdue-loan.js";
import { type LoanFacts, OVERLAP_LASTS } from "../../machines/agent/pool-facts.js";
import { AgentError, type Handover, type Health, type Loan, type PromptResult } from "../../machines/agent/port.js";
import type { Timeouts } from "../../machines/options.js";
import type { ChartActor } from "../supervisor/chart-actor.js";
import { Scope } from "../supervisor/scope.js";
import type { AcpConversation } from "./acp/conversation.js";
import { HeldConversation } from "./held-conversation.js";
import type { Launch } from "./launch.js";
import { beginHandover } from "./loan-handover.js";
import type { LoanPurpose } from "./loan-purpose.js";
import type { AgentProcess, ProcessLoan } from "./process.js";

/** What a loan needs of its pool. */
export interface LoanOwner {
  /** A loan has opened its conversation, given up its turn, or begun to leave. */
  loanChanged(): void;
  /** Whether memory is too short for a turn to get a process to itself. */
  mustShare(launch: Launch): boolean;
  reviewWait(loan: AcpLoan): void;
  /** Has every process of a kind make way for a new one, once its turns have ended. */
  replace(kind: string): void;
}

const ignore = () => {};

/** Performs the loan chart: a session's way into an agent process, its turns there, and its way out. */
export class AcpLoan implements Loan, ProcessLoan {
  /** Resolves once the loan holds nothing any more. */
  readonly ended: Promise<void>;
  readonly actor: ChartActor<typeof loanMachine>;
  /** Set once the pool has chosen one. */
  process: AgentProcess | undefined;
  /** When one of its turns last ran beside another session's. */
  overlappedAt: number | undefined;
  hasReturned: boolean;
  lastUsed: number;
  #open: HeldConversation | undefined;
  /** Where a move leads. */
  #destination: AgentProcess | undefined;
  /** What failed the opening, or the narrowing of access. A turn that is then stopped has this as its real cause. */
  #failure: unknown;
  handover: Handover | undefined;

  constructor(
    private readonly parent: Scope,
    readonly purpose: LoanPurpose,
    readonly timeouts: Timeouts,
    private readonly owner: LoanOwner,
  ) {
    this.hasReturned = purpose.conversation !== undefined;
    this.lastUsed = parent.clock.now();
    const scope: Scope = new Scope(parent.world, `${parent.path}/${purpose.session}`, (error) => {
      this.#failure ??= error?.cause;
      void scope.close();
    });
    const disown = parent.defer(() => scope.close());
    this.ended = new Promise((resolve) => {
      scope.defer(() => {
        disown();
        purpose.earlier?.ready();
        this.#open?.processes.stopWatching();
        for (const process of [this.process, this.#destination]) process?.loans.delete(this);
        this.#vacate();
        resolve();
      });
    });
    // Only a chart that did not reach `closed` leaves this to be done.
    const withdraw = scope.defer(() => this.endProcess());
    const input = { startDeadline: timeouts.start, poolDeadline: timeouts.pool };
    this.actor = scope.spawn(loanMachine, { input, effects: this });
    this.actor.subscribe({
      next: (snapshot) => {
        // A turn that is given up on the way out stays taken until the loan has ended.
        if (snapshot.hasTag("occupying")) this.process?.occupy(this, true);
        else if (this.#isHeld) this.#vacate();
        else if (this.activity === "leaving") owner.loanChanged();
      },
      complete: () => {
        withdraw();
        scope.finish();
      },
      error: scope.fail,
    });
  }

  get session() {
    return this.purpose.session;
  }

  get keepAlive() {
    return this.purpose.keepAlive;
  }

  get hasLeft() {
    return this.#notes?.hasLeft ?? false;
  }

  get work() {
    return this.actor.getSnapshot().hasTag("background") ? "background" : "turn";
  }

  get activity(): LoanFacts["activity"] {
    const activity = activityOf(this.actor.getSnapshot());
    // A tool can also begin between turns, and the next host expects a loan where its note is.
    return activity === "resting" && (this.hasLeft || this.#open?.work.hasRunningTool) ? "background" : activity;
  }

  get hasOverlapped() {
    return this.overlappedAt !== undefined && this.parent.clock.now() - this.overlappedAt < OVERLAP_LASTS;
  }

  get cwd() {
    return this.purpose.launch.cwd;
  }

  get mayHaveCommands() {
    return this.#open?.work.isPossible ?? false;
  }

  /** A session gets its loan only once this is known. */
  get conversation() {
    return this.purpose.conversation ?? "";
  }

  get canSteer() {
    return this.#held.conversation.canSteer;
  }

  get speaksLate() {
    return this.purpose.launch.preset.speaksLate ?? false;
  }

  placeIn(process: AgentProcess): void {
    this.process?.withdraw(this);
    this.process = process;
    this.#join(process);
    this.actor.send({ type: "placed" });
  }

  /** The loan counts for its new process at once, so that nothing else is moved there. */
  moveTo(process: AgentProcess): void {
    this.parent.log.debug({ session: this.session, process: process.id }, "Moving an idle session");
    this.#destination = process;
    this.process?.loans.delete(this);
    this.#join(process);
    this.#endNotes();
    this.actor.send({ type: "move" });
  }

  #join(process: AgentProcess) {
    process.admit(this);
    const { path, world } = this.parent;
    world.observer?.placed?.(`${path}/${this.session}`, `${path}/${process.id}`);
  }

  /** Resolves once the conversation is open. Otherwise it rejects, when nothing is held any more. */
  async opened(signal: AbortSignal): Promise<void> {
    await waitFor(this.actor, (snapshot) => snapshot.matches("held"), { signal }).catch(() => {});
    if (this.#isHeld && !signal.aborted) return this.owner.loanChanged();
    await this.release();
    signal.throwIfAborted();
    throw this.#heeded(this.#whyUnopened());
  }

  async check(signal?: AbortSignal): Promise<Health> {
    if (this.activity === "moving") await this.actor.until((snapshot) => !snapshot.matches("moving"), signal);
    signal?.throwIfAborted();
    if (!this.#open || this.activity === "leaving") return { state: "recalled" };
    const { process, conversation, processes } = this.#open;
    if (process.transport.isDying) process.send({ type: "exited" });
    if (process.phase === "ending" && process.ending !== "dismissed") {
      await process.gone;
      return { state: "dead", cause: process.fault().message };
    }
    // The agent may also have replaced that process itself, so this counts as no failure.
    if (processes.hasLostOwnProcess) return { state: "recalled" };
    const hasRoom = () => process.turns < process.turnLimit || this.owner.mustShare(this.purpose.launch);
    const mayStay = process.occupants.has(this) ? process.phase !== "ending" : process.phase === "running" && hasRoom();
    if (!mayStay || !this.#isHeld || conversation.isTooWide || this.purpose.earlier?.isCurrent === false)
      return { state: "recalled" };
    this.hasReturned = true;
    this.actor.send({ type: "claim" });
    if (!(await conversation.wasShutDown())) return { state: "ready" };
    return { state: "dead", cause: `Agent ${process.launch.name} shut the conversation down.` };
  }

  prompt(prompt: Prompt) {
    return this.#runTurn((conversation) => conversation.prompt(prompt));
  }

  async #runTurn(run: (conversation: AcpConversation) => Promise<PromptResult>) {
    const held = this.#held;
    const { process, conversation, work } = held;
    process.forgetDiagnostics();
    work.beginTurn();
    try {
      const result = run(conversation);
      held.answered = result.then(ignore, ignore);
      return { ...(await result), diagnostics: () => process.diagnostics() };
    } catch (error) {
      throw this.#heeded(this.#failure ?? error);
    } finally {
      await work.endTurn();
      this.#notes?.endPrompt();
      // The next host hears how it ended.
      if (this.hasLeft) await new Promise(() => {});
    }
  }

  async steer(prompt: Prompt) {
    return !this.hasLeft && this.#held.conversation.steer(prompt);
  }

  cancel(how?: "regardless") {
    if (!this.hasLeft) this.#open?.conversation.cancel(how);
  }

  restrict(access: Access) {
    // The session asks for another loan before its next prompt anyway.
    if (this.activity === "moving" || this.activity === "leaving") return this.release();
    return this.#held.conversation.restrict(access).catch(this.#fail);
  }

  rest() {
    this.#notes?.rest();
    this.lastUsed = this.parent.clock.now();
    this.actor.send({ type: "rest", hasBackgroundWork: this.#open?.work.wasFound ?? false });
  }

  async hasBackgroundWork() {
    return this.#isHeld && this.#held.work.look();
  }

  release() {
    if (this.hasLeft) return Promise.resolve();
    this.#endNotes();
    const isPrompting = this.#open?.conversation.isPrompting;
    this.actor.send(isPrompting ? { type: "discard", isAlone: this.#canEndAlone } : { type: "release" });
    return this.ended;
  }

  async discard() {
    if (this.hasLeft) return;
    this.#endNotes();
    const sparesOthers = this.#mustSpareOthers && !this.#open?.processes.hasOwnProcess;
    if (sparesOthers) this.process?.send({ type: "drain" });
    this.actor.send(sparesOthers ? { type: "release" } : { type: "discard", isAlone: this.#canEndAlone });
    await this.ended;
    if (this.process?.survivors) throw this.process.survivors;
  }

  reviewWait() {
    this.owner.reviewWait(this);
  }

  async awaitProcess(signal: AbortSignal) {
    await this.process?.connected().catch((error) => signal.aborted || this.#fail(error));
  }

  async openConversation() {
    const process = this.process as AgentProcess;
    const opening = process.connected().then((client) => this.purpose.open(client, process));
    const conversation = await opening.catch(this.#fail);
    if (!conversation) return;
    this.purpose.conversation = conversation.id;
    const held = new HeldConversation(process, conversation, this, this.timeouts.toolSilence);
    this.#open = held;
    if (process.shared) await held.processes.watchOwnProcess();
    if (!this.actor.isActive) held.processes.stopWatching();
    const since = this.purpose.earlier?.note.workSince;
    if (since !== undefined) await held.work.restore(since);
  }

  async reopenConversation(signal: AbortSignal) {
    this.#open?.processes.stopWatching();
    [this.process, this.#destination, this.#open, this.handover] = [this.#destination, undefined, undefined, undefined];
    const { conversation } = this;
    await this.openConversation();
    // The session finds that out for itself, and tells its user.
    if (this.conversation !== conversation) throw new Error("The agent has lost the conversation.");
    if (!signal.aborted) await this.applySettings();
  }

  async applySettings() {
    if (!this.purpose.earlier) await this.#open?.conversation.applySettings().catch(this.#fail);
    if (!this.#open || this.activity === "leaving") return;
    const canLeave = () => this.#isHeld && this.process?.phase !== "ending";
    this.handover = beginHandover(this.purpose, this.#open, canLeave, (run) => this.#runTurn(run));
  }

  async closeConversation() {
    const process = this.process as AgentProcess;
    this.#open?.conversation.detach();
    if (!process.shared) process.send({ type: "stop" });
    if (!process.shared || process.phase === "ending") return process.gone;
    await this.#open?.close();
  }

  async endConversation() {
    this.#held.conversation.detach();
    await this.#held.end();
    this.#notes?.forget();
  }

  async endProcess() {
    const { process } = this;
    this.#endNotes();
    this.#open?.conversation.detach();
    if (this.#mustSpareOthers) return process?.send({ type: "drain" });
    if (this.#open?.conversation.isPrompting || process?.phase !== "ending") process?.send({ type: "terminate" });
    await process?.gone;
  }

  get #notes() {
    return this.purpose.noting?.notes;
  }

  #endNotes() {
    this.#notes?.end(this.#open?.conversation.isPrompting ?? false);
  }

  /** A session gets its loan only once the conversation is open. */
  get #held() {
    if (!this.#open) throw new Error("The loan has no open conversation.");
    return this.#open;
  }

  get #isHeld(): boolean {
    const { status, value } = this.actor.getSnapshot();
    // `matches` parses its argument each time.
    return status === "active" && typeof value === "object" && "held" in value;
  }

  /** Only a prompt that will not stop is worth the turns of other sessions. */
  get #mustSpareOthers(): boolean {
    const isStopped = this.#open?.conversation.isPrompting || this.#open?.wasPrompting;
    return !isStopped && this.#hasCompany(this.process?.occupants);
  }

  /** A process that is worth keeping for others is ended only if the conversation cannot be ended without it. */
  get #canEndAlone(): boolean {
    return this.#hasCompany(this.#open?.processes.hasOwnProcess ? this.process?.loans : this.process?.occupants);
  }

  #hasCompany(loans: Iterable<ProcessLoan> = []): boolean {
    return this.process?.phase !== "ending" && [...loans].some((loan) => loan !== this);
  }

  readonly #fail = (error: unknown): never => {
    this.#failure ??= error;
    throw error;
  };

  /** A new login or quota is seen only by a new process. */
  #heeded(error: unknown) {
    const reason = error instanceof AgentError && error.reason;
    if (reason === "login_required" || reason === "quota_exhausted") this.owner.replace(this.purpose.launch.kind);
    return error;
  }

  #whyUnopened(): unknown {
    const { overdue } = this.actor.getSnapshot().context;
    const { name } = this.purpose.launch;
    if (!overdue) return this.#failure ?? new AgentError("agent_exited", `Agent ${name} was stopped.`);
    return overdueError(name, overdue, this.timeouts);
  }

  #vacate() {
    this.process?.occupy(this, false);
    this.owner.loanChanged();
  }
}

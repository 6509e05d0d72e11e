import { waitFor } from "xstate";
import type { Access } from "../../machines/agent/access.js";
import type { Prompt } from "../../machines/agent/content.js";
import type { LoanNote, LoanState } from "../../machines/agent/handover.js";
import { loanMachine } from "../../machines/agent/loan.js";
import {
  AgentError,
  type Handover,
  type Health,
  type Loan,
  type PoolWait,
  type PromptResult,
} from "../../machines/agent/port.js";
import type { Timeouts } from "../../machines/options.js";
import { formatDuration } from "../../machines/values.js";
import type { ChartActor } from "../supervisor/chart-actor.js";
import { Scope } from "../supervisor/scope.js";
import type { AcpClient } from "./acp/client.js";
import type { AcpConversation } from "./acp/conversation.js";
import { BackgroundWork } from "./background-work.js";
import type { Launch } from "./launch.js";
import type { LoanNotes } from "./loan-notes.js";
import type { AgentProcess, ProcessLoan } from "./process.js";

/** What a loan is taken out for. */
export interface LoanPurpose {
  session: string;
  launch: Launch;
  /** The conversation to continue. */
  conversation?: string | undefined;
  keepAlive?: boolean | undefined;
  waiting?(wait: PoolWait | undefined): void;
  /** Runs once the loan has a process. A discovery does all its work here, and opens no conversation. */
  open(client: AcpClient, process: AgentProcess): Promise<AcpConversation | undefined>;
  /** Set by `open`, if the process can outlive the host. */
  noting?: { notes: LoanNotes; terms: Omit<LoanState, "conversation" | "state"> } | undefined;
  /** For a loan that an earlier host left. `isCurrent` is false if it was opened on other terms than today's. */
  earlier?: { note: LoanNote; isCurrent: boolean; ready(listen?: () => void): void } | undefined;
}

/** What a loan needs of its pool. */
export interface LoanOwner {
  /** One of a process's turns has become free. */
  vacated(): void;
  reviewWait(loan: AcpLoan): void;
  /** Has every process of a kind make way for a new one, once its turns have ended. */
  replace(kind: string): void;
}

/** An agent that cannot close conversations keeps each in memory, so its process is replaced after this many. */
const MOST_UNRELEASED = 64;

/** Performs the loan chart: a session's way into an agent process, its turns there, and its way out. */
export class AcpLoan implements Loan, ProcessLoan {
  /** Resolves once the loan holds nothing any more. */
  readonly ended: Promise<void>;
  readonly actor: ChartActor<typeof loanMachine>;
  /** Set once the pool has chosen one. */
  process: AgentProcess | undefined;
  #open: { process: AgentProcess; conversation: AcpConversation; work: BackgroundWork } | undefined;
  /** What failed the opening, or the narrowing of access. A turn that is then stopped has this as its real cause. */
  #failure: unknown;
  handover: Handover | undefined;

  constructor(
    private readonly parent: Scope,
    readonly purpose: LoanPurpose,
    readonly timeouts: Timeouts,
    private readonly owner: LoanOwner,
  ) {
    const scope: Scope = new Scope(parent.world, `${parent.path}/${purpose.session}`, (error) => {
      this.#failure ??= error?.cause;
      void scope.close();
    });
    const disown = parent.defer(() => scope.close());
    this.ended = new Promise((resolve) => {
      scope.defer(() => {
        disown();
        purpose.earlier?.ready();
        this.process?.loans.delete(this);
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

  get conversation() {
    return this.#held.conversation.id;
  }

  get canSteer() {
    return this.#held.conversation.canSteer;
  }

  get speaksLate() {
    return this.purpose.launch.preset.speaksLate ?? false;
  }

  placeIn(process: AgentProcess): void {
    this.process = process;
    process.admit(this);
    const { path, world } = this.parent;
    world.observer?.placed?.(`${path}/${this.session}`, `${path}/${process.id}`);
    this.actor.send({ type: "placed" });
  }

  /** Resolves once the conversation is open. Otherwise it rejects, when nothing is held any more. */
  async opened(signal: AbortSignal): Promise<void> {
    await waitFor(this.actor, (snapshot) => snapshot.matches("held"), { signal }).catch(() => {});
    if (this.#isHeld && !signal.aborted) return;
    await this.release();
    signal.throwIfAborted();
    throw this.#heeded(this.#whyUnopened());
  }

  async check(): Promise<Health> {
    const { process, conversation } = this.#held;
    if (process.transport.isDying) process.send({ type: "exited" });
    if (process.phase === "ending" && process.ending !== "dismissed") {
      await process.gone;
      return { state: "dead", cause: process.fault().message };
    }
    const hasRoom = process.phase === "running" && process.turns < process.turnLimit;
    const mayStay = process.occupants.has(this) ? process.phase !== "ending" : hasRoom;
    if (!mayStay || !this.#isHeld || conversation.isTooWide || this.purpose.earlier?.isCurrent === false)
      return { state: "recalled" };
    this.actor.send({ type: "claim" });
    if (!(await conversation.wasShutDown())) return { state: "ready" };
    return { state: "dead", cause: `Agent ${process.launch.name} shut the conversation down.` };
  }

  prompt(prompt: Prompt) {
    return this.#runTurn((conversation) => conversation.prompt(prompt));
  }

  async #runTurn(run: (conversation: AcpConversation) => Promise<PromptResult>) {
    const { process, conversation, work } = this.#held;
    process.forgetDiagnostics();
    work.beginTurn();
    try {
      return { ...(await run(conversation)), diagnostics: () => process.diagnostics() };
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
    if (!this.hasLeft) this.#held.conversation.cancel(how);
  }

  restrict(access: Access) {
    return this.#held.conversation.restrict(access).catch(this.#fail);
  }

  rest() {
    this.#notes?.rest();
    this.actor.send({ type: "rest", hasBackgroundWork: this.#held.work.wasFound });
  }

  async hasBackgroundWork() {
    return this.#isHeld && this.#held.work.look();
  }

  release() {
    if (this.hasLeft) return Promise.resolve();
    this.#endNotes();
    this.actor.send({ type: this.#open?.conversation.isPrompting ? "discard" : "release" });
    return this.ended;
  }

  async discard() {
    if (this.hasLeft) return;
    this.#endNotes();
    const sparesOthers = this.#mustSpareOthers;
    if (sparesOthers) this.process?.send({ type: "drain" });
    this.actor.send({ type: sparesOthers ? "release" : "discard" });
    await this.ended;
    if (this.process?.survivors) throw this.process.survivors;
  }

  reviewWait() {
    this.owner.reviewWait(this);
  }

  async awaitProcess() {
    await this.process?.connected().catch(this.#fail);
  }

  async openConversation() {
    const process = this.process as AgentProcess;
    const opening = process.connected().then((client) => this.purpose.open(client, process));
    const conversation = await opening.catch(this.#fail);
    if (!conversation) return;
    const work = new BackgroundWork(process, conversation.translator, this.timeouts.toolSilence);
    this.#open = { process, conversation, work };
    const since = this.purpose.earlier?.note.workSince;
    if (since !== undefined) await work.restore(since);
  }

  async applySettings() {
    if (!this.purpose.earlier) await this.#open?.conversation.applySettings().catch(this.#fail);
    if (this.#open) this.#beginNotes(this.#open);
  }

  async closeConversation() {
    const process = this.process as AgentProcess;
    this.#open?.conversation.detach();
    if (!process.shared) process.send({ type: "stop" });
    if (!process.shared || process.phase === "ending") return process.gone;
    if (!this.#open) return;
    const sessionId = this.conversation;
    process.unreleased.add(sessionId);
    // Nothing outlives its session, and only the end of the process is sure to end background work.
    if (await this.#open.work.look()) process.send({ type: "drain" });
    const client = await process.connected();
    if (client.capabilities.sessionCapabilities?.close) {
      await client.request("session/close", { sessionId });
      process.unreleased.delete(sessionId);
    } else if (process.unreleased.size >= MOST_UNRELEASED) process.send({ type: "drain" });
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

  #beginNotes({ conversation, work }: { conversation: AcpConversation; work: BackgroundWork }) {
    const { noting, earlier } = this.purpose;
    if (!noting) return;
    const { notes, terms } = noting;
    notes.begin(() => ({ ...terms, conversation: conversation.id, state: conversation.state, workSince: work.since }));
    conversation.onPrompt = (request, wasCommand) => notes.beginPrompt(request, wasCommand);
    conversation.onTelling = () => notes.beginTelling();
    const listen = () => earlier?.ready(() => conversation.listen());
    const sent = earlier?.note.prompt;
    if (!sent) listen();
    this.handover = {
      keep: (fact) => notes.keep(fact),
      leave: () => this.#isHeld && this.process?.phase !== "ending" && notes.leave(conversation.isPrompting),
      resume: () => {
        if (!sent) throw new Error("The loan has no prompt of an earlier host.");
        const result = this.#runTurn(() => conversation.resume(sent, earlier.note.told));
        listen();
        return result;
      },
    };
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
    if (!this.process || this.process.phase === "ending" || this.#open?.conversation.isPrompting) return false;
    return [...this.process.occupants].some((loan) => loan !== this);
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
    if (overdue === "waiting") {
      const cause = `background work holds every agent process, and the wait passed ${formatDuration(this.timeouts.pool)}`;
      const fix = "End the work of an idle session with `holdfast restart NAME`, or raise pool.maxProcesses";
      return new AgentError("agent_unavailable", `Agent ${name} cannot start: ${cause} (timeouts.pool). ${fix}.`);
    }
    const task = overdue === "loading" ? "open the conversation" : "apply the mode and model";
    const limit = `${formatDuration(this.timeouts.start)} (timeouts.start)`;
    return new AgentError("start_timeout", `Agent ${name} did not ${task} within ${limit}.`);
  }

  #vacate() {
    this.process?.occupy(this, false);
    this.owner.vacated();
  }
}

import { isDeepStrictEqual } from "node:util";
import { waitFor } from "xstate";
import { WITHDRAWN } from "../../machines/agent/answer.js";
import type { Usage } from "../../machines/agent/content.js";
import type { LoanListener } from "../../machines/agent/port.js";
import { messageOf } from "../../machines/errors.js";
import { mergeChosen } from "../../machines/session/choices.js";
import type { SessionContext, SessionMachineEvent } from "../../machines/session/context.js";
import type { TranscriptEvent } from "../../machines/session/events.js";
import type { SessionRecord } from "../../machines/session/records.js";
import { sessionMachine } from "../../machines/session/session.js";
import { addUsage } from "../../machines/session/usage.js";
import { shifted } from "../../machines/shifted.js";
import { type StoredOffers, storeOffers } from "../store/offers.js";
import type { ChartActor } from "../supervisor/chart-actor.js";
import type { Scope } from "../supervisor/scope.js";
import type { SessionSnapshot } from "./api.js";
import { mergeOffers } from "./choices.js";
import { AgentConnection, currentSettings } from "./connection.js";
import { ControlLane } from "./control-lane.js";
import type { Feed } from "./feed.js";
import { announce, type NewPrompt, SessionJournal } from "./journal.js";
import { type Loaded, policyOf } from "./load.js";
import { Preparation } from "./preparation.js";
import type { Reattachment } from "./reattachment.js";
import { RunLoop } from "./run-loop.js";
import type { SessionServices } from "./services.js";
import { SessionEffects, type SessionParts } from "./session-effects.js";
import { hasMoved, viewOfLive } from "./view.js";

const LONGEST_TITLE = 200;
/** Agents report a turn's usage as it ends. Once a budget is spent, a turn gets this long, so such a one keeps its answer. */
const LAST_WORDS = 1000;

/** One attempt at being a session: its machine, and the parts that perform for it. */
export class LiveSession implements SessionParts {
  readonly journal: SessionJournal;
  readonly connection: AgentConnection;
  readonly runs: RunLoop;
  /** What its agent last offered. */
  offers: StoredOffers | undefined;
  reattachment: Reattachment | undefined;
  preparation: Preparation | undefined;
  leaveDirectory: (() => void) | undefined;
  /** It has been told that it shares its directory. Once is enough until it is unloaded. */
  #hasMetWriter = false;
  /** Started by the first signal, since most sessions never get one. */
  #lane: ControlLane | undefined;
  readonly #actor: ChartActor<typeof sessionMachine>;
  /** The latest snapshot that says something about the session; unloading it does not. */
  #shown: SessionSnapshot;
  #since: number;
  /** When the queue was blocked. Unlike `#since`, a sleep does not move it. */
  #blockedAt: number;

  constructor(
    private readonly scope: Scope,
    private readonly services: SessionServices,
    { input, journal: writer, lastSeq, lastTurn, queueAt, offers, reattachment }: Loaded,
  ) {
    services.lineage.note(input.record);
    this.offers = offers;
    this.reattachment = reattachment;
    this.journal = new SessionJournal(scope, services, writer, input.record, lastSeq, lastTurn);
    this.connection = new AgentConnection(scope, services, this.#listener(), {
      record: () => this.context.record,
      changed: () => this.#refreshView(),
      survived: (message) => this.runs.reportSurvivors(message),
    });
    this.runs = new RunLoop(scope, services, this.connection, {
      record: () => this.context.record,
      update: (change) => this.update(change),
      publish: (event) => announce(services, this.journal.source(), event),
      ended: (report) => this.send({ type: "run.ended", report }),
      used: (report, counted) => this.#countUsage(report, counted),
      storeActivity: (events, reply) => this.journal.storeActivity(events, reply),
      changed: () => this.#refreshView(),
    });
    this.#actor = scope.spawn(sessionMachine, { input, effects: new SessionEffects(this) });
    this.#shown = this.#actor.getSnapshot();
    this.#since = this.#shown.matches({ work: "idle" }) ? queueAt : scope.clock.now();
    this.#blockedAt = queueAt;
    this.#actor.subscribe({ next: (snapshot) => this.#stepped(snapshot), error: scope.fail });
    this.#stepped(this.#shown);
    // The budget may have been raised since.
    if (input.block?.reason === "budget_spent") this.send({ type: "configure", policy: input.policy });
  }

  /** False once the machine has ended, even while its last writes are on their way. */
  get isActive(): boolean {
    return this.#actor.isActive;
  }

  get snapshot(): SessionSnapshot {
    return this.#shown;
  }

  get context(): SessionContext {
    return this.#actor.getSnapshot().context;
  }

  get isClosed(): boolean {
    return this.context.storedAs === "closed";
  }

  readonly send = (event: SessionMachineEvent): void => {
    this.#actor.send(event);
  };

  readonly log: SessionParts["log"] = (level, message, fields) => {
    this.scope.log[level]({ ...this.journal.source(), ...fields }, message);
  };

  admit(prompt: NewPrompt, acknowledged = false): Feed {
    const { turn, feed } = this.journal.admit(prompt);
    this.send({ type: "send", turn, acknowledged });
    return feed;
  }

  prepare({ record, run }: SessionContext): Preparation {
    const say = (event: TranscriptEvent) => run && this.journal.transcriptOf(run).add(event);
    this.preparation = new Preparation(this.scope, this.services, record, say);
    return this.preparation;
  }

  enterDirectory({ record, run }: SessionContext): void {
    if (!run || currentSettings(this.services, record).access === "read-only") return;
    const meet = (other: string) => {
      if (this.#hasMetWriter || this.scope.signal.aborted) return;
      this.#hasMetWriter = true;
      const message = `${other} is running in ${record.cwd} too, so the two may overwrite each other's changes. A session that is started with --worktree has a checkout of its own.`;
      this.journal.transcriptOf(run).add({ type: "notice", code: "shared_directory", message });
    };
    const leave = this.services.writers.enter(record.cwd, { name: record.name, meet });
    const withdraw = this.scope.defer(leave);
    this.leaveDirectory = () => {
      this.leaveDirectory = undefined;
      withdraw();
      leave();
    };
  }

  /** Puts a signal on the lane. It is applied once what `change` did is on disk. */
  control<Result>(
    kind: string,
    change: (signal: AbortSignal) => Result | Promise<Result>,
    turn?: string,
  ): Promise<Result> {
    this.#lane ??= new ControlLane(this.scope);
    return this.#lane.submit({
      kind,
      deadline: this.context.policy.timeouts.control,
      ids: { ...this.journal.source(turn) },
      apply: async (signal) => {
        const result = await change(signal);
        await this.journal.write();
        return result;
      },
    });
  }

  /** Resolves once the signals on the lane are applied. Nothing if there are none. */
  signalsApplied(): Promise<void> | undefined {
    return this.#lane?.isIdle === false ? this.#lane.drained() : undefined;
  }

  update(change: Partial<SessionRecord>): true {
    this.send({ type: "update", change });
    this.reconfigure();
    if (this.context.record.hasDelegated) this.services.reconfigureGroup(this.context.record.id);
    return true;
  }

  /** Takes up changed options, a changed declaration or changed overrides. */
  reconfigure(): void {
    const { record, policy: before } = this.context;
    const policy = policyOf(this.services, record);
    this.send({ type: "configure", policy });
    if (policy.spentBudget && !before.spentBudget) this.#stopForBudget();
    this.#noticeQuotaReset();
    this.runs.questions.reconsider();
    this.restrict();
  }

  restrict(): void {
    this.connection.restrict(this.context.record).catch((error) => {
      this.log("error", "Narrowed access could not be applied, so the agent was ended", { cause: messageOf(error) });
    });
  }

  woke(gap: number): void {
    this.#since = shifted(this.#since, gap, this.scope.clock.now());
    void this.runs.woke(gap);
    this.#noticeQuotaReset();
    this.#refreshView();
  }

  notify(code: "blocked", message: string): void {
    const masked = this.services.secrets.mask(message);
    this.log("error", masked);
    announce(this.services, this.journal.source(), { type: "notice", code, message: masked });
  }

  async lookForBackgroundWork(): Promise<void> {
    const { record, policy } = this.context;
    if (record.keepAlive ?? this.services.ownerSettings.get(record.id)?.keepAlive) return;
    if (this.#quotaResetAt !== undefined) return;
    const before = this.context;
    const isBusy = await this.connection.hasBackgroundWork(policy.timeouts.idle).catch(() => true);
    const isUntouched =
      this.context === before && (this.#lane?.isIdle ?? true) && this.runs.questions.open.length === 0;
    if (!isBusy && isUntouched) this.send({ type: "evict" });
  }

  /** Ends the attempt without storing anything more. Resolves once its agent is gone. */
  abandon(cause: Error): Promise<void> {
    const gone = this.connection.discard();
    this.scope.fail(cause);
    return gone;
  }

  /** A shutdown bypasses the lane. */
  async stop(): Promise<void> {
    void this.#lane?.close();
    if (this.runs.hasRun && this.connection.leave()) {
      // The store has the turn as running, and that is how the next host must find it.
      for (const actor of [this.#actor, this.runs.actor]) actor.stop();
      return this.journal.flush();
    }
    this.send({ type: "shutdown" });
    await waitFor(this.#actor, ({ status }) => status === "done");
    await this.journal.write();
  }

  get #quotaResetAt() {
    const { policy, block, storedAs } = this.context;
    if (storedAs !== "blocked" || !policy.resumeAfterQuota || block?.retryAfter === undefined) return undefined;
    return this.#blockedAt + block.retryAfter;
  }

  /** The chart's timer fires once, and stands still while the host sleeps. */
  #noticeQuotaReset() {
    if (this.scope.clock.now() >= (this.#quotaResetAt ?? Number.POSITIVE_INFINITY)) this.send({ type: "play" });
  }

  #listener(): LoanListener {
    const { scope } = this;
    return {
      output: (event) => {
        try {
          if (!scope.signal.aborted) this.runs.hear(event);
        } catch (error) {
          scope.fail(error);
        }
      },
      ask: (request, signal, key) =>
        this.runs.ask(request, signal, key).catch((error) => {
          scope.fail(error);
          return WITHDRAWN;
        }),
      changed: ({ title, charged, ...chosen }) => {
        if (charged) return this.send({ type: "update", change: { charged } });
        const { record } = this.context;
        const shown = title === undefined ? record.title : this.services.secrets.mask(title).slice(0, LONGEST_TITLE);
        this.connection.noteChosen(chosen);
        this.send({ type: "update", change: { title: shown, chosen: mergeChosen(record.chosen, chosen) } });
      },
      offered: (news) => {
        if (scope.signal.aborted || !this.isActive) return;
        const { record } = this.context;
        const offers = mergeOffers(this.services, record, this.offers, news);
        if (!isDeepStrictEqual(offers, this.offers)) void this.journal.write(storeOffers(record.id, offers));
        this.offers = offers;
      },
    };
  }

  #countUsage(report: Usage, counted: Usage | undefined) {
    const totals = this.context.record.usage ?? {};
    const usage = addUsage(totals, report, counted);
    if (isDeepStrictEqual(usage, totals)) return;
    this.send({ type: "update", change: { usage } });
    const { budgets, reconfigureGroup } = this.services;
    const record = { ...this.context.record, usage };
    budgets.count(record);
    const group = budgets.spentFor(record)?.group;
    // The figures may come in the middle of one of the machine's steps.
    if (group && group !== this.context.policy.spentBudget?.group)
      queueMicrotask(() => reconfigureGroup(group, { wake: true }));
  }

  #stopForBudget() {
    const turn = this.context.run?.turn.id;
    const stop = () => this.context.policy.spentBudget && this.send({ type: "cancel", turn, reason: "budget" });
    if (turn) this.scope.clock.setTimeout(stop, LAST_WORDS);
  }

  #stepped(snapshot: SessionSnapshot) {
    if (snapshot.status === "done") void this.#finish();
    if (snapshot.status === "done" && snapshot.context.storedAs !== "closed") return;
    if (hasMoved(this.#shown, snapshot)) this.#since = this.scope.clock.now();
    if (snapshot.context.block !== this.#shown.context.block) this.#blockedAt = this.scope.clock.now();
    this.#shown = snapshot;
    this.#refreshView();
    this.services.snapshots.publish(snapshot.context.record.id, snapshot);
  }

  async #finish() {
    this.runs.questions.withdrawAll();
    this.runs.send({ type: "close" });
    // Signals that are on the lane already, such as a second close, still get their answer.
    if (this.#lane?.isIdle === false) await this.control("finish", () => {}).catch(() => {});
    await this.journal.write().then(() => {
      if (!this.isClosed) this.connection.leave();
      this.scope.finish();
    }, this.scope.fail);
  }

  #refreshView() {
    if (this.scope.signal.aborted) return;
    this.services.views.set(viewOfLive(this.#shown, this, this.#since, this.services.secrets));
  }
}

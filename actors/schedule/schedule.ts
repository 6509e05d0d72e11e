import type { SnapshotFrom } from "xstate";
import type { ChatTarget } from "../../machines/chat/options.js";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import { noticeOf } from "../../machines/schedule/notice.js";
import type { RunChange, RunRecord } from "../../machines/schedule/records.js";
import { objectionTo, type SkipReason, skip, standingAfter, timeLeftOf } from "../../machines/schedule/rules.js";
import { type ScheduleContext, type ScheduleEvent, scheduleMachine } from "../../machines/schedule/schedule.js";
import type { KeptFile } from "../../machines/session/events.js";
import { type StoredSchedule, scheduleWrites } from "../store/schedules.js";
import type { Journal, Write } from "../store/store.js";
import type { ChartActor } from "../supervisor/chart-actor.js";
import type { Scope } from "../supervisor/scope.js";
import { calendarOf } from "./calendar.js";
import { labelOf, Runner } from "./run.js";
import type { ScheduleServices } from "./services.js";
import { storedTurn } from "./target.js";
import { goesOn, workflowRunOf } from "./workflow.js";

/** Missed occurrences that get a record each. The oldest of them also stands for all before it. */
const MOST_MISSED = 100;

/** One attempt at being a schedule: its machine, and what performs for it. */
export class LiveSchedule {
  readonly name: string;
  readonly #actor: ChartActor<typeof scheduleMachine>;
  readonly #journal: Journal;
  /** The run that the last actor left with its turn or its gate still under way, and so with part of its deadline spent. */
  readonly #resumed: RunRecord | undefined;
  #runner: Runner | undefined;
  #lastSeq: number;

  /** `unfinished` are the runs that the last actor left, oldest first. */
  static async start(scope: Scope, services: ScheduleServices, stored: StoredSchedule, unfinished: RunRecord[]) {
    const [current] = unfinished;
    const turn = current && (await storedTurn(services, current));
    const workflowRun = current && (await workflowRunOf(services, current));
    scope.signal.throwIfAborted();
    if (workflowRun)
      return new LiveSchedule(scope, services, stored, unfinished, goesOn(workflowRun) ? "open" : "ended");
    const isOver = turn?.outcome && !(stored.definition.gate && turn.outcome.kind === "completed");
    return new LiveSchedule(scope, services, stored, unfinished, turn && (isOver ? "ended" : "open"));
  }

  private constructor(
    private readonly scope: Scope,
    private readonly services: ScheduleServices,
    { name, definition, standing, lastSeq }: StoredSchedule,
    unfinished: RunRecord[],
    work: "open" | "ended" | undefined,
  ) {
    this.name = name;
    this.#lastSeq = lastSeq;
    this.#journal = services.store.journal();
    // At once, so that nothing of a step that threw is stored; and awaited, so that the next attempt sees the rest.
    const closed = new Promise((resolve) =>
      scope.signal.addEventListener("abort", () => resolve(this.#journal.close())),
    );
    scope.defer(() => closed);

    const [current, queued] = unfinished.filter((run) => {
      const isStale = run.state === "pending" && !run.manual && !run.outcome && this.#isMissed(run, definition);
      if (isStale) this.skip(run, "missed");
      return !isStale;
    });
    this.#resumed = work === "open" ? current : undefined;
    const isCurrentOver = work === "ended" || current?.outcome !== undefined;
    const input = { definition, standing, current, queued, isCurrentOver, now: this.now };
    this.#actor = scope.spawn(scheduleMachine, { input, effects: this });
    this.#actor.subscribe({ complete: () => void this.store().then(() => scope.finish(), scope.fail), error() {} });
  }

  get now(): number {
    return this.scope.clock.now();
  }

  get snapshot(): SnapshotFrom<typeof scheduleMachine> {
    return this.#actor.getSnapshot();
  }

  /** The run that is under way, as far as it has come. */
  get current(): RunRecord | undefined {
    return this.snapshot.context.current && this.#runner?.run;
  }

  send(event: ScheduleEvent): void {
    this.#actor.send(event);
  }

  /** Resolves to the id of a run that is on disk: begun, queued or skipped. */
  async runNow(id = labelOf(this.now)): Promise<string> {
    if (!this.#actor.isActive) throw new HoldfastError("shutting_down", "Holdfast is shutting down.");
    this.send({ type: "run", run: { ...this.#occurrence(this.now), id, manual: true } });
    await this.store();
    return id;
  }

  /** A run that is under way is left to its session, and taken up again by the next actor. */
  async stop(): Promise<void> {
    this.#runner?.signal("close");
    this.send({ type: "close" });
    await this.store();
  }

  store(...runs: RunRecord[]): Promise<void> {
    const stored = this.#write(...runs.map(scheduleWrites.run));
    const announce = () => {
      for (const run of runs) this.services.stored.next(run);
    };
    stored.then(announce, () => {});
    return stored;
  }

  storeStanding({ standing }: ScheduleContext): void {
    void this.#write(scheduleWrites.standing(this.name, standing));
  }

  storeRun(run: RunRecord): void {
    void this.store(run);
  }

  storeMissedRuns(_: ScheduleContext, event: ScheduleEvent): void {
    if (event.type === "due") void this.store(...event.missed);
  }

  storeEndedRun({ current, standing }: ScheduleContext): void {
    if (!current) return;
    this.#runner = undefined;
    void this.store(current);
    const { id: run, outcome, reason, message: cause } = current;
    const level = outcome === "skipped" ? "debug" : standing.failures > 0 ? "warn" : "info";
    const fields = { schedule: this.name, run, outcome, reason, cause, paused: standing.paused };
    this.scope.log[level](fields, "A scheduled run ended");
  }

  skipOverlappingRun(run: RunRecord): void {
    this.skip(run, "overlap");
  }

  skipQueuedRun(reason: SkipReason, { queued }: ScheduleContext): void {
    this.skip(queued, reason);
  }

  skip(run: RunRecord | undefined, reason: SkipReason): void {
    if (run) void this.store(skip(run, reason, this.now));
  }

  readCalendar({ definition, standing }: ScheduleContext): void {
    const { now } = this;
    const { nextAt = Number.POSITIVE_INFINITY } = standing;
    // The timer rang early, or the clock was set back.
    if (now < nextAt) {
      this.send({ type: "wake", now });
      return;
    }
    const calendar = calendarOf(definition, standing);
    const following = calendar.after(nextAt);
    const isBehind = following !== undefined && following <= now;
    const times = isBehind ? calendar.upTo(now, MOST_MISSED).filter((time) => time >= nextAt) : [nextAt];
    const due = times.reverse().map((time) => this.#occurrence(time));
    const [oldest] = due;
    if (oldest && oldest.dueAt > nextAt) oldest.missedSince = nextAt;

    const newest = due.pop();
    const missed = due.map((run) => skip(run, "missed", now));
    const objection = newest && objectionTo(newest.dueAt, definition, standing, now);
    if (newest && objection) missed.push(skip(newest, objection, now));
    const change = { cursor: now, nextAt: isBehind ? calendar.after(now) : following };
    this.send({ type: "due", missed, run: objection ? undefined : newest, change, now });
  }

  async performRun({ definition, standing, current: run }: ScheduleContext): Promise<RunChange> {
    if (!run) return {};
    const { deadline } = definition;
    const timeLeft = run === this.#resumed ? timeLeftOf(run, deadline, this.now) : deadline;
    return new Promise((ended) => {
      const owner = { store: this.store.bind(this), ended };
      this.#runner = new Runner(this.scope, this.services, { definition, standing }, owner, { run, timeLeft });
    });
  }

  cancelRun(): void {
    this.#runner?.signal("cancel");
  }

  async notify({ definition, standing, current: run }: ScheduleContext): Promise<RunChange> {
    const { notify } = definition;
    const text = run && notify && noticeOf(run, definition, standing, standingAfter(standing, definition, run));
    if (!run || !notify || !text) return {};
    // A heartbeat's notice has its needs, and not its answer.
    const turn = definition.heartbeat ? undefined : await storedTurn(this.services, run);
    const files = turn?.work?.files.filter(({ parent }) => !parent) ?? [];
    return { notices: await Promise.all(notify.map((chat, index) => this.#tell(chat, text, files, run, index))) };
  }

  async #tell(chat: ChatTarget, text: string, files: KeptFile[], run: RunRecord, index: number) {
    const notice = { platform: chat.platform, key: `schedule:${this.name}:${run.seq}:${index}` };
    try {
      await this.services.chat.notify(chat, text, { key: notice.key });
      if (run.sessionId && files.length > 0) await this.services.chat.attach(chat, notice.key, run.sessionId, files);
      return notice;
    } catch (error) {
      if (error instanceof HoldfastError && error.code === "store_failed") throw error;
      this.scope.log.error({ schedule: this.name, run: run.id, cause: messageOf(error) }, "A result could not be sent");
      return { ...notice, error: messageOf(error) };
    }
  }

  #isMissed({ dueAt }: RunRecord, { missed, grace }: StoredSchedule["definition"]) {
    return missed === "skip" && this.now - dueAt > grace;
  }

  #occurrence(dueAt: number): RunRecord {
    // From the clock, so that the numbers still rise once retention has cleared the history.
    this.#lastSeq = Math.max(this.#lastSeq + 1, Math.floor(this.now));
    return { schedule: this.name, id: labelOf(dueAt), seq: this.#lastSeq, state: "pending", dueAt };
  }

  /** A failure ends this attempt. */
  #write(...writes: Write[]) {
    const stored = this.#journal.write(...writes);
    stored.catch(this.scope.fail);
    return stored;
  }
}

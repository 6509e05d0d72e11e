import type { AnyEventObject, AnyMachineSnapshot } from "xstate";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import { type Advance, advance, resultEvent } from "../../machines/workflow/advance.js";
import { type Cause, changeFor, deadlineOf, type RunChange, restsUntil } from "../../machines/workflow/changes.js";
import { hasSameDelays, refitTimers, restore } from "../../machines/workflow/chart.js";
import type { RunError, RunRecord, StepRecord, StepResult, StoredRun, Timer } from "../../machines/workflow/records.js";
import { type Verdict, type WorkflowRunContext, workflowRunMachine } from "../../machines/workflow/run.js";
import { isSchema } from "../../machines/workflow/steps.js";
import { copyIfStorable } from "../../machines/workflow/storable.js";
import type { ChartActor } from "../supervisor/chart-actor.js";
import type { Scope } from "../supervisor/scope.js";
import { RunningActions } from "./actions.js";
import { codeFor, type RunCode } from "./code.js";
import { RunJournal } from "./journal.js";
import type { WorkflowServices } from "./services.js";
import { tellOfRun } from "./starter.js";
import { RunningSteps } from "./steps.js";
import { callUserCode, errorFrom } from "./user-code.js";

/** Performs one run: steps the user's chart, stores each move, and only then does what the move asks for. */
export class LiveRun {
  readonly #actor: ChartActor<typeof workflowRunMachine>;
  readonly #journal: RunJournal;
  readonly #steps: RunningSteps;
  readonly #actions: RunningActions;
  /** Missing while no code fits the run. */
  #code: RunCode | undefined;
  /** The user's chart, once it has been restored. */
  #snapshot: AnyMachineSnapshot | undefined;
  #timer: unknown;

  /** `first` is the initial transition of a run that has just been stored. */
  constructor(
    private readonly scope: Scope,
    private readonly services: WorkflowServices,
    stored: StoredRun,
    first?: Advance,
  ) {
    const journal = services.store.journal();
    // At once, so that nothing more is stored; and awaited, so that the next attempt sees the rest.
    scope.signal.addEventListener("abort", () => void journal.close());
    scope.defer(() => journal.close());
    this.#journal = new RunJournal(scope, services, journal, stored);
    this.#steps = new RunningSteps(scope, services, this.#journal, (serial, result) => this.#stepEnded(serial, result));
    this.#actions = new RunningActions(scope, {
      failed: (error) => this.#actionFailed(error),
      settled: () => this.#moved(),
    });
    const { ending, error } = stored.run;
    const input = { misfit: this.#loadCode(), verdict: ending && { ending, error } };
    if (first) this.#actions.perform(first.actions, stored.run);
    this.#actor = scope.spawn(workflowRunMachine, { input, name: "run", effects: this });
    // What ended the actor may still be on its way to the disk.
    void this.#actor.until(() => false).then(() => this.#afterCommit({}, () => scope.finish()));
  }

  readonly delays = {
    deadline: () => Math.max(0, (this.#code ? deadlineOf(this.#journal.run, this.#code.definition) : 0) - this.#now),
  };

  get isActive(): boolean {
    return this.#actor.isActive;
  }

  /** Resolves once it is stored. An event at which the chart throws is refused, and changes nothing. */
  async send(event: AnyEventObject): Promise<boolean> {
    const { id, state, error } = this.#journal.run;
    if (state === "parked") throw new HoldfastError("run_parked", `${id} takes no event. ${error?.message}`);
    if (!this.#isRunning) return false;
    let isTaken: boolean;
    try {
      isTaken = callUserCode(() => this.#restored().can(event));
      if (isTaken) this.#move({ event });
    } catch (thrown) {
      const { message } = errorFrom(thrown, `at ${event.type}`);
      throw new HoldfastError("invalid_argument", this.services.secrets.mask(message));
    }
    await this.#journal.commit({});
    return isTaken;
  }

  async cancel(): Promise<void> {
    this.#actor.send({ type: "cancel" });
    await this.#journal.commit({});
  }

  /** Takes up changed options. Resolves once the run is stored as parked, or as running again. */
  async reconfigure(): Promise<void> {
    this.#actor.send({ type: "configure", misfit: this.#loadCode() });
    // `resume` does its work a moment later.
    await Promise.resolve();
    await this.#journal.commit({});
  }

  /** Wall time has jumped, and timers are absolute. */
  woke(): void {
    if (this.#isRunning) this.#armTimer();
  }

  async stop(): Promise<void> {
    this.#actor.send({ type: "close" });
    await this.#journal.commit({});
  }

  resume(): void {
    if (this.#journal.run.state === "parked") this.#store({ run: { state: "running", error: undefined }, entry: {} });
    // Outside this chart's own transition, since what follows sends it events.
    queueMicrotask(() => {
      if (!this.#isRunning) return;
      this.#failOn("while it was restored", () => this.#refitTimers());
      // Before a timer that has come due meanwhile can discard them.
      for (const { serial, result } of this.#journal.open) if (result) this.#takeUp(serial);
      this.#afterCommit({}, () => {
        for (const step of [...this.#journal.steps.values()]) this.#takeUp(step.serial);
      });
      this.#moved();
    });
  }

  suspend(): void {
    this.scope.clock.clearTimeout(this.#timer);
  }

  storeParked({ misfit }: WorkflowRunContext): void {
    const message = `Its workflow has changed: ${misfit}. It goes on once the code fits again, or can be cancelled.`;
    const { id, workflow, error } = this.#journal.run;
    if (error?.message === message) return;
    this.scope.log.warn({ workflow, run: id, cause: misfit }, "A run is parked, because its workflow has changed");
    const change = { state: "parked", error: { reason: "code_changed", message } } as const;
    void this.#tell({ ...this.#journal.run, ...change });
    this.#store({ run: change, entry: {} });
  }

  storeVerdict({ verdict }: WorkflowRunContext): void {
    if (this.#journal.run.state === "stopping") return;
    this.#store({ run: { state: "stopping", error: undefined, ...verdict }, entry: {} });
  }

  async release(): Promise<void> {
    await this.#journal.commit({});
    const steps = [...this.#journal.steps.values()];
    await Promise.all(steps.filter(({ result }) => !result).map((step) => this.#cancel(step)));
    if (this.#journal.run.ending === "done") await this.#actions.finish();
    const names = steps.flatMap(({ kind, input }) => (kind === "prompt" && Object(input).session) || []);
    await this.#steps.sessions.closeAll(names.map(String));
  }

  async storeEnd(): Promise<void> {
    const { id, workflow, ending = "failed", error, sessions } = this.#journal.run;
    const kept = ending === "failed" ? this.#journal.open : [];
    await this.#tell({ ...this.#journal.run, state: ending });
    await this.#journal.commit({
      run: {
        ...{ state: ending, endedAt: this.#now, sessions: sessions.map((entry) => ({ ...entry, isReleased: true })) },
        ...(ending !== "failed" && { timers: [], origins: {} }),
      },
      drop: [...this.#journal.steps.values()].filter((step) => !kept.includes(step)),
      entry: {},
    });
    if (error) this.scope.log.warn({ workflow, run: id, cause: error.message }, "A run failed");
  }

  get #now() {
    return this.scope.clock.now();
  }

  get #isRunning() {
    return this.#actor.isActive && this.#actor.getSnapshot().matches("running");
  }

  /** Before the commit that it tells of, since a crash in between would lose it. Its key drops a repeat. */
  async #tell(run: RunRecord) {
    const key = `workflow:${run.id}:${run.countsFrom}:${run.state}:${run.state === "parked" ? run.seq : ""}`;
    await tellOfRun(this.services, run, key, this.#now).catch((error) => {
      this.scope.log.warn({ run: run.id, cause: messageOf(error) }, "A run's notice was not sent");
    });
  }

  /** Returns why no code fits, if none does. */
  #loadCode(): string | undefined {
    const code = codeFor(this.services, { run: this.#journal.run, steps: this.#journal.open });
    this.#snapshot = undefined;
    this.#code = "misfit" in code ? undefined : code;
    return "misfit" in code ? code.misfit : undefined;
  }

  #restored(): AnyMachineSnapshot {
    this.#snapshot ??= restore((this.#code as RunCode).machine, this.#journal.run.position, this.#journal.open);
    return this.#snapshot;
  }

  #refitTimers() {
    const { position, timers } = this.#journal.run;
    if (hasSameDelays((this.#code as RunCode).machine, position)) return;
    this.#store({ run: callUserCode(() => refitTimers(this.#restored(), position, timers, this.#now)) });
  }

  /** Throws whatever the user's chart throws, and has changed nothing then. */
  #move(cause: Cause, due?: Timer) {
    const { definition, schemas } = this.#code as RunCode;
    const { run, open } = this.#journal;
    const now = this.#now;
    const standing = { timers: run.timers.filter((timer) => timer !== due), lastSerial: run.lastSerial, now };
    const from = this.#restored();
    // A chart that throws may have changed its context in place first.
    this.#snapshot = undefined;
    const next = callUserCode(() => advance(from, cause.event, standing, cause.ended?.step.id));
    const change = changeFor({ run, steps: open }, cause, next, definition, now);
    this.#snapshot = next.snapshot;
    if (cause.ended) schemas.delete(cause.ended.step.serial);
    for (const [at, { schema }] of next.started.entries())
      if (isSchema(schema)) schemas.set(run.lastSerial + at + 1, schema);
    this.#afterCommit(change, () => {
      this.#actions.perform(next.actions, this.#journal.run);
      if (this.#actions.isPending) this.#moved();
      for (const { serial } of change.put) this.#takeUp(serial);
    });
    if (next.snapshot.status === "done") this.#finish({ ending: "done" });
    else this.#moved();
  }

  #moved() {
    if (!this.#isRunning) return;
    this.#armTimer();
    const { run, steps } = this.#journal;
    const { definition } = this.#code as RunCode;
    const isResting = !this.#actions.isPending && restsUntil(run, steps.size, definition, this.#now) !== undefined;
    if (isResting || this.#actor.getSnapshot().matches({ running: "waiting" }))
      this.#actor.send({ type: "moved", isResting });
  }

  #armTimer() {
    this.scope.clock.clearTimeout(this.#timer);
    const [next] = this.#journal.run.timers.toSorted((a, b) => a.dueAt - b.dueAt);
    if (!next) return;
    const fire = () => this.#failOn(`at ${next.event.type}`, () => this.#move({ event: next.event }, next));
    this.#timer = this.scope.clock.setTimeout(fire, Math.max(0, next.dueAt - this.#now));
  }

  /** Starts, cancels or settles a stored step, as it stands by now. */
  #takeUp(serial: number) {
    const step = this.#journal.steps.get(serial);
    if (!step || !this.#isRunning) return;
    if (step.result) this.#stepEnded(serial, step.result);
    else if (step.isAbandoned) void this.#cancel(step);
    else this.#steps.start(step, this.#codeOf(step));
  }

  #cancel(step: StepRecord) {
    return this.#steps.cancel(step, this.#codeOf(step));
  }

  #codeOf({ serial }: StepRecord) {
    return { machine: this.#code?.machine, schema: this.#code?.schemas.get(serial) };
  }

  #stepEnded(serial: number, result: StepResult) {
    const step = this.#journal.steps.get(serial);
    if (!step || this.#journal.run.endedAt !== undefined) return;
    if (step.isAbandoned) {
      this.#code?.schemas.delete(serial);
      this.#store({ drop: [step] });
      return this.#moved();
    }
    const { reason, message } = Object(step.kind === "prompt" && result.ending === "failed" && result.error);
    if (reason === "budget" && this.#isRunning) this.#fail({ reason, message, step: step.id });
    const event = resultEvent(step, result);
    if (this.#isRunning)
      this.#failOn(`at the end of the step ${step.id}`, () => this.#move({ event, ended: { step, result } }));
    // Where the chart has not taken it, a later one will, so that the step does not run again.
    const kept = this.#journal.steps.has(serial) && copyIfStorable(result);
    if (kept) this.#store({ put: [{ ...step, result: kept }] });
  }

  #actionFailed(error: RunError) {
    const { id: run, workflow, ending, endedAt } = this.#journal.run;
    const isParked = this.#actor.isActive && this.#actor.getSnapshot().matches("parked");
    if (this.#isRunning || isParked) this.#fail(error);
    else if (ending === "done" && endedAt === undefined && !this.scope.signal.aborted)
      this.#store({ run: { ending: "failed", error: this.#masked(error), hasFinished: true } });
    else this.scope.log.warn({ workflow, run, cause: error.message }, "An action of a workflow threw");
  }

  #failOn(occasion: string, attempt: () => void) {
    try {
      attempt();
    } catch (thrown) {
      this.#fail(errorFrom(thrown, occasion));
    }
  }

  #fail(error: RunError) {
    this.#finish({ ending: "failed", error: this.#masked(error) });
  }

  #masked(error: RunError): RunError {
    return { ...error, message: this.services.secrets.mask(error.message) };
  }

  #finish(verdict: Verdict) {
    this.#actor.send({ type: "finish", verdict });
  }

  /** A failed commit is a crash: the run is rebuilt from what the store holds. */
  #afterCommit(change: RunChange, next: () => void) {
    this.#journal
      .commit(change)
      .then(() => this.scope.signal.aborted || next())
      .catch(this.scope.fail);
  }

  #store(change: RunChange) {
    this.#afterCommit(change, () => {});
  }
}

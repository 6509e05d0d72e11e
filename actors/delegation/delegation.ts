import { type DelegationContext, delegationMachine, type Unfinished } from "../../machines/delegation/delegation.js";
import { type Result, reportOf, resultOf } from "../../machines/delegation/report.js";
import type { Task } from "../../machines/delegation/task.js";
import { REPORT_TURN } from "../../machines/delegation/turn-ids.js";
import type { Caller } from "../../machines/session/caller.js";
import type { SessionEvent } from "../../machines/session/events.js";
import type { Outcome } from "../../machines/session/outcome.js";
import type { SessionState } from "../../machines/session/status.js";
import { Sequences } from "../sequence.js";
import type { Turn } from "../session/api.js";
import { refusesAsClosed } from "../session/commands.js";
import { carriedOn, finalOutcome } from "../session/final-outcome.js";
import { outcomeOf, type SessionHandle } from "../session/handle.js";
import type { Sessions } from "../session/sessions.js";
import { newTurnId } from "../session/turn-id.js";
import type { Write } from "../store/store.js";
import { taskReads, taskWrites } from "../store/tasks.js";
import type { ChartActor } from "../supervisor/chart-actor.js";
import type { Scope } from "../supervisor/scope.js";

export interface DelegationHost {
  sessions: Sessions;
  /** Stops the work that a descendant has delegated in its turn. */
  cancelBelow(child: string): Promise<void>;
}

interface OpenTask extends Task {
  session: SessionHandle;
  /** Its own turn has ended. The child may still wait for children of its own. */
  hasEnded?: boolean;
  /** The turn that carries its own on, after an interruption. */
  continuedBy?: string;
  result?: Result | undefined;
}

/** The tasks that one session has given, from their prompts until it has read their results. */
export class Delegation {
  /** Each task is in one of these. */
  readonly #working = new Set<OpenTask>();
  readonly #finished = new Set<OpenTask>();
  readonly #reported = new Set<OpenTask>();
  /** By child: how many of its tasks are in `#working`. */
  readonly #busy = new Map<string, number>();
  /** Whatever changes the tasks runs in order, so that a cancel also meets the task that was being given. */
  readonly #order = new Sequences();
  #calls = 0;
  #parentState: { state: SessionState; turn: string | undefined } | undefined;
  #actor: ChartActor<typeof delegationMachine> | undefined;
  readonly caller: Caller;

  /** Takes up what the store has, and asks the sessions what became of it. */
  static async start(scope: Scope, host: DelegationHost, id: string): Promise<Delegation> {
    const delegation = new Delegation(scope, host, id, await host.sessions.get(id));
    if (!(await delegation.leaveIfMoved())) delegation.begin(await delegation.#restore());
    return delegation;
  }

  constructor(
    private readonly scope: Scope,
    private readonly host: DelegationHost,
    private readonly id: string,
    /** Missing once a closed parent has been removed. */
    private readonly parent: SessionHandle | undefined,
  ) {
    this.caller = { kind: "delegation", parent: parent?.name ?? id };
    if (parent) scope.subscribe(parent.events, (event) => this.#hear(event));
  }

  begin(unfinished: Unfinished): void {
    this.#actor = this.scope.spawn(delegationMachine, { input: { ...this.#facts(), unfinished }, effects: this });
  }

  get isActive(): boolean {
    return this.#actor?.isActive ?? false;
  }

  /** The ids of the children that work on a task. */
  get busyChildren(): ReadonlyMap<string, unknown> {
    return this.#busy;
  }

  /** Runs a call that may give or withdraw a task, after the earlier ones. */
  async inOrder<Value>(call: () => Promise<Value>): Promise<Value> {
    this.#calls++;
    this.#changed();
    try {
      return await this.#step(call);
    } finally {
      this.#calls--;
      this.#changed();
    }
  }

  /** Only within `inOrder`. */
  async give(child: SessionHandle, name: string, turn: string, prompt: string): Promise<void> {
    const task: OpenTask = { child: child.id, turn, name, session: child.as(this.caller) };
    await this.#commit([taskWrites.add(this.id, task)]);
    try {
      this.#watch(task, await task.session.send(prompt, { id: turn }));
    } catch (error) {
      // The prompt may have been stored although its answer was lost.
      const sent = await task.session.turn(turn).catch((cause) => void this.scope.fail(cause));
      if (sent) return this.#watch(task, sent);
      await this.#remove([task]);
      throw error;
    }
  }

  /** Only within `inOrder`. Stops a child's tasks, of which the parent then hears nothing. Resolves to their number. */
  async withdrawFrom(child: string): Promise<number> {
    const tasks = [...this.#working, ...this.#finished].filter((task) => task.child === child);
    await this.#withdraw(tasks);
    return tasks.length;
  }

  /** Somebody has stopped the work that a child waited for, so its last answer is not the end of its task. */
  noteCancelled(child: string): Promise<void> {
    const tasks = this.#busy.has(child) ? [...this.#working].filter((it) => it.child === child && it.hasEnded) : [];
    for (const task of tasks) task.stop ??= "cancelled";
    return this.#commit(tasks.map(taskWrites.update));
  }

  /** Resolves once the work has been stopped, or the descendants closed. */
  async signal(type: "cancel" | "parent.closed"): Promise<void> {
    this.#actor?.send({ type });
    await this.#actor?.until((snapshot) => !snapshot.matches("stopping") && !snapshot.matches("closing"));
  }

  /** The parent's new home takes its tasks up from the store. */
  async leaveIfMoved(): Promise<boolean> {
    const { sessions } = this.host;
    const status = sessions.homes.here === undefined ? undefined : await (await sessions.get(this.id))?.statusHere();
    const hasMoved = status !== undefined && status.node !== sessions.homes.here && status.state !== "closed";
    if (hasMoved) this.scope.finish();
    return hasMoved;
  }

  stop(): void {
    this.#actor?.send({ type: "close" });
  }

  report(signal: AbortSignal): Promise<void> {
    return this.#step(async () => {
      const { sessions } = this.host;
      if (await this.leaveIfMoved()) return;
      const tasks = [...this.#finished];
      if (signal.aborted || tasks.length === 0) return;
      const results = tasks.flatMap(({ name, result }) => (result ? { ...result, name } : []));
      const { prompt, count } = reportOf(results, this.#working.size, sessions.services.options().limits.promptSize);
      const id = REPORT_TURN + newTurnId(this.scope.clock.now());
      const told = tasks.slice(0, count);
      await this.#setReport(told, id);
      if (signal.aborted) return;
      await this.parent?.as(this.caller).send(prompt, { id }).catch(unlessClosed);
    });
  }

  async awaitReading(signal: AbortSignal): Promise<void> {
    const [{ report } = { report: undefined }] = this.#reported;
    const turn = report ? await this.parent?.turn(report) : undefined;
    // The parent's answer is for a person, who has not seen it by this.
    const events = turn && this.parent?.followTurn(turn.id, { isWatching: false, signal });
    let outcome = events && (await outcomeOf(events));
    // A turn that was interrupted may be carried on, and the parent has not finished before that one has.
    while (this.parent && outcome?.continuedBy)
      outcome = await outcomeOf(this.parent.followTurn(outcome.continuedBy, { isWatching: false, signal }));
    // The sessions have stopped, and this actor is about to.
    if (outcome?.kind === "deferred") return new Promise(() => {});
    const wasHeard = outcome !== undefined && !this.#couldNotConnect(outcome);
    await this.#step(async () => {
      const tasks = signal.aborted ? [] : [...this.#reported];
      await (wasHeard ? this.#remove(tasks) : this.#setReport(tasks, undefined));
    });
  }

  stopChildren(): Promise<void> {
    return this.#step(async () => {
      const reports = new Set([...this.#reported].flatMap(({ report }) => report ?? []));
      const cancelReports = async () => {
        for (const turn of reports) await this.parent?.as(this.caller).command({ type: "cancel", turn });
      };
      await this.#withdraw(this.#tasks, cancelReports, [taskWrites.noteStop(this.id)]);
    });
  }

  closeDescendants(): Promise<void> {
    return this.#step(async () => {
      const { sessions } = this.host;
      const open = await sessions.trees.descendants(this.id);
      await Promise.all(open.map((session) => session.as(this.caller).close()));
      await this.#remove(this.#tasks);
      sessions.services.lineage.forget(this.id);
    });
  }

  failOverdue(): void {
    this.scope.fail(new Error("The sessions did not answer in time."));
  }

  unload(): void {
    this.scope.finish();
  }

  get #tasks() {
    return [...this.#working, ...this.#finished, ...this.#reported];
  }

  async #restore(): Promise<Unfinished> {
    const { sessions } = this.host;
    const { store } = sessions.services;
    // An earlier attempt may have been given up in the middle of a commit, which can still land.
    await store.caughtUp();
    const [status, tasks] = await Promise.all([this.parent?.status(), store.read(taskReads.of(this.id))]);
    this.#parentState ??= { state: status?.state ?? "closed", turn: status?.turn };
    const unsent: Task[] = [];
    for (const task of tasks) {
      const session = (await sessions.get(task.child))?.as(this.caller);
      const turn = await session?.turn(task.turn);
      if (session && turn) this.#watch({ ...task, session }, turn);
      else unsent.push(task);
    }
    await this.#remove(unsent);
    const withdrawn = this.#tasks.filter(({ stop }) => stop === "withdrawn");
    // A parent's cancel withdraws all its tasks in one commit. The tool `cancel` withdraws those of one child.
    const wasCancelled = withdrawn.length > 0 && withdrawn.length === this.#tasks.length;
    if (!wasCancelled) await this.#withdraw(withdrawn);
    if (this.#parentState.state === "closed") return "closing";
    return wasCancelled ? "stopping" : this.#reported.size > 0 ? "reading" : undefined;
  }

  #hear(event: SessionEvent) {
    if (event.type === "state") this.#parentState = { state: event.state, turn: event.turn };
    // A parent whose queue is never empty gets its results, too.
    const { state, turn } = this.#parentState ?? {};
    const hasEndedTurn = event.type === "outcome" && event.turn === turn && state === "running";
    if (event.type === "state" || hasEndedTurn) this.#changed(hasEndedTurn);
  }

  #watch(task: OpenTask, turn: Turn) {
    if (task.report) this.#reported.add(task);
    else this.#working.add(task);
    if (!task.report) this.#busy.set(task.child, (this.#busy.get(task.child) ?? 0) + 1);
    this.#awaitResult(task, turn).catch(this.scope.fail);
  }

  async #awaitResult(task: OpenTask, { outcome: ending }: Turn) {
    const own = await carriedOn(task.session, { turn: task.turn, outcome: await ending }, (turn) => {
      task.continuedBy = turn;
    });
    task.hasEnded = true;
    if (this.scope.signal.aborted) return;
    const { turn, outcome } = await finalOutcome(task.session, own, { signal: this.scope.signal });
    if (outcome.kind === "deferred") return;
    const isCut = task.stop === "cancelled" && outcome.kind === "completed";
    task.result = resultOf(turn, isCut ? { ...outcome, kind: "cancelled", reason: "cancel" } : outcome);
    if (task.stop !== "withdrawn" && this.#stopWorking(task)) this.#finished.add(task);
    this.#changed();
  }

  #stopWorking(task: OpenTask) {
    if (!this.#working.delete(task)) return false;
    const left = (this.#busy.get(task.child) ?? 1) - 1;
    if (left > 0) this.#busy.set(task.child, left);
    else this.#busy.delete(task.child);
    return true;
  }

  /** A lone prompt fails if no connection can be made. The agent has not heard that report, so it is made again. */
  #couldNotConnect(outcome: Outcome) {
    const block = outcome.kind === "failed" ? this.parent?.actor.getSnapshot().context.block : undefined;
    return outcome.kind === "failed" && block?.stage === "connect" && block.reason === outcome.reason;
  }

  async #setReport(tasks: OpenTask[], report: string | undefined) {
    for (const task of tasks) task.report = report;
    await this.#commit(tasks.map(taskWrites.update));
    for (const task of tasks) {
      (report ? this.#finished : this.#reported).delete(task);
      (report ? this.#reported : task.result ? this.#finished : this.#working).add(task);
      if (!report && !task.result) this.#busy.set(task.child, (this.#busy.get(task.child) ?? 0) + 1);
    }
    this.#changed();
  }

  /** The withdrawal is on disk before any turn is cancelled, so that no restart reports that cancel. */
  async #withdraw(tasks: OpenTask[], cancelReports?: () => Promise<void>, first: Write[] = []) {
    if (tasks.length === 0) return;
    for (const task of tasks) task.stop = "withdrawn";
    await this.#commit([...first, ...tasks.map(taskWrites.update)]);
    // The latest first, or each queued turn would start as the one before it ends.
    const cancels = tasks
      .toReversed()
      .map(({ session, turn, continuedBy = turn }) => session.command({ type: "cancel", turn: continuedBy }));
    await Promise.all([cancelReports?.(), ...cancels]);
    await Promise.all([...new Set(tasks.map(({ child }) => child))].map(this.host.cancelBelow));
    await this.#remove(tasks);
  }

  async #remove(tasks: Task[]) {
    if (tasks.length === 0) return;
    await this.#commit(tasks.map(taskWrites.remove));
    for (const task of tasks as OpenTask[]) {
      this.#stopWorking(task);
      for (const tasks of [this.#finished, this.#reported]) tasks.delete(task);
    }
    const isSettled = this.#working.size + this.#finished.size + this.#reported.size === 0;
    if (isSettled) this.host.sessions.port.announceStatus(this.id);
    this.#changed();
  }

  /** After a commit that fails, only the store knows the truth. */
  async #commit(writes: Write[]) {
    this.scope.signal.throwIfAborted();
    if (writes.length === 0) return;
    await this.host.sessions.services.store.commit(...writes).catch((error) => {
      this.scope.fail(error);
      throw error;
    });
    this.scope.signal.throwIfAborted();
  }

  #step<Value>(step: () => Promise<Value>): Promise<Value> {
    return this.#order.run("", step);
  }

  #facts(hasEndedTurn = false): DelegationContext {
    return {
      hasWork: this.#working.size + this.#calls > 0,
      hasResults: this.#finished.size > 0,
      isParentFree: hasEndedTurn || this.#parentState?.state === "idle",
    };
  }

  #changed(hasEndedTurn = false) {
    this.#actor?.send({ type: "changed", ...this.#facts(hasEndedTurn) });
  }
}

function unlessClosed(error: unknown) {
  if (!refusesAsClosed(error)) throw error;
}

import { randomBytes } from "node:crypto";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import { afterGate, afterPromptHook, afterResultHook } from "../../machines/schedule/commands.js";
import { needsIn } from "../../machines/schedule/heartbeat.js";
import { LONGEST_PROMPT } from "../../machines/schedule/options.js";
import type { RunChange, RunRecord } from "../../machines/schedule/records.js";
import { blockedChanges, resultOf, skippedFor, timeLeftOf } from "../../machines/schedule/rules.js";
import { scheduledRunMachine } from "../../machines/schedule/run.js";
import type { ScheduleContext } from "../../machines/schedule/schedule.js";
import { NO_REPLY } from "../../machines/session/messages.js";
import type { Outcome } from "../../machines/session/outcome.js";
import { INTERRUPTED } from "../../machines/session/recovery.js";
import { shifted } from "../../machines/shifted.js";
import { finalOutcome } from "../session/final-outcome.js";
import type { SessionHandle } from "../session/handle.js";
import type { ChartActor } from "../supervisor/chart-actor.js";
import type { Scope } from "../supervisor/scope.js";
import { runShell } from "../workspace/shell.js";
import { hearQuestions } from "./questions.js";
import type { ScheduleServices } from "./services.js";
import {
  closeTree,
  type Draft,
  heartbeatFor,
  narrowWorker,
  removeUnstartedWorker,
  skipsAsBusy,
  storedTurn,
  targetSession,
  wasCutOffUnsent,
  workerOverrides,
  worktreeOf,
} from "./target.js";
import { publicRun } from "./view.js";
import { awaitWorkflow, startWorkflow, stopWorkflow, workflowRunOf } from "./workflow.js";

export interface RunOwner {
  /** Resolves once these and all earlier changes are on disk. */
  store(...runs: RunRecord[]): Promise<void>;
  ended(run: RunRecord): void;
}

type Step = (run: RunRecord, signal: AbortSignal) => Promise<RunChange>;

interface StepTraits {
  /** The step only waits for others, and leaves nothing behind when it is abandoned. */
  isPassive?: boolean;
  /** The prompt may be with the agent, so a node that does not answer proves nothing about the run. */
  mayHaveSent?: boolean;
}

/** A name for one occurrence that sorts by its time, as in `20300101-030000-9f2c41`. */
export const labelOf = (dueAt: number) =>
  `${new Date(dueAt).toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "-")}-${randomBytes(3).toString("hex")}`;

const LABEL = /^\d{8}-\d{6}-[0-9a-f]{6}$/;
const NO_SESSION = { session: undefined, sessionId: undefined, turn: undefined };

const isPassing = (error: unknown, { mayHaveSent }: StepTraits) =>
  error instanceof HoldfastError &&
  (["store_failed", "restarting"].includes(error.code) || (error.code === "node_down" && mayHaveSent));

/** Performs one run. */
export class Runner {
  readonly #actor: ChartActor<typeof scheduledRunMachine>;
  /** Ends with the run or its schedule's actor. */
  readonly #over = new AbortController();
  readonly #withdraw: () => void;
  /** Leaving a state does not undo its step, so whoever cleans up waits for this. */
  #working: Promise<unknown> = Promise.resolve();
  #draft: Draft;

  constructor(
    private readonly scope: Scope,
    private readonly services: ScheduleServices,
    private readonly schedule: Pick<ScheduleContext, "definition" | "standing">,
    readonly owner: RunOwner,
    { run, timeLeft }: { run: RunRecord; timeLeft: number },
  ) {
    const { deadline, gate, prompt = "", promptHook, resultHook, hookTimeout } = schedule.definition;
    const { cancelGrace, control } = services.options().timeouts;
    this.#draft = { prompt };
    this.#withdraw = scope.defer(() => {
      this.#over.abort();
      return this.#working;
    });
    const input = {
      ...{ run, deadline, timeLeft, stopDeadline: cancelGrace + control, hookDeadline: hookTimeout },
      ...{ hasGate: !!gate, hasPromptHook: !!promptHook, hasResultHook: !!resultHook },
    };
    const step =
      (perform: Step, traits: StepTraits = {}): Step =>
      (run, signal) =>
        this.#perform(perform, traits, run, signal);
    this.#actor = scope.spawn(scheduledRunMachine, {
      input,
      name: "run",
      effects: {
        findTurn: step(this.findTurn, { mayHaveSent: true }),
        plan: step(this.plan),
        commit: step(this.commit),
        runPromptHook: step(this.runPromptHook),
        prepare: step(this.prepare),
        send: step(this.send, { mayHaveSent: true }),
        awaitTurn: step(this.awaitTurn, { mayHaveSent: true, isPassive: true }),
        runGate: step(this.runGate),
        stop: step(this.stop, { isPassive: true }),
        tidy: step(this.tidy),
        runResultHook: step(this.runResultHook),
        storeRun: (context) => owner.store(context.run),
        storeOpenRun: (open) => owner.store(open),
        report: (context) => this.report(context.run),
      },
    });
    const unwatch = scope.clock.onWake((gap) => this.#woke(gap));
    this.#over.signal.addEventListener("abort", unwatch);
  }

  get run(): RunRecord {
    return this.#actor.getSnapshot().context.run;
  }

  signal(type: "cancel" | "close"): void {
    this.#actor.send({ type });
  }

  #perform(step: Step, traits: StepTraits, input: RunRecord, signal: AbortSignal): Promise<RunChange> {
    const result = this.#working.then(() => {
      const stopped = AbortSignal.any([signal, this.#over.signal]);
      stopped.throwIfAborted();
      return step.call(this, input, stopped);
    });
    if (!traits.isPassive) this.#working = result.catch(() => {});
    return result.catch((error) => {
      // An outage says nothing about the run. The schedule is rebuilt, and takes the run up again.
      if (isPassing(error, traits)) this.scope.fail(error);
      const message = this.services.secrets.mask(messageOf(error));
      throw error instanceof HoldfastError ? new HoldfastError(error.code, message) : new Error(message);
    });
  }

  report(run: RunRecord): void {
    this.#over.abort();
    // A result hook that was cut off is still being ended.
    void this.#working.then(this.#withdraw);
    const { schedule, id, hookError: cause } = run;
    if (cause) this.scope.log.warn({ schedule, run: id, cause }, "A result hook failed");
    this.owner.ended(this.#asEnded(run));
  }

  async findTurn(run: RunRecord): Promise<RunChange> {
    if (run.workflowRun) return (await workflowRunOf(this.services, run)) ? { turn: run.turn } : {};
    const session = await this.#sessionOf(run);
    if (run.sessionId && !session) return { ...resultOf({ ...INTERRUPTED, ...NO_REPLY }), ...NO_SESSION };
    const isUnprepared = session && run.worktree && (await wasCutOffUnsent(this.services, run, session));
    if (isUnprepared) await session.command({ type: "close", hadNoConversation: true });
    if (!session || !run.turn || isUnprepared || !(await session.turn(run.turn))) {
      await this.#clearAway(run);
      return { ...NO_SESSION, worktree: undefined };
    }
    this.#hearQuestions(session, run);
    if (run.target === "worker") await narrowWorker(session, this.schedule.definition);
    return { turn: run.turn };
  }

  async plan(run: RunRecord): Promise<RunChange> {
    const { definition } = this.schedule;
    const { heartbeat } = definition;
    // An id that a person chose may be long, or have been used before the history was cleared.
    const label = LABEL.test(run.id) ? run.id : labelOf(run.dueAt);
    const turn = `schedule:${run.schedule}:${label}`;
    const begun = { state: "running", startedAt: this.#now, countsFrom: undefined, turn } as const;
    const name = `${[...run.schedule].slice(0, 50).join("")}-${label}`;
    if (definition.workflow) return { ...begun, target: "workflow", workflowRun: run.workflowRun ?? name };
    const status = await this.#targetStatus(run.schedule);
    if (!status) return { ...begun, target: "worker", session: name, workflowRun: undefined };
    if (skipsAsBusy(definition, status)) return skippedFor("busy");
    const draft = heartbeat ? await heartbeatFor(this.services, definition, status) : this.#draft;
    if (!draft) return skippedFor("quiet");
    this.#draft = draft;
    return { ...begun, target: "session", workflowRun: undefined, session: status.name, sessionId: status.id };
  }

  async commit(): Promise<RunChange> {
    await this.owner.store();
    return {};
  }

  async runPromptHook({ schedule, id, dueAt, manual = false }: RunRecord, signal: AbortSignal): Promise<RunChange> {
    const { definition } = this.schedule;
    const { promptHook: command = "" } = definition;
    const input = { schedule, id, dueAt, manual, ...this.#draft };
    const cwd = await this.#directory(schedule);
    const exit = await runShell(this.services, { command, cwd, input, longestOutput: LONGEST_PROMPT }, signal);
    const prompt = afterPromptHook(exit, this.#draft.prompt);
    if (typeof prompt !== "string") return prompt;
    this.#draft = { prompt };
    // The session may have been given work meanwhile.
    const status = await this.#targetStatus(schedule);
    return status && skipsAsBusy(definition, status) ? skippedFor("busy") : {};
  }

  async prepare(run: RunRecord): Promise<RunChange> {
    if (run.target !== "worker") return {};
    const { definition } = this.schedule;
    const { sessions, options } = this.services;
    const agent = sessions.agentFor(definition.agent);
    const { cwd = "", worktree, setup } = definition;
    const { mcpServers = options().schedules[run.schedule]?.mcpServers } = definition;
    const worker = { name: run.session ?? "", agent, cwd, overrides: workerOverrides({ ...definition, mcpServers }) };
    const session = await sessions.createWorker({ ...worker, worktree, setup });
    return { sessionId: session.id, ...(worktree && { worktree: worktreeOf(await session.status()) }) };
  }

  async send(run: RunRecord): Promise<RunChange> {
    if (run.workflowRun) return startWorkflow(this.services, run, this.schedule.definition, this.#draft.prompt);
    const session = await this.#existingSession(run);
    this.#hearQuestions(session, run);
    await session.send(this.#draft.prompt, { id: run.turn });
    return {};
  }

  async awaitTurn(run: RunRecord, signal: AbortSignal): Promise<RunChange> {
    if (run.workflowRun) return awaitWorkflow(this.services, run);
    const session = await this.#sessionOf(run);
    const first = await (await session?.turn(run.turn ?? ""))?.outcome;
    if (!session || !first) return { outcome: "cancelled", reason: "close" };
    const own = { turn: run.turn ?? "", outcome: first };
    // A worker's run includes its children.
    const last = run.target === "worker" ? await finalOutcome(session, own, { signal, endsWithBudget: true }) : own;
    const { outcome } = last;
    // The sessions have stopped, and this actor is about to.
    if (outcome.kind === "deferred") return new Promise(() => {});
    // A gate has the last word, but a restart in between must not move the end.
    const endedAt = this.schedule.definition.gate
      ? undefined
      : (await storedTurn(this.services, { ...run, turn: last.turn }))?.endedAt;
    const result = await this.#resultOf(run, outcome);
    return { ...result, ...(await closeTree(this.services, run)), endedAt };
  }

  async runGate(run: RunRecord, signal: AbortSignal): Promise<RunChange> {
    const { gate: command = "" } = this.schedule.definition;
    const { cwd, sandbox } = await (await this.#existingSession(run)).status();
    return afterGate(await runShell(this.services, { command, cwd, sandbox }, signal));
  }

  /** Cancels the turn if it has not ended, and keeps what it had said. */
  async stop(run: RunRecord): Promise<RunChange> {
    if (run.workflowRun) return stopWorkflow(this.services, run);
    const turn = run.turn ? await (await this.#sessionOf(run))?.turn(run.turn) : undefined;
    const before = await storedTurn(this.services, run);
    const tree = await closeTree(this.services, run);
    await turn?.cancel();
    const outcome = await turn?.outcome;
    if (!outcome || outcome.kind === "deferred") return {};
    const result = await this.#resultOf(run, outcome);
    const { output, usage, refused } = result;
    // A cancel that came too late changes nothing, unless it also spared the run its gate.
    const wasOver = before?.outcome && run.outcome === "cancelled" && !this.schedule.definition.gate;
    if (wasOver && !tree) return { ...result, endedAt: before.endedAt };
    return { output, usage, refused, ...tree };
  }

  async tidy(run: RunRecord): Promise<RunChange> {
    const endedAt = run.endedAt ?? this.#now;
    await this.owner.store();
    await closeTree(this.services, run);
    // Its turn was named before the prompt was sent, which may never have happened.
    const turn = (await storedTurn(this.services, run)) && run.turn;
    const workflowRun = (await workflowRunOf(this.services, run))?.id;
    return { turn, workflowRun, ...(await this.#clearAway(run)), endedAt };
  }

  async runResultHook(run: RunRecord, signal: AbortSignal): Promise<RunChange> {
    const { resultHook: command = "", heartbeat } = this.schedule.definition;
    await this.owner.store();
    const input = { ...publicRun(this.#asEnded(run)), needs: heartbeat ? needsIn(run.output) : undefined };
    return afterResultHook(
      await runShell(this.services, { command, cwd: await this.#directory(run.schedule), input }, signal),
    );
  }

  get #now() {
    return this.scope.clock.now();
  }

  #woke(gap: number) {
    const { startedAt, countsFrom = startedAt } = this.run;
    if (countsFrom === undefined) return;
    this.#actor.send({ type: "wake", countsFrom: shifted(countsFrom, gap, this.#now) });
  }

  #asEnded(run: RunRecord): RunRecord {
    const { startedAt = this.#now, endedAt = this.#now } = run;
    const duration = run.outcome === "skipped" ? undefined : Math.max(0, endedAt - startedAt);
    return { ...run, state: "ended", endedAt, duration };
  }

  async #resultOf(run: RunRecord, outcome: Exclude<Outcome, { kind: "deferred" }>): Promise<RunChange> {
    const session = await this.#sessionOf(run);
    const turn = (await session?.status())?.access === "read-only" && (await session?.turn(run.turn ?? ""));
    const blocked = turn ? await blockedChanges(turn) : [];
    return resultOf(blocked.length > 0 ? { ...outcome, refused: [...(outcome.refused ?? []), ...blocked] } : outcome);
  }

  /** Nothing for a schedule of workers. */
  async #targetStatus(schedule: string) {
    const { definition, standing } = this.schedule;
    if (!definition.session) return undefined;
    return (await targetSession(this.services, schedule, definition.session, standing)).status();
  }

  /** Where hooks run: never in a worktree, which does not exist yet, or may be gone. */
  async #directory(schedule: string) {
    return (await this.#targetStatus(schedule))?.cwd ?? this.schedule.definition.cwd ?? "";
  }

  async #clearAway(run: RunRecord): Promise<RunChange> {
    const hasNoSession = await removeUnstartedWorker(this.services, run);
    if (hasNoSession) return { ...NO_SESSION, worktree: undefined };
    const worker = run.target === "worker" ? await this.#sessionOf(run) : undefined;
    const status = await worker?.status();
    if (!worker || !run.worktree) return { conversation: status?.conversation };
    // The agent may still write while it is being stopped.
    if (status?.state === "closed") await worker.command({ type: "clear" });
    return { conversation: status?.conversation, worktree: worktreeOf(await worker.status()) };
  }

  async #sessionOf({ sessionId, schedule }: RunRecord) {
    return sessionId ? (await this.services.sessions.get(sessionId))?.as({ kind: "schedule", schedule }) : undefined;
  }

  async #existingSession(run: RunRecord) {
    const session = await this.#sessionOf(run);
    if (session) return session;
    throw new HoldfastError("session_closed", `The session ${run.session} was closed.`);
  }

  #hearQuestions(session: SessionHandle, run: RunRecord) {
    const { definition } = this.schedule;
    const timeLeft = () => timeLeftOf(this.run, definition.deadline, this.#now);
    hearQuestions(this.scope, this.services, session, { run, definition, timeLeft, signal: this.#over.signal });
  }
}

import { type AgentAnswer, WITHDRAWN } from "../../machines/agent/answer.js";
import type { Output, PermissionRequest, Prompt, Usage } from "../../machines/agent/content.js";
import type { Form } from "../../machines/agent/form.js";
import { AgentError, type AgentEvent, type Loan, type PromptResult } from "../../machines/agent/port.js";
import { HoldfastError } from "../../machines/errors.js";
import { linksIn } from "../../machines/files/links.js";
import type { RunFailure, RunReport } from "../../machines/session/context.js";
import type { EventSource, TranscriptEvent } from "../../machines/session/events.js";
import type { Reply } from "../../machines/session/messages.js";
import type { SessionRecord } from "../../machines/session/records.js";
import { failedWith, judge, toFailure } from "../../machines/session/rules.js";
import type { EarlierRun, RunFact } from "../../machines/session/run-facts.js";
import { type RunLoopEvent, runLoopMachine } from "../../machines/session/run-loop.js";
import { type StoredEvent, supersedes } from "../../machines/session/tool-output.js";
import { shifted } from "../../machines/shifted.js";
import { OUTPUT_ROOM } from "../heap.js";
import type { ChartActor } from "../supervisor/chart-actor.js";
import type { Scope } from "../supervisor/scope.js";
import { AgentFiles } from "./agent-files.js";
import type { AgentConnection } from "./connection.js";
import { Questions } from "./questions.js";
import type { SessionServices } from "./services.js";
import { Transcript } from "./transcript.js";

export interface RunOwner {
  record(): SessionRecord;
  update(change: Partial<SessionRecord>): void;
  publish(event: TranscriptEvent): void;
  ended(report: RunReport): void;
  /** `counted` is what the same run has reported before. */
  used(report: Usage, counted: Usage | undefined): void;
  storeActivity(events: StoredEvent[], reply: Reply): void;
  /** What the session waits for may have changed. */
  changed(): void;
}

type ToolCall = Extract<Output, { type: "tool" }>;

/** An agent that sends this much more after it has passed a limit is ended without the rest of its grace. */
const FLOOD = OUTPUT_ROOM / 16;
const isFlooded = ({ dropped = 0 }: Transcript) => dropped > FLOOD;

interface ActiveRun {
  source: EventSource;
  /** Or why it could not be read from the store. Nothing if an earlier host has sent it. */
  prompt: Prompt | HoldfastError | undefined;
  loan: Loan | undefined;
  transcript: Transcript;
  /** Every call of the run, in its latest state. */
  tools: Map<string, ToolCall>;
  openTools: Map<string, string>;
  plan?: string;
  usage?: Usage;
  /** Set while progress waits to be reported. */
  progress?: unknown;
  /** Ends once the agent has answered every steer so far. */
  steers: Promise<unknown>;
  answer?: { result: PromptResult } | { failure: RunFailure };
  uptime: number;
  /** The agent's processes could not be ended. */
  hasSurvivors?: boolean;
  /** When the agent last took over from a person. */
  workingSince: number;
}

/** Carries one session's runs to the agent, and what the agent says back. */
export class RunLoop {
  readonly actor: ChartActor<typeof runLoopMachine>;
  readonly questions: Questions;
  /** When the loop last changed state or saw progress. */
  since = 0;
  #run: ActiveRun | undefined;
  #activity: Transcript | undefined;
  /** The files of each run or activity that has any. */
  readonly #files = new WeakMap<Transcript, AgentFiles>();

  constructor(
    private readonly scope: Scope,
    private readonly services: SessionServices,
    readonly connection: AgentConnection,
    private readonly owner: RunOwner,
  ) {
    this.questions = new Questions(scope, services, {
      record: owner.record,
      update: owner.update,
      source: () => this.#run?.source ?? { session: owner.record().name, sessionId: owner.record().id },
      changed: () => this.#questionsChanged(),
      tell: (event) => this.#tell(event),
      keep: (fact) => this.keep(fact),
      refused: (subject) => this.#run?.transcript.refused.push(subject),
    });
    this.actor = scope.spawn(runLoopMachine, { input: services.options().timeouts, effects: this });
    let seen = this.actor.getSnapshot();
    const next = (snapshot: typeof seen) => {
      if (snapshot === seen) return;
      seen = snapshot;
      this.since = scope.clock.now();
      // Between runs, the session waits for nothing of the loop's.
      if (this.#run) owner.changed();
    };
    this.actor.subscribe({ next, error: scope.fail });
    scope.defer(() => this.abandonLoan());
    scope.defer(() => this.#activity?.share.release());
  }

  get hasRun(): boolean {
    return this.#run !== undefined;
  }

  /** The title of a tool call that is under way. */
  get tool(): string | undefined {
    return this.#run?.openTools.values().next().value;
  }

  /** How much of the turn's limit the agent had used at `since`. */
  get worked(): number {
    return this.actor.getSnapshot().context.worked + this.since - (this.#run?.workingSince ?? this.since);
  }

  start(source: EventSource, prompt: ActiveRun["prompt"], transcript: Transcript, earlier?: EarlierRun): void {
    const workingSince = this.scope.clock.now();
    const calls = { tools: new Map(), openTools: new Map() };
    const { loan, uptime } = this.connection;
    this.#run = { source, prompt, transcript, loan, uptime, workingSince, steers: Promise.resolve(), ...calls };
    this.questions.beginRun(earlier?.questions);
    if (!earlier)
      loan?.handover?.keep({
        type: "began",
        turn: source.turn ?? "",
        at: workingSince,
        usage: this.owner.record().usage,
      } satisfies RunFact);
    this.send({ type: "start", timeouts: this.services.options().timeouts, worked: earlier?.worked });
  }

  /** Notes something about the run for the next host, if the agent can outlive this one. */
  keep(fact: RunFact): void {
    this.#run?.loan?.handover?.keep(fact);
  }

  /** Sends a steer once `stored` has resolved. The run does not end before the agent has answered it. */
  steer(turn: string, stored: Promise<Prompt | HoldfastError>, refused: () => void): void {
    const run = this.#run;
    if (!run) return;
    run.steers = Promise.all([stored, run.steers])
      .then(async ([prompt]) => {
        const isOpen = this.#run === run && !run.answer && this.actor.getSnapshot().matches("running");
        const maySend = isOpen && !(prompt instanceof HoldfastError) && !this.connection.wasNarrowed;
        if (maySend) this.keep({ type: "steer", turn, state: "sending" });
        const taken = maySend && (await run.loan?.steer(prompt));
        if (this.#run !== run) return;
        this.keep({ type: "steer", turn, state: taken ? "taken" : "refused" });
        if (!taken) refused();
      })
      // A steer that may have been taken shares the run's outcome.
      .catch(() => {});
  }

  /** After the host has slept: the gap is nobody's time, and a running turn's connection is checked at once. */
  async woke(gap: number): Promise<void> {
    const now = this.scope.clock.now();
    const run = this.#run;
    this.since = shifted(this.since, gap, now);
    this.questions.woke(gap);
    if (!run) return;
    run.workingSince = shifted(run.workingSince, gap, now);
    this.keep({ type: "woke", gap, at: now });
    const health = await run.loan?.check().catch(() => undefined);
    if (health?.state === "dead" && this.#run === run) await this.connection.discard();
  }

  send(event: RunLoopEvent): void {
    this.actor.send(event);
  }

  hear(event: AgentEvent): void {
    const run = this.#run;
    if (event.type === "usage") {
      this.owner.used(event.usage, run?.usage);
      if (run) run.usage = { ...run.usage, ...event.usage };
    }
    if (run?.transcript.dropped !== undefined) this.#drop(run.transcript, event);
    else if (event.type === "message_end") (run?.transcript ?? this.#activity)?.endMessage(event.isBroken);
    else if (event.type === "file") this.#tellOfFile((files) => files.keep(event));
    else if (event.type === "link") this.#tellOfFile((files) => files.keepLinked(event.uri, event.parent));
    else if (!run && event.type === "usage") this.owner.publish(event);
    else if (!run || isNews(run, event)) this.#tell(event, event.type !== "usage");
  }

  async ask(request: PermissionRequest | Form, signal: AbortSignal, key?: string): Promise<AgentAnswer> {
    // An in-process agent can ask from inside the transition that sends its prompt.
    await Promise.resolve();
    if (!this.actor.isActive) return WITHDRAWN;
    const isCancelling = this.actor.getSnapshot().matches("cancelling");
    return this.questions.ask(request, isCancelling ? AbortSignal.abort() : signal, key);
  }

  async sendPrompt() {
    const run = this.#run;
    if (!run) return;
    try {
      if (!run.loan) throw new AgentError("agent_exited", "The connection was ended before the prompt was sent.");
      if (run.prompt instanceof HoldfastError) throw run.prompt;
      const result = await (run.prompt === undefined ? resume(run.loan) : run.loan.prompt(run.prompt));
      if (result.usage) this.hear({ type: "usage", usage: result.usage });
      run.answer = { result };
    } catch (error) {
      const isDamage = error instanceof HoldfastError && error === run.prompt;
      run.answer = { failure: isDamage ? { reason: "record_damaged", message: error.message } : toFailure(error) };
    }
    // Another steer can join during the wait.
    for (let awaited: unknown; awaited !== run.steers; await awaited) awaited = run.steers;
    if (this.#run !== run) return;
    if ("result" in run.answer && run.answer.result.stopReason !== "cancelled") this.#keepLinkedFiles(run.transcript);
    this.send({ type: "ended" });
  }

  askAgentToStop({ failure }: { failure: RunFailure | undefined }) {
    if (failure) this.keep({ type: "failing", verdict: failedWith(failure) });
    this.connection.loan?.cancel();
  }

  /** The session logs a second stop. */
  noteAlreadyStopping() {}

  withdrawQuestions() {
    this.questions.withdrawAll();
  }

  discardLoan() {
    return this.connection.discard();
  }

  report({ forced }: { forced: boolean }, { failure: stopped }: { failure: RunFailure | undefined }) {
    const run = this.#run;
    if (!run) return;
    this.#run = undefined;
    const { answer, transcript, tools } = run;
    const spoke = transcript.hasText || this.#files.get(transcript)?.isEmpty === false;
    const deeds = { spoke, usedTools: tools.size > 0, wasRefused: transcript.refused.length > 0 };
    const seen = stopped
      ? { failure: stopped }
      : answer && !forced
        ? "result" in answer
          ? judge(answer.result, deeds)
          : answer
        : {};
    if (
      answer &&
      "result" in answer &&
      answer.result.stopReason === "end_turn" &&
      !answer.result.wasCommand &&
      (spoke || deeds.usedTools)
    )
      this.services.budgets.noteWork(this.owner.record());
    this.owner.ended(
      this.services.secrets.maskContent({
        ...seen,
        forced: (forced || isFlooded(transcript)) && !run.hasSurvivors,
        uptime: this.connection.uptime || run.uptime,
      }),
    );
  }

  reportSurvivors(message: string) {
    if (this.#run) this.#run.hasSurvivors = true;
    this.#tell({ type: "notice", code: "agent_not_ended", message });
  }

  /** A connection that still has a prompt is never used again. */
  abandonLoan() {
    if (this.#run) void this.connection.discard();
    this.#run = undefined;
  }

  storeActivity() {
    const activity = this.#activity;
    this.#activity = undefined;
    if (activity) this.owner.storeActivity(activity.end(), activity.reply);
  }

  #tell(event: TranscriptEvent, isProgress = false) {
    const run = this.#run;
    const limit = this.services.options().limits.replySize;
    if (!run && (event.type === "text" || event.type === "thought")) this.connection.noteLateSpeech();
    const transcript = run?.transcript ?? this.#openActivity();
    if (transcript.dropped !== undefined) return;
    transcript.add(event);
    // Whoever answered is told so once the journal has caught up, and a crash must not lose the answer then.
    if (run && event.type === "answer") transcript.flush();
    if (transcript.size > limit || transcript.share.isExceeded) {
      transcript.dropped = 0;
      // Between turns there is no prompt to cancel, and the next activity would only fill up in its turn.
      if (!run) void this.connection.discard();
      this.send({ type: "overflow", limit: transcript.size > limit ? limit : "memory" });
    }
    if (!run || (isProgress && event.type === "tool")) this.#reportProgress();
    // One event for all that arrives together keeps the watchdog exact and the machine out of the hot path.
    else if (isProgress) run.progress ??= setImmediate(() => this.#reportLateProgress(run));
  }

  #keepLinkedFiles({ reply }: Transcript) {
    for (const link of linksIn(reply.answer)) this.#tellOfFile((files) => files.keepLinked(link));
  }

  #tellOfFile(keep: (files: AgentFiles) => TranscriptEvent | undefined) {
    const transcript = this.#run?.transcript ?? this.#openActivity();
    if (transcript.dropped !== undefined) return;
    const files = this.#files.get(transcript) ?? new AgentFiles(this.scope.clock, this.services, this.owner.record());
    this.#files.set(transcript, files);
    const event = keep(files);
    if (event) this.#tell(event, true);
  }

  #drop(transcript: Transcript, event: AgentEvent) {
    if (isFlooded(transcript)) return;
    transcript.dropped = (transcript.dropped ?? 0) + JSON.stringify(event).length;
    if (isFlooded(transcript)) void this.connection.discard();
  }

  #reportLateProgress(run: ActiveRun) {
    run.progress = undefined;
    try {
      if (this.#run === run && this.scope.clock.now() !== this.since) this.#reportProgress();
    } catch (error) {
      this.scope.fail(error);
    }
  }

  #reportProgress() {
    const now = this.scope.clock.now();
    this.send({ type: "progress", usingTool: this.tool !== undefined });
    // Entering the same state again restarts its deadline, but makes no new snapshot.
    if (this.since >= now || !this.actor.getSnapshot().matches({ running: "working" })) return;
    this.since = now;
    this.owner.changed();
  }

  #openActivity() {
    this.#activity ??= new Transcript(this.scope.clock, this.services.secrets, { publish: this.owner.publish });
    return this.#activity;
  }

  #questionsChanged() {
    const run = this.#run;
    const snapshot = this.actor.getSnapshot();
    const now = this.scope.clock.now();
    if (run && this.questions.open.length > 0) {
      this.send({ type: "asked", worked: snapshot.context.worked + now - run.workingSince });
    } else if (run && snapshot.matches({ running: "permission" })) {
      run.workingSince = now;
      this.send({ type: "answered", usingTool: this.tool !== undefined });
    }
    this.owner.changed();
  }
}

function resume({ handover }: Loan): Promise<PromptResult> {
  if (!handover) throw new Error("The loan has no prompt of an earlier host.");
  return handover.resume();
}

/** Keeps track of tool calls and the plan. Saying the same again is noise, which must not keep a dead turn alive. */
function isNews(run: ActiveRun, event: AgentEvent): boolean {
  if (event.type === "text" || event.type === "thought") return event.text !== "";
  if (event.type === "plan") {
    const before = run.plan;
    run.plan = JSON.stringify(event.entries);
    return run.plan !== before;
  }
  if (event.type !== "tool") return true;
  const before = run.tools.get(event.id);
  run.tools.set(event.id, event);
  if (event.status === "pending" || event.status === "in_progress") run.openTools.set(event.id, event.title);
  else run.openTools.delete(event.id);
  return !before || !supersedes(event, before) || before.output !== event.output;
}

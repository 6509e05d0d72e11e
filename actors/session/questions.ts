import { hash, randomBytes } from "node:crypto";
import { type AgentAnswer, WITHDRAWN } from "../../machines/agent/answer.js";
import { ASKER } from "../../machines/agent/asker.js";
import type { PermissionRequest } from "../../machines/agent/content.js";
import { type Form, isForm } from "../../machines/agent/form.js";
import { clip } from "../../machines/chat/split.js";
import { messageOf } from "../../machines/errors.js";
import { timeoutsOf } from "../../machines/options.js";
import type { Answerer } from "../../machines/session/answerer.js";
import type { AnswerCommand } from "../../machines/session/commands.js";
import type { EventSource, TranscriptEvent } from "../../machines/session/events.js";
import { titleOf } from "../../machines/session/form-text.js";
import { isAttended } from "../../machines/session/lifetime.js";
import { isPlainOption, plainOption } from "../../machines/session/permission-options.js";
import { eventOf, type OpenQuestion, type Question, subjectOf } from "../../machines/session/question-events.js";
import { questionMachine, type Settlement } from "../../machines/session/questions.js";
import type { SessionRecord } from "../../machines/session/records.js";
import type { EarlierQuestion, RunFact } from "../../machines/session/run-facts.js";
import { shifted } from "../../machines/shifted.js";
import { deferred } from "../deferred.js";
import type { ChartActor } from "../supervisor/chart-actor.js";
import type { Scope } from "../supervisor/scope.js";
import { digestOf, type Ruling, rule } from "./permissions.js";
import type { SessionServices } from "./services.js";
import { maskValues, settleForm, settlePermission } from "./settlement.js";

export interface QuestionOwner {
  record(): SessionRecord;
  update(change: Partial<SessionRecord>): void;
  source(): EventSource;
  /** The set of open questions has changed. */
  changed(): void;
  tell(event: TranscriptEvent): void;
  refused(subject: string): void;
  keep(fact: RunFact): void;
}

type Asked = NonNullable<EarlierQuestion["asked"]>;
type Request = PermissionRequest | Form;

interface Open {
  request: Request;
  /** Masked. */
  question: OpenQuestion;
  since: number;
  expiresAt: number;
  actor: ChartActor<typeof questionMachine>;
}

const HANDLER: Answerer = { kind: "handler" };
const LONGEST_SUBJECT = 500;

const NONE: readonly never[] = [];

const newId = () => randomBytes(6).toString("hex");

/** A workflow's question has a session to itself, and keeps its id when a later turn asks it again. */
const idFor = ({ id, agent }: SessionRecord) => (agent === ASKER ? hash("sha256", id).slice(0, 12) : newId());

/** Answers an agent's permission requests by the access level, and holds every question that needs a person. */
export class Questions {
  /** By key: what an earlier host knew of the questions that the replay of its run asks again. */
  #earlier: ReadonlyMap<string, EarlierQuestion> | undefined;
  #keysOfRun: Set<string> | undefined;
  /** Made by the first question, since most sessions never ask one. */
  #open: Map<string, Open> | undefined;

  constructor(
    private readonly scope: Scope,
    private readonly services: SessionServices,
    private readonly owner: QuestionOwner,
  ) {}

  get open(): readonly { question: OpenQuestion; since: number; expiresAt: number }[] {
    return this.#open ? [...this.#open.values()] : NONE;
  }

  beginRun(earlier: ReadonlyMap<string, EarlierQuestion> | undefined): void {
    this.#earlier = earlier;
    this.#keysOfRun = undefined;
  }

  async ask(request: Request, withdrawn: AbortSignal, key = ""): Promise<AgentAnswer> {
    const { asked, settled } = this.#recall(key) ?? {};
    if (asked) return this.#askAgain(request, withdrawn, asked, settled?.settlement);
    if (withdrawn.aborted && !settled) return WITHDRAWN;
    const ruling = isForm(request) ? undefined : this.#rule(request);
    if (!settled && (!ruling || ruling.decision === "ask")) {
      const question = this.#question(request, idFor(this.owner.record()), ruling);
      const deadline = timeoutsOf(this.services.options(), this.owner.record().agent).permission;
      const times = { since: this.scope.clock.now(), deadline };
      const fact = { type: "asked", key, id: question.id, ...times } as const;
      this.owner.keep(fact);
      return this.#askPerson(request, question, withdrawn, fact);
    }
    const settlement = settled?.settlement ?? { answer: ruling?.decision === "deny" ? "denied" : "allowed" };
    if (!settled) this.#keepSettlement(key, settlement);
    if (settlement.answer === "denied") this.#refuseAsReadOnly(this.#question(request, newId(), ruling));
    return forAgent(request, settlement);
  }

  /** An agent may use a key again once it has its answer. No replay could tell those questions apart. */
  #recall(key: string) {
    if (key && this.#keysOfRun?.has(key)) return void this.owner.keep({ type: "retired" });
    this.#keysOfRun ??= new Set();
    this.#keysOfRun.add(key);
    return this.#earlier?.get(key);
  }

  /** The question keeps its id, its deadline and its answer. */
  #askAgain(request: Request, withdrawn: AbortSignal, asked: Asked, settlement: Settlement | undefined) {
    const question = this.#question(request, asked.id);
    if (settlement) {
      this.owner.tell(eventOf(question));
      this.#tellAnswer(request, question, settlement);
      return forAgent(request, settlement);
    }
    const answer = this.#askPerson(request, question, withdrawn, asked);
    if (withdrawn.aborted) this.settle(asked.id, WITHDRAWN);
    this.reconsider();
    return answer;
  }

  #question(request: Request, id: string, ruling?: Ruling): OpenQuestion {
    if (!isForm(request)) return this.#shown(request, ruling ?? this.#rule(request), id);
    const form = this.services.secrets.maskContent(request);
    return { id, title: clip(titleOf(form), LONGEST_SUBJECT), ...form };
  }

  #refuseAsReadOnly(question: OpenQuestion) {
    this.owner.refused(subjectOf(question));
    // A plan is all that an agent with read-only access can deliver.
    const plan =
      !isForm(question) && question.kind === "switch_mode" && question.detail ? `\n\n${question.detail}` : "";
    const message = `Refused, because access is read-only: ${subjectOf(question)}${plan}`;
    this.owner.tell({ type: "notice", code: "refused", message });
  }

  #keepSettlement(key: string, settlement: Settlement) {
    this.owner.keep({ type: "settled", key, at: this.scope.clock.now(), settlement });
  }

  #tellAnswer(request: Request, question: OpenQuestion, settlement: Settlement) {
    if (settlement.answer === "denied" || settlement.answer === "expired") this.owner.refused(subjectOf(question));
    this.owner.tell(this.#answerEvent(request, question, settlement));
  }

  /** False if the question is not open. A command that does not answer it throws, and leaves it open. */
  take(command: AnswerCommand, by: Answerer): boolean {
    const open = this.#find(command.question);
    if (!open) return false;
    const { request, question } = open;
    if (isForm(request))
      return this.settle(question.id, { ...settleForm(request, isForm(question) ? question.fields : [], command), by });
    const settlement = settlePermission({ options: request.options, ...this.#rule(request) }, command);
    this.settle(question.id, { ...settlement, by });
    if (settlement.remember) this.#remember(request, question);
    return true;
  }

  /** False if the question is not open. */
  settle(id: string, settlement: Settlement): boolean {
    const open = this.#find(id);
    open?.actor.send({ type: "answer", ...settlement });
    return open !== undefined;
  }

  /** False if the question is not open, or expires sooner as it is. */
  shorten(id: string, deadline: number): boolean {
    const open = this.#find(id);
    const expiresAt = this.scope.clock.now() + deadline;
    if (!open || open.expiresAt <= expiresAt) return false;
    open.expiresAt = expiresAt;
    open.actor.send({ type: "shorten", deadline });
    this.owner.changed();
    return true;
  }

  /** A question's timer does not count the time that the host slept. */
  woke(gap: number): void {
    for (const open of this.#open?.values() ?? NONE) {
      const since = shifted(open.since, gap, this.scope.clock.now());
      open.expiresAt += since - open.since;
      open.since = since;
    }
  }

  withdrawAll(): void {
    for (const id of [...(this.#open?.keys() ?? NONE)]) this.settle(id, WITHDRAWN);
  }

  /** Settles what narrowed access, or a request that is now remembered, no longer leaves to a person. */
  reconsider(): void {
    for (const [id, { request }] of [...(this.#open ?? NONE)]) {
      const decision = isForm(request) ? "ask" : this.#rule(request).decision;
      if (decision === "deny") this.settle(id, { answer: "denied" });
      if (decision === "remembered") this.settle(id, { answer: "allowed" });
    }
  }

  #find(id: string) {
    return this.scope.signal.aborted ? undefined : this.#open?.get(id);
  }

  get #isAttended() {
    const record = this.owner.record();
    return isAttended(this.services.lineage.rootOf(record) ?? record);
  }

  #rule(request: PermissionRequest) {
    return rule(this.services, this.owner.record(), request);
  }

  #shown(request: PermissionRequest, { options, cannotRemember }: Ruling, id: string): Question {
    const masked = this.services.secrets.maskContent({ ...request, ...(options && { options }) });
    return { ...masked, id, ...(!cannotRemember && { canRemember: true }) };
  }

  #remember(request: PermissionRequest, question: OpenQuestion) {
    const record = this.owner.record();
    // Codex calls every change "Edit files".
    const files = question.command === undefined && question.paths ? ` (${question.paths.join(", ")})` : "";
    const subject = clip(subjectOf(question) + files, LONGEST_SUBJECT);
    const entry = { id: question.id, subject, digest: digestOf(request, record) };
    this.owner.update({ remembered: [...(record.remembered ?? []), entry] });
  }

  #askPerson(
    request: Request,
    question: OpenQuestion,
    withdrawn: AbortSignal,
    { key, since, deadline }: Asked,
  ): Promise<AgentAnswer> {
    const { id } = question;
    const result = deferred<AgentAnswer>();
    const settled = new AbortController();
    const conclude = (answer: AgentAnswer) => {
      settled.abort();
      result.resolve(answer);
    };
    const stopWatchingScope = this.scope.defer(() => conclude(WITHDRAWN));
    const settle = (settlement: Settlement) => {
      this.#open?.delete(id);
      stopWatchingScope();
      this.#keepSettlement(key, settlement);
      conclude(forAgent(request, settlement));
      this.#tellAnswer(request, question, settlement);
      this.owner.changed();
    };
    const input = { deadline: Math.max(0, since + deadline - this.scope.clock.now()) };
    const actor = this.scope.spawn(questionMachine, { input, name: `question:${id}`, effects: { settle } });
    this.#open ??= new Map();
    this.#open.set(id, { request, question, actor, since, expiresAt: since + deadline });
    withdrawn.addEventListener("abort", () => this.settle(id, WITHDRAWN), { signal: settled.signal });
    this.owner.changed();
    if (!settled.signal.aborted) this.owner.tell(eventOf(question));
    const isForHost = !settled.signal.aborted && this.#isAttended;
    if (isForHost && !isForm(question)) void this.#askHost(question, settled.signal);
    return result.promise;
  }

  #answerEvent(request: Request, { id, options = [] }: OpenQuestion, settlement: Settlement): TranscriptEvent {
    const { secrets } = this.services;
    const { answer, by, remember, reason, values } = settlement;
    const option = options.find((each) => each.id === settlement.option && !isPlainOption(each, options));
    return {
      ...{ type: "answer", id, answer },
      ...(by && { by }),
      ...(option && { option }),
      ...(remember && { remember }),
      ...(reason && { reason: secrets.mask(reason) }),
      ...(values && isForm(request) && { values: maskValues(values, request.fields, secrets) }),
    };
  }

  async #askHost(question: Question, signal: AbortSignal) {
    const { log } = this.scope;
    const source = this.owner.source();
    let allowed: unknown;
    try {
      allowed = await this.services.options().onPermission?.({ ...question, ...source }, { signal });
    } catch (error) {
      if (this.settle(question.id, { answer: "denied", by: HANDLER }))
        log.error({ ...source, cause: messageOf(error) }, "onPermission threw, which refuses");
    }
    try {
      if (allowed === true) this.take({ type: "approve", question: question.id }, HANDLER);
      else if (allowed !== undefined) this.settle(question.id, { answer: "denied", by: HANDLER });
    } catch (error) {
      log.warn({ ...source, cause: messageOf(error) }, "onPermission's true chooses no option, so the question waits");
    }
  }
}

/** An answer that names no option gets the agent's plain yes or no. */
function forAgent(request: Request, { answer, option, reason, values }: Settlement): AgentAnswer {
  const options = isForm(request) || answer === "withdrawn" ? undefined : request.options;
  const chosen = option ?? plainOption(options, answer === "allowed");
  return {
    answer,
    ...(chosen !== undefined && { option: chosen }),
    ...(reason && { reason }),
    ...(values && { values }),
  };
}

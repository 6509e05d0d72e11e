import { randomBytes } from "node:crypto";
import type { PermissionRequest } from "../../machines/agent/content.js";
import type { PermissionAnswer } from "../../machines/agent/port.js";
import { messageOf } from "../../machines/errors.js";
import { decide } from "../../machines/session/access.js";
import type { Answerer } from "../../machines/session/answerer.js";
import type { Answer, EventSource, Question, TranscriptEvent } from "../../machines/session/events.js";
import { isAttended } from "../../machines/session/lifetime.js";
import { questionMachine, type Settlement } from "../../machines/session/questions.js";
import type { SessionRecord } from "../../machines/session/records.js";
import { deferred } from "../deferred.js";
import type { ChartActor } from "../supervisor/chart-actor.js";
import type { Scope } from "../supervisor/scope.js";
import { currentSettings } from "./connection.js";
import { movedSettings, sessionDirectory } from "./directory.js";
import type { SessionServices } from "./services.js";

export interface QuestionOwner {
  record(): SessionRecord;
  source(): EventSource;
  /** The set of open questions has changed. */
  changed(): void;
  tell(event: TranscriptEvent): void;
  refused(subject: string): void;
}

interface Open {
  request: PermissionRequest;
  /** Masked. */
  question: Question;
  since: number;
  actor: ChartActor<typeof questionMachine>;
}

const HANDLER: Answerer = { kind: "handler" };

const TO_AGENT: Record<Answer, PermissionAnswer> = {
  allowed: "allow",
  denied: "deny",
  expired: "deny",
  withdrawn: "cancelled",
};

/** Answers an agent's permission requests by the access level, and holds those that need a person. */
export class Questions {
  readonly #open = new Map<string, Open>();

  constructor(
    private readonly scope: Scope,
    private readonly services: SessionServices,
    private readonly owner: QuestionOwner,
  ) {}

  get open(): readonly { question: Question; since: number }[] {
    return [...this.#open.values()];
  }

  async ask(request: PermissionRequest, withdrawn: AbortSignal): Promise<PermissionAnswer> {
    if (withdrawn.aborted) return "cancelled";
    const decision = this.#decide(request);
    if (decision === "allow") return "allow";
    const question = { ...this.services.secrets.maskContent(request), id: randomBytes(6).toString("hex") };
    if (decision === "ask") return TO_AGENT[await this.#askPerson(request, question, withdrawn)];
    const subject = question.command ?? question.title;
    this.owner.refused(subject);
    this.owner.tell({ type: "notice", code: "refused", message: `Refused, because access is read-only: ${subject}` });
    return "deny";
  }

  /** False if the question is not open. */
  answer(id: string, answer: Answer, by?: Answerer): boolean {
    const open = this.scope.signal.aborted ? undefined : this.#open.get(id);
    open?.actor.send({ type: "answer", answer, by });
    return open !== undefined;
  }

  withdrawAll(): void {
    for (const id of [...this.#open.keys()]) this.answer(id, "withdrawn");
  }

  /** Refuses what narrowed access no longer leaves to a person. */
  reconsider(): void {
    for (const [id, { request }] of [...this.#open]) if (this.#decide(request) === "deny") this.answer(id, "denied");
  }

  #decide(request: PermissionRequest) {
    const record = this.owner.record();
    const { stateDir, options } = this.services;
    const guarded = [stateDir, ...movedSettings(options().agents[record.agent])];
    return decide(currentSettings(this.services, record), request, sessionDirectory(record.cwd, guarded));
  }

  #askPerson(request: PermissionRequest, question: Question, withdrawn: AbortSignal): Promise<Answer> {
    const { id } = question;
    const result = deferred<Answer>();
    const settled = new AbortController();
    const conclude = (answer: Answer) => {
      settled.abort();
      result.resolve(answer);
    };
    const stopWatchingScope = this.scope.defer(() => conclude("withdrawn"));
    const settle = ({ answer, by }: Settlement) => {
      this.#open.delete(id);
      stopWatchingScope();
      conclude(answer);
      if (TO_AGENT[answer] === "deny") this.owner.refused(question.command ?? question.title);
      this.owner.tell({ type: "answer", id, answer, ...(by && { by }) });
      this.owner.changed();
    };
    const input = { deadline: this.services.options().timeouts.permission };
    const actor = this.scope.spawn(questionMachine, { input, name: `question:${id}`, effects: { settle } });
    this.#open.set(id, { request, question, actor, since: this.scope.clock.now() });
    withdrawn.addEventListener("abort", () => this.answer(id, "withdrawn"), { signal: settled.signal });
    this.owner.changed();
    if (!settled.signal.aborted) this.owner.tell({ type: "permission", ...question });
    if (!settled.signal.aborted && isAttended(this.owner.record())) void this.#askHost(question, settled.signal);
    return result.promise;
  }

  async #askHost(question: Question, signal: AbortSignal) {
    try {
      const allowed = await this.services.options().onPermission?.({ ...question, ...this.owner.source() }, { signal });
      if (allowed !== undefined) this.answer(question.id, allowed === true ? "allowed" : "denied", HANDLER);
    } catch (error) {
      if (this.answer(question.id, "denied", HANDLER)) {
        this.scope.log.error({ ...this.owner.source(), cause: messageOf(error) }, "onPermission threw, which refuses");
      }
    }
  }
}

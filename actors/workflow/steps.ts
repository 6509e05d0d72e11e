import { firstValueFrom, merge, type Observable, switchMap } from "rxjs";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import { backoffDelay } from "../../machines/supervisor/backoff.js";
import { overdue } from "../../machines/workflow/changes.js";
import { keyOf, type StepRecord, type StepResult } from "../../machines/workflow/records.js";
import { deadlineOfStep, type StepError } from "../../machines/workflow/steps.js";
import { aborted } from "../aborted.js";
import { DEFAULT_BACKOFF } from "../supervisor/child.js";
import type { Scope } from "../supervisor/scope.js";
import { performCommand } from "./command.js";
import type { RunJournal } from "./journal.js";
import { isOutage } from "./outage.js";
import { performPromise } from "./promise.js";
import { performPrompt } from "./prompt.js";
import { performQuestion } from "./question.js";
import type { WorkflowServices } from "./services.js";
import { RunSessions } from "./sessions.js";
import { StepFailure, type StepWork } from "./step.js";

const PERFORMERS = { prompt: performPrompt, command: performCommand, question: performQuestion };

/** Short, since a run has to go on soon after its node is back. */
const OUTAGE_BACKOFF = { ...DEFAULT_BACKOFF, max: 3000 };

const CANCELLED: StepError = { kind: "cancelled", message: "The step was cancelled." };

const hasOwnSession = ({ kind, input }: StepRecord) =>
  kind === "question" || (kind === "prompt" && Object(input).session === undefined);

/** Performs the stored steps of one run, each at most once at a time. */
export class RunningSteps {
  readonly sessions: RunSessions;
  readonly #running = new Map<number, { cancellation: AbortController; ended: Promise<void> }>();

  constructor(
    private readonly scope: Scope,
    private readonly services: WorkflowServices,
    private readonly journal: RunJournal,
    private readonly onEnd: (serial: number, result: StepResult) => void,
  ) {
    this.sessions = new RunSessions(scope, services, journal);
  }

  /** Does nothing if it is running. */
  start(step: StepRecord, code: Pick<StepWork, "machine" | "schema">, cancellation = new AbortController()): void {
    if (this.#running.has(step.serial) || this.scope.signal.aborted) return;
    const { scope, services, journal, sessions } = this;
    const key = keyOf(journal.run.id, step);
    const work = { scope, services, journal, sessions, ...code, step, key, signal: cancellation.signal };
    const ended = (
      step.kind === "promise" ? resultOfPromise(work) : this.#resultOf(work, PERFORMERS[step.kind], cancellation)
    )
      .then((result) => {
        this.#running.delete(step.serial);
        if (!scope.signal.aborted) this.onEnd(step.serial, result);
      })
      .catch(scope.fail);
    this.#running.set(step.serial, { cancellation, ended });
  }

  /** Also what an earlier actor began. Resolves once the step has ended, which it may have done by itself. */
  async cancel(step: StepRecord, code: Pick<StepWork, "machine" | "schema">): Promise<void> {
    const cancellation = this.#running.get(step.serial)?.cancellation ?? new AbortController();
    cancellation.abort();
    this.start(step, code, cancellation);
    await this.#running.get(step.serial)?.ended;
  }

  async #resultOf(work: StepWork, perform: (work: StepWork) => Promise<unknown>, cancellation: AbortController) {
    const { scope, step, signal } = work;
    const deadline = deadlineOfStep(step);
    const timer = deadline && scope.clock.setTimeout(() => cancellation.abort(deadline), deadline);
    const { cancelGrace, control } = this.services.options().timeouts;
    const performed = this.#despiteOutages(() => perform(work), signal).then(
      (output): StepResult => ({ ending: "done", output }),
      (thrown): StepResult => ({ ending: "failed", error: this.#errorOf(thrown, work) }),
    );
    // A turn on a node that is down does not answer its cancel.
    const givenUp = aborted(signal).pipe(switchMap((): Observable<void> => scope.after(cancelGrace + control)));
    const result = (await firstValueFrom(merge(performed, givenUp))) ?? {
      ending: "failed",
      error: this.#errorOf(CANCELLED, work),
    };
    scope.clock.clearTimeout(timer);
    if (hasOwnSession(step)) await this.#despiteOutages(() => this.sessions.closeOwn(step));
    return result;
  }

  /** The sessions' port gives nothing twice, so a step can simply be performed again. */
  async #despiteOutages<Result>(attempt: () => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    for (let failures = 1; ; failures++) {
      try {
        this.scope.signal.throwIfAborted();
        return await attempt();
      } catch (error) {
        if (!isOutage(error)) throw error;
        await this.scope.sleep(backoffDelay(OUTAGE_BACKOFF, failures), signal?.aborted ? undefined : signal);
      }
    }
  }

  #errorOf(thrown: unknown, { step, signal }: StepWork): StepError {
    const known = thrown instanceof StepFailure ? thrown.error : undefined;
    const wasStopped = signal.aborted && (!known || known.kind === "cancelled");
    // The reason of the abort is the deadline that passed.
    if (wasStopped && typeof signal.reason === "number")
      return { ...known, kind: "timed_out", reason: undefined, message: overdue(`The ${step.kind}`, signal.reason) };
    if (known || wasStopped) return known ?? CANCELLED;
    const reason = thrown instanceof HoldfastError ? thrown.code : "start_failed";
    return { kind: "failed", reason, message: this.services.secrets.mask(messageOf(thrown)) };
  }
}

const resultOfPromise = (work: StepWork) =>
  performPromise(work).then(
    (output): StepResult => ({ ending: "done", output }),
    (error): StepResult => ({ ending: "failed", error }),
  );

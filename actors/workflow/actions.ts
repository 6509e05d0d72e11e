import { firstValueFrom } from "rxjs";
import type { ExecutableActionObject } from "xstate";
import { formatDuration } from "../../machines/values.js";
import type { RunError, RunRecord } from "../../machines/workflow/records.js";
import type { Scope } from "../supervisor/scope.js";
import { callUserCode, errorFrom } from "./user-code.js";

/** How long a chart that has ended waits for its async actions. The run's `stopDeadline` is longer. */
const LONGEST_WAIT = 240_000;

/** Performs a chart's own actions, and follows the async ones to their end. */
export class RunningActions {
  /** With the name of each. */
  readonly #pending = new Map<Promise<void>, string>();

  constructor(
    private readonly scope: Scope,
    private readonly listener: { failed(error: RunError): void; settled(): void },
  ) {}

  get isPending(): boolean {
    return this.#pending.size > 0;
  }

  /** For a move that is on disk. An action that throws keeps the later ones from running. */
  perform(actions: ExecutableActionObject[], run: RunRecord): void {
    // No actor runs the chart, so an event for `self` would be lost without a word.
    const self = {
      id: run.id,
      send() {
        throw new Error("self.send reaches nothing in a workflow. Use raise, or workflows.send.");
      },
    };
    for (const { type, info, params, exec } of actions) {
      try {
        if (type === "xstate.log")
          this.scope.log.info({ workflow: run.workflow, run: run.id, ...Object(params) }, "A workflow logged");
        const result: unknown =
          type !== "xstate.log" && exec && callUserCode(() => exec({ ...info, self } as never, params));
        if (typeof Object(result).then === "function") this.#follow(Promise.resolve(result), type);
      } catch (thrown) {
        this.#follow(Promise.reject(thrown), type);
        return;
      }
    }
  }

  /** Resolves once every action has ended, or has been reported as failed for taking too long. */
  async finish(): Promise<void> {
    if (!this.isPending) return;
    const timeout = firstValueFrom(this.scope.after(LONGEST_WAIT), { defaultValue: undefined });
    await Promise.race([Promise.all(this.#pending.keys()), timeout]);
    const [late] = this.#pending.values();
    if (late === undefined || this.scope.signal.aborted) return;
    const message = `The action ${late} had not ended ${formatDuration(LONGEST_WAIT)} after the chart did.`;
    this.listener.failed({ reason: "limit", message });
  }

  #follow(result: Promise<unknown>, type: string) {
    const followed: Promise<void> = result
      .then(
        () => undefined,
        (thrown) => errorFrom(thrown, `in the action ${type}`),
      )
      .then((error) => {
        this.#pending.delete(followed);
        if (error) this.listener.failed(error);
        else this.listener.settled();
      })
      .catch(this.scope.fail);
    this.#pending.set(followed, type);
  }
}

import { HoldfastError } from "../../machines/errors.js";
import type { Advance } from "../../machines/workflow/advance.js";
import { restsUntil } from "../../machines/workflow/changes.js";
import { hasSameDelays } from "../../machines/workflow/chart.js";
import { hasEnded, type RunRecord, type StoredRun } from "../../machines/workflow/records.js";
import { workflowReads } from "../store/workflows.js";
import type { Child } from "../supervisor/child.js";
import type { Scope } from "../supervisor/scope.js";
import { Supervisor } from "../supervisor/supervisor.js";
import { codeFor } from "./code.js";
import { LiveRun } from "./run.js";
import type { WorkflowServices } from "./services.js";

/** A run that was found to have ended has no actor. */
type Attempt = { live?: LiveRun; stop?(): unknown };

/** Wakes runs and supervises them, each on its own. A run that only waits is a row and a timer, with no actor. */
export class RunRegistry {
  readonly #supervisor: Supervisor;
  /** By run id. */
  readonly #dormant = new Map<string, { wakeAt: number; timer: unknown }>();

  constructor(
    private readonly scope: Scope,
    private readonly services: WorkflowServices,
  ) {
    this.#supervisor = new Supervisor(scope, "together");
    scope.clock.onWake(() => {
      for (const [id, { wakeAt }] of this.#dormant) this.#wakeAt(id, wakeAt);
      for (const id of this.#supervisor.children.keys()) this.#child(id)?.value?.live?.woke();
    });
  }

  get isRunning(): boolean {
    return this.#supervisor.isRunning;
  }

  assertRunning(): void {
    this.#supervisor.assertRunning();
  }

  /** Compares every unfinished run with the present code. Resolves once those that do not fit are parked. */
  async review(): Promise<void> {
    for (let after = ""; ; ) {
      const batch = await this.services.store.read(workflowReads.unfinished(after));
      const awake = batch.filter(({ run, steps }) => this.#child(run.id) || !this.#rests(run, steps));
      // One run that cannot be loaded holds up no other, and its supervisor tries again.
      await Promise.all(awake.map(({ run }) => this.use(run.id, (live) => live.reconfigure()).catch(() => {})));
      const last = batch.at(-1);
      if (!last) return;
      after = last.run.id;
    }
  }

  /** Calls `action` with the run's actor, waking it first if need be. Nothing if the run has ended. */
  async use<Result>(id: string, action: (live: LiveRun) => Promise<Result>): Promise<Result | undefined> {
    for (;;) {
      this.assertRunning();
      const child = this.#child(id) ?? (await this.#wakeUnlessEnded(id));
      if (!child) return undefined;
      const isUp = () => child.value?.live?.isActive === true;
      if (!(isUp() || (await child.within(this.services.options().timeouts.control, isUp))))
        throw new HoldfastError("restarting", `The run ${id} is being restarted after a failure. Try again.`);
      const live = child.value?.live;
      if (live?.isActive) return action(live);
    }
  }

  /** `first` is the initial transition of a new run. */
  wake(id: string, fresh?: { stored: StoredRun; first?: Advance }): Child<Attempt> {
    const known = this.#child(id);
    if (known) return known;
    const { scope, services } = this;
    scope.clock.clearTimeout(this.#dormant.get(id)?.timer);
    this.#dormant.delete(id);
    const unread = fresh ? [fresh] : [];
    const child = this.#supervisor.add<Attempt>({
      id,
      restart: "transient",
      backoff: { ...services.options().supervision, budget: undefined },
      async start(scope) {
        const { stored = await readSettled(services, id), first } = unread.pop() ?? {};
        if (stored && !hasEnded(stored.run)) {
          const live = new LiveRun(scope, services, stored, first);
          return { live, stop: () => live.stop() };
        }
        scope.finish();
        return {};
      },
    });
    child.actor.subscribe({ error: scope.fail, complete: () => void this.#unloaded(id).catch(scope.fail) });
    return child;
  }

  /** Resolves once the run has no actor. */
  async unloaded(id: string): Promise<void> {
    await this.#child(id)?.until(() => false);
  }

  stop(): Promise<void> {
    return this.#supervisor.stop();
  }

  #child(id: string) {
    return this.#supervisor.children.get(id) as Child<Attempt> | undefined;
  }

  async #wakeUnlessEnded(id: string) {
    const stored = await this.services.store.read(workflowReads.run(id));
    return stored && !hasEnded(stored.run) ? this.wake(id) : undefined;
  }

  async #unloaded(id: string) {
    const stored = this.#supervisor.isRunning && (await readSettled(this.services, id));
    if (!stored || !this.#supervisor.isRunning || this.#child(id)) return;
    if (!this.#rests(stored.run, stored.steps.length)) this.wake(id);
  }

  /** Whether the run can do without an actor. If it has not ended, its timer is then set. */
  #rests(run: RunRecord, steps: number): boolean {
    if (hasEnded(run)) return true;
    const code = steps === 0 ? codeFor(this.services, { run, steps: [] }) : undefined;
    if (!code || "misfit" in code) return false;
    const wakeAt = restsUntil(run, steps, code.definition, this.scope.clock.now());
    if (wakeAt === undefined || !hasSameDelays(code.machine, run.position)) return false;
    this.#wakeAt(run.id, wakeAt);
    return true;
  }

  #wakeAt(id: string, wakeAt: number) {
    const { clock } = this.scope;
    clock.clearTimeout(this.#dormant.get(id)?.timer);
    const timer = clock.setTimeout(
      () => this.#supervisor.isRunning && this.wake(id),
      Math.max(0, wakeAt - clock.now()),
    );
    this.#dormant.set(id, { wakeAt, timer });
  }
}

/** An earlier attempt may have been given up in the middle of a slow commit, which can still land. */
async function readSettled({ store }: WorkflowServices, id: string) {
  await store.caughtUp();
  return store.read(workflowReads.run(id));
}

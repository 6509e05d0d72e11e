import { restarting, shuttingDown } from "../../machines/errors.js";
import { supervisorMachine } from "../../machines/supervisor/supervisor.js";
import type { ChartActor } from "./chart-actor.js";
import { Child, type ChildSpec, Failure } from "./child.js";
import type { Scope } from "./scope.js";

/**
 * Restarts each child that fails, and those that need it. They are root actors in a map, because XState copies
 * its whole list of children at each spawn. A child that has closed leaves the map.
 */
export class Supervisor {
  readonly #children = new Map<string, Child>();
  readonly #actor: ChartActor<typeof supervisorMachine>;

  /** `stopOrder` is `reverse` for children that depend on earlier ones, `together` for peers, or a list of all ids. */
  constructor(
    private readonly scope: Scope,
    private readonly stopOrder: "reverse" | "together" | readonly string[],
  ) {
    this.#actor = scope.spawn(supervisorMachine, { effects: this });
    // Children that were not stopped in order end in the same instant as their supervisor.
    const releaseAll = () => Promise.all([...this.#children.values()].map((child) => child.releaseScope()));
    scope.signal.addEventListener("abort", releaseAll);
    scope.defer(releaseAll);
  }

  get children(): ReadonlyMap<string, Child> {
    return this.#children;
  }

  get isRunning(): boolean {
    return this.#actor.isActive && this.#actor.getSnapshot().matches("running");
  }

  /** Throws `shutting_down` once a stop has begun, and `restarting` if the scope has ended without one. */
  assertRunning(): void {
    if (this.isRunning) return;
    const [, part] = this.scope.path.split("/");
    throw part && this.#actor.getSnapshot().matches("running") ? restarting(part) : shuttingDown();
  }

  add<Value extends object>(spec: ChildSpec<Value>): Child<Value> {
    this.assertRunning();
    if (this.#children.has(spec.id)) throw new Error(`${this.scope.path} already supervises ${spec.id}`);
    const child = new Child(this.scope, spec);
    this.#children.set(spec.id, child);
    const leave = () => {
      // A child stopped with its scope stays listed, so that its own scope is still released.
      if (!this.scope.signal.aborted) this.#children.delete(spec.id);
    };
    child.actor.subscribe({ complete: leave, error: this.scope.fail });
    return child;
  }

  /** Adds an essential child. Resolves once the child is up, and rejects if its first attempt fails. */
  async start<Value extends object>(spec: ChildSpec<Value>): Promise<Child<Value>> {
    const child = this.add(spec);
    await child.started();
    return this.#escalate(spec.id, child);
  }

  /** Adds a child that the supervisor cannot do without: once it is parked, the supervisor's scope fails for good. */
  addEssential<Value extends object>(spec: ChildSpec<Value>): Child<Value> {
    return this.#escalate(spec.id, this.add(spec));
  }

  #escalate<Value extends object>(id: string, child: Child<Value>) {
    void child
      .until((snapshot) => snapshot.matches("parked"))
      .then(() => {
        const { value, context } = child.actor.getSnapshot();
        const { final, message: cause } = context.fault ?? {};
        const message = final ? `${cause}` : `Holdfast gave up restarting its ${id}: ${cause}`;
        if (value === "parked") this.scope.fail(new Failure(message, { final: true }, { cause: child.cause }));
      });
    return child;
  }

  async stopChildren(ids: string[]): Promise<void> {
    await Promise.all(ids.map((id) => this.#children.get(id)?.stop()));
  }

  /** Resolves once every child has stopped or passed its deadlines. */
  async stop(): Promise<void> {
    const ids = [...this.#children.keys()];
    const order = typeof this.stopOrder === "string" ? ids.toReversed() : this.stopOrder;
    const waves = this.stopOrder === "together" ? [ids] : order.map((id) => [id]);
    this.#actor.send({ type: "stop", waves });
    await this.#actor.until((snapshot) => snapshot.matches("closed"));
  }
}

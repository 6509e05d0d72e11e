import { filter, firstValueFrom, takeUntil } from "rxjs";
import { leaderMachine } from "../../machines/cluster/leader.js";
import { HoldfastError } from "../../machines/errors.js";
import type { Store } from "../store/store.js";
import type { ChartActor } from "../supervisor/chart-actor.js";
import type { Child } from "../supervisor/child.js";
import type { Scope } from "../supervisor/scope.js";
import { Supervisor } from "../supervisor/supervisor.js";
import type { ClusterNode } from "./node.js";

type Method = (...args: unknown[]) => unknown;

interface Term<Duties> {
  duties: Duties;
  scope: Scope;
}

/** Runs what a cluster needs exactly once, for as long as this node leads. */
export class Leader<Duties extends Record<string, object>> {
  readonly #actor: ChartActor<typeof leaderMachine>;
  #term: Child<Term<Duties>> | undefined;

  constructor(
    private readonly scope: Scope,
    private readonly node: ClusterNode,
    private readonly patience: number,
    store: Store,
    startDuties: (supervisor: Supervisor, store: Store) => Promise<Duties>,
  ) {
    const terms = new Supervisor(scope, "together");
    const start = async (scope: Scope) => {
      const supervisor = new Supervisor(scope, "reverse");
      const duties = await startDuties(supervisor, onlyDuring(scope, store));
      return { duties, scope, stop: () => supervisor.stop() };
    };
    this.#actor = scope.spawn(leaderMachine, {
      effects: {
        beginTerm: () => {
          scope.log.info({ node: node.name }, "This node now runs the platforms and the schedules");
          this.#term = terms.addEssential({ id: "term", stopDeadline: 30_000, start });
        },
        abortTerm: () => this.#term?.value?.scope.finish(),
        endTerm: () => this.#term?.stop(),
      },
    });
    scope.subscribe(node.roster, (roster) => roster?.leader === node.name && this.#actor.send({ type: "elected" }));
    const depose = () => this.#leave("deposed");
    node.stoppers.add(depose);
    scope.defer(() => node.stoppers.delete(depose));
  }

  /** The duties, while they run on this node. */
  get duties(): Duties | undefined {
    return this.#term?.value?.duties;
  }

  /** The named methods of one duty, on whichever node leads when they are called. */
  forward<Name extends keyof Duties & string, Key extends keyof Duties[Name] & string>(
    name: Name,
    methods: readonly Key[],
  ): Pick<Duties[Name], Key> {
    const forwardOne = (method: Key) => {
      // By position in an object, because JSON would turn an `undefined` in an array into null.
      const call = this.node.calls.define(`${name}.${method}`, async (args: Record<number, unknown>) => {
        const duty = (await this.#started())[name] as Record<string, Method>;
        return duty[method]?.apply(duty, Object.assign([], args));
      });
      return [method, async (...args: unknown[]) => call(await this.#leader(), { ...args })];
    };
    return Object.fromEntries(methods.map(forwardOne));
  }

  stop(): Promise<void> {
    return this.#leave("close");
  }

  /** Resolves once the term is over. */
  async #leave(type: "deposed" | "close") {
    this.#actor.send({ type });
    await this.#actor.until((snapshot) => snapshot.matches("idle"));
  }

  async #started(): Promise<Duties> {
    const term = this.#term;
    if (!term?.actor.isActive)
      throw new HoldfastError("node_down", `The node ${this.node.name} no longer leads. Try again.`);
    return (await term.started()).duties;
  }

  async #leader(): Promise<string> {
    const led = this.node.roster.pipe(
      filter((roster) => roster?.leader !== undefined),
      takeUntil(this.scope.after(this.patience)),
    );
    const leader = (await firstValueFrom(led, { defaultValue: undefined }))?.leader;
    if (leader === undefined) throw new HoldfastError("node_down", "No node leads the cluster at the moment.");
    return leader;
  }
}

/** The node may join again while another one leads. Nothing left over from its term can commit under that new lease. */
function onlyDuring(term: Scope, store: Store): Store {
  const unlessOver =
    (commit: Store["commit"]): Store["commit"] =>
    (...writes) =>
      term.signal.aborted
        ? Promise.reject(new HoldfastError("store_failed", "This node no longer leads the cluster."))
        : commit(...writes);
  return {
    epoch: store.epoch,
    caughtUp: () => store.caughtUp(),
    shrink: () => store.shrink(),
    read: (query) => store.read(query),
    commit: unlessOver((...writes) => store.commit(...writes)),
    journal() {
      const journal = store.journal();
      return { ...journal, write: unlessOver(journal.write) };
    },
    close: async () => {},
  };
}

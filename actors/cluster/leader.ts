import { filter, firstValueFrom, takeUntil } from "rxjs";
import { leaderMachine } from "../../machines/cluster/leader.js";
import { HoldfastError, shuttingDown } from "../../machines/errors.js";
import type { Store } from "../store/store.js";
import type { ChartActor } from "../supervisor/chart-actor.js";
import type { Child } from "../supervisor/child.js";
import type { Scope } from "../supervisor/scope.js";
import { Supervisor } from "../supervisor/supervisor.js";
import { isAbsence } from "./calls.js";
import type { ClusterNode } from "./node.js";

type Method = (...args: unknown[]) => unknown;

/** The duties' methods that change nothing, and so can be repeated on the next leader. */
const READS = ["list", "status", "wait", "history", "runs", "names", "chart", "delivery"];
const NEXT_TRY = 200;

interface Term<Duties> {
  duties: Duties;
  scope: Scope;
}

/** Runs what a cluster needs exactly once, for as long as this node leads. */
export class Leader<Duties extends Record<string, object>> {
  readonly #actor: ChartActor<typeof leaderMachine>;
  #term: Child<Term<Duties>> | undefined;
  #isStopping = false;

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
      const once = async (...args: unknown[]) => call(await this.#leader(), { ...args });
      return [method, READS.includes(method) ? (...args: unknown[]) => this.#acrossTerms(() => once(...args)) : once];
    };
    return Object.fromEntries(methods.map(forwardOne));
  }

  /** A leader that was killed counts as one until its lease lapses, and the next one then has to start. */
  async #acrossTerms(read: () => Promise<unknown>) {
    let givesUpAt: number | undefined;
    for (; ; await this.scope.sleep(NEXT_TRY)) {
      try {
        return await read();
      } catch (error) {
        if (!isAbsence(error)) throw error;
        if (this.#isStopping || this.scope.signal.aborted) throw shuttingDown();
        givesUpAt ??= this.scope.clock.now() + this.patience;
        if (this.scope.clock.now() > givesUpAt) throw error;
      }
    }
  }

  stop(): Promise<void> {
    this.#isStopping = true;
    return this.#leave("close");
  }

  /** Resolves once the term is over. */
  async #leave(type: "deposed" | "close") {
    this.#actor.send({ type });
    await this.#actor.until((snapshot) => snapshot.matches("idle"));
  }

  async #started(): Promise<Duties> {
    const term = this.#term;
    // A term that is ending has no duties, and no cause to tell.
    const ended = (error: unknown) => (term?.cause ? Promise.reject(error) : undefined);
    const started = term?.actor.isActive && (await term.started().catch(ended));
    if (started) return started.duties;
    throw new HoldfastError("node_down", `The node ${this.node.name} no longer leads. Try again.`);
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

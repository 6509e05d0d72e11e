import { Subject } from "rxjs";
import type { AnyEventObject, AnyMachineSnapshot, AnyTransitionDefinition, StateValue } from "xstate";
import type { ChildContext } from "../../machines/supervisor/child.js";
import type { Clock } from "../clock.js";
import type { ChartActor } from "../supervisor/chart-actor.js";
import type { Observer } from "../supervisor/scope.js";
import type { StepOutcome } from "./api.js";
import { outcomeIn } from "./step-outcome.js";

/** Each actor has its own history, so that a busy one cannot push out that of one that is stuck. */
const STEPS_PER_ACTOR = 200;
const FEW_STEPS = 16;
const STEPS_IN_ALL = 50_000;
/** Each agent process that ends adds two, at about a kilobyte each. */
const ENDED_ACTORS = 500;
const MOVES_PER_TRANSITION = 16;
const PROCESSES_PER_LOAN = 8;

const NONE: readonly AnyTransitionDefinition[] = [];

/** Holds no context and no payload, and copies nothing: wording is left to whoever reads it. */
export interface Recorded {
  id: number;
  seq: number;
  at: number;
  event: string;
  value: StateValue;
  transitions: readonly AnyTransitionDefinition[];
  count: number;
  outcome: StepOutcome | undefined;
}

/** A place in the supervision tree. Successive actors at one path share it, and so its history. */
export class TreeNode {
  children: Map<string, TreeNode> | undefined;
  /** Only while it lives. */
  actor: ChartActor | undefined;
  /** Missing where a scope has no actor of its own. */
  machine: string | undefined;
  steps: Recorded[] = [];
  /** The highest `seq` here or beneath. */
  latest = 0;
  /** Living actors here and beneath. */
  living = 0;
  restarts = 0;
  error: string | undefined;
  /** Whether its latest snapshot held an outcome, which only the first such step shows. */
  hasOutcome = false;
  /** For a loan: the paths of the latest processes that it was placed in. */
  processes: string[] | undefined;
  /** The step under way: its id, its time, and the transitions so far. */
  begun = 0;
  begunAt = 0;
  taken = NONE;

  constructor(
    readonly path: string,
    readonly parent: TreeNode | undefined,
  ) {}

  get name(): string {
    return this.path.slice(this.path.lastIndexOf("/") + 1);
  }
}

/** Always on: it keeps the tree of actors and their recent steps, within fixed bounds. */
export class Recorder implements Observer {
  /** Supervised children that are in `backoff` or `parked`. */
  readonly down = new Set<TreeNode>();
  /** By the root's child beneath which they happened. */
  readonly restarts: Record<string, number> = {};
  /** Emits inside the actor's own step, so a listener must be quick. */
  readonly steps = new Subject<[TreeNode, Recorded]>();
  readonly #nodes = new Map<string, TreeNode>();
  readonly #ended = new Set<TreeNode>();
  #seq = 0;
  #size = 0;

  /** `next` hears everything too. */
  constructor(
    private readonly clock: Pick<Clock, "now">,
    private readonly next?: Observer,
  ) {}

  get nodes(): ReadonlyMap<string, TreeNode> {
    return this.#nodes;
  }

  spawned(path: string, actor: ChartActor): void {
    const node = this.#place(path);
    if (!node.actor) countLiving(node, 1);
    this.#ended.delete(node);
    node.actor = actor;
    node.machine = (actor.getSnapshot() as AnyMachineSnapshot).machine?.id;
    node.restarts = 0;
    // Before anything that its first actions start.
    this.#begin(node);
    node.taken = NONE;
    this.next?.spawned?.(path, actor);
  }

  acting(path: string, action: string): void {
    // An action can step another actor, and the cause belongs before its effect.
    const node = this.#nodes.get(path);
    if (node && !node.begun) this.#begin(node);
    this.next?.acting?.(path, action);
  }

  microstepped(path: string, step: Parameters<Required<Observer>["microstepped"]>[1]): void {
    const node = this.#nodes.get(path);
    if (node) {
      if (!node.begun) this.#begin(node);
      node.taken = node.taken === NONE ? step._transitions : [...node.taken, ...step._transitions];
    }
    this.next?.microstepped?.(path, step);
  }

  stepped(path: string, snapshot: AnyMachineSnapshot, event: AnyEventObject): void {
    const node = this.#nodes.get(path);
    if (node) {
      if (node.machine === "child") this.#noteSupervision(node, snapshot);
      const outcome = outcomeIn(node.machine, snapshot);
      this.#record(node, event.type, snapshot.value, node.hasOutcome ? undefined : outcome);
      node.hasOutcome = outcome !== undefined;
    }
    this.next?.stepped(path, snapshot, event);
  }

  placed(loan: string, process: string): void {
    const node = this.#nodes.get(loan);
    if (node) node.processes = [...new Set(node.processes).add(process)].slice(-PROCESSES_PER_LOAN);
  }

  ended(path: string): void {
    const node = this.#nodes.get(path);
    if (node?.actor) {
      node.actor = undefined;
      countLiving(node, -1);
      this.down.delete(node);
      this.#ended.add(node);
      if (this.#ended.size > ENDED_ACTORS) this.#forgetOldest();
    }
    this.next?.ended(path);
  }

  #begin(node: TreeNode) {
    node.begun = ++this.#seq;
    node.begunAt = this.clock.now();
  }

  #record(node: TreeNode, event: string, reached: StateValue, outcome: StepOutcome | undefined) {
    if (!node.begun) this.#begin(node);
    const { begun: seq, begunAt: at, steps } = node;
    const { value, transitions } = shared(reached, node.taken);
    node.begun = 0;
    node.taken = NONE;
    let step = steps[steps.length - 1];
    if (step?.event === event && !outcome && isRepeat(step.transitions, transitions)) {
      step.seq = seq;
      step.at = at;
      step.value = value;
      step.count++;
    } else {
      step = { id: seq, seq, at, event, value, transitions, count: 1, outcome };
      // A `push` would reserve room for many, and most actors take few steps.
      if (steps.length < FEW_STEPS) node.steps = steps.concat(step);
      else steps.push(step);
      this.#size++;
      if (steps.length > STEPS_PER_ACTOR * 1.25) this.#trim(node, STEPS_PER_ACTOR);
      if (this.#size > STEPS_IN_ALL + this.#nodes.size) this.#trimAll();
    }
    for (let above: TreeNode | undefined = node; above && above.latest < seq; above = above.parent) above.latest = seq;
    if (this.steps.observed) this.steps.next([node, step]);
  }

  #noteSupervision(node: TreeNode, { value, context }: AnyMachineSnapshot) {
    const { restarts, fault } = context as ChildContext;
    if (restarts > node.restarts) {
      const branch = node.path.split("/")[1] ?? "";
      this.restarts[branch] = (this.restarts[branch] ?? 0) + restarts - node.restarts;
    }
    node.restarts = restarts;
    node.error = fault?.routine ? undefined : fault?.message;
    if (node.actor && (value === "backoff" || value === "parked")) this.down.add(node);
    else this.down.delete(node);
  }

  #place(path: string): TreeNode {
    const known = this.#nodes.get(path);
    if (known) return known;
    const cut = path.lastIndexOf("/");
    const parent = cut < 0 ? undefined : this.#place(path.slice(0, cut));
    const node = new TreeNode(path, parent);
    this.#nodes.set(path, node);
    if (parent) parent.children = (parent.children ?? new Map()).set(path, node);
    return node;
  }

  #trim(node: TreeNode, keep: number) {
    if (node.steps.length <= keep) return;
    this.#size -= node.steps.length - keep;
    node.steps = node.steps.slice(node.steps.length - keep);
  }

  /** Shortens the longest histories first, until half the room is free. */
  #trimAll() {
    for (let keep = STEPS_PER_ACTOR / 2; this.#size > STEPS_IN_ALL / 2 + this.#nodes.size; keep = Math.ceil(keep / 2)) {
      for (const node of this.#nodes.values()) this.#trim(node, keep);
    }
  }

  #forgetOldest() {
    let [node] = this.#ended;
    if (!node) return;
    this.#ended.delete(node);
    this.#trim(node, 0);
    node.machine = undefined;
    for (; node?.parent && !node.machine && !node.children?.size; node = node.parent) {
      this.#nodes.delete(node.path);
      node.parent.children?.delete(node.path);
    }
  }
}

function countLiving(node: TreeNode | undefined, change: number) {
  for (let above = node; above; above = above.parent) above.living += change;
}

function isRepeat(before: Recorded["transitions"], now: Recorded["transitions"]) {
  return before === now || (before.length === now.length && before.every((taken, index) => taken === now[index]));
}

type Move = Pick<Recorded, "value" | "transitions">;

/** By their last transition. A chart has few. */
const knownMoves = new WeakMap<AnyTransitionDefinition, Move[]>();

/** One copy of a move for all the steps that make it. XState builds a new value for each. */
function shared(value: StateValue, transitions: Move["transitions"]): Move {
  const last = transitions.at(-1);
  if (!last) return { value, transitions: NONE };
  const moves = knownMoves.get(last) ?? [];
  for (const move of moves) if (isRepeat(move.transitions, transitions) && isSameState(move.value, value)) return move;
  if (moves.length < MOVES_PER_TRANSITION) knownMoves.set(last, [...moves, { value, transitions }]);
  return { value, transitions };
}

/** For two values of one chart, where the same key always has the same regions beneath it. */
function isSameState(a: StateValue | undefined, b: StateValue | undefined): boolean {
  if (typeof a !== "object" || typeof b !== "object") return a === b;
  for (const key in a) if (!isSameState(a[key], b[key])) return false;
  return true;
}

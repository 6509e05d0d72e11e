import type { SendMode } from "../../../machines/session/records.js";
import type { SessionName, Step, Temper } from "./steps.js";

// What the manual promises for a calm history, in plain lists. It shares no code with the product.

export const LIMITS = { queue: 4, grace: 5000, silence: 600_000, permission: 1_800_000, drain: 2000 };

interface Prompt {
  id: string;
  mode: SendMode;
  temper: Temper;
  /** Held turns run first, then steers and interrupts, then the rest. */
  place: number;
  order: number;
}

interface ExpectedRun {
  turns: [Prompt, ...Prompt[]];
  stop?: string;
  stalled?: boolean;
  asking?: boolean;
  /** Its agent is to be replaced. */
  retired?: boolean;
  /** It has said something or been refused, so an end without a reply is no failure. */
  acted?: boolean;
  /** Milliseconds until its question expires, its grace ends, or it counts as stalled. */
  left: number;
}

export class ReferenceSession {
  readonly prompts: Prompt[] = [];
  readonly heard: string[] = [];
  /** By prompt: `kind`, `kind:reason` or `refused:code`. */
  readonly ends: Record<string, string> = {};
  queue: Prompt[] = [];
  run: ExpectedRun | undefined;
  paused = false;
  closed = false;
  blocked: "connecting" | "prompting" | undefined;

  constructor(
    readonly name: SessionName,
    private readonly world: Reference,
  ) {}

  get state(): string {
    if (this.run) return this.run.stop ? "cancelling" : "running";
    return this.closed ? "closed" : this.paused ? "paused" : this.blocked ? "blocked" : "idle";
  }

  take(step: Step): void {
    const { run } = this;
    const named = "turn" in step ? this.prompts.at(-1 - step.turn) : undefined;
    switch (step.do) {
      case "send": {
        const order = this.prompts.length;
        const prompt = { ...step, id: `${this.name}${order + 1}`, order, place: step.mode === "queue" ? 2 : 1 };
        this.prompts.push(prompt);
        this.#send(prompt);
        break;
      }
      case "cancelTurn":
        if (named && run?.turns.includes(named)) this.stop("cancel");
        else if (named && this.queue.includes(named)) this.#end([named], "cancelled:cancel");
        break;
      case "cancel":
        this.stop("cancel");
        break;
      case "pause":
      case "restart":
      case "reset":
      case "play":
        if (this.closed) break;
        if (step.do === "pause" || step.do === "play") this.paused = step.do === "pause";
        if (step.do !== "pause") this.blocked = undefined;
        if (run && (step.do === "restart" || step.do === "reset")) run.retired = true;
        if (step.do !== "play") this.stop(step.do);
        break;
      case "close":
        if (this.name === "ops") break;
        this.closed = true;
        this.stop("close");
        this.#end(this.queue, "cancelled:close");
        break;
      case "say":
        if (run) run.acted = true;
        if (run && !isStopping(run) && !run.asking) run.left = LIMITS.silence;
        break;
      case "ask":
        if (run && !isStopping(run) && !run.asking) Object.assign(run, { asking: true, left: LIMITS.permission });
        break;
      case "approve":
      case "deny":
        this.#answer(step.do === "deny");
        break;
      case "end":
        if (step.as === "login_required" && run && !isStopping(run)) this.blocked = "prompting";
        if (step.as === "empty") this.#finish(run?.acted ? "completed" : "failed:empty_reply");
        else this.#finish(step.as === "reply" ? "completed" : `failed:${step.as}`);
    }
  }

  elapse(ms: number): void {
    let rest = ms;
    for (let run = this.run; run && run.left <= rest; run = this.run) {
      rest -= run.left;
      if (isStopping(run)) this.#finish("forced");
      else if (run.asking) this.#answer(true);
      else this.#askToStop(run, { stalled: true });
      this.startQueued();
    }
    if (this.run) this.run.left -= rest;
  }

  lose(): void {
    if (this.run) this.run.stalled = false;
    this.#finish("interrupted");
  }

  /** The next host takes up the agent. Only a question keeps its deadline. */
  handOver(): void {
    const { run } = this;
    if (run?.retired || this.closed || (run?.stalled && !run.stop)) this.#finish("ended");
    else if (run && !run.asking) run.left = run.stop ? LIMITS.grace : LIMITS.silence;
  }

  /** Starts whatever can start. */
  startQueued(): void {
    const { steers, refusal, draining } = this.world;
    while (!this.run && !this.paused && !this.blocked && !draining && this.queue[0]) {
      const next = this.queue[0];
      if (refusal === "login_required" || (refusal && this.queue.length > 1)) this.blocked = "connecting";
      if (refusal && !(this.blocked && this.queue.length > 1)) this.#end([next], `failed:${refusal}`);
      else if (refusal) next.place = 0;
      else {
        this.queue.shift();
        this.heard.push(next.id);
        this.run = { turns: [next], left: LIMITS.silence };
        if (next.temper !== "quick") break;
        if (steers) this.#steer(false);
        this.#finish("completed");
      }
    }
    if (steers && this.run && !this.run.stop && !draining) this.#steer(!this.run.stalled);
  }

  #send(prompt: Prompt) {
    if (this.closed || this.queue.length >= LIMITS.queue) {
      this.ends[prompt.id] = this.closed ? "refused:session_closed" : "refused:queue_full";
      return;
    }
    if (this.queue.length === 0 || this.blocked === "connecting") this.blocked = undefined;
    this.#enqueue([prompt]);
    if (prompt.mode === "interrupt") this.stop("interrupt");
  }

  /** The steers at the head of the queue join the run, or become turns of their own if it is over for them. */
  #steer(taken: boolean) {
    for (const prompt of [...this.queue]) {
      if (prompt.mode !== "steer") return;
      if (!taken) prompt.mode = "queue";
      else {
        this.queue.shift();
        this.heard.push(prompt.id);
        this.run?.turns.push(prompt);
      }
    }
  }

  #answer(refused: boolean) {
    const { run } = this;
    if (run?.asking) Object.assign(run, { asking: false, left: LIMITS.silence, acted: run.acted || refused });
  }

  stop(reason: string) {
    const { run } = this;
    const endsTurn = ["cancel", "interrupt", "close"].includes(reason);
    if (run && (!run.stop || (run.stop === "pause" && endsTurn))) this.#askToStop(run, { stop: reason });
  }

  #askToStop(run: ExpectedRun, why: Partial<ExpectedRun>) {
    if (!isStopping(run)) run.left = LIMITS.grace;
    Object.assign(run, why, { asking: false });
    if (run.turns[0].temper === "polite") this.#finish("stopped");
  }

  #finish(how: string) {
    const { run } = this;
    this.run = undefined;
    if (run?.stop === "pause") this.#enqueue(run.turns.map((turn) => Object.assign(turn, { place: 0 })));
    else if (run) this.#end(run.turns, run.stop ? `cancelled:${run.stop}` : run.stalled ? "failed:stalled" : how);
  }

  #enqueue(prompts: Prompt[]) {
    this.queue = [...this.queue, ...prompts].sort((a, b) => a.place - b.place || a.order - b.order);
  }

  #end(prompts: Prompt[], how: string) {
    for (const { id } of prompts) this.ends[id] = how;
    this.queue = this.queue.filter((prompt) => !prompts.includes(prompt));
  }
}

const isStopping = (run: ExpectedRun) => run.stop !== undefined || run.stalled;

export class Reference {
  readonly sessions: ReferenceSession[];
  refusal: string | undefined;
  draining = false;

  constructor(
    names: readonly SessionName[],
    readonly steers: boolean,
  ) {
    this.sessions = names.map((name) => new ReferenceSession(name, this));
  }

  handOver(): void {
    for (const each of this.sessions) each.handOver();
    for (const each of this.sessions) each.startQueued();
  }

  take(step: Step): void {
    const session = this.sessions.findLast(({ name }) => name === (step.on ?? "a"));
    if (step.do === "refuseConnections") this.refusal = step.fault;
    else if (step.do === "acceptConnections") this.refusal = undefined;
    else if (step.do === "reopen" && session?.closed) this.sessions.push(new ReferenceSession(session.name, this));
    else if (step.do === "wait") for (const each of this.sessions) each.elapse(step.ms);
    else if (step.do === "crash" || step.do === "reboot") {
      this.draining = true;
      for (const each of this.sessions) {
        if (step.do === "reboot") each.elapse(LIMITS.drain);
        each.lose();
      }
      this.draining = false;
    } else session?.take(step);
    for (const each of this.sessions) each.startQueued();
  }
}

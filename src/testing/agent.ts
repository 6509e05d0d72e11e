import type { Clock } from "../../actors/clock.js";
import { deferred } from "../../actors/deferred.js";
import type { InProcessRun, InProcessTurn } from "../../machines/agent/in-process.js";
import { AgentError, type AgentFault } from "../../machines/agent/port.js";
import { Duration, parse } from "../../machines/values.js";

type Part = ReturnType<InProcessRun> extends AsyncIterable<infer Yielded> ? Yielded : never;
type Request = Parameters<InProcessTurn["ask"]>[0];

/** What the agent does with a prompt, in this order. With nothing set, it answers `echo: <prompt>` at once. */
export interface Behaviour {
  say?: Part | Part[];
  /** Asks for permission. The default reply is then `allowed` or `denied`. */
  ask?: Request;
  /** Stays silent for this long. */
  delay?: number | string;
  /** Waits to be released. */
  hold?: boolean;
  /** Takes no notice of a cancel. */
  stubborn?: boolean;
  /** Fails instead of replying. `agent_exited` is a death. */
  fail?: AgentFault | Error;
  reply?: string;
  /** How many prompts this applies to. Without it, all that match. */
  times?: number;
}

export const asError = (fault: AgentFault | Error) =>
  fault instanceof Error ? fault : new AgentError(fault, `The scripted agent failed with ${fault}.`);

/** One prompt as the agent received it, and the means to play out the answer by hand. */
export class ScriptedTurn {
  readonly prompt: string;
  readonly session: string;
  readonly conversation: string;
  readonly history: InProcessTurn["history"];
  /** What it was told when it asked for permission. */
  readonly answers: boolean[] = [];
  /** `cancelled` also covers a stubborn turn that has been cut off. */
  state: "running" | "completed" | "cancelled" | "failed" = "running";
  readonly #parts: Part[] = [];
  #error: Error | undefined;
  #changed = deferred();

  constructor(
    readonly input: InProcessTurn,
    readonly behaviour: Behaviour,
    /** When it arrived. */
    readonly at: number,
  ) {
    ({ prompt: this.prompt, session: this.session, conversation: this.conversation } = input);
    this.history = [...input.history];
    if (!behaviour.stubborn) input.signal.addEventListener("abort", () => this.stop());
  }

  get askedToStop(): boolean {
    return this.input.signal.aborted;
  }

  say(...parts: Part[]): void {
    if (this.state !== "running") return;
    this.#parts.push(...parts);
    this.#changed.resolve();
  }

  async ask(request: Request): Promise<boolean> {
    const allowed = await this.input.ask(request);
    this.answers.push(allowed);
    return allowed;
  }

  /** Asks for permission or for a form's values, and resolves to the whole answer. */
  readonly question: InProcessTurn["question"] = (request) => this.input.question(request);

  /** Ends the turn as its behaviour says, or with this reply. */
  release(reply?: string): void {
    if (reply === undefined && this.behaviour.fail) this.fail(this.behaviour.fail);
    const verdict = this.answers.at(-1) ? "allowed" : "denied";
    const text = reply ?? this.behaviour.reply ?? (this.behaviour.ask ? verdict : `echo: ${this.prompt}`);
    if (text) this.say(text);
    this.#end("completed");
  }

  fail(fault: AgentFault | Error = "agent_exited"): void {
    if (this.state === "running") this.#error = asError(fault);
    this.#end("failed");
  }

  /** Ends the turn without another word, as after a cancel. */
  stop(): void {
    this.#end("cancelled");
  }

  async *output(): AsyncIterable<Part> {
    while (this.state === "running" || this.#parts.length > 0) {
      if (this.#parts.length === 0) await this.#changed.promise;
      this.#changed = deferred();
      yield* this.#parts.splice(0);
    }
    if (this.#error) throw this.#error;
  }

  #end(state: ScriptedTurn["state"]) {
    if (this.state === "running") this.state = state;
    this.#changed.resolve();
  }
}

type Match = string | RegExp;
const matches = (match: Match, prompt: string) =>
  typeof match === "string" ? prompt.includes(match) : prompt.search(match) >= 0;

/** An in-process agent that does what a test tells it. Configure it as `agents: { name: { run: agent.run } }`. */
export class ScriptedAgent {
  /** Every prompt that reached it, oldest first. */
  readonly journal: ScriptedTurn[] = [];
  readonly #rules: { match: Match; behaviour: Behaviour; left: number }[] = [];
  #arrival = deferred();

  constructor(private readonly clock: Clock) {}

  get prompts(): string[] {
    return this.journal.map(({ prompt }) => prompt);
  }

  get running(): ScriptedTurn[] {
    return this.journal.filter(({ state }) => state === "running");
  }

  /** Sets the behaviour for prompts that contain `match`; "" matches all. The latest rule that matches wins. */
  when(match: Match, behaviour: Behaviour): this {
    this.#rules.push({ match, behaviour, left: behaviour.times ?? Number.POSITIVE_INFINITY });
    return this;
  }

  /** Releases every running turn that matches. */
  release(match: Match = ""): void {
    for (const turn of this.running) if (matches(match, turn.prompt)) turn.release();
  }

  /** The `nth` prompt that matches, once it has arrived. */
  async received(match: Match = "", nth = 1): Promise<ScriptedTurn> {
    for (;;) {
      const turn = this.journal.filter(({ prompt }) => matches(match, prompt))[nth - 1];
      if (turn) return turn;
      await this.#arrival.promise;
    }
  }

  readonly run: InProcessRun = (input) => {
    const rule = this.#rules.findLast(({ match, left }) => left > 0 && matches(match, input.prompt));
    if (rule) rule.left--;
    return this.perform(input, rule?.behaviour ?? {});
  };

  /** As `run`, with a behaviour that the caller has chosen. */
  perform(input: InProcessTurn, behaviour: Behaviour): ReturnType<InProcessRun> {
    const turn = new ScriptedTurn(input, behaviour, this.clock.now());
    this.journal.push(turn);
    this.#arrival.resolve();
    this.#arrival = deferred();
    this.#play(turn).catch((error) => turn.fail(error));
    return turn.output();
  }

  async #play(turn: ScriptedTurn) {
    const { say = [], ask, delay, hold, stubborn } = turn.behaviour;
    turn.say(...[say].flat());
    if (ask) await turn.ask(ask);
    if (delay) {
      await new Promise<void>((resolve) => {
        const timer = this.clock.setTimeout(resolve, parse(Duration, delay, "delay"));
        if (!stubborn) turn.input.signal.addEventListener("abort", () => this.clock.clearTimeout(timer));
      });
    }
    if (!hold) turn.release();
  }
}

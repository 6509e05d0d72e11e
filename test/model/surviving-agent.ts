import { Readable, Writable } from "node:stream";

const OPTIONS = ["allow_once", "reject_once"].map((kind) => ({ kind, optionId: kind }));

/** The processes of a machine in memory, which outlive their hosts, and what they have been told. */
export class Machine {
  readonly processes: SurvivingAgent[] = [];
  /** The ids of the prompts and steers, in the order of their arrival. */
  readonly heard: string[] = [];
  /** By prompt: what the agent said in its latest run, and how many questions it asked in all. */
  readonly said = new Map<string, string>();
  readonly asked = new Map<string, number>();
  readonly tempers = new Map<string, string>();
  serial = 0;
  #life = new AbortController();

  constructor(readonly steers: boolean) {}

  get living() {
    return this.processes.filter(({ isAlive }) => isAlive);
  }

  /** The host's transports do nothing from here on. */
  loseHost() {
    this.#life.abort();
    this.#life = new AbortController();
  }

  /** For the pool of the present host. */
  dependencies() {
    const { signal } = this.#life;
    return {
      epoch: 1,
      measure: async (trees) => trees.map(() => 0),
      transport: () => {
        const process = new SurvivingAgent(this);
        this.processes.push(process);
        return new MemoryTransport(process, signal, 0);
      },
      adopt: async () => this.living.map((process) => new MemoryTransport(process, signal, undefined)),
    };
  }
}

/** An ACP agent whose output is a list of lines. */
class SurvivingAgent {
  readonly lines: string[] = [];
  readonly notes = new Map<string, unknown[]>();
  readUpTo = 0;
  isAlive = true;
  changed = () => {};
  run: { id: string; request: unknown; sessionId: string; question?: number } | undefined;

  constructor(private readonly machine: Machine) {}

  receive({ id, method, params }) {
    const { machine, run } = this;
    const turn = params?.prompt && JSON.stringify(params.prompt).match(/<(\w+)>/)[1];
    if (turn && (run || method === "session/prompt")) machine.heard.push(turn);
    if (!method && run?.question === id) run.question = undefined;
    else if (method === "initialize") {
      const _meta = { steering: { supported: machine.steers } };
      this.#send({ id, result: { protocolVersion: 1, agentCapabilities: { loadSession: true }, _meta } });
    } else if (method === "session/prompt") {
      this.run = { id: turn, request: id, sessionId: params.sessionId };
      machine.said.set(turn, "");
      if (machine.tempers.get(turn) === "quick") this.end("reply");
    } else if (method === "session/cancel") {
      if (machine.tempers.get(run?.id) === "polite") this.end("cancelled");
    } else if (method === "_session/steering")
      this.#send({ id, result: { outcome: run ? "injected" : "promptRequired" } });
    else if (method) this.#send({ id, result: { sessionId: `conversation${++machine.serial}` } });
  }

  say() {
    const { machine, run } = this;
    const text = `word${++machine.serial} `;
    machine.said.set(run.id, machine.said.get(run.id) + text);
    const update = { sessionUpdate: "agent_message_chunk", content: { type: "text", text } };
    this.#send({ method: "session/update", params: { sessionId: run.sessionId, update } });
  }

  ask() {
    const { machine, run } = this;
    if (run.question) return;
    run.question = ++machine.serial;
    machine.asked.set(run.id, (machine.asked.get(run.id) ?? 0) + 1);
    const toolCall = { toolCallId: `call${run.question}`, title: `question${run.question}` };
    const params = { sessionId: run.sessionId, toolCall, options: OPTIONS };
    this.#send({ id: run.question, method: "session/request_permission", params });
  }

  end(as: string) {
    if (as === "reply") this.say();
    const id = this.run.request;
    this.run = undefined;
    if (as === "agent_error") this.#send({ id, error: { code: -32603, message: `Failure ${++this.machine.serial}` } });
    else this.#send({ id, result: { stopReason: as === "cancelled" ? as : "end_turn" } });
  }

  die() {
    this.isAlive = false;
    this.run = undefined;
    this.changed();
  }

  #send(message: object) {
    this.lines.push(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
    this.changed();
  }
}

/** One host's hold on such a process. Offsets count lines. */
class MemoryTransport {
  readonly pid = 10;
  readonly marker = "simulated";
  readonly exit = { code: null, signal: null };
  readonly recording = this;
  readonly notes;
  readonly readUpTo;
  readonly tree = { scan: async () => [], signal: async () => this.#kill(), end: async () => this.#kill() };
  readonly #output = new Readable({ read() {} });
  #marks = [];
  #hasLeft = false;

  /** Without a `position`, it waits for `replay`. */
  constructor(
    private readonly process: SurvivingAgent,
    private readonly crashed: AbortSignal,
    public position: number | undefined,
  ) {
    this.notes = structuredClone(process.notes);
    this.readUpTo = process.readUpTo;
  }

  get #isHeld() {
    return !this.#hasLeft && !this.crashed.aborted;
  }

  async open(onExit) {
    this.process.changed = () =>
      setImmediate(() => {
        this.#deliver();
        if (!this.process.isAlive && this.#isHeld) onExit();
      });
    const write = (line, _, done) => {
      if (this.#isHeld && this.process.isAlive) this.process.receive(JSON.parse(line));
      done();
    };
    const input = new Writable({ write, final: () => this.#kill() });
    return { input, output: this.#output, errors: new Readable({ read() {} }) };
  }

  async replay(marks) {
    await new Promise(setImmediate);
    this.#marks = marks;
    this.position = Math.min(this.readUpTo, ...marks.map(({ offset }) => offset));
    this.#deliver();
    await new Promise(setImmediate);
  }

  write(note: string, lines: unknown[]) {
    if (this.#isHeld) this.process.notes.set(note, JSON.parse(JSON.stringify(lines)));
  }

  append(note: string, line: unknown) {
    this.write(note, [...(this.process.notes.get(note) ?? []), line]);
  }

  eraseAtNextWrite() {}

  remove(note: string) {
    if (this.#isHeld) this.process.notes.delete(note);
  }

  leave() {
    this.#hasLeft = true;
  }

  async close() {}

  #deliver() {
    const { process } = this;
    while (this.#isHeld && this.position !== undefined) {
      for (const { offset, reached } of this.#marks) if (offset <= this.position) reached();
      this.#marks = this.#marks.filter(({ offset }) => offset > this.position);
      if (this.position === process.lines.length) return;
      process.readUpTo = Math.max(process.readUpTo, ++this.position);
      this.#output.push(process.lines[this.position - 1]);
    }
  }

  #kill() {
    if (this.#isHeld) this.process.die();
    return true;
  }
}

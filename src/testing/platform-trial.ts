import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import type { AnyMachineSnapshot } from "xstate";
import type { Statement } from "../../actors/store/driver.js";
import type { Observer } from "../../actors/supervisor/scope.js";
import type { InProcessRun, InProcessTurn } from "../../machines/agent/in-process.js";
import type { PlatformStatus } from "../../machines/chat/status.js";
import type { System } from "../api.js";
import type { SystemOptions } from "../config/options.js";
import { startSystem } from "../system.js";
import { MemoryDisk } from "./disk.js";
import { type LogEntry, loggerInto } from "./log.js";
import { SkippingClock } from "./platform-clock.js";
import type {
  FakeChat,
  FakeMessage,
  FakePost,
  PlatformFake,
  PlatformFeature,
  PlatformSubject,
} from "./platform-fake.js";

const PATIENCE = 20_000;
/** States in which a real call may be under way, whose deadline a skip would bring forward. */
const CALLING = ["sending", "givingUp", "handing", "starting", "releasing", { running: "connecting" }];

export interface Clause {
  name: string;
  needs?: PlatformFeature[];
  check(trial: Trial): Promise<void>;
}

/** A system with one platform, `chat`, on a fake. Its agent echoes, unless a check gives it a `script`. */
export class Trial<Fake extends PlatformFake = PlatformFake> {
  /** What reached the agent, in order. */
  readonly prompts: InProcessTurn[] = [];
  readonly logs: LogEntry[] = [];
  script: InProcessRun = async function* ({ prompt }) {
    yield `echo ${prompt}`;
  };
  /** While it is set, nothing reaches the disk before it resolves. */
  diskBusy: Promise<void> | undefined;
  /** What `diskBusy` holds back. */
  waitingForDisk = "";
  /** The disk takes this many more commits, and then none until the next start. */
  commitsLeft = Number.POSITIVE_INFINITY;
  /** Its own, because a restart ends every agent process that an earlier host of the same directory started. */
  readonly #stateDir = join(tmpdir(), `holdfast-trial-${randomUUID()}`);
  readonly #disk = new MemoryDisk();
  readonly #calling = new Set<string>();
  #system: System | undefined;
  #given: Parameters<Trial["options"]> = [];

  private constructor(
    readonly fake: Fake,
    readonly clock: SkippingClock,
  ) {
    this.#disk.hooks.before = (statements) => this.#beforeCommit(statements);
  }

  static async create<Fake extends PlatformFake>(subject: PlatformSubject<Fake>): Promise<Trial<Fake>> {
    const clock = new SkippingClock();
    return new Trial(await subject.start(clock), clock);
  }

  get system(): System {
    assert.ok(this.#system, "The system is not running.");
    return this.#system;
  }

  options(platform: Record<string, unknown> = {}, rest: SystemOptions = {}): SystemOptions {
    const run: InProcessRun = (turn) => {
      this.prompts.push(turn);
      return this.script(turn);
    };
    const chat = { allow: [this.fake.users.owner], pace: 0, ...this.fake.options, ...platform };
    return {
      stateDir: this.#stateDir,
      agents: { agent: { run } },
      timeouts: { drain: 0 },
      logger: loggerInto(this.logs),
      ...rest,
      platforms: { ...rest.platforms, chat: chat as never },
    };
  }

  /** Without arguments, as it was started last. Resolves once the platform is connected. */
  async start(...given: Parameters<Trial["options"]>): Promise<void> {
    await this.launch(...given);
    await this.reaches("connected");
  }

  /** As `start`, and resolves with a new chat of this kind. */
  async startWith(kind: Parameters<Fake["openChat"]>[0], ...given: Parameters<Trial["options"]>): Promise<FakeChat> {
    await this.start(...given);
    return this.fake.openChat(kind);
  }

  async launch(...given: Parameters<Trial["options"]>): Promise<void> {
    if (given.length > 0) this.#given = given;
    const surroundings = { clock: this.clock, observer: this.#observer(), openDriver: () => this.#disk.connect() };
    this.#system = await startSystem(this.options(...this.#given), surroundings);
  }

  async stop(): Promise<void> {
    await this.#system?.close();
    this.#system = undefined;
  }

  /** Stops with nothing more stored, as after a kill. */
  async crash(): Promise<void> {
    this.commitsLeft = 0;
    await this.stop();
    this.commitsLeft = Number.POSITIVE_INFINITY;
  }

  async close(): Promise<void> {
    await this.stop().finally(() =>
      Promise.all([this.fake.close(), this.#disk.close(), rm(this.#stateDir, { recursive: true, force: true })]),
    );
  }

  async status(): Promise<PlatformStatus> {
    return (await this.system.platforms.list()).find(({ name }) => name === "chat") as PlatformStatus;
  }

  /** Resolves with the first truthy result. With `skip`, that many milliseconds are skipped between looks. */
  async until<Result>(what: string, look: () => Result | Promise<Result>, skip = 0) {
    for (const end = Date.now() + PATIENCE; Date.now() < end; await delay(1)) {
      const result = await look();
      if (result) return result;
      if (skip > 0 && this.#calling.size === 0) this.clock.skip(skip);
    }
    const problems = this.logs.filter(({ level }) => level === "warn" || level === "error").slice(-5);
    assert.fail(`Waited in vain for ${what}. The latest problems: ${JSON.stringify(problems)}`);
  }

  reaches(state: PlatformStatus["state"], skip = 0) {
    return this.until(`the state ${state}`, async () => (await this.status()).state === state, skip);
  }

  async say(to: FakeChat, text: string, more: Partial<FakeMessage> = {}): Promise<string> {
    return this.fake.say({ ...to, from: this.fake.users.owner, text, ...more });
  }

  posts({ chat }: FakeChat, words = ""): FakePost[] {
    return this.fake.posts(chat).filter(({ text }) => text.includes(words));
  }

  /** Waits for a post with these words. */
  sees(chat: FakeChat, words: string, skip = 0): Promise<FakePost> {
    return this.until(`a post with "${words}"`, () => this.posts(chat, words)[0], skip);
  }

  /** Waits for the echo of a new prompt. Whatever was said in that chat before has been dealt with by then. */
  async roundTrip(chat: FakeChat, text: string, more: Partial<FakeMessage> = {}): Promise<FakePost> {
    await this.say(chat, text, more);
    return this.sees(chat, `echo ${text}`);
  }

  outboxEmpties(skip = 0) {
    return this.until("an empty outbox", async () => (await this.status()).outbox.pending === 0, skip);
  }

  /** The prompts without the quote and the sender that may follow them. */
  get ownWords(): string[] {
    return this.promptTexts.map((prompt) => prompt.replace(/\n\n\[.*/s, ""));
  }

  get promptTexts(): string[] {
    return this.prompts.map(({ prompt }) => prompt);
  }

  async #beforeCommit(statements: readonly Statement[]) {
    if (this.diskBusy) this.waitingForDisk = JSON.stringify(statements);
    await this.diskBusy;
    if (--this.commitsLeft < 0) throw new Error("The disk is gone.");
  }

  #observer(): Observer {
    const isCalling = (snapshot: AnyMachineSnapshot) => CALLING.some((state) => snapshot.matches(state));
    return {
      stepped: (path, snapshot) => {
        if (path.startsWith("root/chat/") && isCalling(snapshot)) this.#calling.add(path);
        else this.#calling.delete(path);
      },
      ended: (path) => this.#calling.delete(path),
    };
  }
}

/** Resolves once the turn is cancelled. */
export const cancelled = (signal: AbortSignal): Promise<unknown> =>
  signal.aborted ? Promise.resolve() : new Promise((resolve) => signal.addEventListener("abort", resolve));

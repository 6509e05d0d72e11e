import type { Address } from "../../machines/chat/inbound.js";
import { type Handover, inboxMachine } from "../../machines/chat/inbox.js";
import type { ControlSignal } from "../../machines/chat/port.js";
import type { Received } from "../../machines/chat/records.js";
import { type Command, divides, isControl } from "../../machines/chat/routing.js";
import { waitingText, warning } from "../../machines/chat/wording.js";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import { ControlLane } from "../session/control-lane.js";
import { routeWrites } from "../store/chat.js";
import type { ChartActor } from "../supervisor/chart-actor.js";
import type { Scope } from "../supervisor/scope.js";
import { COMMAND_HANDLERS, type Invocation, target } from "./commands.js";
import type { PlatformContext } from "./context.js";
import { Entry } from "./entry.js";
import { Prompts, type Surroundings } from "./prompts.js";
import { Router } from "./router.js";

/** One chat or thread. Prompts keep their order in its inbox; signals and most commands overtake them. */
export class Conversation {
  readonly prompts: Prompts;
  readonly #router: Router;
  readonly #actor: ChartActor<typeof inboxMachine>;
  #lane: ControlLane | undefined;
  #commands: Promise<unknown> = Promise.resolve();

  constructor(
    readonly scope: Scope,
    private readonly platform: PlatformContext,
    private readonly surroundings: Surroundings,
    readonly address: Address,
  ) {
    this.#router = new Router(platform, address);
    this.prompts = new Prompts(scope, platform, surroundings, this.#router, () => this.changed());
    this.#actor = scope.spawn(inboxMachine, { effects: this });
    this.#actor.subscribe({ complete: () => scope.finish(), error: scope.fail });
  }

  /** Messages from `batchStart` on came together with this one. */
  accept(record: Received, batchStart: number): void {
    const entry = new Entry(this.platform, record, this.scope.clock.now(), this.#commands);
    if (divides(entry.intent)) {
      // With receipts, what waits here is the queue, which a command overtakes on every platform.
      const unsent = this.platform.adapter.receipts ? undefined : this.prompts.waiting[0];
      entry.follows = Math.min(batchStart, unsent?.record.seq ?? batchStart);
    }
    if (isControl(entry.intent) && !this.#keepsItsPlace(entry)) this.#command(entry);
    else this.prompts.waiting.push(entry);
    this.changed();
  }

  changed(): void {
    this.#actor.send({ type: "changed" });
  }

  failOverdue(): void {
    this.scope.fail(new Error("A message was not handed over in time."));
  }

  async handOver(): Promise<Handover> {
    const [next] = this.prompts.waiting;
    if (!next || !isControl(next.intent) || next.withdrawal) return this.prompts.handOver();
    if (await this.#awaitsTurns(next)) {
      await this.platform.outbox.put([next.post("queued", waitingText(next.intent), { silent: true })]);
      const result = await this.prompts.handOver(true);
      // Nothing says when the session becomes blocked, so it is asked again.
      return result === "empty" || result === "busy" ? "held" : result;
    }
    // A prompt that runs again has gone before it.
    if (this.prompts.waiting[0] !== next) return "passed";
    this.prompts.waiting.shift();
    await this.#command(next);
    return "passed";
  }

  unloadIfUnused(): void {
    if (this.prompts.current.length === 0 && this.#lane?.isIdle !== false) this.#actor.send({ type: "close" });
  }

  /** `bound` holds the messages that were under way when the signal arrived. */
  async apply(mode: ControlSignal["mode"], bound: readonly Entry[], signal: AbortSignal): Promise<void> {
    const route = await this.#router.route();
    signal.throwIfAborted();
    // A turn that `stop` holds is not running, and stays for its replay.
    if (mode === "interrupt" && bound.length > 0 && !route.held) {
      for (const entry of bound) entry.withdraw("interrupt");
      return this.changed();
    }
    if (mode === "play") {
      await this.prompts.lift(route, signal);
      this.surroundings.courier()?.nudge(this.address.chat);
      return this.changed();
    }
    const session = this.prompts.current[0]?.session ?? (await this.#router.find(route));
    if (!session) return;
    if (mode === "interrupt") {
      // The session shows a cancel that finds nothing running. A turn that began since is not the one that was meant.
      const isIdle = !(await session.status()).turn && this.prompts.current.length === 0;
      return isIdle ? session.cancel({ signal }) : undefined;
    }
    signal.throwIfAborted();
    await Promise.all([
      this.platform.core.store.commit(this.#router.setting("held", session.id)),
      session.pause({ signal }),
    ]);
  }

  async leave(): Promise<void> {
    const { name, core } = this.platform;
    for (const entry of [...this.prompts.current, ...this.prompts.waiting]) entry.withdraw("left");
    this.changed();
    const route = await this.#router.route();
    await (await this.#router.open(route.own))?.close();
    await this.prompts.lift(route);
    await core.store.commit(routeWrites.remove(name, this.address));
  }

  /** So that prompts and changes reach the session and the conversation that they were meant for. */
  #keepsItsPlace({ intent: { command, session }, follows }: Entry): boolean {
    const { waiting, current } = this.prompts;
    if (command === "use") return !this.platform.adapter.receipts;
    if ([...waiting, ...current].some(({ record }) => record.seq >= follows)) return true;
    const isChange = !session && (command === "new" || command === "restart" || command === "model");
    return isChange && waiting.some(({ intent }) => intent.command === "use");
  }

  /** Whether its session still works on a prompt that it follows. A blocked one may need this very command. */
  async #awaitsTurns(entry: Entry): Promise<boolean> {
    const earlier = this.prompts.current.filter(({ record }) => record.seq >= entry.follows);
    if (earlier.length === 0) return false;
    // The command itself will meet an error again, and report it.
    const status = await target({ platform: this.platform, router: this.#router, entry })
      .then((session) => session?.status())
      .catch(() => undefined);
    if (!status || status.state === "blocked" || status.state === "parked") return false;
    return earlier.some(({ session }) => session?.id === status.id);
  }

  /** Resolves with the answer. A bot that is past its cap gets none, since it might answer that in turn. */
  async #obey(command: Command, invocation: Invocation): Promise<string> {
    const { options, core } = this.platform;
    if (invocation.entry.record.message.sender.bot) {
      const { botTurns } = await this.#router.route();
      if (botTurns >= options.botTurns) return "";
      await core.store.commit(this.#router.setting("botTurns", botTurns + 1));
    }
    return COMMAND_HANDLERS[command as keyof typeof COMMAND_HANDLERS](invocation);
  }

  #command(entry: Entry): Promise<unknown> {
    const { platform, scope } = this;
    const { command = "help", text, session } = entry.intent;
    const withdrew = command === "stop" && !text && !session && this.prompts.withdrawUnsent();
    const invocation = { platform, router: this.#router, entry, working: this.prompts.working, withdrew };
    this.#lane ??= new ControlLane(scope);
    const answer = this.#lane.submit({
      kind: command,
      deadline: platform.core.options().timeouts.control,
      ids: { platform: platform.name, ...this.address },
      apply: (signal) => this.#obey(command, { ...invocation, signal }),
    });
    this.#commands = answer
      .catch((error) => (isShutdown(error) ? undefined : warning(`${command} did not work`, messageOf(error))))
      .then((words) => {
        if (words === undefined || scope.signal.aborted) return undefined;
        return entry.finish(scope.clock.now(), words ? [entry.post("answer", words)] : []);
      })
      .catch(scope.fail);
    return this.#commands;
  }
}

const isShutdown = (error: unknown) => error instanceof HoldfastError && error.code === "shutting_down";

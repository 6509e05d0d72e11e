import type { Caller } from "../../machines/session/caller.js";
import type { Command } from "../../machines/session/commands.js";
import type { FollowedEvent } from "../../machines/session/events.js";
import { isAttended } from "../../machines/session/lifetime.js";
import type { Outcome } from "../../machines/session/outcome.js";
import type { Clock } from "../clock.js";
import { type TurnKey, type UnwatchedTurn, unwatchedReads, unwatchedWrites } from "../store/notices.js";
import type { Write } from "../store/store.js";
import type { Follower } from "./api.js";
import type { KnownSession } from "./known-session.js";
import type { SessionServices } from "./services.js";
import { newTurnId } from "./turn-id.js";

/** Every other caller, such as a chat, a schedule or a parent, delivers its turns' outcomes itself, across restarts. */
const MAY_LEAVE: readonly Caller["kind"][] = ["cli", "editor", "http", "page", "library"];

/** With `notify`, the port marks a turn from its prompt until a client has been given its outcome. */
export class UnwatchedTurns {
  constructor(
    private readonly clock: Clock,
    private readonly services: () => SessionServices,
  ) {}

  /** Gives the command to apply. A mark is staged before its prompt, and so is on disk no later. */
  note({ id: sessionId, record }: KnownSession, command: Command, caller: Caller): Command {
    if (!this.#isOn) return command;
    // The terminal that still follows this session has been left behind.
    if ("question" in command && caller.kind === "chat") this.#commit(unwatchedWrites.away(sessionId));
    if (command.type !== "send") return command;
    // What a tree's root makes of its children's results is for a person, unless a run waits for it.
    const isForPerson = caller.kind === "delegation" && !record?.ancestors && isAttended(record);
    if (!isForPerson && !MAY_LEAVE.includes(caller.kind)) return command;
    const id = command.id ?? newTurnId(this.clock.now());
    this.#commit(unwatchedWrites.mark({ sessionId, turn: id }, this.clock.now()));
    return { ...command, id };
  }

  /** A client has been given this outcome. */
  seen({ sessionId, turn }: TurnKey, outcome: Outcome): void {
    if (!this.#isOn || outcome.kind === "deferred") return;
    const key = { sessionId, turn: outcome.joined ?? turn };
    const next = outcome.continuedBy ? [unwatchedWrites.passOn(key, outcome.continuedBy)] : [];
    this.#commit(...next, unwatchedWrites.remove(key, { unlessAway: true }));
  }

  /** The same follower, whose outcomes count as seen. */
  watch<Event extends FollowedEvent>(follower: Follower<Event>): Follower<Event> {
    const note = (result: IteratorResult<Event>) => {
      const event: FollowedEvent | undefined = result.done ? undefined : result.value;
      if (event?.type === "outcome" && event.turn) this.seen({ ...event, turn: event.turn }, event.outcome);
      return result;
    };
    const iterate = () => {
      const events = follower[Symbol.asyncIterator]();
      return { ...events, next: () => (this.#isOn ? events.next().then(note) : events.next()) };
    };
    return { cursor: () => follower.cursor(), [Symbol.asyncIterator]: iterate };
  }

  /** Turning `notify` on marks the turns that are under way. Turning it off forgets all marks. */
  async reconfigure(): Promise<void> {
    const { store } = this.services();
    if ((await store.read(unwatchedReads.isOn())) === this.#isOn) return;
    await store.commit(...(this.#isOn ? unwatchedWrites.turnOn(this.clock.now()) : unwatchedWrites.turnOff()));
  }

  /** The marks of turns that are not under way, oldest first. */
  list(): Promise<UnwatchedTurn[]> {
    return this.services().store.read(unwatchedReads.all());
  }

  find(key: TurnKey): Promise<UnwatchedTurn | undefined> {
    return this.services().store.read(unwatchedReads.one(key));
  }

  /** The turn needs no notice any more. `continuedBy` takes over its mark. */
  clear(key: TurnKey, continuedBy?: string): Promise<void> {
    const next = continuedBy ? [unwatchedWrites.passOn(key, continuedBy)] : [];
    return this.services().store.commit(...next, unwatchedWrites.remove(key));
  }

  get #isOn() {
    return this.services().options().notify !== undefined;
  }

  /** A store that fails refuses the prompt too, and a mark that stays costs only a notice. */
  #commit(...writes: Write[]) {
    const { store } = this.services();
    store.commit(...writes).catch(() => {});
  }
}

import { setMaxListeners } from "node:events";
import { mergeMap, Subject } from "rxjs";
import type { Link } from "../../../machines/chat/port.js";
import { SUPERSEDED } from "../../../machines/platforms/band/endings.js";
import { Control, Identified, toSignal } from "../../../machines/platforms/band/frames.js";
import type { Drain } from "../../../machines/platforms/band/room.js";
import { within } from "../common/time.js";
import type { BandRest, Bound } from "./rest.js";
import { Room, type RoomContext } from "./room.js";
import type { Listener, Socket } from "./socket.js";

const REQUEST_DEADLINE = 20_000;
const DRAINS_AT_ONCE = 8;
/** Each room is kept as a cursor, to notice one that was removed while offline. */
const MEMBER = "member";

export const boundTo =
  (link: Link): Bound =>
  (request) =>
    within(link, REQUEST_DEADLINE, request);

/** Follows an agent's control channel and rooms on one socket. */
export class BandConnection implements RoomContext {
  readonly bound: Bound;
  readonly #rooms = new Map<string, Room>();
  readonly #drains = new Subject<() => Promise<void>>();

  constructor(
    readonly link: Link,
    readonly socket: Socket,
    readonly rest: BandRest,
    readonly agentId: string,
    readonly seen: (message: string) => void,
  ) {
    this.bound = boundTo(link);
    // Every request under way listens to it.
    setMaxListeners(0, link.signal);
    const drains = this.#drains.pipe(mergeMap((run) => run(), DRAINS_AT_ONCE)).subscribe();
    link.signal.addEventListener("abort", () => {
      drains.unsubscribe();
      for (const room of this.#rooms.values()) room.send({ type: "close" });
    });
  }

  /** Resolves once signals are heard and every room is known. Their backlogs follow. */
  async open(known: string[]): Promise<void> {
    await this.#join("agent_control", (event, payload) => {
      if (event === "supersede") this.socket.end(SUPERSEDED);
      else if (event === "agent.control") this.#control(Control.parse(payload));
    });
    await this.#join("agent_rooms", (event, payload) => {
      if (event === "room_added") this.#follow([Identified.parse(payload).id]);
      else if (event === "room_removed") this.#rooms.get(Identified.parse(payload).id)?.send({ type: "removed" });
    });
    // A listing by offset can skip a room, so only the room's own answer says that it is gone.
    this.#follow([...(await this.rest.rooms(this.bound)), ...known], new Set(known));
  }

  inTurn(drain: () => Promise<Drain>): Promise<Drain> {
    return new Promise((resolve, reject) => this.#drains.next(() => drain().then(resolve, reject)));
  }

  /** The room is forgotten only after its session has closed, so that a crash in between repeats this. */
  left(id: string): void {
    this.#rooms.delete(id);
    this.link
      .receive([{ type: "left", chat: id }])
      .then(() => (this.#rooms.has(id) ? undefined : this.link.receive([], { [id]: null })))
      .catch(() => {});
  }

  #join(name: string, pushed: Listener["pushed"]) {
    const ended = () => this.socket.end({ kind: "passing", message: `Band ended the channel ${name}.` });
    return this.socket.join(`${name}:${this.agentId}`, { pushed, ended });
  }

  #follow(ids: string[], stored = new Set<string>()) {
    this.link.signal.throwIfAborted();
    const added = ids.filter((id) => !stored.has(id)).map((id) => [id, MEMBER]);
    if (added.length > 0) this.link.receive([], Object.fromEntries(added)).catch(() => {});
    for (const id of ids) if (!this.#rooms.has(id)) this.#rooms.set(id, new Room(this, id));
  }

  #control(control: Control) {
    const signal = toSignal(control, this.agentId);
    if (signal) {
      void this.link.control(signal).then((applied) => applied && signal.mode === "play" && this.#nudge(signal.chat));
      return;
    }
    const { mode, correlation_id: correlationId, execution_id: execution } = control;
    this.link.log.warn({ signal: mode, correlationId, execution }, "Ignored a signal that names no room of this agent");
    // Reading does no harm, and a room that was played shows its messages again.
    if (mode === "play" && execution) this.#nudge(undefined);
  }

  #nudge(id: string | undefined) {
    for (const room of id ? [this.#rooms.get(id)] : this.#rooms.values()) room?.send({ type: "nudge" });
  }
}

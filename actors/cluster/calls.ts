import { randomUUID } from "node:crypto";
import { type BehaviorSubject, filter, map, type Observable, of, Subscription, skipWhile } from "rxjs";
import { type ErrorCode, HoldfastError, messageOf } from "../../machines/errors.js";
import { type Deferred, deferred } from "../deferred.js";
import { leases } from "../store/cluster.js";
import type { Scope } from "../supervisor/scope.js";
import type { Roster } from "./lease.js";
import type { Message, Wire } from "./wire.js";

/** For a call whose message was lost. One to a node that has died ends with that node's lease. */
const DEADLINE = 15_000;
/** Placing, listing and a status go on without a node that is slower than this. */
export const POLL_DEADLINE = 3000;

type Handler = (input: never) => unknown;

/** Calls a method on a node. A call to this node is made directly. */
export type Call<Input, Result> = (node: string, input: Input, deadline?: number) => Promise<Result>;

/** Requests and replies between nodes. A call is made at most once; inputs and results are plain data. */
export class Calls {
  readonly #handlers = new Map<string, Handler>();
  readonly #waiting = new Map<string, Deferred<unknown>>();

  constructor(
    private readonly scope: Scope,
    private readonly wire: Wire,
    private readonly node: string,
    private readonly roster: BehaviorSubject<Roster | undefined>,
  ) {
    const subscription = wire.messages.subscribe((message) => {
      if (message.type === "call" && message.to === node) void this.#answer(message);
      if (message.type !== "reply") return;
      const { id, error, result } = message;
      if (error) this.#waiting.get(id)?.reject(new HoldfastError(error.code as ErrorCode, error.message));
      else this.#waiting.get(id)?.resolve(result);
    });
    scope.defer(() => {
      subscription.unsubscribe();
      for (const waiting of this.#waiting.values())
        waiting.reject(new HoldfastError("shutting_down", "Holdfast is shutting down."));
    });
  }

  /** Every node defines the same methods. Returns the way to call this one. */
  define<Input, Result>(method: string, handler: (input: Input) => Result | Promise<Result>): Call<Input, Result> {
    this.#handlers.set(method, handler);
    return async (to, input, deadline = DEADLINE) =>
      to === this.node
        ? handler(input)
        : (this.#ask(
            { type: "call", id: randomUUID(), from: this.node, to, method, input },
            deadline,
          ) as Promise<Result>);
  }

  async #ask(call: Extract<Message, { type: "call" }>, deadline: number) {
    const reply = deferred<unknown>();
    const giveUp = (cause: string) => reply.reject(new HoldfastError("node_down", `The node ${call.to} ${cause}`));
    const timer = this.scope.clock.setTimeout(
      () => giveUp("did not answer. The call may still have been applied."),
      deadline,
    );
    const departures = new Subscription();
    this.#waiting.set(call.id, reply);
    this.wire.send(call, leases.members).then(
      ([members]) => {
        const departure = this.#departure(call.to, members?.find(({ id }) => id === call.to)?.epoch);
        departures.add(
          departure.subscribe(() => giveUp("went down before it answered. The call may still have been applied.")),
        );
      },
      (error) => giveUp(`cannot be reached: ${messageOf(error)}`),
    );
    try {
      return await reply.promise;
    } finally {
      this.scope.clock.clearTimeout(timer);
      departures.unsubscribe();
      this.#waiting.delete(call.id);
    }
  }

  /** Fires once the epoch that was called is over. The roster can be a renewal behind, and still show an earlier one. */
  #departure(node: string, epoch: unknown): Observable<unknown> {
    if (epoch === undefined) return of(undefined);
    return this.roster.pipe(
      filter((roster) => roster !== undefined),
      map(({ members }) => members.get(node) ?? 0),
      skipWhile((present) => present < Number(epoch)),
      filter((present) => present !== epoch),
    );
  }

  async #answer({ id, method, input }: Extract<Message, { type: "call" }>) {
    try {
      const handler = this.#handlers.get(method);
      if (!handler) throw new HoldfastError("node_down", `The node ${this.node} is still starting.`);
      this.wire.hint({ type: "reply", id, result: await handler(input as never) });
    } catch (error) {
      const code = error instanceof HoldfastError ? error.code : "node_down";
      this.wire.hint({ type: "reply", id, error: { code, message: messageOf(error) } });
    }
  }
}

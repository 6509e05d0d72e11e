import { randomUUID } from "node:crypto";
import {
  type BehaviorSubject,
  catchError,
  filter,
  firstValueFrom,
  from,
  map,
  merge,
  type Observable,
  of,
  skipWhile,
  switchMap,
} from "rxjs";
import { type ErrorCode, HoldfastError, messageOf, shuttingDown } from "../../machines/errors.js";
import { Channels } from "../session/channels.js";
import { leases } from "../store/cluster.js";
import type { Scope } from "../supervisor/scope.js";
import type { Roster } from "./lease.js";
import type { Message, Wire } from "./wire.js";

/** For a call whose message was lost. One to a node that has died ends with that node's lease. */
const DEADLINE = 15_000;
/** Placing, listing and a status go on without a node that is slower than this. */
export const POLL_DEADLINE = 3000;
const UNCERTAIN = "The call may still have been applied.";

/** Whether a call failed because its node is stopping, starting or gone. */
export const isAbsence = (error: unknown): error is HoldfastError =>
  error instanceof HoldfastError && ["node_down", "shutting_down", "restarting", "store_failed"].includes(error.code);

type Handler = (input: never) => unknown;

/** Calls a method on a node. A call to this node is made directly. */
export type Call<Input, Result> = (node: string, input: Input, deadline?: number) => Promise<Result>;

/** Requests and replies between nodes. A call is made at most once; inputs and results are plain data. */
export class Calls {
  readonly #handlers = new Map<string, Handler>();
  /** By the id of their call. */
  readonly #replies = new Channels<Extract<Message, { type: "reply" }>>();

  constructor(
    private readonly scope: Scope,
    private readonly wire: Wire,
    private readonly node: string,
    private readonly roster: BehaviorSubject<Roster | undefined>,
  ) {
    scope.subscribe(wire.messages, (message) => {
      if (message.type === "call" && message.to === node) void this.#answer(message);
      if (message.type === "reply") this.#replies.publish(message.id, message);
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
    const giveUp = (cause: string) => Promise.reject(new HoldfastError("node_down", `The node ${call.to} ${cause}`));
    const departure = from(this.wire.send(call, leases.members)).pipe(
      catchError((error) => giveUp(`cannot be reached: ${messageOf(error)}`)),
      switchMap(([members]) => this.#departure(call.to, members?.find(({ id }) => id === call.to)?.epoch)),
      switchMap(() => giveUp(`went down before it answered. ${UNCERTAIN}`)),
    );
    const overdue = this.scope.after(deadline).pipe(switchMap(() => giveUp(`did not answer. ${UNCERTAIN}`)));
    const reply = await firstValueFrom(merge(this.#replies.of(call.id), departure, overdue, this.scope.closed));
    if (!reply) throw shuttingDown();
    if (reply.error) throw new HoldfastError(reply.error.code as ErrorCode, reply.error.message);
    return reply.result;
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

import { Subject } from "rxjs";
import { z } from "zod";
import { Sequences } from "../sequence.js";
import type { Relayed } from "../session/services.js";
import { type Row, type Statement, write } from "../store/driver.js";
import { Connections } from "../store/postgres.js";
import type { Scope } from "../supervisor/scope.js";

/** A notification holds less than 8,000 bytes. */
const PIECE = 7900;

export const Message = z.discriminatedUnion("type", [
  z.object({ type: z.literal("members") }),
  z.object({ type: z.literal("deposit"), to: z.string(), session: z.string() }),
  z.object({
    type: z.literal("events"),
    from: z.string(),
    events: z.array(z.looseObject({ type: z.string(), sessionId: z.string() })),
    hints: z.array(
      z.discriminatedUnion("type", [
        z.object({ type: z.literal("turn"), turn: z.string(), sessionId: z.string() }),
        z.object({ type: z.enum(["resync", "status"]), sessionId: z.string() }),
        z.object({ type: z.literal("relayed"), answer: z.custom<Relayed["answer"]>(), sessionId: z.string() }),
      ]),
    ),
    /** An earlier message may not have reached every node. */
    followsGap: z.boolean(),
  }),
  z.object({
    type: z.literal("call"),
    id: z.string(),
    from: z.string(),
    to: z.string(),
    method: z.string(),
    input: z.unknown().optional(),
  }),
  z.object({
    type: z.literal("reply"),
    id: z.string(),
    result: z.unknown().optional(),
    error: z.object({ code: z.string(), message: z.string() }).optional(),
  }),
]);
export type Message = z.output<typeof Message>;

/** One for each schema, so that clusters that share a database do not hear each other. */
const CHANNEL = "'holdfast_' || md5(current_schema())";

/** Messages between nodes, over LISTEN and NOTIFY. Any may be lost, so nothing that must last depends on one. */
export class Wire {
  readonly messages = new Subject<Message>();
  /** Fires whenever listening begins, since hints may have been missed before. */
  readonly connected = new Subject<void>();
  readonly #order = new Sequences();

  constructor(private readonly run: (statements: Statement[]) => Promise<Row[][]>) {}

  /** Messages of one type keep their order, and wait for no other type. `reads` go along, and their rows come first. */
  send(message: Message, ...reads: Statement[]): Promise<Row[][]> {
    const text = Buffer.from(JSON.stringify(message)).toString("base64");
    const count = Math.ceil(text.length / PIECE);
    const pieces = Array.from({ length: count }, (_, at) =>
      write(`SELECT pg_notify(${CHANNEL}, ?)`, `${at} ${count} ${text.slice(at * PIECE, (at + 1) * PIECE)}`),
    );
    return this.#order.run(message.type, () => this.run([...reads, ...pieces]));
  }

  /** Sends, and does not mind if that fails. */
  hint(message: Message): void {
    this.send(message).catch(() => {});
  }

  /** One attempt at listening. A connection that falls silent for `patience` ends it. */
  async listen(scope: Scope, url: string, patience: number): Promise<object> {
    const connections = new Connections(url, 1, patience);
    scope.signal.addEventListener("abort", () => connections.close());
    const client = (await connections.dedicated()).on("error", scope.fail);
    let pieces: string[] = [];
    // The notifications of one transaction arrive together and in order.
    client.on("notification", ({ payload = "" }) => {
      const [at, count, piece = ""] = payload.split(" ");
      if (at === "0") pieces = [];
      if (pieces.push(piece) !== Number(count)) return;
      try {
        this.messages.next(Message.parse(JSON.parse(Buffer.from(pieces.splice(0).join(""), "base64").toString())));
      } catch {
        scope.log.warn({}, "A message from another node could not be read");
      }
    });
    // The server keeps every notification until all listeners have it, so it has to drop one that is frozen.
    const limit = `set_config('tcp_user_timeout', '${Math.ceil(4 * patience)}', false)`;
    const { rows } = await client.query(`SELECT ${CHANNEL} AS channel, ${limit}`);
    await client.query(`LISTEN ${rows[0].channel}`);
    const probe = () => scope.clock.setTimeout(() => client.query("SELECT 1").then(probe, scope.fail), patience);
    probe();
    this.connected.next();
    return {};
  }
}

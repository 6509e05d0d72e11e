import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { HoldfastError } from "../../machines/errors.js";
import { safeName } from "../../machines/files/names.js";
import type { KeptFile } from "../../machines/session/events.js";
import { sweepFiles } from "../files/retention.js";
import { SessionFiles } from "../files/session-files.js";
import type { Sessions } from "../session/sessions.js";
import { type Call, POLL_DEADLINE } from "./calls.js";
import type { ClusterNode } from "./node.js";

/** In bytes. Other replies of the same node wait behind a piece. */
const PIECE = 500_000;

type Wanted = { session: string; id: string };

/** A file stays on the node where its turn ran, also when the session moves. Another node fetches a copy. */
export class RemoteFiles {
  readonly #find: Call<Wanted, KeptFile | undefined>;
  readonly #read: Call<Wanted & { start: number }, string>;
  readonly #sweep: Call<number, boolean>;

  constructor(
    { calls }: ClusterNode,
    private readonly sessions: Sessions,
    private readonly nodes: () => Promise<{ node: string; up: boolean }[]>,
  ) {
    const { store, stateDir } = sessions.services;
    const find = ({ session, id }: Wanted) => new SessionFiles(stateDir, session).find(id);
    this.#find = calls.define("files.find", find);
    this.#read = calls.define("files.read", async ({ start, ...wanted }) => {
      const file = find(wanted);
      if (!file) throw new HoldfastError("not_found", "The file has just been removed.");
      return (await buffer(createReadStream(file.path, { start, end: start + PIECE - 1 }))).toString("base64");
    });
    this.#sweep = calls.define("files.sweep", (before) => sweepFiles(store, stateDir, before));
  }

  /** Nothing only if every node has said that it lacks the file. */
  async fetch(session: string, id: string): Promise<KeptFile | undefined> {
    const silent: string[] = [];
    for (const { node, up } of await this.nodes()) {
      const file = up ? await this.#find(node, { session, id }, POLL_DEADLINE).catch(() => null) : null;
      if (file) return this.#copy(node, session, file);
      if (file === null) silent.push(node);
    }
    if (silent.length === 0) return undefined;
    throw new HoldfastError("node_down", `The file may be on a node that does not answer: ${silent.join(", ")}.`);
  }

  /** A node that does not answer is swept another time. */
  async sweep(before: number): Promise<boolean> {
    const up = (await this.nodes()).filter(({ up }) => up);
    return (await Promise.all(up.map(({ node }) => this.#sweep(node, before).catch(() => false)))).includes(true);
  }

  async #copy(node: string, session: string, { id, name, size }: KeptFile) {
    const pieces: Buffer[] = [];
    for (let start = 0; start < size; start += PIECE)
      pieces.push(Buffer.from(await this.#read(node, { session, id, start }), "base64"));
    const { services, clock } = this.sessions;
    return new SessionFiles(services.stateDir, session).keep(safeName(name), Buffer.concat(pieces), clock.now());
  }
}

import { isDeepStrictEqual } from "node:util";
import type { Secrets } from "../../actors/secrets.js";
import { Sequences } from "../../actors/sequence.js";
import { HoldfastError } from "../../machines/errors.js";
import { parse } from "../../machines/values.js";
import type { System } from "../server/host.js";
import type { Listeners } from "../server/listeners.js";
import type { LeftAddress } from "./left-address.js";
import { InspectOptions, type InspectorAddress, type InspectorOptions } from "./options.js";

const ID = "inspector";

/** Keeps a system's one inspector among its listeners. The server loads when it is first wanted. */
export class Inspector {
  readonly #changes = new Sequences();
  #configured: InspectorOptions | undefined;

  constructor(
    private readonly listeners: Listeners,
    private readonly secrets: Secrets,
    private readonly system: () => System,
    private readonly left: LeftAddress,
  ) {}

  async open(options: InspectOptions = {}): Promise<InspectorAddress> {
    const { port } = parse(InspectOptions, options, "inspect options");
    const { url } = await this.#changes.run(ID, () => this.#listen(port));
    if (port === undefined || (new URL(url).port || "80") === String(port)) return { url };
    throw new HoldfastError("invalid_argument", `port: the inspector already listens on ${new URL(url).port}.`);
  }

  /** Takes up the option `inspector`. Changing or removing it ends the old address. */
  configure(options: InspectorOptions | undefined): Promise<void> {
    return this.#changes.run(ID, async () => {
      if (!isDeepStrictEqual(options, this.#configured)) await this.listeners.close(ID);
      this.#configured = options;
      if (options) await this.#listen();
    });
  }

  /** Listens where the last host did, so that a page that is open goes on. */
  resume(): Promise<unknown> {
    const left = this.left.take();
    return this.#changes.run(ID, async () => left && !this.#configured && this.#listen(left.port, left.token));
  }

  async #listen(port = this.#configured?.port, token = this.#configured?.token) {
    const { serveInspector } = await import("./serve.js");
    let where = { port, token };
    return this.listeners.open({
      id: ID,
      start: async (scope) => {
        const address = await serveInspector(scope, this.system(), this.secrets, where);
        // An open page goes on working after a restart.
        const url = new URL(address.url);
        where = { port: Number(url.port || 80), token: url.searchParams.get("token") ?? undefined };
        if (!this.#configured) this.left.keep(scope, where, () => this.system().isHandingOver());
        return address;
      },
    });
  }
}

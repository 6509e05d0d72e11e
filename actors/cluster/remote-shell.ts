import { randomUUID } from "node:crypto";
import { firstValueFrom, from, map, merge } from "rxjs";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import type { Exit } from "../../machines/workspace/shell.js";
import type { SessionServices } from "../session/services.js";
import type { Scope } from "../supervisor/scope.js";
import { type PlainCommand, runShell } from "../workspace/shell.js";
import { type Call, POLL_DEADLINE } from "./calls.js";
import type { ClusterNode } from "./node.js";

/** A command whose caller has not asked after it for this long has lost that caller. */
const ABANDONED_AFTER = 30_000;

interface Running {
  id: string;
  exit: Promise<Exit>;
  ending: AbortController;
  timer?: unknown;
}

type Named = { key: string; id: string };

/** Runs shell commands on another node. The caller waits in short calls, since any reply may be lost. */
export class RemoteShell {
  /** By key. An ended command stays until its caller is done with it, so that a lost reply loses no result. */
  readonly #running = new Map<string, Running>();
  readonly #start: Call<Named & { command: PlainCommand }, void>;
  readonly #wait: Call<Named, Exit | "running" | "unknown">;
  readonly #end: Call<Named, void>;

  constructor(
    private readonly scope: Scope,
    { calls, stoppers }: ClusterNode,
    private readonly services: SessionServices,
    private readonly assertUp: (node: string) => Promise<unknown>,
  ) {
    this.#start = calls.define("shell.start", ({ command, ...named }) => this.#startHere(named, command));
    this.#wait = calls.define("shell.wait", (named) => this.#waitHere(named));
    this.#end = calls.define("shell.end", (named) => this.#endHere(named));
    const endAll = () => Promise.all([...this.#running].map(([key, { id }]) => this.#endHere({ key, id })));
    stoppers.add(endAll);
    scope.defer(() => stoppers.delete(endAll));
    scope.defer(endAll);
  }

  /** A node holds its lease before it takes calls, and after it was killed. */
  async reach(node: string): Promise<void> {
    await this.#wait(node, { key: "", id: "" }, POLL_DEADLINE);
  }

  /** Rejects with `node_down` if the node stops meanwhile. An earlier command with this `key` is ended first. */
  async run(node: string, key: string, command: PlainCommand, signal: AbortSignal): Promise<Exit> {
    const named = { key, id: randomUUID() };
    const unlessDown = async (error: unknown) => {
      if (!(error instanceof HoldfastError && error.code === "node_down")) throw error;
      await this.assertUp(node);
      await this.scope.sleep(100);
      return "running" as const;
    };
    const end = () => void this.#end(node, named).catch(() => {});
    signal.throwIfAborted();
    signal.addEventListener("abort", end);
    try {
      await this.#start(node, { ...named, command }).catch(unlessDown);
      for (;;) {
        const result = await this.#wait(node, named, 2 * POLL_DEADLINE).catch(unlessDown);
        signal.throwIfAborted();
        if (result === "unknown") throw new HoldfastError("node_down", `The node ${node} stopped during the command.`);
        if (result !== "running") return result;
      }
    } finally {
      signal.removeEventListener("abort", end);
      end();
    }
  }

  #startHere({ key, id }: Named, command: PlainCommand) {
    const earlier = this.#running.get(key);
    const ending = new AbortController();
    const exit = Promise.resolve(earlier && this.#endHere({ key, id: earlier.id })).then(() =>
      runShell(this.services, command, ending.signal),
    );
    // Its caller gets the failure from `shell.wait`.
    exit.catch(() => {});
    const running = { id, exit, ending };
    this.#running.set(key, running);
    this.#keep(key, running);
  }

  async #waitHere({ key, id }: Named) {
    const running = this.#running.get(key);
    if (running?.id !== id) return "unknown";
    this.#keep(key, running);
    const exit = running.exit.catch((error) => {
      if (running.ending.signal.aborted) return "unknown" as const;
      throw error instanceof HoldfastError ? error : new HoldfastError("invalid_argument", messageOf(error));
    });
    return firstValueFrom(merge(from(exit), this.scope.after(POLL_DEADLINE).pipe(map(() => "running" as const))));
  }

  async #endHere({ key, id }: Named) {
    const running = this.#running.get(key);
    if (running?.id !== id) return;
    running.ending.abort();
    this.scope.clock.clearTimeout(running.timer);
    await running.exit.catch(() => {});
    if (this.#running.get(key) === running) this.#running.delete(key);
  }

  #keep(key: string, running: Running) {
    this.scope.clock.clearTimeout(running.timer);
    running.timer = this.scope.clock.setTimeout(() => void this.#endHere({ key, id: running.id }), ABANDONED_AFTER);
  }
}

import type { Child, ChildSpec } from "../../actors/supervisor/child.js";
import type { Scope } from "../../actors/supervisor/scope.js";
import { Supervisor } from "../../actors/supervisor/supervisor.js";

/** The socket and the inspector. Each that has opened is opened again after a failure, its own or its supervisor's. */
export class Listeners {
  readonly #opened = new Map<string, ChildSpec<object>>();
  #supervisor!: Supervisor;

  /** One attempt of the root's child `listeners`. */
  start(scope: Scope): Supervisor {
    this.#supervisor = new Supervisor(scope, "together");
    for (const spec of this.#opened.values()) this.#supervisor.add(spec);
    return this.#supervisor;
  }

  /** Resolves to the listener of that id, which is started unless it is open. A failed start leaves nothing behind. */
  async open<Value extends object>(spec: ChildSpec<Value>): Promise<Value> {
    const known = this.#supervisor.children.get(spec.id) as Child<Value> | undefined;
    if (known) return known.use((value) => value) as Promise<Value>;
    const child = this.#supervisor.add(spec);
    try {
      const value = await child.started();
      this.#opened.set(spec.id, spec);
      return value;
    } catch (error) {
      await child.stop();
      throw error;
    }
  }

  async close(id: string): Promise<void> {
    this.#opened.delete(id);
    await this.#supervisor.children.get(id)?.stop();
  }
}

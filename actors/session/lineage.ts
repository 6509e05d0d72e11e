import type { SessionRecord } from "../../machines/session/records.js";
import { sessionReads } from "../store/sessions.js";
import type { Store } from "../store/store.js";

/** The ancestors of the sessions that this node has met, so that a child's rights follow from theirs without a read. */
export class Lineage {
  readonly #records = new Map<string, SessionRecord>();

  constructor(
    private readonly store: Store,
    private readonly here: () => string | undefined,
  ) {}

  /** Makes the session's ancestors known. */
  async read({ ancestors = [] }: SessionRecord): Promise<void> {
    for (const id of ancestors) {
      const known = this.#records.get(id);
      // Only a session's home hears of its changes.
      if (known && known.home === this.here()) continue;
      const record = (await this.store.read(sessionReads.byId(id)))?.record;
      if (record && this.#records.get(id) === known) this.#records.set(id, record);
    }
  }

  /** Hears each record that a session's actor begins with or stores. */
  note(record: SessionRecord): void {
    if (record.hasDelegated) this.#records.set(record.id, record);
  }

  /** For a session that has closed with all its descendants. */
  forget(id: string): void {
    this.#records.delete(id);
  }

  get(id: string): SessionRecord | undefined {
    return this.#records.get(id);
  }

  parentOf({ ancestors }: SessionRecord): SessionRecord | undefined {
    return ancestors && this.get(ancestors.at(-1) ?? "");
  }

  /** The session itself, if it has no parent. */
  rootOf(record: SessionRecord): SessionRecord | undefined {
    return record.ancestors ? this.get(record.ancestors[0] ?? "") : record;
  }
}

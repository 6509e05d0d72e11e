import type { SessionRecord } from "../../machines/session/records.js";
import type { SessionRow } from "../store/sessions.js";
import type { SessionSnapshot } from "./api.js";

/** The latest that this node has seen of a session. It stays valid across rebuilds, unloading and moves. */
export class KnownSession {
  readonly id: string;

  constructor(
    /** How the session looks while it has no actor on this node. */
    public resting: SessionRow | SessionSnapshot,
    private readonly live: () => SessionSnapshot | undefined,
  ) {
    this.id = "context" in resting ? resting.context.record.id : resting.id;
  }

  get latest(): SessionRow | SessionSnapshot {
    return this.live() ?? this.resting;
  }

  /** Missing if the stored record is damaged. */
  get record(): SessionRecord | undefined {
    const { latest } = this;
    return "context" in latest ? latest.context.record : latest.record;
  }

  get name(): string {
    return this.record?.name ?? (this.resting as SessionRow).name;
  }
}

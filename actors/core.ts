import type { Secrets } from "./secrets.js";
import type { Sessions } from "./session/sessions.js";
import type { Store } from "./store/store.js";

/** What platforms and schedules build on. */
export interface Core<Options> {
  /** Canonical. */
  stateDir: string;
  store: Store;
  secrets: Secrets;
  sessions: Sessions;
  /** The present options; they change with `system.configure`. */
  options(): Options;
}

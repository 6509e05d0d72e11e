import type { Readable, Writable } from "node:stream";
import type { ProcessTree } from "./process-tree.js";

export interface AgentStreams {
  input: Writable;
  output: Readable;
  errors: Readable;
}

/** Starts one agent process, moves its bytes and reports its exit. It knows nothing of the protocol. */
export interface Transport {
  readonly pid: number | undefined;
  /** Both are null while the process lives. */
  readonly exit: { code: number | null; signal: string | null };
  /** The kernel is ending the process, although its exit has not been reported yet. */
  readonly isDying: boolean;
  readonly tree: ProcessTree;
  /** Rejects with the system's error. `onExit` is called, maybe repeatedly, once the process or a stream has ended. */
  open(onExit: () => void, signal: AbortSignal): Promise<AgentStreams>;
  /** For a process that is gone. Resolves once its last output has been delivered. */
  close(): Promise<void>;
}

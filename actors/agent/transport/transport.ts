import type { Readable, Writable } from "node:stream";
import type { ProcessTree } from "./process-tree.js";

export interface AgentStreams {
  input: Writable;
  output: Readable;
  errors: Readable;
  /** For an adopted process: resolves once what it wrote without a host has been read. */
  caughtUp?: Promise<void>;
  /** Writes a line to `input`, and calls `ending` when only its line feed is left. Until then the agent cannot read it. */
  writeAnnounced?(line: string, ending: () => void): void;
}

/** Starts one agent process, moves its bytes and reports its exit. It knows nothing of the protocol. */
export interface Transport {
  readonly pid: number | undefined;
  /** Both are null while the process lives. */
  readonly exit: { code: number | null; signal: string | null };
  /** The kernel is ending the process, although its exit has not been reported yet. */
  readonly isDying: boolean;
  readonly tree: ProcessTree;
  /** Only if the process can outlive the host. */
  readonly recording?: Recording;
  /** Rejects with the system's error. `onExit` is called, maybe repeatedly, once the process or a stream has ended. */
  open(onExit: () => void, signal: AbortSignal): Promise<AgentStreams>;
  /** For a process that is gone. Resolves once its last output has been delivered. */
  close(): Promise<void>;
}

/** Where in the output a conversation is taken up again. */
export interface ReplayMark {
  note: string;
  offset: number;
  /** The note needs the output from here on. */
  isNeeded: boolean;
  reached(): void;
}

/** What a transport whose process can outlive the host keeps for the next one. Each write is done when it returns. */
export interface Recording {
  /** The offset after the last whole line that has been delivered. */
  readonly position: number;
  /** Replaces a note. The output from `needs` on is kept for as long as the note is, or until the note gains a line `null`. */
  write(note: string, lines: readonly unknown[], needs?: number): void;
  /** A line is never an array. */
  append(note: string, line: unknown): void;
  /** After the note's next `write`, none of its present lines is left on disk. */
  eraseAtNextWrite(note: string): void;
  remove(note: string): void;
  /** Lets the process go on without this host. Nothing more is read, written or noted. */
  leave(): void;
}

/** A process that an earlier host left running. Its output is held back until `replay`. */
export interface AdoptedTransport extends Transport {
  readonly marker: string;
  readonly recording: Recording;
  /** By name. */
  readonly notes: ReadonlyMap<string, unknown[]>;
  /** How far the earlier host had read. */
  readonly readUpTo: number;
  /** Delivers the output from the first mark on. Resolves once it has caught up with the process. */
  replay(marks: ReplayMark[]): Promise<void>;
}

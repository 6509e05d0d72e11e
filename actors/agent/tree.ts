import type { ChildProcess } from "node:child_process";
import { randomUUID } from "node:crypto";
import { setTimeout as pause } from "node:timers/promises";
import { KILL_DEADLINE, TERMINATE_GRACE } from "../../machines/agent/process.js";
import { type ProcessRow, readProcessTable } from "./process-table.js";

export interface Ownership {
  /** Stable for one state directory. */
  owner: string;
  /** Rises at each start. */
  epoch: number;
}

export const newMarker = ({ owner, epoch }: Ownership) => `${encodeURIComponent(owner)}/${epoch}/${randomUUID()}`;

/** What earlier hosts of this owner started. */
export const leftoversOf = ({ owner, epoch }: Ownership) =>
  new Tree((row) => {
    const [markedOwner, markedEpoch] = row.marker()?.split("/") ?? [];
    return markedOwner === encodeURIComponent(owner) && Number(markedEpoch) < epoch;
  });

const SHELL = /^-?(ba|z|da|k|fi|tc|c)?sh$/;

/**
 * A set of processes that is followed wherever it goes. Commands leave their agent's process group, lose their
 * parent and sometimes clear their environment, so a member is one that is marked, that descends from a member,
 * that is in a group led by a member, or that was a member before.
 */
export class Tree {
  readonly #known = new Set<string>();

  constructor(
    private readonly belongs: (row: ProcessRow) => boolean,
    /** The child that the tree grew from, which leads a process group. */
    private readonly root?: () => ChildProcess | undefined,
  ) {}

  members(): ProcessRow[] {
    const rows = withoutHost(readProcessTable());
    const members = new Set(rows.filter((row) => this.#known.has(row.identity) || this.belongs(row)));
    // A set also visits what is added while it is walked.
    for (const { pid } of members)
      for (const row of rows) if (row.parent === pid || row.group === pid) members.add(row);
    this.#known.clear();
    for (const { identity } of members) this.#known.add(identity);
    return [...members];
  }

  /** Nothing if the process table cannot be read, as when no file descriptor is free. */
  tryMembers(): ProcessRow[] | undefined {
    try {
      return this.members();
    } catch {
      return undefined;
    }
  }

  /** Whether the first process of this lineage is a member. */
  includes(lineage: readonly ProcessRow[]): boolean {
    return lineage.some((row) => this.#known.has(row.identity) || this.belongs(row));
  }

  /** Members younger than `age`, apart from shells that wait for their next command. */
  busySince(age: number): ProcessRow[] {
    const members = this.members();
    const isIdleShell = ({ name, pid }: ProcessRow) =>
      SHELL.test(name) && !members.some(({ parent }) => parent === pid);
    return members.filter((row) => row.age <= age && !isIdleShell(row));
  }

  /** Signals each member once, new ones too, and resolves when none is left. The system, not a clock, is awaited. */
  async signal(name: NodeJS.Signals, giveUp: AbortSignal): Promise<void> {
    const signalled = new Set<string>();
    for (let wait = 5; ; wait = Math.min(wait * 2, 100)) {
      const left = this.tryMembers();
      if (left?.length === 0) return;
      for (const { pid, identity } of left ?? this.#rootGroup()) {
        if (!signalled.has(identity)) signalQuietly(pid, name);
        signalled.add(identity);
      }
      await pause(wait, undefined, { signal: giveUp });
    }
  }

  /** For processes that no machine runs any more. Resolves to the numbers of those that would not end. */
  async end(): Promise<number[]> {
    await this.signal("SIGTERM", AbortSignal.timeout(TERMINATE_GRACE)).catch(() => {});
    await this.signal("SIGKILL", AbortSignal.timeout(KILL_DEADLINE / 2)).catch(() => {});
    return this.members().map(({ pid }) => pid);
  }

  /** What can be signalled without the table. The root's end frees its pipes, and the table can be read again. */
  #rootGroup() {
    const { pid, exitCode, signalCode } = this.root?.() ?? {};
    return pid && exitCode === null && signalCode === null ? [{ pid: -pid, identity: "group" }] : [];
  }
}

/** An agent may have started this very host, which then carries its marker. */
function withoutHost(rows: ProcessRow[]): ProcessRow[] {
  const parents = new Map(rows.map(({ pid, parent }) => [pid, parent]));
  const line = new Set([process.pid]);
  for (const pid of line) line.add(parents.get(pid) ?? 0);
  return rows.filter(({ pid }) => !line.has(pid));
}

function signalQuietly(pid: number, name: NodeJS.Signals) {
  try {
    process.kill(pid, name);
  } catch {
    // It has ended meanwhile, or it will be reported as a survivor.
  }
}

import type { ChildProcess } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { setTimeout as pause } from "node:timers/promises";
import { KILL_DEADLINE, TERMINATE_GRACE } from "../../../machines/agent/stop-times.js";
import { type ProcessRow, scanProcesses } from "./process-table.js";

export interface Ownership {
  /** Stable for one state directory. */
  owner: string;
  /** Rises at each start. */
  epoch: number;
}

/** The process that a tree grows from, which leads a process group. */
type Root = Pick<ChildProcess, "pid" | "exitCode" | "signalCode">;

/** Start times in the process table are coarse. */
const AGE_SLACK = 1000;

/** By canonical path, so that a copy of the directory never takes the original's agents for its own. */
export const ownerOf = (stateDir: string) => createHash("sha256").update(stateDir).digest("hex").slice(0, 24);

export const newMarker = ({ owner, epoch }: Ownership) => `${encodeURIComponent(owner)}/${epoch}/${randomUUID()}`;

/** The tree of a process that has this marker, and was started `age` milliseconds ago. */
export function treeOf(marker: string, root: () => Root | undefined, age = 0): ProcessTree {
  const born = performance.now() - age;
  const isYounger = ({ age }: ProcessRow) => age < performance.now() - born + AGE_SLACK;
  return new ProcessTree((row) => isYounger(row) && (row.group === root()?.pid || row.marker() === marker), root);
}

/** Whether an earlier host of this owner made the marker. */
export function isEarlier(marker: string, { owner, epoch }: Ownership): boolean {
  const [markedOwner, markedEpoch] = marker.split("/");
  return markedOwner === encodeURIComponent(owner) && Number(markedEpoch) < epoch;
}

/** Whether a process belongs to the one that an agent runs for this session's conversation. */
export const isOfSession = (row: ProcessRow, agent: ProcessTree, session: string): boolean =>
  agent.has(row) && row.session() === session;

/** What earlier hosts of this owner started, but for the trees with the `adopted` markers. */
export const leftoversOf = (ownership: Ownership, adopted: readonly string[] = []) =>
  new ProcessTree((row) => {
    const marker = row.marker() ?? "";
    return isEarlier(marker, ownership) && !adopted.includes(marker);
  });

/**
 * A set of processes that is followed wherever it goes. Commands leave their agent's process group, lose their
 * parent and sometimes clear their environment, so a member is one that is marked, that descends from a member,
 * that is in a group led by a member, or that was a member before.
 */
export class ProcessTree {
  /** The members that the latest scan found. Nothing if the scan failed, as when no file descriptor is free. */
  lastSeen: ProcessRow[] | undefined;
  readonly #known = new Set<string>();

  constructor(
    private readonly isMarked: (row: ProcessRow) => boolean,
    private readonly root?: () => Root | undefined,
  ) {}

  /** The present members, or nothing if the process table cannot be read. */
  async scan(): Promise<ProcessRow[] | undefined> {
    this.lastSeen = await this.#findMembers().catch(() => undefined);
    return this.lastSeen;
  }

  /** The members in a table that has been read for several trees. */
  membersIn(table: readonly ProcessRow[]): ProcessRow[] {
    const rows = new Map(table.map((row) => [row.pid, row]));
    return withDescendants(new Set(table.filter((row) => this.has(row))), rows);
  }

  has(row: ProcessRow): boolean {
    return this.#known.has(row.identity) || this.isMarked(row);
  }

  /** Signals each member once, new ones too, and resolves when none is left. */
  async signal(name: NodeJS.Signals, giveUp: AbortSignal): Promise<void> {
    const signalled = new Set<string>();
    if (process.platform === "win32") this.#signalRoot(name, 1);
    for (let wait = 5; ; wait = Math.min(wait * 2, 100)) {
      const members = await this.scan();
      if (members?.length === 0) return;
      // The root's end frees its pipes, and then the table can be read again.
      if (!members) this.#signalRoot(name, -1);
      for (const { pid, identity } of members ?? []) {
        if (!signalled.has(identity)) signalQuietly(pid, name);
        signalled.add(identity);
      }
      await pause(wait, undefined, { signal: giveUp });
    }
  }

  /** For processes that no chart runs any more. Resolves to whether all are gone. */
  async end(): Promise<boolean> {
    await this.signal("SIGTERM", AbortSignal.timeout(TERMINATE_GRACE))
      .catch(() => this.signal("SIGKILL", AbortSignal.timeout(KILL_DEADLINE / 2)))
      .catch(() => {});
    return this.lastSeen?.length === 0;
  }

  async #findMembers(): Promise<ProcessRow[]> {
    // Scans can overlap, so each forgets only the members that were known when it began.
    const ended = new Set(this.#known);
    const rows = new Map<number, ProcessRow>();
    const members = new Set<ProcessRow>();
    for await (const row of scanProcesses()) {
      rows.set(row.pid, row);
      ended.delete(row.identity);
      if (this.has(row)) members.add(row);
    }
    const all = withDescendants(members, rows);
    for (const identity of ended) this.#known.delete(identity);
    for (const { identity } of all) this.#known.add(identity);
    return all;
  }

  /** With the sign -1, its whole group. Once the root has exited, its number may be another process's. */
  #signalRoot(name: NodeJS.Signals, sign: 1 | -1) {
    const { pid, exitCode, signalCode } = this.root?.() ?? {};
    if (pid && exitCode === null && signalCode === null) signalQuietly(sign * pid, name);
  }
}

/** Adds what the members have started, and leaves out this host with its parents. Changes both arguments. */
function withDescendants(members: Set<ProcessRow>, rows: Map<number, ProcessRow>): ProcessRow[] {
  // An agent may have started this very host, which then carries the agent's marker.
  for (let row = rows.get(process.pid); row; row = rows.get(row.parent)) {
    rows.delete(row.pid);
    members.delete(row);
  }
  // A set also visits what is added while it is walked.
  for (const { pid } of members)
    for (const row of rows.values()) if (row.parent === pid || row.group === pid) members.add(row);
  return [...members];
}

function signalQuietly(pid: number, name: NodeJS.Signals) {
  try {
    process.kill(pid, name);
  } catch {
    // The process has ended meanwhile, or will be reported as a survivor.
  }
}

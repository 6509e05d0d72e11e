import { HoldfastError } from "../../machines/errors.js";
import type { WorkspaceCommand } from "../../machines/session/commands.js";
import { closedError, lastsOneTurn } from "../../machines/session/lifetime.js";
import type { SessionRecord } from "../../machines/session/records.js";
import { hasOtherWorkspace } from "../../machines/session/rules.js";
import type { Diff, Merge, MergeOptions } from "../../machines/workspace/changes.js";
import { resolvePrompt } from "../../machines/workspace/wording.js";
import { isMade, mergedInto, type Worktree } from "../../machines/workspace/worktree.js";
import type { Clock } from "../clock.js";
import { membersOf } from "../store/members.js";
import { sessionReads, sessionWrites } from "../store/sessions.js";
import { worktreeWrites } from "../store/worktrees.js";
import { exclusively, planWorktree, removeWorktree } from "../workspace/worktree.js";
import type { KnownSession } from "./known-session.js";
import type { Registry } from "./registry.js";
import type { SessionServices } from "./services.js";
import type { LiveSession } from "./session.js";
import { newTurnId } from "./turn-id.js";

const commitMessageOf = ({ name, title }: SessionRecord) =>
  title ? `${title}\n\nThe work of the session ${name}.` : `The work of the session ${name}`;

function worktreeOf({ name, cwd, worktree }: SessionRecord): Worktree {
  if (worktree) return worktree;
  throw new HoldfastError("invalid_argument", `${name} has no worktree. Its directory is ${cwd}.`);
}

function assertResting({ context: { run, record } }: LiveSession, deed: string) {
  if (!run) return;
  const { name } = record;
  const cure = `Wait for it, or run \`holdfast cancel ${name}\`.`;
  throw new HoldfastError("turn_running", `${name} is in the middle of a turn, so nothing was ${deed}. ${cure}`);
}

/** Reviews, merges and clears the workspaces of this node's sessions, open or closed. */
export class WorkspaceCommands {
  constructor(
    private readonly clock: Clock,
    private readonly services: SessionServices,
    private readonly registry: Registry,
  ) {}

  /** Resolves once the command has its place. An open session's lane holds back every prompt until it is done. */
  async apply({ id, name }: KnownSession, command: WorkspaceCommand): Promise<{ done: Promise<unknown> }> {
    const row = await this.services.store.read(sessionReads.byId(id));
    if (!row?.record) throw row?.damage ?? closedError({ name });
    if (command.type === "diff") return { done: this.#diff(row.record, command.stat) };
    if (command.type === "clear") return { done: row.queue === "closed" ? this.clear(id) : Promise.resolve() };
    worktreeOf(row.record);
    if (row.queue === "closed") return { done: this.#applyToClosed(id, command) };
    return this.registry.use(id, (live) => {
      // A refusal is an answer, which the lane would log as a failure.
      const settled = live.control(command.type, (signal) =>
        Promise.allSettled([this.#applyToOpen(live, command, signal)]),
      );
      return { done: settled.then(([it]) => (it.status === "fulfilled" ? it.value : Promise.reject(it.reason))) };
    });
  }

  /** Removes a closed session's worktree, unless it holds work. Resolves to whether one is kept. */
  async clear(id: string): Promise<boolean> {
    const { clearWorktree } = await import("../workspace/clearing.js");
    const isKept = await this.#withClosed(id, async (record, worktree) => {
      const kept = await clearWorktree(worktree, commitMessageOf(record));
      await this.#storeClosed(record, kept && { ...worktree, kept: this.services.secrets.maskAll(kept) });
      return kept !== undefined;
    });
    return isKept === true;
  }

  /** A reset takes a declared session to where its declaration now says. Work in the worktree that it leaves stops that. */
  async reset(live: LiveSession): Promise<void> {
    const { record, policy } = live.context;
    const { declared } = policy;
    if (!declared || !hasOtherWorkspace(record, declared)) return live.send({ type: "reset" });
    const next = declared.worktree ? await planWorktree(this.services.stateDir, declared.cwd, record.name) : undefined;
    const { worktree, name } = record;
    if (worktree) {
      assertResting(live, "reset");
      const { clearWorktree } = await import("../workspace/clearing.js");
      const kept = await exclusively.run(worktree.path, () => clearWorktree(worktree, commitMessageOf(record)));
      const cure = `Run \`holdfast merge ${name}\` or \`holdfast discard ${name}\` first.`;
      if (kept) throw new HoldfastError("unmerged_work", `${name} would leave a worktree with ${kept.holds}. ${cure}`);
    }
    live.send({ type: "reset" });
    if (next) live.update(next);
    else void live.journal.write(worktreeWrites.forget(record.id));
  }

  async #diff(record: SessionRecord, stat: boolean | undefined): Promise<Diff> {
    if (!record.worktree && record.hadWorktree)
      return { files: [], patch: "", notes: ["Its worktree was removed when it was closed, or discarded since."] };
    const diff = await (await import("../workspace/diff.js")).diffOf(record, { stat });
    return { ...diff, patch: this.services.secrets.mask(diff.patch) };
  }

  async #applyToOpen(live: LiveSession, command: WorkspaceCommand, signal: AbortSignal): Promise<Merge | undefined> {
    const { record } = live.context;
    const { made: _made, ready: _ready, alsoInto: _alsoInto, ...plan } = worktreeOf(record);
    assertResting(live, command.type === "merge" ? "merged" : "discarded");
    if (command.type !== "merge") {
      // The next turn makes a new one in the same place, which the agent's process has to enter anew.
      live.update({ worktree: plan });
      await exclusively.run(plan.path, async () => {
        await live.journal.write();
        if (!live.context.run) live.send({ type: "restart" });
        await live.connection.ended;
        await removeWorktree(worktreeOf(record));
      });
      return undefined;
    }
    const merge = await exclusively.run(plan.path, () => this.#merge(record, command, !lastsOneTurn(record), signal));
    if (merge.state !== "conflicted") {
      if (command.into) live.update({ worktree: mergedInto(worktreeOf(record), merge.into) });
      return merge;
    }
    const { into, conflicts, reports } = merge;
    const prompt = resolvePrompt(into, reports);
    const turn = newTurnId(this.clock.now());
    await live.admit({ id: turn, prompt, size: prompt.length, mode: "queue" }).stored;
    return { state: "resolving", into, conflicts, turn };
  }

  async #applyToClosed(id: string, command: WorkspaceCommand) {
    if (command.type !== "merge") {
      return this.#withClosed(id, async (record, worktree) => {
        await removeWorktree(worktree);
        await this.#storeClosed(record, undefined);
      });
    }
    const merge = await this.#withClosed(id, async (record, worktree) => {
      const merge = await this.#merge(record, command, false);
      if (command.into) await this.#storeClosed(record, mergedInto(worktree, merge.into));
      return merge;
    });
    if (!merge) throw new HoldfastError("not_found", "The worktree has just been removed.");
    await this.clear(id);
    return merge;
  }

  async #merge(record: SessionRecord, options: MergeOptions, isOpen: boolean, signal?: AbortSignal) {
    const { name: session, worktree } = record;
    if (!isMade(worktree) || !worktree.ready)
      throw new HoldfastError(
        "invalid_argument",
        `${session} has not worked in its worktree, so it has nothing to merge.`,
      );
    const { into, resolve, message = commitMessageOf(record) } = options;
    const { mergeWorktree } = await import("../workspace/merge.js");
    return mergeWorktree(worktree, { session, isOpen, into, message, resolve: resolve && isOpen, signal });
  }

  /** Once its agent has gone, which may write until then. Nothing if the session has no worktree by now. */
  async #withClosed<Result>(id: string, use: (record: SessionRecord, worktree: Worktree) => Promise<Result>) {
    await this.registry.rested(id);
    // Its descendants are being closed, and may work in the same place.
    for (const below of await this.services.store.read(membersOf(id))) await this.registry.rested(below.id);
    const read = async () => (await this.services.store.read(sessionReads.byId(id)))?.record;
    const path = (await read())?.worktree?.path;
    if (!path) return undefined;
    return exclusively.run(path, async () => {
      const record = await read();
      return record?.worktree && use(record, record.worktree);
    });
  }

  #storeClosed(record: SessionRecord, worktree: Worktree | undefined) {
    const writes = sessionWrites.update({ ...record, worktree, hadWorktree: true });
    return this.services.store.commit(...writes, ...(worktree ? [] : [worktreeWrites.forget(record.id)]));
  }
}

import { randomUUID } from "node:crypto";
import { join, relative, sep } from "node:path";
import { messageOf } from "../../machines/errors.js";
import type { TranscriptEvent } from "../../machines/session/events.js";
import type { SessionRecord } from "../../machines/session/records.js";
import { describeExit, lastWordsOf } from "../../machines/workspace/shell.js";
import { isMade, type MadeWorktree, type Worktree } from "../../machines/workspace/worktree.js";
import { canonical, contains } from "../paths.js";
import { sessionReads } from "../store/sessions.js";
import { worktreeReads } from "../store/worktrees.js";
import type { Scope } from "../supervisor/scope.js";
import { quoted } from "../workspace/git.js";
import { recordSetup } from "../workspace/setup.js";
import { runShell } from "../workspace/shell.js";
import { exclusively, makeWorktree, worktreesIn } from "../workspace/worktree.js";
import { currentSettings } from "./connection.js";
import type { SessionServices } from "./services.js";

/** The share of `timeouts.setup` that a filter, a submodule or a hook may take before the worktree does without it. */
const OPTIONAL_SHARE = 1 / 4;

/** Performs one step of preparing a session's worktree. What it has to say goes into the turn that waits for it. */
export class Preparation {
  readonly #over = new AbortController();
  readonly #signal: AbortSignal;
  readonly #timers: unknown[] = [];
  /** The setup command while it runs, as a tool call. */
  #call: (TranscriptEvent & { type: "tool" }) | undefined;

  constructor(
    private readonly scope: Scope,
    private readonly services: SessionServices,
    private readonly record: SessionRecord,
    private readonly say: (event: TranscriptEvent) => void,
  ) {
    this.#signal = AbortSignal.any([this.#over.signal, scope.signal]);
  }

  checkOut(): Promise<MadeWorktree> {
    return this.#exclusively(async (plan) => {
      const parent = await this.#worktreeAround(plan.source);
      const steps = { tell: this.#warn, signal: this.#signal, optional: () => this.#optional() };
      const isSuspect = Boolean(this.record.ancestors && currentSettings(this.services, this.record).sandbox);
      return makeWorktree(plan, { cwd: this.record.cwd, parent, isSuspect, ...steps }).catch((cause) => {
        throw new Error(`The worktree of ${plan.source} could not be made. ${messageOf(cause)}`);
      });
    });
  }

  setUp(): Promise<void> {
    return this.#exclusively(async (worktree) => {
      if (!isMade(worktree)) return;
      const command = this.record.setup ?? this.services.ownerSettings.get(this.record.id)?.setup;
      const run = async () => {
        if (worktree.made.hook) await this.#runHook(worktree, worktree.made.hook);
        if (command) await this.#runSetup(command);
      };
      await recordSetup(worktree, command || worktree.made.hook ? run : undefined);
    });
  }

  /** The turn has moved on. A command that is cut off leaves what it had printed. */
  end(): void {
    if (this.#call) this.say({ ...this.#call, status: "failed" });
    if (this.#call?.output) this.#warn(`The setup command was ended.${lastWordsOf(this.#call.output)}`);
    this.#over.abort();
    for (const timer of this.#timers) this.scope.clock.clearTimeout(timer);
  }

  /** A step that was cancelled may still be ending, and so may one of the session's earlier actor. */
  #exclusively<Result>(step: (worktree: Worktree) => Promise<Result>): Promise<Result> {
    const worktree = this.record.worktree as Worktree;
    const result = exclusively.run(worktree.path, async () => {
      this.#signal.throwIfAborted();
      return step(worktree);
    });
    const ended = result.catch(() => {});
    void ended.then(this.scope.defer(() => ended));
    return result;
  }

  async #runSetup(command: string) {
    // Its title is not the command, which often holds a token.
    const call = { type: "tool", id: randomUUID(), title: "setup", kind: "execute", status: "in_progress" } as const;
    this.#signal.throwIfAborted();
    this.#call = call;
    this.say(call);
    const onOutput = (output: string) => {
      this.#call = { ...call, output };
    };
    const exit = await this.#shell({ command, cwd: this.record.cwd, onOutput }, this.#signal);
    this.#signal.throwIfAborted();
    this.#call = undefined;
    this.say({ ...call, status: exit.ending === 0 ? "completed" : "failed", output: exit.tail });
    if (exit.ending !== 0) throw new Error(describeExit("setup command", exit));
  }

  /** With the arguments that `git worktree add` gives it. */
  async #runHook({ path, made: { base } }: MadeWorktree, hook: string) {
    const command = `${quoted(hook)} ${"0".repeat(base.length)} ${base} 1`;
    const role = "repository's post-checkout hook";
    const signal = this.#optional();
    await this.#shell({ command, cwd: path }, signal).then(
      (exit) => exit.ending === 0 || this.#warn(describeExit(role, exit)),
      (error) =>
        this.#warn(
          `The ${role} ${signal.aborted ? "took too long, and was ended." : `could not be run: ${messageOf(error)}`}`,
        ),
    );
  }

  #shell(command: Parameters<typeof runShell>[1], signal: AbortSignal) {
    const { sandbox } = currentSettings(this.services, this.record);
    const env = { HOLDFAST_SOURCE: this.record.worktree?.source };
    return runShell(this.services, { ...command, env, sandbox }, signal);
  }

  readonly #warn = (message: string): void => {
    if (!this.#signal.aborted) this.say({ type: "notice", code: "workspace", message });
  };

  #optional(): AbortSignal {
    const overdue = new AbortController();
    const limit = this.services.options().timeouts.setup * OPTIONAL_SHARE;
    if (!this.#signal.aborted) this.#timers.push(this.scope.clock.setTimeout(() => overdue.abort(), limit));
    return AbortSignal.any([this.#signal, overdue.signal]);
  }

  async #worktreeAround(directory: string): Promise<Worktree | undefined> {
    const { store, stateDir } = this.services;
    const all = canonical(worktreesIn(stateDir));
    if (!contains(all, directory)) return undefined;
    const owner = await store.read(worktreeReads.ownerOf(join(all, relative(all, directory).split(sep)[0] ?? "")));
    return owner ? (await store.read(sessionReads.byId(owner)))?.record?.worktree : undefined;
  }
}

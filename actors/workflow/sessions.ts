import { tmpdir } from "node:os";
import { resolve } from "node:path";
import { ASKER } from "../../machines/agent/asker.js";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import type { SessionOptions } from "../../machines/options.js";
import { defined } from "../../machines/session/arguments.js";
import type { SharedBudget } from "../../machines/session/budget.js";
import type { Caller } from "../../machines/session/caller.js";
import type { StepRecord } from "../../machines/workflow/records.js";
import { ownSessionOf, sessionName } from "../../machines/workflow/status.js";
import { mergedOption } from "../../machines/workspace/sandbox.js";
import { Sequences } from "../sequence.js";
import type { SessionHandle } from "../session/handle.js";
import type { Scope } from "../supervisor/scope.js";
import type { RunJournal } from "./journal.js";
import { isOutage } from "./outage.js";
import { definitionOf, type WorkflowServices } from "./services.js";
import { StarterQuestions } from "./starter.js";

/** A session of a run gets only what its workflow or its steps grant, whatever its agent may do elsewhere. */
const UNATTENDED: SessionOptions = {
  access: "read-only",
  allowCommands: [],
  delegate: false,
  afterInterruption: "next",
};

/** The sessions of one run. Each one's id is on disk before it gets a prompt. */
export class RunSessions {
  /** By name within the run: steps take turns in a session, so that each runs with its own options. */
  readonly turns = new Sequences();
  /** By name within the run, with the options that this actor last gave it. */
  readonly #opened = new Map<string, { session: SessionHandle; options: string }>();
  readonly #caller: Caller;
  readonly #questions: StarterQuestions;

  constructor(
    private readonly scope: Scope,
    private readonly services: WorkflowServices,
    private readonly journal: RunJournal,
  ) {
    this.#caller = { kind: "workflow", run: journal.run.id };
    this.#questions = new StarterQuestions(scope, services, journal.run.starter);
  }

  /** A directory as a step gives it. A `~` is left to the session's home. */
  directory(cwd = "."): string {
    return cwd.startsWith("~") ? cwd : resolve(this.journal.run.cwd, cwd);
  }

  /** Where the run's files are: on the node that leads when they are first needed, whichever leads later. */
  async node(): Promise<string | undefined> {
    const { here } = this.services.sessions.homes;
    if (here && !this.journal.run.node) await this.journal.commit({ run: { node: here } });
    return here && this.journal.run.node;
  }

  hasOpened(name: string | undefined): boolean {
    return name !== undefined && this.#opened.has(name);
  }

  /** The named session, or else the step's own, if it has been made. It may be closed. */
  async find(step: StepRecord, name: string | undefined): Promise<SessionHandle | undefined> {
    const id = name === undefined ? this.journal.steps.get(step.serial)?.session : this.#entry(name)?.id;
    const session = id === undefined ? undefined : (await this.services.sessions.get(id))?.as(this.#caller);
    if (session) this.#questions.hear(session);
    return session;
  }

  /** Finds or makes it. Options that a step gives stay for later steps. */
  async open(step: StepRecord, name: string | undefined, given: SessionOptions): Promise<SessionHandle> {
    const workspace = this.services.standIns && { worktree: undefined, setup: undefined };
    const own = { ...(name && this.#entry(name)?.options), ...defined({ ...given, ...workspace }) } as SessionOptions;
    const { agent, access, allowCommands, sandbox } = definitionOf(this.services, this.journal.run.workflow) ?? {};
    const boxed = defined({ sandbox: mergedOption(sandbox, own.sandbox) });
    const { cwd, ...settings } = { ...UNATTENDED, ...defined({ access, allowCommands }), ...own, ...boxed };
    const options = JSON.stringify([cwd, settings]);
    const opened = name === undefined ? undefined : this.#opened.get(name);
    if (opened?.options === options) return opened.session;

    const { sessions } = this.services;
    const found = await this.#usable(step, name);
    const place = found
      ? { cwd: given.cwd && this.directory(given.cwd), node: given.node }
      : { agent: own.agent ?? agent, cwd: this.directory(cwd), node: own.node ?? (await this.node()) };
    const fullName = found?.name ?? (await this.#freeName(name ?? ownSessionOf(step)));
    const session = (
      await sessions.open(fullName, { ...settings, ...place }, "workflow", this.#caller, this.#budget())
    ).as(this.#caller);
    await this.#remember(step, name, session, own);
    if (name !== undefined) this.#opened.set(name, { session, options });
    return session;
  }

  /** The session in which a `question` step asks. In a cluster it goes with the run, since its old node may be down. */
  async openForQuestion(step: StepRecord): Promise<SessionHandle> {
    const { sessions } = this.services;
    const found = await this.find(step, undefined);
    const { here } = sessions.homes;
    const { node, state } = (here && (await found?.statusHere())) || {};
    if (found && here && node !== here && state !== "closed")
      await sessions.homes.move(found.name, { node: here, cwd: tmpdir(), force: true });
    if (found) return found;
    const name = await this.#freeName(ownSessionOf(step));
    const session =
      (await sessions.get(name)) ??
      (await sessions.create({ name, agent: ASKER, cwd: tmpdir(), origin: "workflow", overrides: {} }));
    await this.#remember(step, undefined, session, {});
    return session.as(this.#caller);
  }

  /** Closes a step's own session. A crash may have come between its making and the note of its id. */
  closeOwn(step: StepRecord): Promise<void> {
    return this.#close(this.journal.steps.get(step.serial)?.session ?? this.#fullName(ownSessionOf(step)));
  }

  /** `wanted` has the names that open steps use, whose sessions may have been made without being noted. */
  async closeAll(wanted: string[]): Promise<void> {
    const unnoted = wanted.map((name) => this.#fullName(name));
    const keys = new Set([...this.journal.run.sessions.map(({ id }) => id), ...unnoted]);
    // A retry needs the worktrees just as they are.
    await Promise.all([...keys].map((key) => this.#close(key, this.journal.run.ending === "failed")));
    this.services.sessions.services.budgets.forget(this.#budgetId());
  }

  /** A node may stay down for good, and must not keep the run from ending. */
  async #close(key: string, leavesWorktree = false) {
    const session = await this.services.sessions.get(key);
    if (session?.origin !== "workflow") return;
    await session
      .as(this.#caller)
      .command({ type: "close", leavesWorktree })
      .catch((error) => {
        if (isOutage(error) && error.code === "node_down")
          return this.services.unclosed.add(this.journal.run.id, session.id);
        if (isOutage(error)) throw error;
        const fields = { run: this.journal.run.id, session: session.name, cause: messageOf(error) };
        this.scope.log.warn(fields, "A session of a run could not be closed");
      });
  }

  /** A session that ended with a failed run goes on in a new one. One that a person closed stays closed. */
  async #usable(step: StepRecord, name: string | undefined) {
    const found = await this.find(step, name);
    if (!found || (await found.statusHere()).state !== "closed") return found;
    if (name === undefined || !this.#entry(name)?.isReleased)
      throw new HoldfastError("session_closed", `The session ${found.name} was closed.`);
    const { sessions } = this.services;
    const fullName = await this.#freeName(name);
    const successor = await sessions.get(fullName);
    if (successor) return successor;
    // Its worktree may have been merged or discarded since. A new session then begins afresh.
    const { worktree } = await found.statusHere();
    if (this.#entry(name)?.options.worktree && !worktree) return undefined;
    return sessions.succeed(found.id, fullName, this.#budget());
  }

  async #remember(step: StepRecord, name: string | undefined, session: SessionHandle, options: SessionOptions) {
    const { id } = session;
    this.#questions.hear(session);
    if (name === undefined) return this.journal.note(step, { session: id });
    const entry = { name, id, options };
    if (JSON.stringify(entry) === JSON.stringify(this.#entry(name))) return;
    const sessions = [...this.journal.run.sessions.filter((other) => other.name !== name), entry];
    await this.journal.commit({ run: { sessions } });
  }

  /** A session that somebody else made under the name is never taken over. */
  async #freeName(name: string) {
    const fullName = this.#fullName(name);
    const taken = await this.services.sessions.get(fullName);
    if (!taken || taken.origin === "workflow") return fullName;
    throw new HoldfastError("name_taken", `There is already a session named ${fullName}. Rename it, or close it.`);
  }

  /** Each retry has the whole of it again. */
  #budget(): SharedBudget | undefined {
    const { id, workflow } = this.journal.run;
    const limit = definitionOf(this.services, workflow)?.budget;
    return limit && { id: this.#budgetId(), owner: `the run ${id}`, limit };
  }

  #budgetId() {
    const { id, countsFrom } = this.journal.run;
    return `workflow:${id}:${countsFrom}`;
  }

  #fullName(name: string) {
    return sessionName(this.journal.run.id, name);
  }

  #entry(name: string) {
    return this.journal.run.sessions.find((entry) => entry.name === name);
  }
}

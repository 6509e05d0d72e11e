import { hash, randomBytes } from "node:crypto";
import { filter, firstValueFrom, merge, NEVER, type Observable, ReplaySubject } from "rxjs";
import { HoldfastError } from "../../machines/errors.js";
import { WaitArguments } from "../../machines/schedule/options.js";
import { assertUnlimited, type Caller, LIBRARY } from "../../machines/session/caller.js";
import { parse } from "../../machines/values.js";
import { firstAdvance } from "../../machines/workflow/advance.js";
import { changeFor, changeForRetry, newRun, type RunChange } from "../../machines/workflow/changes.js";
import { withLoopLimit } from "../../machines/workflow/chart.js";
import { withEditedInputs } from "../../machines/workflow/edited-input.js";
import { HistoryArguments, ListArguments, SentEvent, StartArguments } from "../../machines/workflow/options.js";
import { type HistoryEntry, hasEnded, type Starter, type StoredRun } from "../../machines/workflow/records.js";
import { type RunStatus, statusOf } from "../../machines/workflow/status.js";
import { fromStored, toStored } from "../../machines/workflow/storable.js";
import { chartOf } from "../observe/chart.js";
import { existingDirectory } from "../paths.js";
import { Sequences } from "../sequence.js";
import { Channels } from "../session/channels.js";
import { defaultDirectory } from "../session/default-directory.js";
import type { Write } from "../store/store.js";
import { workflowReads, workflowWrites } from "../store/workflows.js";
import type { Scope } from "../supervisor/scope.js";
import type { HostedWorkflows, WorkflowListOptions, WorkflowStartOptions, Workflows } from "./api.js";
import { RunJournal } from "./journal.js";
import { RunRegistry } from "./registry.js";
import { definitionOf, type WorkflowServices, type WorkflowsDependencies } from "./services.js";
import { UnclosedSessions } from "./unclosed.js";
import { callUserCode, refusing } from "./user-code.js";

/** `system.workflows`, on the node that owns the runs. What it reports is what the store holds. */
export class WorkflowRuns implements HostedWorkflows {
  readonly services: WorkflowServices;
  readonly #registry: RunRegistry;
  readonly #unclosed: UnclosedSessions;
  /** By run id: starts and retries, which write while the run has no actor. */
  readonly #beginnings = new Sequences();
  /** At the latest review. An earlier host may have had some. */
  #hadWorkflows = true;

  /** Takes up the stored runs. */
  static async start(scope: Scope, dependencies: WorkflowsDependencies): Promise<WorkflowRuns> {
    const runs = new WorkflowRuns(scope, dependencies);
    await runs.reconfigure();
    runs.#unclosed.closeAll().catch(scope.fail);
    return runs;
  }

  private constructor(
    private readonly scope: Scope,
    dependencies: WorkflowsDependencies,
  ) {
    this.#unclosed = new UnclosedSessions(scope, dependencies);
    this.services = { ...dependencies, entries: new Channels(), unclosed: this.#unclosed };
    this.#registry = new RunRegistry(scope, this.services);
  }

  async start(
    workflow: string,
    options: WorkflowStartOptions = {},
    caller: Caller = LIBRARY,
    starter?: Starter,
  ): Promise<RunStatus> {
    assertUnlimited(caller, "start a workflow");
    const { id = newId(workflow), input, cwd } = parse(StartArguments, options, "start options");
    const definition = definitionOf(this.services, workflow);
    const { machine } = definition ?? {};
    if (!definition || !machine) throw this.#unknownWorkflow(workflow);
    const text = refusing(() => toStored(input, "The input"));
    const inputDigest = hash("sha256", `${workflow} ${text}`);
    return this.#beginnings.run(id, async () => {
      const earlier = await this.services.store.read(workflowReads.run(id));
      if (earlier?.inputDigest === inputDigest) return this.#shown(earlier);
      if (earlier)
        throw new HoldfastError(
          "name_taken",
          `There is already a run ${id}, of another workflow or input. Choose another id.`,
        );
      const now = this.scope.clock.now();
      const directory = cwd === undefined ? defaultDirectory(this.services.stateDir) : existingDirectory(cwd, "cwd");
      const run = newRun({ id, workflow, cwd: directory, starter }, now);
      const event = { type: "xstate.init", input: fromStored(text) };
      const first = refusing(() => callUserCode(() => firstAdvance(withLoopLimit(machine), fromStored(text), now)));
      const change = refusing(() => changeFor({ run, steps: [] }, { event }, first, definition, now));
      const stored = await this.#commit({ run, steps: [] }, change, workflowWrites.create(run, inputDigest));
      this.#wake(id, { stored, first });
      return this.#shown(stored);
    });
  }

  async list(options: WorkflowListOptions = {}) {
    const page = parse(ListArguments, options, "list options");
    const runs = await this.services.store.read(workflowReads.page(page));
    // An unknown id selects nothing, which would pass for the end of the list.
    if (runs.length === 0 && page.after !== undefined) await this.#read(page.after);
    return runs;
  }

  async status(id: string): Promise<RunStatus> {
    return this.#shown(await this.#read(id));
  }

  async wait(id: string, options: { timeout?: number | undefined } = {}): Promise<RunStatus> {
    const { timeout } = parse(WaitArguments, options, "wait options");
    const ends = this.services.entries.of(id).pipe(filter(hasEnded));
    return this.#readUntil(() => this.status(id), hasEnded, ends, timeout);
  }

  async history(id: string, options: Parameters<Workflows["history"]>[1] = {}): Promise<HistoryEntry[]> {
    const { after, timeout } = parse(HistoryArguments, options, "history options");
    const read = async () => {
      const entries = await this.services.store.read(workflowReads.history(id, after));
      if (entries.length === 0) await this.#read(id);
      return entries;
    };
    return this.#readUntil(read, (entries) => entries.length > 0, this.services.entries.of(id), timeout);
  }

  async send(id: string, given: { type: string }, caller: Caller = LIBRARY): Promise<boolean> {
    assertUnlimited(caller, "send a workflow an event");
    const event = refusing(() => fromStored(toStored(parse(SentEvent, given, "event"), "An event"))) as {
      type: string;
    };
    const isTaken = await this.#registry.use(id, (live) => live.send(event));
    if (isTaken === undefined) await this.#read(id);
    return isTaken ?? false;
  }

  async cancel(id: string): Promise<RunStatus> {
    await this.#registry.use(id, (live) => live.cancel());
    return this.status(id);
  }

  async retry(id: string, caller: Caller = LIBRARY): Promise<RunStatus> {
    assertUnlimited(caller, "retry a workflow");
    return this.#beginnings.run(id, async () => {
      const failed = await this.#read(id);
      const { state, error } = failed.run;
      if (error?.reason === "record_damaged") throw new HoldfastError("record_damaged", error.message);
      if (state !== "failed")
        throw new HoldfastError("run_not_failed", `Only a failed run can be retried, and ${id} is ${state}.`);
      await this.#registry.unloaded(id);
      const machine = definitionOf(this.services, failed.run.workflow)?.machine;
      const edited = machine ? refusing(() => callUserCode(() => withEditedInputs(machine, failed))) : failed;
      const change = changeForRetry(edited, this.scope.clock.now());
      // A node may stay down for good, and the run then has to go on with another's files.
      const nodes = await this.services.sessions.homes.nodes();
      const node = nodes.find(({ node, up }) => up && node === failed.run.node)?.node;
      const stored = await this.#commit(failed, { ...change, run: { ...change.run, node } });
      this.#wake(id);
      return this.#shown(stored);
    });
  }

  async names() {
    return Object.keys(this.services.options().workflows);
  }

  async chart(workflow: string) {
    const machine = definitionOf(this.services, workflow)?.machine;
    if (machine) return chartOf(machine);
    throw this.#unknownWorkflow(workflow);
  }

  /** Takes up changed options. */
  async reconfigure(): Promise<void> {
    const hasWorkflows = Object.keys(this.services.options().workflows).length > 0;
    // Otherwise the last review has parked every run, and a reload needs no store.
    if (hasWorkflows || this.#hadWorkflows) await this.#registry.review();
    this.#hadWorkflows = hasWorkflows;
  }

  stop(): Promise<void> {
    return this.#registry.stop();
  }

  async #commit(before: StoredRun, change: RunChange, ...first: Write[]): Promise<StoredRun> {
    this.#registry.assertRunning();
    const journal = new RunJournal(this.scope, this.services, this.services.store.journal(), before);
    await journal.commit(change, ...first);
    return { run: journal.run, steps: journal.open };
  }

  /** A run that was stored during a shutdown is the next start's. */
  #wake(...run: Parameters<RunRegistry["wake"]>) {
    if (this.#registry.isRunning) this.#registry.wake(...run);
  }

  /** Reads again after the next of `news`, unless the first reading is `enough`. A scope that closes ends the wait. */
  async #readUntil<Value>(
    read: () => Promise<Value>,
    enough: (value: Value) => boolean,
    news: Observable<unknown>,
    timeout?: number,
  ) {
    const heard = new ReplaySubject<unknown>(1);
    const listening = news.subscribe(heard);
    try {
      const value = await read();
      if (enough(value) || timeout === 0) return value;
      await firstValueFrom(merge(heard, this.scope.closed, timeout === undefined ? NEVER : this.scope.after(timeout)));
      return await read().catch((error) => (this.scope.signal.aborted ? value : Promise.reject(error)));
    } finally {
      listening.unsubscribe();
    }
  }

  async #read(id: string): Promise<StoredRun> {
    const stored = await this.services.store.read(workflowReads.run(String(id)));
    if (stored) return stored;
    throw new HoldfastError("not_found", `There is no run ${id}. See \`holdfast workflow list\`.`);
  }

  #shown(stored: StoredRun): RunStatus {
    const { context, output, ...status } = statusOf(stored);
    const { secrets } = this.services;
    return { ...status, context: secrets.maskAll(context), output: secrets.maskAll(output) };
  }

  #unknownWorkflow(name: string) {
    const known = Object.keys(this.services.options().workflows);
    const fix = known.length > 0 ? `Choose one of ${known.join(", ")}, or add it` : "Add it";
    return new HoldfastError(
      "not_found",
      `There is no workflow named ${name}. ${fix} under workflows. A daemon then needs \`holdfast reload\`.`,
    );
  }
}

const newId = (workflow: string) => `${[...String(workflow)].slice(0, 60).join("")}-${randomBytes(4).toString("hex")}`;

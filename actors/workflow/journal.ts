import type { RunChange } from "../../machines/workflow/changes.js";
import type { RunRecord, StepRecord, StoredRun } from "../../machines/workflow/records.js";
import type { Journal, Write } from "../store/store.js";
import { workflowWrites } from "../store/workflows.js";
import type { Scope } from "../supervisor/scope.js";
import type { WorkflowServices } from "./services.js";

/** One run as it will be stored, and its ordered path to the disk. */
export class RunJournal {
  #run: RunRecord;
  readonly #steps: Map<number, StepRecord>;

  constructor(
    private readonly scope: Scope,
    private readonly services: WorkflowServices,
    private readonly journal: Journal,
    { run, steps }: StoredRun,
  ) {
    this.#run = run;
    this.#steps = new Map(steps.map((step) => [step.serial, step]));
  }

  get run(): RunRecord {
    return this.#run;
  }

  /** By serial, the abandoned included. */
  get steps(): ReadonlyMap<number, StepRecord> {
    return this.#steps;
  }

  /** The steps whose results the chart still wants. */
  get open(): StepRecord[] {
    return [...this.#steps.values()].filter(({ isAbandoned }) => !isAbandoned);
  }

  /** Takes effect here at once, and resolves when it and every earlier change are on disk. `first` goes before it. */
  async commit({ run: change, put = [], drop = [], entry: news }: RunChange, ...first: Write[]): Promise<void> {
    const at = this.scope.clock.now();
    const { id, seq, endedAt } = this.#run;
    for (const step of drop) this.#steps.delete(step.serial);
    for (const step of put) this.#steps.set(step.serial, step);
    this.#run = { ...this.#run, ...change, ...(news && { seq: seq + 1, updatedAt: at }) };
    this.#run.isWorking = this.#run.state === "running" && this.open.some(({ kind }) => kind !== "question");
    const { state, value, error } = this.#run;
    const entry = news && { seq: seq + 1, at, state, value, error, ...this.services.secrets.maskAll(news) };
    await this.journal.write(
      ...first,
      ...(change || news ? [workflowWrites.update(this.#run)] : []),
      ...(endedAt === this.#run.endedAt ? [] : [workflowWrites.setEnd(this.#run)]),
      ...drop.map((step) => workflowWrites.dropStep(id, step)),
      ...put.map((step) => workflowWrites.putStep(id, step)),
      ...(entry ? workflowWrites.addEntry(id, entry) : []),
    );
    if (entry) this.services.entries.publish(id, entry);
  }

  /** Changes a step, unless it is gone. */
  note({ serial }: StepRecord, change: Partial<StepRecord>): Promise<void> {
    const step = this.#steps.get(serial);
    return this.commit({ put: step ? [{ ...step, ...change }] : [] });
  }
}

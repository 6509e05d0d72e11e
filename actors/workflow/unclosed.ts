import { hasEnded } from "../../machines/workflow/records.js";
import { workflowReads, workflowWrites } from "../store/workflows.js";
import type { Scope } from "../supervisor/scope.js";
import type { WorkflowsDependencies } from "./services.js";

const NEXT_TRY = 10_000;

/** Sessions that could not be closed with their run or their step, because their node was down. */
export class UnclosedSessions {
  #timer: unknown;

  constructor(
    private readonly scope: Scope,
    private readonly dependencies: WorkflowsDependencies,
  ) {}

  /** Resolves once it is stored that the session is still to be closed. */
  async add(run: string, sessionId: string): Promise<void> {
    await this.dependencies.store.commit(workflowWrites.addUnclosed(run, sessionId));
    this.#tryLater();
  }

  /** Tries each of them, and goes on trying for as long as one is left. */
  async closeAll(): Promise<void> {
    const { store } = this.dependencies;
    for (const { run, sessionId } of await store.read(workflowReads.unclosed())) {
      const isDone = await this.#close(run, sessionId).then(
        () => true,
        () => false,
      );
      if (isDone) await store.commit(workflowWrites.dropUnclosed(sessionId));
      else this.#tryLater();
    }
  }

  async #close(id: string, sessionId: string) {
    const { store, sessions } = this.dependencies;
    const run = (await store.read(workflowReads.run(id)))?.run;
    const isNamed = run?.sessions.some((session) => session.id === sessionId);
    // A retry goes on with it.
    if (run && isNamed && !hasEnded(run) && !run.ending) return;
    const session = (await sessions.get(sessionId))?.as({ kind: "workflow", run: id });
    await session?.command({ type: "close", leavesWorktree: isNamed && run?.ending === "failed" });
  }

  #tryLater() {
    this.#timer ??= this.scope.clock.setTimeout(() => {
      this.#timer = undefined;
      this.closeAll().catch(() => this.#tryLater());
    }, NEXT_TRY);
  }
}

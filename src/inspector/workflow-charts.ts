import { once } from "node:events";
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import { type ChartState, statesOf } from "../../actors/observe/chart.js";
import { Sequences } from "../../actors/sequence.js";
import type { Scope } from "../../actors/supervisor/scope.js";
import { HoldfastError, messageOf } from "../../machines/errors.js";

const MOST_STATES = 1000;
const LONGEST_LAYOUT = 60_000;

/** Draws users' charts, each in a thread that then ends, so that a layout holds up no turn and keeps no memory. */
export class WorkflowCharts {
  /** By workflow: its latest shape as JSON, and the drawing of that. */
  readonly #drawn = new Map<string, { shape: string; drawing: Promise<string> }>();
  readonly #layouts = new Sequences();

  constructor(private readonly scope: Scope) {}

  /** The page's `Chart`, as JSON. A chart that could not be drawn is tried again only once it has changed. */
  of(workflow: string, root: ChartState): Promise<string> {
    const shape = JSON.stringify(root);
    const known = this.#drawn.get(workflow);
    if (known?.shape === shape) return known.drawing;
    const drawing = this.#layouts.run("layout", () => this.#draw(root));
    this.#drawn.set(workflow, { shape, drawing });
    return drawing;
  }

  async #draw(root: ChartState): Promise<string> {
    const refusal = (cause: string) => new HoldfastError("invalid_argument", `The chart cannot be drawn: ${cause}`);
    if (statesOf(root).length > MOST_STATES) throw refusal(`it has more than ${MOST_STATES} states.`);
    const file = createRequire(import.meta.url).resolve("#dist/src/inspector/drawing-worker.js");
    const worker = new Worker(file, {
      workerData: root,
      execArgv: [],
      resourceLimits: { maxOldGenerationSizeMb: 512 },
    });
    const overdue = AbortSignal.timeout(LONGEST_LAYOUT);
    try {
      const [drawing] = await once(worker, "message", { signal: AbortSignal.any([overdue, this.scope.signal]) });
      return drawing;
    } catch (error) {
      throw refusal(overdue.aborted ? "its layout takes more than a minute." : messageOf(error));
    } finally {
      await worker.terminate();
    }
  }
}

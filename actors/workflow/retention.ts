import { sweep } from "../store/sweeper.js";
import { workflowReads, workflowWrites } from "../store/workflows.js";

/** Clears away ended runs. Their sessions age by themselves. */
export const sweepWorkflows = sweep(({ before }) => workflowReads.expired(before), workflowWrites.forget);

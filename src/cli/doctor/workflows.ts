import { withWorkflowFiles } from "../../config/workflow-files.js";
import type { Check } from "./check.js";

/** A file that cannot be loaded keeps the daemon from starting. */
export const checkWorkflows: Check = async ({ options }) => {
  const names = Object.keys((await withWorkflowFiles(options)).workflows);
  return names.length > 0 ? [{ subject: "workflows", ok: true, message: names.join(", ") }] : [];
};

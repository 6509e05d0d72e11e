import type { SandboxOption } from "./sandbox.js";

// Apart from the schema, which the command line does not load.
export const describeSandbox = ({ write = [], hide = [] }: Exclude<SandboxOption, boolean>) =>
  ["on", write.length > 0 && `also writes ${write.join(", ")}`, hide.length > 0 && `also hides ${hide.join(", ")}`]
    .filter(Boolean)
    .join("; ");

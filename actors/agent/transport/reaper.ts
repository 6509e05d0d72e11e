import { ProcessTree } from "./process-tree.js";

// A holder runs this when no host has come for its agent.
const [, , marker] = process.argv;
if (marker) await new ProcessTree((row) => row.marker() === marker).end();

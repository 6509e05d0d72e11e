import type { StateValue } from "xstate";

/** The innermost active states, as in `work.running.prompting`. */
export const leavesOf = (value: StateValue = {}): string[] =>
  typeof value === "string"
    ? [value]
    : Object.entries(value).flatMap(([key, inner]) => {
        const leaves = leavesOf(inner);
        return leaves.length > 0 ? leaves.map((leaf) => `${key}.${leaf}`) : [key];
      });

/** `a.b, c` for a nested state and one beside it. */
export const describeValue = (value: StateValue): string => leavesOf(value).join(", ");

import { z } from "zod";

const MOST_PATHS = 100;

const Path = z
  .string()
  .regex(/^[^\0]{1,4096}$/, "expected a path")
  .refine((path) => !/[*?]|^~[^/]|^\$/.test(path), "expected a plain path, without patterns or variables");
const Paths = z.array(Path).max(MOST_PATHS).optional();

/** A path is absolute, begins with `~`, or is relative to the session's directory. */
export const SandboxOption = z.union(
  [z.boolean(), z.strictObject({ write: Paths, hide: Paths })],
  "expected true, false or { write, hide } with lists of paths",
);
export type SandboxOption = z.output<typeof SandboxOption>;

/** What a sandbox that is on may write, and may not see, beyond the usual. */
export interface Sandbox {
  write: string[];
  hide: string[];
}

const union = (...lists: string[][]) => [...new Set(lists.flat())];

/** `true` keeps the rules of the layer below, `write` replaces its list, and `hide` adds to its list. */
function over(below: Sandbox | undefined, option: SandboxOption | undefined): Sandbox | undefined {
  if (!option) return option === false ? undefined : below;
  const { write = below?.write ?? [], hide = [] } = option === true ? {} : option;
  return { write, hide: union(below?.hide ?? [], hide) };
}

/** Two options as one, which leaves to the agent's option whatever neither of them sets. */
export function mergedOption(below: SandboxOption | undefined, option: SandboxOption | undefined) {
  if (!option || typeof below !== "object") return option ?? below;
  const own = option === true ? {} : option;
  return { ...below, ...own, hide: union(below.hide ?? [], own.hide ?? []) };
}

/** As much of `wanted` as `ceiling` allows. Without `wanted`, that is the ceiling itself. */
export function atMost(ceiling: Sandbox | undefined, wanted: Sandbox | undefined): Sandbox | undefined {
  if (!ceiling || !wanted) return ceiling ?? wanted;
  // Only the same path counts: one below it could be a link, or a place that is hidden until it is named.
  return { write: wanted.write.filter((path) => ceiling.write.includes(path)), hide: union(ceiling.hide, wanted.hide) };
}

/** The agent's option, under that of a declaration or a schedule, under the session's own. The middle one is a ceiling. */
export function sandboxOf(agent?: SandboxOption, given?: SandboxOption, own?: SandboxOption): Sandbox | undefined {
  const above = over(over(undefined, agent), given);
  return atMost(given ? above : undefined, over(above, own));
}

/** Says what `wanted` lets out and `own` does not, if anything. It completes "which would have …". */
export function sandboxExcess(wanted: Sandbox | undefined, own: Sandbox | undefined): string | undefined {
  if (!own) return undefined;
  if (!wanted) return "no sandbox, and the agent has one";
  const written = wanted.write.find((path) => !own.write.includes(path));
  if (written) return `${written} in sandbox.write, and the agent does not`;
  const shown = own.hide.find((path) => !wanted.hide.includes(path));
  return shown && `a view of ${shown}, which is hidden from the agent`;
}

import { isDeepStrictEqual } from "node:util";
import { canonical, existingDirectory } from "../../actors/paths.js";
import { HoldfastError } from "../../machines/errors.js";
import { SecretReference } from "../../machines/values.js";
import type { Options } from "./options.js";

/** Refuses valid options that a running system could not take up. */
export function assertApplicable(next: Options, current: Options, stateDir: string) {
  if (next.stateDir !== undefined && canonical(next.stateDir) !== stateDir) {
    throw new HoldfastError(
      "invalid_options",
      "stateDir cannot change while Holdfast runs. Close it, and start another.",
    );
  }
  if (!isDeepStrictEqual(next.store, current.store)) {
    throw new HoldfastError("invalid_options", "store cannot change while Holdfast runs. Restart it.");
  }
  // In a cluster, a directory may be on another node.
  for (const [name, { cwd }] of Object.entries(next.store.url ? {} : next.sessions)) {
    if (current.sessions[name]?.cwd !== cwd) existingDirectory(cwd, `sessions.${name}.cwd`, "invalid_options");
  }
  const known = new Set(secretReferences(current).map(([, name]) => name));
  for (const [field, name] of secretReferences(next)) {
    if (known.has(name) || process.env[name]) continue;
    throw new HoldfastError(
      "invalid_options",
      `${field} reads the environment variable ${name}, which this process does not have.`,
    );
  }
}

/** Every `{ env: "NAME" }` in the options, with its field. A host's own objects are not looked into. */
function secretReferences(value: unknown, field = ""): [field: string, name: string][] {
  if (typeof value !== "object" || value === null) return [];
  const reference = SecretReference.safeParse(value);
  if (reference.success) return [[field, reference.data.env]];
  const parts = Object.entries(value).filter(([key]) => !["logger", "adapter", "machine"].includes(key));
  return parts.flatMap(([key, part]) => secretReferences(part, field ? `${field}.${key}` : key));
}

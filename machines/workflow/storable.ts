import { toDotPath } from "zod/v4/core";
import { RunFault } from "./records.js";

/** In characters of JSON, for a context, an input or an output. */
const LARGEST = 25_000_000;
const DEEPEST = 500;

/** What a value is, if JSON would not bring it back. */
function lostKind(value: unknown): string | undefined {
  if (typeof value === "number") return Number.isFinite(value) ? undefined : String(value);
  if (value === null || typeof value === "string" || typeof value === "boolean") return undefined;
  if (typeof value !== "object") return value === undefined ? "undefined" : `a ${typeof value}`;
  const prototype = Object.getPrototypeOf(value);
  // A plain object may come from another realm.
  if (Array.isArray(value) || prototype === null || Object.getPrototypeOf(prototype) === null) return undefined;
  if ("sessionId" in value && "send" in value) return "an actor. Start it with spawnChild, and keep its id";
  return value instanceof Error ? "an Error. Keep its message" : `a ${value.constructor?.name || "class instance"}`;
}

function findLoss(value: unknown, path: PropertyKey[], within: Set<unknown>): string | undefined {
  const kind = within.has(value) ? "part of itself" : path.length > DEEPEST ? "nested too deeply" : lostKind(value);
  if (kind || typeof value !== "object" || value === null) return kind;
  within.add(value);
  for (const [key, part] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    // A field that is undefined reads the same when it is missing.
    if (part === undefined && typeof key === "string") continue;
    path.push(key);
    const loss = findLoss(part, path, within);
    if (loss) return loss;
    path.pop();
  }
  within.delete(value);
  return undefined;
}

/** The JSON of a value that comes back from it unchanged. Any other is refused, with the path of its first fault. */
export function toStored(value: unknown, subject: string): string | undefined {
  if (value === undefined) return undefined;
  const path: PropertyKey[] = [];
  const loss = findLoss(value, path, new Set());
  if (loss) {
    const place = path.length > 0 ? `its ${toDotPath(path.slice(0, 20))}` : "it";
    throw new RunFault("not_durable", `${subject} can hold only JSON, and ${place} is ${loss}.`);
  }
  const text = JSON.stringify(value);
  if (text.length <= LARGEST) return text;
  throw new RunFault("limit", `${subject} is larger than ${LARGEST / 1e6} MB. Keep large results in files.`);
}

export const fromStored = (text: string | undefined): unknown => (text === undefined ? undefined : JSON.parse(text));

/** A copy, as it would come back from the store. */
export const storedCopy = <Value>(value: Value, subject: string) => fromStored(toStored(value, subject)) as Value;

/** A copy, or nothing if the value cannot be stored. */
export function copyIfStorable<Value>(value: Value): Value | undefined {
  try {
    return storedCopy(value, "");
  } catch {
    return undefined;
  }
}

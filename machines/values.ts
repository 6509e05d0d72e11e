import parseDuration from "parse-duration";
import { z } from "zod";
import { toDotPath } from "zod/v4/core";
import { type ErrorCode, HoldfastError } from "./errors.js";

const DURATION_HINT = 'expected a duration such as "5s", "10m" or "1h30m"';
const DURATION_TEXT =
  /^(\s*\d+(\.\d+)?\s*(ms|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?|mo|months?|y|yrs?|years?))+\s*$/i;
const DAY = 86_400_000;

/** Why a duration could be misread, if it could. `isLong` is for an option that usually counts days or more. */
function doubtAbout(value: number | string, isLong: boolean): string | undefined {
  if (typeof value === "number") {
    const fix = `Give its unit, such as "${value} days"`;
    return isLong && value > 0 && value < DAY ? `${value} would be milliseconds. ${fix}` : undefined;
  }
  const [, count, letter] = /([\d.]+)\s*(m)(?![a-z])/i.exec(value) ?? [];
  const isTimeOfClock = /\d\s*[hs]/i.test(value);
  if (!count || isTimeOfClock || !(letter === "M" || isLong || /\d\s*y/i.test(value))) return undefined;
  const plural = count === "1" ? "" : "s";
  return `"${count}${letter}" could be minutes or months. Write "${count} minute${plural}" or "${count} month${plural}"`;
}

const durationSchema = (isLong: boolean) =>
  z.union([z.number(), z.string()], DURATION_HINT).transform((value, check) => {
    const ms = typeof value === "number" ? value : DURATION_TEXT.test(value) ? parseDuration(value) : null;
    const message = ms === null || ms < 0 ? DURATION_HINT : doubtAbout(value, isLong);
    if (ms !== null && !message) return ms;
    check.addIssue({ code: "custom", message });
    return z.NEVER;
  });

/** Milliseconds. Text needs its unit: "5" could mean seconds as well. */
export const Duration = durationSchema(false);

const ABOVE_ZERO = "expected a duration above zero";

/** For how long data is kept, where reading `90` as milliseconds or "6m" as minutes would delete it. */
export const LongDuration = durationSchema(true).refine((ms) => ms > 0, ABOVE_ZERO);

export const PositiveDuration = Duration.refine((ms) => ms > 0, ABOVE_ZERO);

const MEMORY_TEXT = /^\s*(\d+(?:\.\d+)?)\s*([kmgt])(i?b?)\s*$/i;
const MEMORY_HINT = 'expected an amount of at least 1 MB, with its unit, such as "2GB" or "512MB"';

/** Bytes. "2GB" is decimal. "2GiB" is binary, and so is "2G", as for Docker and systemd. */
export const MemorySize = z.union([z.number(), z.string()], MEMORY_HINT).transform((value, check) => {
  const [, count, prefix = "", ending = ""] = MEMORY_TEXT.exec(String(value).toLowerCase()) ?? [];
  const unit = (ending === "b" ? 1000 : 1024) ** ("kmgt".indexOf(prefix) + 1);
  const bytes = typeof value === "number" ? value : Number(count) * unit;
  if (bytes >= 1_000_000) return Math.round(bytes);
  check.addIssue({ code: "custom", message: MEMORY_HINT });
  return z.NEVER;
});

export const SecretReference = z.strictObject({ env: z.string().min(1) });
export const Secret = z.union([z.string(), SecretReference], 'expected a string or { env = "NAME" }');
export type Secret = z.output<typeof Secret>;

export const Name = z
  .string()
  .regex(
    /^[\p{L}\p{N}][\p{L}\p{M}\p{N}._-]{0,127}$/u,
    'expected up to 128 letters, digits, ".", "_" or "-", starting with a letter or digit',
  )
  .normalize();

/** Validates input from a user. The error names each wrong field. */
export function parse<Schema extends z.ZodType>(
  schema: Schema,
  input: unknown,
  subject: string,
  code: ErrorCode = "invalid_argument",
): z.output<Schema> {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  throw new HoldfastError(code, `Invalid ${subject}: ${result.error.issues.map(describeIssue).join("; ")}`);
}

function describeIssue(issue: z.core.$ZodIssue): string {
  const cause = issue.code === "invalid_key" ? (issue.issues[0] ?? issue) : issue;
  const message = cause.message.replace(/^Invalid (input|option): /, "");
  return issue.path.length > 0 ? `${toDotPath(issue.path)}: ${message}` : message;
}

const UNITS = [
  ["d", DAY],
  ["h", 3_600_000],
  ["m", 60_000],
  ["s", 1000],
] as const;

/** The two largest units: "1h 5m", "30s", "250ms". */
export function formatDuration(ms: number): string {
  if (Math.round(ms) < 1000) return `${Math.max(0, Math.round(ms))}ms`;
  const whole = Math.round(ms / 1000) * 1000;
  const largest = UNITS.findIndex(([, size]) => whole >= size);
  return UNITS.slice(largest, largest + 2)
    .map(([unit, size], index, [first]) => [Math.floor((index && first ? whole % first[1] : whole) / size), unit])
    .filter(([count]) => count)
    .map((part) => part.join(""))
    .join(" ");
}

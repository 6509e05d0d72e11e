/** Durations that are rarely below a second, by their place in the file. */
const LONG = [
  /^timeouts\.(?!cancelGrace$|drain$)\w+$/,
  /^pool\.retireAfter$/,
  /^store\.lease$/,
  /^notify\.after$/,
  /^schedules\..+\.(every|grace|deadline|slowDown|hookTimeout)$/,
  /^workflows\..+\.deadline$/,
  /^(supervision|reconnect|platforms\..+\.backoff)\.stable$/,
];
/** Durations that often are. */
const SHORT = [
  /^timeouts\.(cancelGrace|drain)$/,
  /^platforms\..+\.pace$/,
  /^(supervision|reconnect|platforms\..+\.backoff)\.(initial|max)$/,
];

const looksLikeSeconds = (field: string, count: number) =>
  count > 0 &&
  (LONG.some((place) => place.test(field))
    ? count % 1000 !== 0
    : count < 100 && SHORT.some((place) => place.test(field)));

/**
 * A bare number counts milliseconds, as programs expect. Whoever types `turn = 3600` into a file means seconds.
 * Returns a sentence for each such number.
 */
export function doubtfulNumbers(value: unknown, field = ""): string[] {
  if (typeof value === "number" && looksLikeSeconds(field, value))
    return [`${field}: ${value} would be milliseconds. Give its unit, such as "${value}s" or "${value}ms"`];
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, part]) => doubtfulNumbers(part, field ? `${field}.${key}` : key));
}

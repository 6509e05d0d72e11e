/** A timer holds no more. */
const LONGEST = 2 ** 31 - 1;

/** Calls back once the duration of a `--timeout` flag has passed. The timer keeps no process alive. */
export async function onTimeout(text: string | undefined, callback: () => void): Promise<void> {
  if (text === undefined) return;
  const { PositiveDuration, parse } = await import("../../machines/values.js");
  const limit = PositiveDuration.refine((ms) => ms <= LONGEST, "expected at most 24 days");
  setTimeout(callback, parse(limit, text, "--timeout")).unref();
}

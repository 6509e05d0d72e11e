/** With `FULL=1`, as in CI, long runs are played whole. Otherwise each plays a fixed part. */
export const isFull = Boolean(process.env.FULL);

/** How many histories to generate from a seed. `RUNS` overrides both. */
export const runs = ({ sample, full }: { sample: number; full: number }) =>
  Number(process.env.RUNS ?? (isFull ? full : sample));

/** The step through a list of cases. It is odd, so that a sample meets both sides of a commit. */
export const STRIDE = isFull ? 1 : 5;

/** Callers that share a list take different parts of it, by their `offset`. */
export const sampleOf = <Case>(cases: Case[], offset = 0) =>
  cases.filter((_, index) => (index + offset) % STRIDE === 0);

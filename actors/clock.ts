export interface Clock {
  /** Wall time, in milliseconds since the epoch. */
  now(): number;
  /** Counts only time that the host is awake, and takes any length. */
  setTimeout(callback: () => void, ms: number): unknown;
  clearTimeout(timer: unknown): void;
  /** Calls back when wall time has jumped: the host slept, or its clock was set. Returns the way to stop. */
  onWake(callback: (gap: number) => void): () => void;
}

const PULSE = 10_000;
/** A pulse that is this late means sleep rather than a busy event loop. */
const GAP = 15_000;
const LONGEST_NATIVE_TIMER = 2 ** 31 - 1;

/** The real clock. It takes the time that the host slept out of every pending timer. */
export function createSystemClock(): Clock & { stop(): void } {
  const listeners = new Set<(gap: number) => void>();
  let lastSeen = Date.now();
  let skipped = 0;

  function awakeTime() {
    const now = Date.now();
    const gap = now - lastSeen;
    lastSeen = now;
    if (gap < 0 || gap > PULSE + GAP) {
      skipped += gap;
      // Callers are in the middle of a transition.
      if (Math.abs(gap) > GAP) queueMicrotask(() => wake(gap));
    }
    return now - skipped;
  }

  function wake(gap: number) {
    for (const listener of [...listeners]) listener(gap);
  }

  const pulse = setInterval(awakeTime, PULSE).unref();

  return {
    now: () => Date.now(),
    setTimeout(callback, ms) {
      const due = awakeTime() + ms;
      const timer = { native: setTimeout(ring, Math.min(ms, LONGEST_NATIVE_TIMER)) };
      function ring() {
        const left = due - awakeTime();
        if (left > 1) timer.native = setTimeout(ring, Math.min(left, LONGEST_NATIVE_TIMER));
        else callback();
      }
      return timer;
    },
    clearTimeout: (timer) => clearTimeout((timer as { native: NodeJS.Timeout } | undefined)?.native),
    onWake(callback) {
      listeners.add(callback);
      return () => listeners.delete(callback);
    },
    stop: () => clearInterval(pulse),
  };
}

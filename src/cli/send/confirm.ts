import { createInterface } from "node:readline";

/** Lines that come this soon were typed before the question could be read, as for the one before it. */
const TYPED_AHEAD = 600;

/** Asks at the terminal. Resolves with nothing if `settled` aborts first; the end of input refuses. */
export function confirm(question: string, settled: AbortSignal): Promise<boolean | undefined> {
  // The terminal keeps its own line editing, so Ctrl+C stays a signal.
  const lines = createInterface({ input: process.stdin, terminal: false, signal: settled });
  const listening = setTimeout(() => {
    process.stderr.write(question);
    lines.once("line", (line) => {
      answer = /^\s*y(es)?\s*$/i.test(line);
      lines.close();
    });
  }, TYPED_AHEAD);
  let answer: boolean | undefined;
  return new Promise((resolve) => {
    lines.once("close", () => {
      clearTimeout(listening);
      if (answer === undefined) process.stderr.write("\n");
      resolve(settled.aborted ? undefined : (answer ?? false));
    });
  });
}

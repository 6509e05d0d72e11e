import { createInterface } from "node:readline";

/** Lines that come this soon were typed before the question could be read, as for the one before it. */
const TYPED_AHEAD = 600;

/** Asks at the terminal. Resolves with nothing if `settled` aborts first, or the input ends. */
export function readLine(prompt: string, settled: AbortSignal, { secret = false } = {}): Promise<string | undefined> {
  // The terminal keeps its own line editing, so Ctrl+C stays a signal. Only a secret is read raw, which shows nothing.
  const lines = createInterface({ input: process.stdin, terminal: secret, signal: settled });
  lines.on("SIGINT", () => process.kill(process.pid, "SIGINT"));
  const listening = setTimeout(() => {
    process.stderr.write(prompt);
    lines.once("line", (line) => {
      answer = line;
      lines.close();
    });
  }, TYPED_AHEAD);
  let answer: string | undefined;
  return new Promise((resolve) => {
    lines.once("close", () => {
      clearTimeout(listening);
      if (answer === undefined || secret) process.stderr.write("\n");
      resolve(answer);
    });
  });
}

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import xterm from "@xterm/headless";

export const KEYS = {
  enter: "\r",
  escape: "\x1b[27u",
  tab: "\t",
  up: "\x1b[A",
  down: "\x1b[B",
  left: "\x1b[D",
  end: "\x1b[F",
  pageUp: "\x1b[5~",
  altUp: "\x1b[1;3A",
  wheelUp: "\x1b[<64;1;1M",
  ctrl: (letter: string) => String.fromCharCode(letter.charCodeAt(0) - 96),
  paste: (text: string) => `\x1b[200~${text}\x1b[201~`,
};

const quoted = (words: string[]) => words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");

/** Runs a command on a real pseudo-terminal, whose output goes to a terminal emulator. Linux only. */
export function openTerminal(command: string[], { cwd, env, columns = 80, rows = 24 }) {
  const folder = mkdtempSync(join(tmpdir(), "holdfast-pty-"));
  const noted = (name: string) => readFileSync(join(folder, name), "utf8").trim();
  const shell = [
    `stty cols ${columns} rows ${rows}; tty >${folder}/tty; stty -g >${folder}/before; echo 'the shell was here'`,
    `sh -c 'echo $$ >${folder}/pid; exec "$@"' sh ${quoted(command)}`,
    `code=$?; stty -g >${folder}/after; exit $code`,
  ].join("; ");
  const child = spawn("script", ["--quiet", "--return", "--command", shell, "/dev/null"], {
    cwd,
    env: { TERM: "xterm-256color", ...env, SHELL: "/bin/sh" },
  });
  const emulator = new xterm.Terminal({ cols: columns, rows, allowProposedApi: true });
  const seen = { output: "", bells: 0, title: "" };
  emulator.onBell(() => seen.bells++);
  emulator.onTitleChange((title) => (seen.title = title));
  child.stdin.on("error", () => {});
  child.stdout.setEncoding("utf8").on("data", (text) => {
    seen.output += text;
    emulator.write(text);
  });
  const ended = once(child, "close");

  function text(): string {
    const { active } = emulator.buffer;
    const line = (row: number) =>
      active
        .getLine(active.viewportY + row)
        ?.translateToString(true)
        .trimEnd();
    return Array.from({ length: emulator.rows }, (_, row) => line(row)).join("\n");
  }

  return {
    emulator,
    seen,
    text,
    pid: () => Number(noted("pid")),
    type: (...keys: string[]) => void child.stdin.write(keys.join("")),
    resize(columns: number, rows: number) {
      emulator.resize(columns, rows);
      execFileSync("stty", ["-F", noted("tty"), "cols", `${columns}`, "rows", `${rows}`]);
    },
    /** Resolves once the screen has this, and rejects with the screen if it does not come. */
    shows(wanted: string | RegExp | ((screen: string) => boolean), patience = 30_000): Promise<void> {
      const matches = (screen: string) =>
        typeof wanted === "function"
          ? wanted(screen)
          : typeof wanted === "string"
            ? screen.includes(wanted)
            : wanted.test(screen);
      return new Promise((resolve, reject) => {
        const timer = setTimeout(() => reject(new Error(`The screen lacks ${wanted}:\n${text()}`)), patience);
        const listener = emulator.onWriteParsed(check);
        function check() {
          // Half of a frame is nothing that a person sees.
          if (emulator.modes.synchronizedOutputMode || !matches(text())) return;
          clearTimeout(timer);
          listener.dispose();
          resolve();
        }
        check();
      });
    },
    /** The exit code, and whether the terminal is as the shell left it. */
    async done() {
      const [code] = await ended;
      await new Promise<void>((resolve) => emulator.write("", resolve));
      const { bracketedPasteMode, mouseTrackingMode } = emulator.modes;
      const isCursorShown = seen.output.lastIndexOf("\x1b[?25h") >= seen.output.lastIndexOf("\x1b[?25l");
      const hasOldModes = noted("before") === noted("after") && !bracketedPasteMode && mouseTrackingMode === "none";
      return { code, isRestored: hasOldModes && isCursorShown && text().startsWith("the shell was here") };
    },
    /** Hangs up. */
    async close() {
      child.kill("SIGKILL");
      await ended;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

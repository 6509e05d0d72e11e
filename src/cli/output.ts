import { once } from "node:events";

/** Control characters other than tab and line feed, and the marks that reorder text. */
const ACTIVE = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;
const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Text that cannot move the cursor, retitle the window or hide part of itself. */
export const inert = (text: string) => text.replace(/\r(?=\n|$)/g, "").replace(ACTIVE, escaped);

/** The same on a single line, whole: for what a person is asked to approve. */
export const inertLine = (text: string) => text.replace(ACTIVE, escaped).replaceAll("\n", "\\n");

export const clip = (text: string, width: number) => (text.length > width ? `${text.slice(0, width - 1)}…` : text);

/** Writes to standard output: exactly into a pipe or file, inertly on a terminal. Resolves when more can be taken. */
export async function write(text: string): Promise<void> {
  if (!process.stdout.write(process.stdout.isTTY ? inert(text) : text)) await once(process.stdout, "drain");
}

/** Whether a person is there, at a terminal that can show a whole screen. */
export const isAtTerminal = () => process.stdin.isTTY && process.stdout.isTTY && process.env.TERM !== "dumb";

/** Tells the person something, on standard error. */
export const note = (text: string) => void process.stderr.write(`${inert(text)}\n`);

export interface JsonFlag {
  json?: boolean;
}

export const JSON_FLAG = ["--json", "print JSON"] as const;

/** Prints `data` under `--json`, else its description. */
export async function print<Data>(flags: JsonFlag, data: Data, describe: (data: Data) => string): Promise<void> {
  const text = flags.json ? JSON.stringify(data) : describe(data);
  if (text) await write(`${text}\n`);
}

/** Prints a paged listing as it arrives. Under `--json` it is one array. */
export async function printPages<Item>(
  flags: JsonFlag,
  pages: AsyncIterable<Item[]> | Iterable<Item[]>,
  describe: (page: Item[], first: boolean) => string,
  whenEmpty: string,
): Promise<void> {
  let first = true;
  for await (const page of pages) {
    if (page.length === 0) continue;
    await write(flags.json ? `${first ? "[" : ","}${JSON.stringify(page).slice(1, -1)}` : `${describe(page, first)}\n`);
    first = false;
  }
  if (flags.json) await write(first ? "[]\n" : "]\n");
  else if (first) note(whenEmpty);
}

/** Aligns rows in columns. */
export function table(rows: readonly (readonly (string | number | undefined)[])[]): string {
  const cells = rows.map((row) => row.map((cell) => inertLine(String(cell ?? "-"))));
  const widths: number[] = [];
  for (const row of cells) for (const [at, cell] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, cell.length);
  const line = (row: string[]) => row.map((cell, at) => cell.padEnd(widths[at] ?? 0)).join("  ");
  return cells.map((row) => line(row).trimEnd()).join("\n");
}

/** The local time, to the second. */
export function localTime(at: number): string {
  const shifted = new Date(at - new Date(at).getTimezoneOffset() * 60_000);
  return shifted.toISOString().slice(0, 19).replace("T", " ");
}

/** In its largest unit. */
export function duration(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m`;
  return seconds < 86_400 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86_400)}d`;
}

/** One word of a command that the person may paste into a shell. */
export const shellWord = (word: string) =>
  /^[\p{L}\p{N}_./:@-]+$/u.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { z } from "zod";

/** A host adopts only what was written in its own format. Raise it when a file here, or a note, changes its meaning. */
const FORMAT = 1;
const PRIVATE = { mode: 0o600 };
export const SYSTEM_PATH = `/usr/bin:/bin:${process.env.PATH}`;
const NOTE = ".note";
/** In characters: how much of its earlier versions a note's file may hold. */
const MOST_OUTDATED = 64_000;
const OFFSET_DIGITS = 16;
const IN_LINE = "+";
/** With less than this free, an agent's write may have failed. */
const LEAST_ROOM = 65_536;

const Identity = z.object({
  format: z.literal(FORMAT),
  marker: z.string(),
  pid: z.int().positive(),
  /** The process table's. */
  identity: z.string(),
});
export type Identity = z.output<typeof Identity>;

/** In bytes: the most output that is kept for a replay, that waits to be read, or that gathers without a host. */
export const MOST_OUTPUT = 1_000_000_000;

/** A file, unlike a pipe, does not make its writer wait. */
export class Overrun extends Error {
  constructor() {
    super(`wrote ${MOST_OUTPUT / 1_000_000} MB more than could be read`);
  }
}

export class DiskFull extends Error {
  constructor() {
    super("cannot write its output, because the state directory's disk is full");
  }
}

const asLine = (value: unknown) => `${JSON.stringify(value)}\n`;

function readLatestVersion(file: string): unknown[] {
  const texts = fs.readFileSync(file, "utf8").split("\n");
  const unfinished = texts.pop() ?? "";
  // A version that a kill has cut short had no effect yet. It must not run into the next line.
  if (unfinished.startsWith("[")) fs.truncateSync(file, Buffer.byteLength(texts.join("\n")) + 1);
  else if (unfinished) texts.push(unfinished);
  const latest = texts.findLastIndex((text) => text.startsWith("["));
  return texts.slice(Math.max(0, latest)).flatMap((text) => JSON.parse(text));
}

/**
 * The files of one agent process: `input` (a FIFO), `output`, `errors`, `process.json`, `read` and the notes.
 * Nothing is synced, since whatever loses the kernel's copy also ends the agent.
 */
export class AgentDirectory {
  #read: number | undefined;
  /** By note: how much has been added to its file by `writeNote`. Without an entry, the file is replaced next. */
  readonly #added = new Map<string, number>();

  constructor(readonly path: string) {}

  file(name: "input" | "output" | "errors" | "process.json" | "read"): string {
    return join(this.path, name);
  }

  create(): void {
    fs.mkdirSync(this.path, { recursive: true, mode: 0o700 });
    for (const name of ["output", "errors"] as const) fs.writeFileSync(this.file(name), "", PRIVATE);
    fs.writeFileSync(this.file("read"), "0".repeat(OFFSET_DIGITS), PRIVATE);
    execFileSync("mkfifo", ["-m", "600", this.file("input")], { env: { PATH: SYSTEM_PATH }, stdio: "pipe" });
  }

  writeIdentity(identity: Omit<Identity, "format">): void {
    fs.writeFileSync(this.file("process.json"), asLine({ format: FORMAT, ...identity }), PRIVATE);
  }

  readIdentity(): Identity {
    const identity = Identity.safeParse(JSON.parse(fs.readFileSync(this.file("process.json"), "utf8"))).data;
    if (!identity) throw new Error("its files have another format");
    return identity;
  }

  /** No host will adopt the process. This needs no free space. */
  disown(): void {
    fs.rmSync(this.file("process.json"), { force: true });
  }

  writePosition(offset: number): void {
    this.#overwrite(`${offset}`.padStart(OFFSET_DIGITS, "0"), 0);
  }

  /** Whether a line of the input may be only partly written. */
  get isInLine(): boolean {
    return fs.readFileSync(this.file("read"), "utf8").endsWith(IN_LINE);
  }

  writeIsInLine(value: boolean): void {
    this.#overwrite(value ? IN_LINE : " ", OFFSET_DIGITS);
  }

  readPosition(): number {
    return z.int().parse(Number.parseInt(fs.readFileSync(this.file("read"), "utf8"), 10));
  }

  /** A new version is usually appended, as one line with an array. Replacing the file costs as much as a whole turn. */
  writeNote(name: string, lines: readonly unknown[]): void {
    const added = this.#added.get(name) ?? MOST_OUTDATED;
    if (added < MOST_OUTDATED) {
      const version = asLine(lines);
      fs.appendFileSync(this.#note(name), version, PRIVATE);
      this.#added.set(name, added + version.length);
      return;
    }
    const draft = join(this.path, "draft");
    fs.writeFileSync(draft, lines.map(asLine).join(""), PRIVATE);
    fs.renameSync(draft, this.#note(name));
    this.#added.set(name, 0);
  }

  eraseAtNextWrite(name: string): void {
    this.#added.delete(name);
  }

  appendToNote(name: string, line: unknown): void {
    fs.appendFileSync(this.#note(name), asLine(line), PRIVATE);
  }

  removeNote(name: string): void {
    fs.rmSync(this.#note(name), { force: true });
    this.#added.delete(name);
  }

  readNotes(): Map<string, unknown[]> {
    const files = fs.readdirSync(this.path).filter((file) => file.endsWith(NOTE));
    const nameOf = (file: string) => decodeURIComponent(file.slice(0, -NOTE.length));
    return new Map(files.map((file) => [nameOf(file), readLatestVersion(join(this.path, file))]));
  }

  /** Throws `DiskFull`. */
  assertRoom(): void {
    const { bavail, bsize, blocks } = fs.statfsSync(this.path);
    if (blocks > 0 && bavail * bsize < LEAST_ROOM) throw new DiskFull();
  }

  close(): void {
    if (this.#read !== undefined) fs.closeSync(this.#read);
    this.#read = undefined;
  }

  remove(): void {
    this.close();
    fs.rmSync(this.path, { recursive: true, force: true });
  }

  #overwrite(text: string, at: number) {
    this.#read ??= fs.openSync(this.file("read"), "r+");
    fs.writeSync(this.#read, text, at);
  }

  #note(name: string) {
    return join(this.path, encodeURIComponent(name) + NOTE);
  }
}

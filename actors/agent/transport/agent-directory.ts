import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { z } from "zod";

/** A host adopts only what was written in its own format. Raise it when a file here, or a note, changes its meaning. */
const FORMAT = 1;
const PRIVATE = { mode: 0o600 };
export const SYSTEM_PATH = `/usr/bin:/bin:${process.env.PATH}`;
const NOTE = ".note";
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

/**
 * The files of one agent process: `input` (a FIFO), `output`, `errors`, `process.json`, `read` and the notes.
 * Nothing is synced, since whatever loses the kernel's copy also ends the agent.
 */
export class AgentDirectory {
  #read: number | undefined;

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

  writeNote(name: string, lines: readonly unknown[]): void {
    const draft = join(this.path, "draft");
    fs.writeFileSync(draft, lines.map(asLine).join(""), PRIVATE);
    fs.renameSync(draft, this.#note(name));
  }

  appendToNote(name: string, line: unknown): void {
    fs.appendFileSync(this.#note(name), asLine(line), PRIVATE);
  }

  removeNote(name: string): void {
    fs.rmSync(this.#note(name), { force: true });
  }

  readNotes(): Map<string, unknown[]> {
    const read = (file: string) => fs.readFileSync(join(this.path, file), "utf8").trimEnd().split("\n");
    const files = fs.readdirSync(this.path).filter((file) => file.endsWith(NOTE));
    const nameOf = (file: string) => decodeURIComponent(file.slice(0, -NOTE.length));
    return new Map(files.map((file) => [nameOf(file), read(file).map((line) => JSON.parse(line))]));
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

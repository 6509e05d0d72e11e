import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { closeSync, constants, openSync, readdirSync } from "node:fs";
import { Socket } from "node:net";
import { join } from "node:path";
import { Writable } from "node:stream";
import { setTimeout as pause } from "node:timers/promises";
import { hasUnsentPrompt } from "../../../machines/agent/handover.js";
import { deferred } from "../../deferred.js";
import { attempt } from "../../paths.js";
import { exitOf } from "../../workspace/sandbox.js";
import type { Launch } from "../launch.js";
import { AgentDirectory, DiskFull, MOST_OUTPUT, Overrun } from "./agent-directory.js";
import { GrowingFile } from "./growing-file.js";
import { Holder } from "./holder.js";
import { invocationOf } from "./pipes.js";
import { ExitWatch, readLineage } from "./process-table.js";
import { isEarlier, newMarker, type Ownership, type ProcessTree, treeOf } from "./process-tree.js";
import type { AdoptedTransport, AgentStreams, Recording, ReplayMark, Transport } from "./transport.js";

export interface FileSetting extends Ownership {
  stateDir: string;
  /** How long an agent goes on without a host. */
  patience: number;
}

/** For what no event tells: a full disk, and the end of a process that is not this host's child. */
const CHECK_INTERVAL = 200;
/** How long the last output of a process that is gone may take to read. */
const DRAIN = 1000;
/** POSIX writes this many bytes to a FIFO whole or not at all. */
const ATOMIC_WRITE = 512;

const folderOf = (stateDir: string) => join(stateDir, "agents");

/** A process that reads a FIFO and appends to a file, and so does not notice when its host is replaced. */
abstract class FileTransport implements Transport, Recording {
  abstract readonly pid: number | undefined;
  abstract readonly exit: Transport["exit"];
  abstract readonly tree: ProcessTree;
  readonly recording: Recording = this;
  protected output: GrowingFile | undefined;
  protected errors: GrowingFile | undefined;
  protected input: Socket | undefined;
  protected holder: Holder | undefined;
  protected exitWatch: ExitWatch | undefined;
  /** By note: the offset from which it needs the output. */
  protected readonly needs = new Map<string, number>();
  /** The furthest that any host has read. */
  protected furthest = 0;
  #checks: NodeJS.Timeout | undefined;
  #hasLetGo = false;

  constructor(
    protected readonly directory: AgentDirectory,
    readonly marker: string,
    private readonly setting: FileSetting,
  ) {}

  abstract open(onExit: () => void, signal: AbortSignal): Promise<AgentStreams>;

  get isDying() {
    return this.exitWatch?.isDying ?? false;
  }

  get position() {
    return this.output?.lineEnd ?? 0;
  }

  write(note: string, lines: readonly unknown[], needs?: number) {
    this.#record(() => this.directory.writeNote(note, lines));
    if (needs === undefined) this.needs.delete(note);
    else this.needs.set(note, needs);
  }

  append(note: string, line: unknown) {
    this.#record(() => this.directory.appendToNote(note, line));
  }

  eraseAtNextWrite(note: string) {
    this.directory.eraseAtNextWrite(note);
  }

  remove(note: string) {
    this.#record(() => this.directory.removeNote(note));
    this.needs.delete(note);
  }

  leave() {
    this.holder?.leave();
    this.#letGo();
  }

  async close() {
    if (this.#hasLetGo) return;
    this.#check();
    await Promise.race([
      Promise.all([this.output?.read(), this.errors?.read()]),
      pause(DRAIN, undefined, { ref: false }),
    ]);
    this.holder?.dismiss();
    this.#letGo();
    attempt(() => this.directory.remove());
  }

  /** Throws `ENXIO` unless a process reads the FIFO. */
  protected connect() {
    const { directory, setting } = this;
    const input = openSync(directory.file("input"), constants.O_WRONLY | constants.O_NONBLOCK);
    this.input = new Socket({ fd: input, readable: false }).on("error", () => {});
    const markers = { agentMarker: this.marker, ownMarker: newMarker(setting) };
    this.holder = new Holder({ directory: directory.path, input, patience: setting.patience, ...markers });
    this.input.on("finish", () => {
      this.holder?.dismiss();
      this.input?.destroy();
    });
    this.output = new GrowingFile(directory.file("output"), () => this.#notePosition());
    this.errors = new GrowingFile(directory.file("errors"));
  }

  protected streams(onExit: () => void, hasExited = () => false): AgentStreams {
    const { input, output, errors } = this;
    if (!input || !output || !errors || this.#hasLetGo) throw new Error("its files have been closed");
    const endings = new WeakMap<Buffer, () => void>();
    function writeAnnounced(text: string, ending: () => void) {
      const line = Buffer.from(text);
      endings.set(line, ending);
      lines.write(line);
    }
    const lines = new Writable({
      write: (line, _, done) => this.#writeLine(input, line, endings.get(line), done),
      final: (done) => input.end(done),
    });
    for (const stream of [lines, input, output.stream, errors.stream]) stream.on("error", onExit);
    this.#checks = setInterval(() => (hasExited() ? onExit() : this.#check()), CHECK_INTERVAL);
    return { input: lines, output: output.stream, errors: errors.stream, writeAnnounced };
  }

  #writeLine(input: Socket, line: Buffer, ending: (() => void) | undefined, done: (error?: Error | null) => void) {
    const note = (isInLine: boolean) =>
      (ending || line.length > ATOMIC_WRITE) && this.#record(() => this.directory.writeIsInLine(isInLine));
    const finish = (error?: Error | null) => {
      if (this.#hasLetGo) return;
      note(false);
      done(error);
    };
    if (this.#hasLetGo) return;
    note(true);
    if (!ending) return void input.write(line, finish);
    input.write(line.subarray(0, -1), (error) => {
      if (error || this.#hasLetGo) return finish(error);
      ending();
      input.write("\n", finish);
    });
  }

  #check() {
    const { output, errors } = this;
    if (!output || !errors) return;
    try {
      this.directory.assertRoom();
    } catch (error) {
      if (error instanceof DiskFull) this.#fail(error);
    }
    if ([output, errors].some((file) => file.unread > MOST_OUTPUT)) this.#fail(new Overrun());
    for (const [note, offset] of this.needs)
      if (output.lineEnd - offset > MOST_OUTPUT && this.needs.delete(note)) this.append(note, null);
    void output.read();
    void errors.read();
    attempt(() => output.erase(Math.min(output.lineEnd, ...this.needs.values())));
    attempt(() => errors.erase(errors.offset));
  }

  #notePosition() {
    if (this.position <= this.furthest) return;
    this.furthest = this.position;
    this.#record(() => this.directory.writePosition(this.furthest));
  }

  /** After a write that failed, the files no longer tell the truth. */
  #record(write: () => void) {
    try {
      if (!this.#hasLetGo) write();
    } catch (error) {
      attempt(() => this.directory.disown());
      if (Object(error).code === "ENOSPC" || Object(error).code === "EDQUOT") this.#fail(new DiskFull());
    }
  }

  #fail(error: DiskFull | Overrun) {
    attempt(() => this.directory.disown());
    this.output?.stream.destroy(error);
  }

  #letGo() {
    this.#hasLetGo = true;
    clearInterval(this.#checks);
    this.input?.destroy();
    for (const part of [this.output, this.errors, this.exitWatch, this.directory]) part?.close();
  }
}

export class StartedOnFiles extends FileTransport {
  readonly tree: ProcessTree;
  #child: ChildProcess | undefined;

  /** Throws where the state directory has no room, no FIFOs, or no files with holes. */
  constructor(
    private readonly launch: Launch,
    marker: string,
    setting: FileSetting,
  ) {
    super(new AgentDirectory(join(folderOf(setting.stateDir), randomUUID())), marker, setting);
    this.tree = treeOf(marker, () => this.#child);
    try {
      this.directory.create();
      this.directory.assertRoom();
      const output = new GrowingFile(this.directory.file("output"));
      try {
        output.erase(1);
      } finally {
        output.close();
      }
    } catch (error) {
      attempt(() => this.directory.remove());
      throw error;
    }
  }

  get pid() {
    return this.#child?.pid;
  }

  get exit() {
    return exitOf(this.#child, this.launch.sandbox);
  }

  async open(onExit: () => void, signal: AbortSignal): Promise<AgentStreams> {
    const { directory, marker } = this;
    const { command, args, cwd, env } = await invocationOf(this.launch, marker);
    signal.throwIfAborted();
    const stdio: number[] = [];
    // Opening the read end waits for a writer. An agent that had both ends would never see the end of its input.
    const bothEnds = openSync(directory.file("input"), "r+");
    let child: ChildProcess;
    try {
      stdio.push(openSync(directory.file("input"), "r"));
      for (const name of ["output", "errors"] as const) stdio.push(openSync(directory.file(name), "a"));
      this.connect();
      child = spawn(command, args, { cwd, env, detached: true, stdio });
    } finally {
      for (const descriptor of [bothEnds, ...stdio]) closeSync(descriptor);
    }
    await once(child, "spawn");
    this.#child = child.on("error", onExit).on("exit", onExit);
    // The checks keep the host alive for as long as it has the process.
    child.unref();
    const pid = child.pid as number;
    this.exitWatch = new ExitWatch(pid);
    const [row] = await readLineage(pid);
    if (row) directory.writeIdentity({ marker, pid, identity: row.identity });
    const streams = this.streams(onExit);
    // Once the caller listens.
    setImmediate(() => [this.output, this.errors].map((file) => file?.follow(0)));
    return streams;
  }

  override async close() {
    // A process that ended at once may have said why.
    await new Promise(setImmediate);
    await super.close();
  }
}

class AdoptedOnFiles extends FileTransport implements AdoptedTransport {
  readonly pid: number;
  /** Only its parent could have learned how it ended. */
  readonly exit = { code: null, signal: null };
  readonly tree: ProcessTree;
  readonly notes: Map<string, unknown[]>;
  readonly readUpTo: number;
  readonly #caughtUp = deferred();

  constructor(
    directory: AgentDirectory,
    { marker, pid, age }: { marker: string; pid: number; age: number },
    setting: FileSetting,
  ) {
    super(directory, marker, setting);
    this.pid = pid;
    this.notes = directory.readNotes();
    this.readUpTo = this.furthest = directory.readPosition();
    this.tree = treeOf(marker, () => ({ pid, exitCode: this.isDying ? 0 : null, signalCode: null }), age);
  }

  override get isDying() {
    return super.isDying || !attempt(() => process.kill(this.pid, 0));
  }

  takeOver() {
    this.connect();
    this.holder?.takeOver();
    this.exitWatch = new ExitWatch(this.pid);
    if ((this.output?.size ?? 0) < this.readUpTo) throw new Error("its output has been cut short");
    // Or the agent would read the next message as the end of the last.
    if (!this.directory.isInLine) return;
    // A prompt that was not noted as sent will be sent anew, so this copy is made unreadable.
    this.input?.write([...this.notes.values()].some(hasUnsentPrompt) ? "#\n" : "\n");
    this.directory.writeIsInLine(false);
  }

  async open(onExit: () => void) {
    return { ...this.streams(onExit, () => this.isDying), caughtUp: this.#caughtUp.promise };
  }

  async replay(marks: ReplayMark[]) {
    for (const { note, offset, isNeeded } of marks) if (isNeeded) this.needs.set(note, offset);
    void this.errors?.follow(this.errors.size);
    await this.output?.follow(Math.min(this.readUpTo, ...marks.map(({ offset }) => offset)), marks);
    this.#caughtUp.resolve();
  }
}

/** Takes over the processes that earlier hosts of this owner left on files, and removes the files of all others. */
export async function adoptFromFiles(setting: FileSetting, refused: (cause: unknown) => void) {
  const folder = folderOf(setting.stateDir);
  const adopted: AdoptedTransport[] = [];
  for (const name of attempt(() => readdirSync(folder)) ?? []) {
    const directory = new AgentDirectory(join(folder, name));
    let transport: AdoptedOnFiles | undefined;
    try {
      if (setting.patience === 0) throw new Error("timeouts.handover is 0");
      const { marker, pid, identity } = directory.readIdentity();
      if (!isEarlier(marker, setting)) throw new Error("it was not started from this state directory");
      const [row] = await readLineage(pid);
      if (row?.identity !== identity) throw new Error("its process has ended");
      directory.assertRoom();
      transport = new AdoptedOnFiles(directory, { marker, pid, age: row.age }, setting);
      transport.takeOver();
      adopted.push(transport);
    } catch (cause) {
      refused(cause);
      await transport?.close();
      attempt(() => directory.remove());
    }
  }
  return adopted;
}

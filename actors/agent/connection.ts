import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import type { InitializeResponse } from "@agentclientprotocol/sdk";
import envPaths from "env-paths";
import { missingCommand } from "../../machines/agent/faults.js";
import { AgentError } from "../../machines/agent/port.js";
import { messageOf } from "../../machines/errors.js";
import type { Launch } from "./launch.js";
import { LineTooLong } from "./lines.js";
import { MARKER, Pulse } from "./process-table.js";
import { Tree } from "./tree.js";
import { connect, type Wire, type WireListener } from "./wire.js";

const PROTOCOL_VERSION = 1;
const DIAGNOSTICS_KEPT = 16_000;
const DIAGNOSTICS_SHOWN = 1500;
/** How long the pipes of a process that is gone may take to empty. */
const DRAIN = 500;
/** Start times in the process table are coarse. */
const AGE_SLACK = 1000;

/** The operating system's side of an agent: its process, its tree and its pipes. */
export class Connection {
  readonly tree: Tree;
  /** Set if its output was given up for this reason. */
  overflow: LineTooLong | undefined;
  #child: ChildProcessWithoutNullStreams | undefined;
  #client: Promise<Wire> | undefined;
  #pipesClosed: Promise<unknown> | undefined;
  #pulse: Pulse | undefined;
  #diagnostics = "";

  constructor(
    private readonly launch: Launch,
    private readonly marker: string,
  ) {
    const born = performance.now();
    this.tree = new Tree(
      (row) => row.age < performance.now() - born + AGE_SLACK && (row.group === this.pid || row.marker() === marker),
      () => this.#child,
    );
  }

  get pid(): number | undefined {
    return this.#child?.pid;
  }

  get isDying(): boolean {
    return this.#pulse?.isFading ?? false;
  }

  get exit(): { code: number | null; signal: string | null } {
    return { code: this.#child?.exitCode ?? null, signal: this.#child?.signalCode ?? null };
  }

  async open(listener: Omit<WireListener, "noise">, onExit: () => void, signal: AbortSignal): Promise<void> {
    const { command, args, env, name } = this.launch;
    try {
      const cwd = this.launch.shared ? await neutralDirectory() : this.launch.cwd;
      signal.throwIfAborted();
      // Its own process group keeps the terminal's Ctrl+C from it.
      const child = spawn(command, args, {
        cwd,
        env: { ...env, [MARKER]: this.marker },
        detached: true,
        windowsHide: true,
      });
      await once(child, "spawn");
      this.#attach(child, listener, onExit);
    } catch (error) {
      const isMissing = Object(error).code === "ENOENT";
      const other = `Agent ${name} cannot start: ${messageOf(error)}. Check agents.${name}.command.`;
      throw new AgentError("agent_unavailable", isMissing ? missingCommand(this.launch, command) : other);
    }
  }

  async greet(): Promise<InitializeResponse> {
    const { version } = createRequire(import.meta.url)("holdfast/package.json");
    const greeting = await this.request<InitializeResponse>("initialize", {
      protocolVersion: PROTOCOL_VERSION,
      // Without `notices`, agents put their warnings into the reply.
      clientCapabilities: { session: { notices: {} } },
      clientInfo: { name: "holdfast", version },
    });
    if (greeting?.protocolVersion === PROTOCOL_VERSION) return greeting;
    const versions = `version ${greeting?.protocolVersion} of ACP, and Holdfast version ${PROTOCOL_VERSION}`;
    throw new AgentError("agent_unavailable", `Agent ${this.launch.name} speaks ${versions}.`);
  }

  request<Response>(method: string, params: object): Promise<Response> {
    return (this.#client as Promise<Wire>).then((wire) => wire.request<Response>(method, params));
  }

  notify(method: string, params: object): void {
    // A connection that has closed is reported by the process's exit.
    this.#client?.then((wire) => wire.notify(method, params)).catch(() => {});
  }

  /** The end of what it wrote outside the protocol, from the start of a line so that no secret is cut in two. */
  diagnostics(): string {
    const text = stripVTControlCharacters(this.#diagnostics).trim();
    return text.length <= DIAGNOSTICS_SHOWN ? text : text.slice(-DIAGNOSTICS_SHOWN).replace(/^(.*\n|\S*)/, "…");
  }

  forgetDiagnostics(): void {
    this.#diagnostics = "";
  }

  closeInput(): void {
    this.#child?.stdin.end();
  }

  async signal(name: NodeJS.Signals, giveUp: AbortSignal): Promise<void> {
    if (process.platform === "win32") this.#child?.kill(name);
    await this.tree.signal(name, giveUp);
  }

  /** Delivers the last words of a process that is gone, then lets go of its pipes. */
  async close(): Promise<void> {
    this.#pulse?.close();
    const client = await this.#client;
    await Promise.race([Promise.all([this.#pipesClosed, client?.closed]), pause(DRAIN, undefined, { ref: false })]);
    client?.close();
    for (const pipe of this.#child?.stdio ?? []) pipe?.destroy();
    this.#child?.unref();
  }

  #attach(child: ChildProcessWithoutNullStreams, listener: Omit<WireListener, "noise">, onExit: () => void) {
    const note = (text: string) => {
      this.#diagnostics = (this.#diagnostics + text).slice(-DIAGNOSTICS_KEPT);
    };
    this.#child = child;
    this.#pipesClosed = new Promise((resolve) => child.on("close", resolve));
    this.#client = connect(child.stdout, child.stdin, { ...listener, noise: (line) => note(`${line}\n`) });
    child.on("exit", onExit).on("error", onExit);
    child.stdin.on("error", onExit);
    child.stdout.on("end", onExit).on("error", (error) => {
      if (error instanceof LineTooLong) this.overflow = error;
      else note(`${error.message}\n`);
      onExit();
    });
    child.stderr.setEncoding("utf8").on("data", note).on("error", onExit);
    this.#pulse = new Pulse(child.pid as number);
  }
}

/** Agents read settings from the directory that they start in, so a shared one starts in nobody's project. */
async function neutralDirectory(): Promise<string> {
  const directory = join(envPaths("holdfast", { suffix: "" }).cache, "agents");
  await mkdir(directory, { recursive: true, mode: 0o700 });
  return directory;
}

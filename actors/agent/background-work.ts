import type { UpdateTranslator } from "./acp/translator.js";
import type { ConversationProcesses } from "./conversation-processes.js";
import type { AgentProcess } from "./process.js";

/** Finds out whether something that a conversation's tools started is still running. */
export class BackgroundWork {
  /** The answer of the latest `look`. */
  wasFound = false;
  /** The turns since a look last found nothing. Each new turn replaces the object, which outdates a running look. */
  #unchecked: { since: number; usedTools: boolean } | undefined;

  constructor(
    private readonly process: AgentProcess,
    private readonly processes: ConversationProcesses,
    private readonly tools: UpdateTranslator,
    private readonly toolSilence: number,
  ) {}

  /** By the wall clock: since when something may have been left running. */
  get since(): number | undefined {
    const since = this.#unchecked?.since;
    return since === undefined ? undefined : Date.now() - (performance.now() - since);
  }

  /** Its tools have been used since a look last found nothing. */
  get isPossible(): boolean {
    return this.#unchecked !== undefined && (this.#unchecked.usedTools || this.tools.usedTools);
  }

  get hasRunningTool(): boolean {
    return this.tools.hasRunningTool(this.toolSilence);
  }

  /** What may have been started since then, and still runs. */
  async commands(): ReturnType<ConversationProcesses["commands"]> {
    const since = this.#attributable?.since;
    return since === undefined ? { own: [], unclear: [] } : this.processes.commands(since);
  }

  /** Takes over what an earlier host had not ruled out. */
  async restore(since: number): Promise<void> {
    this.#unchecked = { since: performance.now() - (Date.now() - since), usedTools: true };
    await this.look();
  }

  beginTurn(): void {
    this.#unchecked = { since: performance.now(), usedTools: false, ...this.#attributable };
  }

  /** Looks before the turn's end is known, so that the pool never has to wait for the answer. */
  async endTurn(): Promise<void> {
    if (this.#unchecked && this.tools.usedTools) this.#unchecked.usedTools = true;
    if (this.#unchecked?.usedTools) await this.look();
  }

  async look(): Promise<boolean> {
    const turns = this.#unchecked;
    const found = this.process.phase !== "ending" && (this.hasRunningTool || (await this.#hasProcess()));
    if (turns !== this.#unchecked) return true;
    if (!found) this.#unchecked = undefined;
    this.wasFound = found;
    return found;
  }

  /** What a shared process started since a turn without tools is some other session's. */
  get #attributable() {
    return this.isPossible || !this.process.shared ? this.#unchecked : undefined;
  }

  async #hasProcess() {
    const commands = await this.commands();
    return !commands || commands.own.length + commands.unclear.length > 0;
  }
}

import { contains } from "../paths.js";
import type { AgentProcess, ProcessLoan } from "./process.js";
import { ExitWatch, type ProcessRow } from "./transport/process-table.js";
import { isOfSession, ProcessTree } from "./transport/process-tree.js";

const START_TIME_PRECISION = 20;
const SHELL = /^-?(ba|z|da|k|fi|tc|c)?sh$/;

/** Tells one conversation's processes from the others in its agent's tree. */
export class ConversationProcesses {
  /** On the agent's own process for this conversation, if it has one. */
  #exitWatch: ExitWatch | undefined;

  constructor(
    private readonly process: AgentProcess,
    private readonly loan: ProcessLoan,
  ) {}

  /** The agent runs this conversation in a process of its own, which can be ended alone. */
  get hasOwnProcess(): boolean {
    return this.#exitWatch !== undefined;
  }

  async watchOwnProcess(): Promise<void> {
    const { launch, transport } = this.process;
    const members = (launch.preset.processPerConversation && (await transport.tree.scan())) || [];
    const isAgent = (pid: number) => members.some((row) => row.pid === pid && !row.session());
    const marked = members.filter((row) => row.session() === this.loan.session && isAgent(row.parent));
    // Younger ones are helpers, such as for a title.
    const [own] = marked.sort((a, b) => b.age - a.age);
    this.#exitWatch = own && new ExitWatch(own.pid);
  }

  get hasLostOwnProcess(): boolean {
    return this.#exitWatch?.isDying ?? false;
  }

  stopWatching(): void {
    this.#exitWatch?.close();
  }

  /**
   * The commands that have started since a time by `performance.now`, and are not known to be another session's.
   * `unclear` ones could be. Nothing, if the process table cannot be read.
   */
  async commands(since: number): Promise<{ own: ProcessRow[]; unclear: ProcessRow[] } | undefined> {
    const { transport, launch } = this.process;
    const oldest = performance.now() - since + START_TIME_PRECISION;
    const members = await transport.tree.scan();
    if (!members) return undefined;
    const isAgent = ({ pid, group }: ProcessRow) => (launch.preset.detachesCommands ? group : pid) === transport.pid;
    const isIdleShell = ({ name, pid }: ProcessRow) =>
      SHELL.test(name) && !members.some(({ parent }) => parent === pid);
    const found = { own: [] as ProcessRow[], unclear: [] as ProcessRow[] };
    for (const row of members.filter((row) => row.age <= oldest && !isAgent(row) && !isIdleShell(row))) {
      const owners = this.#ownersOf(row, (child) => members.find((row) => row.pid === child.parent && !isAgent(row)));
      if (owners.includes(this.loan.session)) found[owners.length === 1 ? "own" : "unclear"].push(row);
    }
    return found;
  }

  /** Ends these commands, and all that carries the session's mark. Resolves to whether they are gone. */
  async end(commands: readonly ProcessRow[]): Promise<boolean> {
    if (commands.length === 0 && !this.hasOwnProcess) return true;
    const identities = new Set(commands.map(({ identity }) => identity));
    const isMarked = (row: ProcessRow) =>
      this.hasOwnProcess && isOfSession(row, this.process.transport.tree, this.loan.session);
    return new ProcessTree((row) => identities.has(row.identity) || isMarked(row)).end();
  }

  /** The sessions that may have started a command: by its mark, or else by the directory that it runs in. */
  #ownersOf(row: ProcessRow, parentOf: (row: ProcessRow) => ProcessRow | undefined): string[] {
    const users = [...this.process.loans].filter((loan) => loan === this.loan || loan.mayHaveCommands);
    if (users.length <= 1 && !this.hasOwnProcess) return [this.loan.session];
    const lineage = [row];
    for (let parent = parentOf(row); parent; parent = parentOf(parent)) lineage.unshift(parent);
    const [mark] = this.hasOwnProcess ? lineage.flatMap((row) => row.session() ?? []) : [];
    if (mark && [...this.process.loans].some(({ session }) => session === mark)) return [mark];
    const directory = lineage[0]?.directory();
    const around = users.filter(({ cwd }) => directory && contains(cwd, directory));
    const innermost = around.filter(({ cwd }) => around.every((other) => contains(other.cwd, cwd)));
    return (innermost.length > 0 ? innermost : users).map(({ session }) => session);
  }
}

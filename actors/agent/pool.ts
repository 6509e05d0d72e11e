import { randomUUID } from "node:crypto";
import { stat } from "node:fs/promises";
import type { AgentOptions } from "../../machines/agent/options.js";
import {
  AgentError,
  type FoundConversation,
  type Loan,
  type LoanRequest,
  type Pool,
  type Settings,
} from "../../machines/agent/port.js";
import { presetOf } from "../../machines/agent/presets/index.js";
import { shellWord } from "../../machines/agent/updates.js";
import type { Secrets } from "../secrets.js";
import type { Scope } from "../supervisor/scope.js";
import { openConversation } from "./acp/conversation.js";
import { canResume, listConversations, readConversations } from "./discover.js";
import { InProcessLoan } from "./in-process.js";
import { planLaunch } from "./launch.js";
import type { AcpLoan } from "./loan.js";
import type { ProcessLoan } from "./process.js";
import { ProcessPool, type ProcessPoolDependencies } from "./process-pool.js";
import { readLineage } from "./transport/process-table.js";
import { leftoversOf } from "./transport/process-tree.js";

export interface PoolDependencies extends ProcessPoolDependencies {
  secrets: Secrets;
  stateDir: string;
}

/** Ends what earlier hosts left behind, and then lends agents. */
export async function startPool(scope: Scope, deps: PoolDependencies): Promise<Pool & { stop(): Promise<void> }> {
  const leftovers = leftoversOf(deps);
  const pids = () => leftovers.lastSeen?.map(({ pid }) => pid);
  if (deps.epoch > 1 && (await leftovers.scan())?.length !== 0) {
    scope.log.warn({ pids: pids() }, "Ending agent processes that an earlier host left behind");
    if (!(await leftovers.end())) scope.log.error({ pids: pids() }, "Agent processes survived being killed");
  }
  return new AgentPool(scope, deps);
}

class AgentPool implements Pool {
  readonly #processes: ProcessPool;
  /** Each session's latest loan of a process. */
  readonly #loans = new Map<string, AcpLoan>();

  constructor(
    private readonly scope: Scope,
    private readonly deps: PoolDependencies,
  ) {
    this.#processes = new ProcessPool(scope, deps);
  }

  async acquire(request: LoanRequest, signal: AbortSignal): Promise<Loan> {
    const { session, agentName, agent, cwd, settings } = request;
    const earlier = this.#loans.get(session);
    if (earlier) await earlier.release();
    if (agent.run) {
      const history = request.conversation ? await request.history() : [];
      signal.throwIfAborted();
      const loan: Loan = new InProcessLoan(agent.run, request, history, () => withdraw());
      const withdraw = this.scope.defer(() => loan.discard());
      return loan;
    }

    const launch = await this.#plan(agentName, agent, cwd, settings);
    signal.throwIfAborted();
    const loan = this.#processes.lend({
      ...request,
      launch,
      open: (client) => openConversation(client, launch, request),
    });
    this.#loans.set(session, loan);
    void loan.ended.then(() => this.#loans.get(session) === loan && this.#loans.delete(session));
    await loan.opened(signal);
    return loan;
  }

  async discover(agentName: string, agent: AgentOptions, cwd: string, wanted?: string): Promise<FoundConversation[]> {
    if (agent.run) return [];
    const launch = await this.#plan(agentName, agent, cwd, { access: agent.access ?? "ask" });
    const { conversationFiles } = launch.preset;
    if (conversationFiles) return readConversations(launch, conversationFiles);

    let found: FoundConversation[] = [];
    const loan = this.#processes.lend({
      session: `discovery-${randomUUID()}`,
      launch,
      async open(client, process) {
        found = await listConversations(client, launch);
        if (!wanted || !launch.preset.listsOnlySome || found.some(({ id }) => id === wanted)) return undefined;
        // The process then holds the conversation, and may not let go of it.
        process.send({ type: "drain" });
        if (await canResume(client, launch, wanted)) found.push({ id: wanted, cwd });
      },
    });
    await loan.opened(this.scope.signal);
    await loan.release();
    return found;
  }

  holders() {
    return this.#processes.processes.flatMap(({ occupants }) => [...occupants]);
  }

  async sessionsBehind(pid: number): Promise<string[] | undefined> {
    const lineage = await readLineage(pid);
    // A caller that has gone could have been anyone, so it acts for no session.
    if (lineage.length === 0) return pid === process.pid ? undefined : [];
    const agent = this.#processes.processes.find(({ transport }) => lineage.some((row) => transport.tree.has(row)));
    const sessionsOf = (loans: Set<ProcessLoan>) =>
      [...loans].map(({ session }) => session).filter((id) => this.#loans.has(id));
    if (!agent) return undefined;
    const working = sessionsOf(agent.occupants);
    return working.length > 0 ? working : sessionsOf(agent.loans);
  }

  resumeCommand(agent: AgentOptions, conversation: string): string | undefined {
    return presetOf(agent).resume?.replace("{id}", () => shellWord(conversation));
  }

  stop(): Promise<void> {
    return this.#processes.stop();
  }

  async #plan(name: string, agent: AgentOptions, cwd: string, settings: Settings) {
    // Starting a process in a missing directory fails just as a missing command does.
    if (!(await stat(cwd).catch(() => undefined))?.isDirectory()) {
      const fix = "Create it again, or use a session in another directory";
      throw new AgentError(
        "agent_unavailable",
        `Agent ${name} cannot start: the directory ${cwd} does not exist. ${fix}.`,
      );
    }
    // With this, the agent's own `holdfast` command reaches this host, whatever the agent's `HOME` is.
    const env = { HOLDFAST_HOME: this.deps.stateDir, ...agent.env };
    return planLaunch(name, { ...agent, env }, cwd, settings, this.deps.secrets);
  }
}

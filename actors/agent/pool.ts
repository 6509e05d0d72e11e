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
import type { CoreOptions } from "../../machines/options.js";
import type { Secrets } from "../secrets.js";
import type { Scope } from "../supervisor/scope.js";
import { Conversation } from "./conversation.js";
import { canResume, listConversations, readConversations } from "./discover.js";
import { Fleet } from "./fleet.js";
import { InProcessLoan } from "./in-process.js";
import { planLaunch } from "./launch.js";
import { AcpLoan } from "./loan.js";
import type { Place, Tenant } from "./place.js";
import { readLineage } from "./process-table.js";
import { leftoversOf, type Ownership } from "./tree.js";

export interface PoolDependencies extends Ownership {
  options(): CoreOptions;
  secrets: Secrets;
  stateDir: string;
}

/** Ends what earlier hosts left behind, and then lends agents. */
export async function startPool(scope: Scope, deps: PoolDependencies): Promise<Pool & { stop(): Promise<void> }> {
  const leftovers = leftoversOf(deps);
  const pids = deps.epoch > 1 ? leftovers.members().map(({ pid }) => pid) : [];
  if (pids.length > 0) {
    scope.log.warn({ pids }, "Ending agent processes that an earlier host left behind");
    const survivors = await leftovers.end();
    if (survivors.length > 0) scope.log.error({ pids: survivors }, "Agent processes survived being killed");
  }
  return new AgentPool(scope, deps);
}

class AgentPool implements Pool {
  readonly #fleet: Fleet;
  /** Each session's latest place. */
  readonly #places = new Map<string, Place>();

  constructor(
    private readonly scope: Scope,
    private readonly deps: PoolDependencies,
  ) {
    this.#fleet = new Fleet(scope, deps);
  }

  async acquire(request: LoanRequest, signal: AbortSignal): Promise<Loan> {
    const { session, agentName, agent, cwd, settings } = request;
    const earlier = this.#places.get(session);
    if (earlier) await earlier.end(earlier.tenant.isPrompting ? "discard" : "release");
    if (agent.run) {
      const history = request.conversation ? await request.history() : [];
      signal.throwIfAborted();
      const loan: Loan = new InProcessLoan(agent.run, request, history, () => withdraw());
      const withdraw = this.scope.defer(() => loan.discard());
      return loan;
    }

    const { options } = this.deps;
    await assertDirectory(cwd, agentName);
    signal.throwIfAborted();
    const launch = this.#plan(agentName, agent, cwd, settings);
    const talk = new Conversation(launch, request, options().timeouts.toolSilence);
    const place = this.#fleet.enqueue(session, launch, talk, request.waiting);
    this.#places.set(session, place);
    void place.ended.then(() => this.#places.get(session) === place && this.#places.delete(session));

    const onFailure = (error: unknown) => {
      // A new login is read only by a new process.
      const reason = error instanceof AgentError && error.reason;
      if (reason === "login_required" || reason === "quota_exhausted") this.#fleet.replace(launch.kind);
    };
    await place.opened(signal).catch((error) => {
      onFailure(error);
      throw error;
    });
    return new AcpLoan(place, talk, onFailure);
  }

  async discover(agentName: string, agent: AgentOptions, cwd: string, wanted?: string): Promise<FoundConversation[]> {
    if (agent.run) return [];
    await assertDirectory(cwd, agentName);
    const launch = this.#plan(agentName, agent, cwd, { access: agent.access ?? "ask" });
    const { conversationFiles } = launch.preset;
    if (conversationFiles) return readConversations(launch, conversationFiles);

    let found: FoundConversation[] = [];
    const visitor: Tenant = {
      conversation: undefined,
      isPrompting: false,
      async open(process) {
        found = await listConversations(process, cwd);
        if (!wanted || !launch.preset.listsOnlySome || found.some(({ id }) => id === wanted)) return;
        if (await canResume(process, wanted, cwd)) found.push({ id: wanted, cwd });
      },
      async configure() {},
      hasBackgroundWork: () => false,
      leave() {},
    };
    const place = this.#fleet.enqueue(`discovery-${randomUUID()}`, launch, visitor, () => {});
    await place.opened(this.scope.signal);
    await place.end("release");
    return found;
  }

  holders() {
    return this.#fleet.holders();
  }

  sessionsBehind(pid: number): string[] | undefined {
    const lineage = readLineage(pid);
    // A caller that has gone could have been anyone, so it acts for no session.
    if (lineage.length === 0) return pid === process.pid ? undefined : [];
    const agent = this.#fleet.processWith(lineage);
    if (!agent) return undefined;
    const places = [...this.#places].filter(([, place]) => place.process === agent);
    const working = places.filter(([, place]) => agent.occupants.has(place));
    return (working.length > 0 ? working : places).map(([session]) => session);
  }

  resumeCommand(agent: AgentOptions, conversation: string): string | undefined {
    return presetOf(agent).resume?.replace("{id}", () => shellWord(conversation));
  }

  stop(): Promise<void> {
    return this.#fleet.stop();
  }

  /** With `HOLDFAST_HOME`, the agent's own `holdfast` command reaches this host, whatever the agent's `HOME` is. */
  #plan(name: string, agent: AgentOptions, cwd: string, settings: Settings) {
    const { secrets, stateDir } = this.deps;
    return planLaunch(name, { ...agent, env: { HOLDFAST_HOME: stateDir, ...agent.env } }, cwd, settings, secrets);
  }
}

/** Starting a process in a missing directory fails just as a missing command does. */
async function assertDirectory(cwd: string, agent: string) {
  if ((await stat(cwd).catch(() => undefined))?.isDirectory()) return;
  const fix = "Create it again, or use a session in another directory";
  throw new AgentError(
    "agent_unavailable",
    `Agent ${agent} cannot start: the directory ${cwd} does not exist. ${fix}.`,
  );
}

import { randomUUID } from "node:crypto";
import { stat } from "node:fs/promises";
import type { AgentOptions } from "../../machines/agent/options.js";
import {
  AgentError,
  type FoundConversation,
  type Loan,
  type LoanListener,
  type LoanRequest,
  type LoanTerms,
  type Pool,
  type Settings,
} from "../../machines/agent/port.js";
import { presetOf } from "../../machines/agent/presets/index.js";
import { shellWord } from "../../machines/agent/updates.js";
import { messageOf } from "../../machines/errors.js";
import { withChosen } from "../../machines/session/choices.js";
import { sandboxOf } from "../../machines/workspace/sandbox.js";
import { SessionFiles } from "../files/session-files.js";
import type { Secrets } from "../secrets.js";
import type { Scope } from "../supervisor/scope.js";
import type { AcpClient } from "./acp/client.js";
import { AcpConversation, openConversation } from "./acp/conversation.js";
import { canResume, listConversations, readConversations } from "./discover.js";
import { InProcessLoan } from "./in-process.js";
import { type Launch, planLaunch, withSandbox } from "./launch.js";
import type { AcpLoan } from "./loan.js";
import { LoanNotes } from "./loan-notes.js";
import type { LoanPurpose } from "./loan-purpose.js";
import type { ProcessLoan } from "./process.js";
import { ProcessPool, type ProcessPoolDependencies } from "./process-pool.js";
import { digestsOf, type Reattachment, SurvivingLoans } from "./survivors.js";
import { adoptFromFiles } from "./transport/files.js";
import { isUnderForeignAgent } from "./transport/foreign-agents.js";
import { readLineage } from "./transport/process-table.js";
import { leftoversOf } from "./transport/process-tree.js";
import type { AdoptedTransport } from "./transport/transport.js";

export interface PoolDependencies extends ProcessPoolDependencies {
  secrets: Secrets;
  /** The processes that earlier hosts left running. Those on files, unless given. */
  adopt?(): Promise<AdoptedTransport[]>;
}

/** Adopts or ends what earlier hosts left behind, and then lends agents. */
export async function startPool(scope: Scope, deps: PoolDependencies): Promise<Pool & { stop(): Promise<void> }> {
  const pool = new AgentPool(scope, deps);
  const refused = (cause: unknown) => scope.log.warn({ cause: messageOf(cause) }, "An agent cannot be reattached");
  const patience = deps.options().timeouts.handover;
  const adopted: string[] = [];
  scope.defer(() => pool.survivors.endAll());
  for (const transport of await (deps.adopt?.() ?? adoptFromFiles({ ...deps, patience }, refused))) {
    if (await pool.survivors.admit(transport)) adopted.push(transport.marker);
    else await transport.tree.end().then(() => transport.close());
  }
  const leftovers = leftoversOf(deps, adopted);
  const pids = () => leftovers.lastSeen?.map(({ pid }) => pid);
  // An adopted agent's earlier holder is always among them, and its stream waits for each scan.
  if (adopted.length > 0 || (deps.epoch > 1 && (await leftovers.scan())?.length !== 0)) {
    if (adopted.length === 0)
      scope.log.warn({ pids: pids() }, "Ending agent processes that an earlier host left behind");
    if (!(await leftovers.end())) scope.log.error({ pids: pids() }, "Agent processes survived being killed");
  }
  return pool;
}

class AgentPool implements Pool {
  readonly survivors: SurvivingLoans;
  readonly #processes: ProcessPool;
  /** Each session's latest loan of a process. */
  readonly #loans = new Map<string, AcpLoan>();

  constructor(
    private readonly scope: Scope,
    private readonly deps: PoolDependencies,
  ) {
    this.#processes = new ProcessPool(scope, deps);
    this.survivors = new SurvivingLoans({
      secrets: deps.secrets,
      plan: ({ agentName, agent, cwd, settings }: LoanTerms, session) =>
        this.#plan(agentName, agent, cwd, settings, session),
      adopt: (launch, transport, { shared, greeting }) =>
        this.#processes.adopt({ ...launch, shared }, transport, greeting),
      lend: (request, earlier, signal) =>
        this.#open(this.#processes.lendOn(earlier.process, this.#purposeOf(request, earlier.launch, earlier)), signal),
    });
  }

  async acquire(request: LoanRequest, signal: AbortSignal): Promise<Loan> {
    // A request that was given up on its way here must not release the loan of a later one.
    signal.throwIfAborted();
    const { session, agentName, agent, cwd, settings } = request;
    const earlier = this.#loans.get(session);
    if (earlier) await earlier.release();
    if (agent.run && settings.sandbox) {
      const problem = `Agent ${agentName} runs inside the host, and so cannot have a sandbox. Turn \`sandbox\` off for it.`;
      throw new AgentError("agent_unavailable", problem);
    }
    if (agent.run) {
      const history = request.conversation ? await request.history() : [];
      signal.throwIfAborted();
      const loan: Loan = new InProcessLoan(agent.run, request, history, () => withdraw());
      const withdraw = this.scope.defer(() => loan.discard());
      return loan;
    }

    const launch = await this.#plan(agentName, agent, cwd, settings, session);
    signal.throwIfAborted();
    return this.#open(this.#processes.lend(this.#purposeOf(request, launch)), signal);
  }

  #purposeOf(given: LoanRequest, launch: Launch, earlier?: Reattachment): LoanPurpose {
    const { session, agentName, cwd, settings } = given;
    const digests = () => digestsOf(launch, latest, this.deps.secrets);
    // A move opens the conversation with what has been chosen and charged since.
    const changed: LoanListener["changed"] = (change) => {
      const { title: _, charged = latest.charged, ...chosen } = change;
      latest = { ...latest, charged, settings: withChosen(latest.settings, chosen) };
      given.listener.changed(change);
    };
    let latest: LoanRequest = { ...given, listener: { ...given.listener, changed } };
    const purpose: LoanPurpose = {
      ...given,
      launch,
      earlier: earlier && { ...earlier, isCurrent: earlier.note.terms === digests().terms },
      async open(client: AcpClient, { transport: { recording }, shared }) {
        const request = { ...latest, conversation: purpose.conversation };
        purpose.noting = undefined;
        if (!recording || !client.greeting) return openConversation(client, launch, request);
        const note = earlier?.note;
        const notes = new LoanNotes(recording, session, note);
        const { terms, essentials } = note ?? digests();
        const greeting = { ...client.greeting };
        purpose.noting = {
          notes,
          terms: { agentName, cwd, shared, access: settings.access, greeting, terms, essentials },
        };
        const noted = { ...request, listener: notes.around(request.listener) };
        if (!note) return openConversation(client, launch, noted);
        return new AcpConversation(note.conversation, client, launch, noted, note.state.offered, note);
      },
    };
    return purpose;
  }

  async #open(loan: AcpLoan, signal: AbortSignal): Promise<Loan> {
    const { session } = loan;
    this.#loans.set(session, loan);
    void loan.ended.then(() => this.#loans.get(session) === loan && this.#loans.delete(session));
    await loan.opened(signal);
    return loan;
  }

  async discover(agentName: string, agent: AgentOptions, cwd: string, wanted?: string): Promise<FoundConversation[]> {
    if (agent.run) return [];
    const launch = await this.#plan(agentName, agent, cwd, {
      access: agent.access ?? "ask",
      sandbox: sandboxOf(agent.sandbox),
    });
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
    if (!agent) return (await isUnderForeignAgent(lineage, this.deps.owner)) ? [] : undefined;
    // A command can forge its own mark, but not that of the conversation's process, which is the agent's child.
    const own = lineage.find(({ parent }) => parent === agent.transport.pid)?.session();
    if (own && agent.launch.preset.processPerConversation && sessionsOf(agent.loans).includes(own)) return [own];
    const working = sessionsOf(agent.occupants);
    return working.length > 0 ? working : sessionsOf(agent.loans);
  }

  resumeCommand(agent: AgentOptions, conversation: string): string | undefined {
    return presetOf(agent).resume?.replace("{id}", () => shellWord(conversation));
  }

  stop(): Promise<void> {
    return this.#processes.stop();
  }

  async #plan(name: string, agent: AgentOptions, cwd: string, settings: Settings, session?: string) {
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
    const { stateDir, secrets } = this.deps;
    const uploads = session && settings.sandbox ? new SessionFiles(stateDir, session).ownUploadFolders() : [];
    return withSandbox(planLaunch(name, { ...agent, env }, cwd, settings, secrets), settings, stateDir, uploads);
  }
}

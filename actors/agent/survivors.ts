import { canEndAlone, hasUnsentPrompt, type LoanNote, readNote } from "../../machines/agent/handover.js";
import type { Loan, LoanRequest, LoanTerms, Survivor, Survivors } from "../../machines/agent/port.js";
import { deferred } from "../deferred.js";
import { digest } from "../digest.js";
import type { Secrets } from "../secrets.js";
import type { Launch } from "./launch.js";
import type { AgentProcess } from "./process.js";
import { isOfSession, ProcessTree } from "./transport/process-tree.js";
import type { AdoptedTransport, ReplayMark } from "./transport/transport.js";

/** Output is read by its preset's rules, and can be masked only if the secrets that its agent was given are known. */
export function digestsOf(launch: Launch, { agent, settings }: LoanTerms, secrets: Secrets) {
  const given = [...Object.values(launch.env), ...launch.args, JSON.stringify(launch.mcpServers)];
  const secret = given.filter((value) => value && secrets.mask(value) !== value).sort();
  return { terms: digest([launch.kind, agent, settings]), essentials: digest([agent.preset, secret]) };
}

/** What a loan that is taken up again is made of. */
export interface Reattachment {
  process: AgentProcess;
  launch: Launch;
  note: LoanNote;
  /** Called once the loan can hear its output, which `listen` then turns on. Without it, the loan has ended. */
  ready(listen?: () => void): void;
}

/** What the survivors need of their pool. */
export interface SurvivorOwner {
  secrets: Secrets;
  plan(terms: LoanTerms, session: string): Promise<Launch>;
  adopt(launch: Launch, transport: AdoptedTransport, note: LoanNote): AgentProcess;
  lend(request: LoanRequest, reattachment: Reattachment, signal: AbortSignal): Promise<Loan>;
}

/** A process that an earlier host left. Its output is replayed once each of its loans is taken up or ended. */
class SurvivingProcess {
  readonly replayed = deferred();
  process: AgentProcess | undefined;
  ending: Promise<void> | undefined;
  readonly #marks: ReplayMark[] = [];
  readonly #awaited: Set<string>;
  #holdsUnwanted = false;

  constructor(
    readonly transport: AdoptedTransport,
    readonly notes: Map<string, LoanNote>,
  ) {
    this.#awaited = new Set(notes.keys());
  }

  settle(session: string, listen?: () => void) {
    if (!this.#awaited.delete(session)) return;
    const { prompt } = this.notes.get(session) ?? {};
    const offset = prompt?.offset ?? this.transport.readUpTo;
    if (listen) this.#marks.push({ note: session, offset, isNeeded: !!prompt, reached: listen });
    else this.#holdsUnwanted = true;
    if (this.#awaited.size > 0) return;
    if (this.#marks.length === 0) void this.end();
    // Only the end of the process is sure to end that conversation's background work.
    if (this.#holdsUnwanted && !this.ending) this.process?.send({ type: "drain" });
    void (this.ending ?? this.transport.replay(this.#marks)).then(this.replayed.resolve);
  }

  /** Ends the process that the agent runs for one conversation. False if that is not gone. */
  async endAlone(session: string): Promise<boolean> {
    const { tree, recording } = this.transport;
    this.#holdsUnwanted = true;
    const isGone = await new ProcessTree((row) => isOfSession(row, tree, session)).end();
    if (isGone && !this.ending) recording.remove(session);
    return isGone;
  }

  end(): Promise<void> {
    this.process?.send({ type: "terminate" });
    this.ending ??= this.process?.gone ?? this.transport.tree.end().then(() => this.transport.close());
    return this.ending;
  }
}

/** The loans that earlier hosts left, until their sessions have taken them up. */
export class SurvivingLoans implements Survivors {
  readonly #processes: SurvivingProcess[] = [];
  readonly #unclaimed = new Map<string, SurvivingProcess>();

  constructor(private readonly owner: SurvivorOwner) {}

  get sessions(): string[] {
    return [...this.#unclaimed.keys()];
  }

  /** False if the process has no loan to take up, or one in doubt that cannot be ended without it. */
  async admit(transport: AdoptedTransport): Promise<boolean> {
    const notes = new Map<string, LoanNote>();
    const inDoubt: string[] = [];
    for (const [session, lines] of transport.notes) {
      const note = readNote(lines);
      if (note && !this.#unclaimed.has(session)) notes.set(session, note);
      else if (canEndAlone(lines)) inDoubt.push(session);
      else return false;
    }
    // Nobody knows whether the line that was left open is the unsent prompt, or another.
    const isUnsent = [...transport.notes.values()].some(hasUnsentPrompt);
    if (notes.size === 0 || (isUnsent && [...notes.values()].some(({ prompt }) => prompt))) return false;
    const process = new SurvivingProcess(transport, notes);
    for (const session of inDoubt) if (!(await process.endAlone(session))) return false;
    this.#processes.push(process);
    for (const session of notes.keys()) this.#unclaimed.set(session, process);
    return true;
  }

  claim(session: string): Survivor | undefined {
    const surviving = this.#unclaimed.get(session);
    const note = surviving?.notes.get(session);
    if (!surviving || !note) return undefined;
    this.#unclaimed.delete(session);
    return this.#survivor(session, surviving, note);
  }

  #survivor(session: string, surviving: SurvivingProcess, note: LoanNote): Survivor {
    surviving.notes.set(session, note);
    const { owner } = this;
    const { access, conversation, prompt, facts } = note;
    let launch: Launch | undefined;
    return {
      access,
      conversation,
      isPrompting: prompt !== undefined,
      facts,
      rested: () => note.answered && this.#survivor(session, surviving, { ...note.answered, facts: [], told: [] }),
      async fits(terms) {
        if (terms.agentName !== note.agentName || terms.cwd !== note.cwd || terms.agent.run) return false;
        launch = await owner
          .plan({ ...terms, settings: { ...terms.settings, access } }, session)
          .catch(() => undefined);
        return !!launch && !surviving.ending && digestsOf(launch, terms, owner.secrets).essentials === note.essentials;
      },
      async attach(request, signal) {
        if (!launch || surviving.ending) throw new Error("The agent was ended before it could be reattached.");
        surviving.process ??= owner.adopt(launch, surviving.transport, note);
        const ready = (listen?: () => void) => surviving.settle(session, listen);
        const asOpened = { ...request, settings: { ...request.settings, access } };
        return owner.lend(asOpened, { process: surviving.process, launch, note, ready }, signal);
      },
      async end() {
        if (prompt && note.hasOwnProcess && surviving.notes.size > 1) {
          if (!(await surviving.endAlone(session))) void surviving.end();
        } else if (prompt || !note.shared) void surviving.end();
        else surviving.transport.recording.remove(session);
        surviving.settle(session);
        await surviving.ending;
      },
    };
  }

  async endUnclaimed(): Promise<void> {
    await Promise.all(this.sessions.map((session) => this.claim(session)?.end()));
    await Promise.all(this.#processes.map(({ replayed }) => replayed.promise));
    this.#processes.length = 0;
  }

  /** For a pool that stops before the sessions have started. */
  async endAll(): Promise<void> {
    await Promise.all(this.#processes.filter(({ process }) => !process).map((surviving) => surviving.end()));
  }
}

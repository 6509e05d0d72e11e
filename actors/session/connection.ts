import { isDeepStrictEqual } from "node:util";
import type { Access } from "../../machines/agent/access.js";
import {
  AgentError,
  type Loan,
  type LoanListener,
  type PoolWait,
  type Settings,
  type Survivor,
  SurvivorsError,
} from "../../machines/agent/port.js";
import { presetOf } from "../../machines/agent/presets/index.js";
import { TOOL_SERVER } from "../../machines/delegation/tools.js";
import { messageOf } from "../../machines/errors.js";
import { agentOptionsOf } from "../../machines/options.js";
import { isNarrower, settingsOf } from "../../machines/session/access.js";
import { whyTokensUncounted, whyUncounted } from "../../machines/session/budget.js";
import { type Chosen, mergeChosen, withChosen } from "../../machines/session/choices.js";
import type { Connected, LoanCheck, SessionContext } from "../../machines/session/context.js";
import { inheritedSettings, NO_RIGHTS } from "../../machines/session/inheritance.js";
import type { SessionRecord } from "../../machines/session/records.js";
import { backoffDelay } from "../../machines/supervisor/backoff.js";
import { sandboxExcess, sandboxOf } from "../../machines/workspace/sandbox.js";
import { SessionFiles } from "../files/session-files.js";
import { turnReads } from "../store/turns.js";
import type { Scope } from "../supervisor/scope.js";
import { withAbsolutePaths } from "../workspace/sandbox.js";
import { hasLeftConversation } from "./left-conversation.js";
import type { SessionServices } from "./services.js";

/** An agent that speaks late gets its next prompt after this much silence, or after the longest wait. */
const QUIET_PERIOD = 250;
const LONGEST_QUIET_WAIT = 2000;

export function currentSettings(services: SessionServices, record: SessionRecord): Settings {
  const agent = services.options().agents[record.agent];
  if (!record.ancestors) return settingsOf(record, agent, services.ownerSettings.get(record.id)?.overrides);
  const { overrides: own, cwd } = record;
  const otherAgent = record.agent === services.lineage.parentOf(record)?.agent ? undefined : agent;
  const wanted = sandboxOf(otherAgent?.sandbox, undefined, own.sandbox);
  const sandbox = wanted && withAbsolutePaths(wanted, cwd);
  return inheritedSettings(parentsSettings(services, record), { own, otherAgent, sandbox });
}

/** A child's ceiling. What the parent hides in its own directory is hidden in the child's, too. */
export function parentsSettings(services: SessionServices, child: SessionRecord): Settings {
  const parent = services.lineage.parentOf(child);
  if (!parent) return NO_RIGHTS;
  const settings = currentSettings(services, parent);
  if (!settings.sandbox) return settings;
  const { write, hide } = withAbsolutePaths(settings.sandbox, parent.cwd);
  return { ...settings, sandbox: { write, hide: [...new Set([...hide, ...settings.sandbox.hide])] } };
}

/** The server is no part of a session's rights, and holds a secret, so only the pool hears of it. */
export async function withToolServer(services: SessionServices, record: SessionRecord, settings: Settings) {
  if (!settings.delegate || services.options().agents[record.agent]?.run) return settings;
  return { ...settings, mcpServers: { ...settings.mcpServers, [TOOL_SERVER]: await services.tools.server(record.id) } };
}

interface HeldLoan {
  loan: Loan;
  /** Everything that the loan was opened with. */
  terms: { generation: number; settings: Settings } & Record<string, unknown>;
  /** The objects from which these terms were last computed. */
  termsKey?: unknown[];
  /** What has been chosen inside the agent, as far as this loan has it. */
  chosen: Chosen;
  access: Access;
  since: number;
}

export interface ConnectionOwner {
  record(): SessionRecord;
  /** What the connection waits for has changed. */
  changed(): void;
  /** The agent's processes could not be ended. */
  survived(message: string): void;
}

/** Holds a session's loan, and answers whether that is still the one it wants. */
export class AgentConnection {
  /** What the pool says that a connection waits for. */
  waitsFor: PoolWait | undefined;
  /** Resolves once the latest loan that was given up has ended. */
  ended: Promise<void> = Promise.resolve();
  /** The wait before the next try at connecting, as last chosen. */
  retryDelay = 0;
  #held: HeldLoan | undefined;
  #check: AbortController | undefined;
  #restedAt = 0;
  #spokeLateAt: number | undefined;

  constructor(
    private readonly scope: Scope,
    private readonly services: SessionServices,
    private readonly listener: LoanListener,
    private readonly owner: ConnectionOwner,
  ) {
    scope.defer(() => void this.release());
  }

  get loan(): Loan | undefined {
    return this.#held?.loan;
  }

  get uptime(): number {
    return this.#held ? this.scope.clock.now() - this.#held.since : 0;
  }

  /** Whether the session's access or sandbox has been narrowed since the loan was opened. Such a loan gets no further prompt. */
  get wasNarrowed(): boolean {
    const held = this.#held;
    if (!held) return true;
    const { access, sandbox } = currentSettings(this.services, this.owner.record());
    if (sandboxExcess(held.terms.settings.sandbox, sandbox)) return true;
    return [access, held.access].some((now) => isNarrower(now, held.terms.settings.access));
  }

  /** Reports what it finds, unless `endCheck` comes first. A check that fails finds the loan unusable. */
  async check(context: SessionContext, report: (found: LoanCheck) => void): Promise<void> {
    const check = new AbortController();
    this.#check = check;
    const found = await this.#examine(context, check).catch((): LoanCheck => ({ state: "unusable" }));
    if (this.#check !== check) return;
    this.#check = undefined;
    report(found);
  }

  endCheck(): void {
    this.#check?.abort();
    this.#check = undefined;
  }

  async #examine(context: SessionContext, check: AbortController): Promise<LoanCheck> {
    const loan = this.#wantedLoan(context);
    if (!loan) return { state: "unusable" };
    this.#assertBudgetFits(context.record);
    if (loan.speaksLate || this.#spokeLateAt !== undefined) await this.#quietPeriod(check.signal);
    const health = await loan.check(check.signal);
    if (health.state === "recalled") return { state: "unusable" };
    const { uptime } = this;
    return health.state === "ready" ? { ...health, canSteer: loan.canSteer, uptime } : { ...health, uptime };
  }

  /** With a `survivor`, that is the loan, whatever has changed since it was opened. */
  async connect(context: SessionContext, signal: AbortSignal, survivor?: Survivor): Promise<Connected> {
    const { id, cwd, conversation, chosen, charged, agent: agentName } = context.record;
    const { agent, settings, ...terms } = this.#terms(context);
    if (!agent)
      throw new AgentError("agent_unavailable", `The agent ${agentName} is not configured. Add agents.${agentName}.`);
    if (!survivor) this.#assertBudgetFits(context.record);
    const revoked = new AbortController();
    const revoke = () => revoked.abort();
    // The invocation's own signal does not abort when the actor has thrown.
    for (const source of [signal, this.scope.signal]) source.addEventListener("abort", revoke);
    try {
      const hasLeft =
        !survivor && conversation && (await hasLeftConversation(this.services.store, context.record, agent));
      const { pool } = this.services;
      const loan = await (survivor?.attach ?? pool.acquire.bind(pool))(
        {
          ...{ session: id, agentName, agent, cwd, conversation: hasLeft ? undefined : conversation, charged },
          settings: await withToolServer(this.services, context.record, withChosen(settings, chosen)),
          tools: settings.delegate && {
            call: (tool, input) => this.services.tools.call(id, tool, input),
            areOptional: context.record.ancestors !== undefined,
          },
          listener: this.listener,
          keepAlive: context.record.keepAlive ?? this.services.ownerSettings.get(id)?.keepAlive,
          history: async () => (conversation ? this.services.store.read(turnReads.history(id, conversation)) : []),
          saveUpload: (name, bytes, outside) =>
            new SessionFiles(this.services.stateDir, id).saveUpload(name, bytes, this.scope.clock.now(), outside),
          waiting: (wait) => {
            this.waitsFor = wait;
            this.owner.changed();
          },
        },
        revoked.signal,
      );
      const access = survivor?.access ?? settings.access;
      if (revoked.signal.aborted) await this.#end(loan, "release");
      else
        this.#held = {
          loan,
          terms: { ...terms, agent, settings: { ...settings, access } },
          chosen,
          access,
          since: this.scope.clock.now(),
        };
      if (survivor || revoked.signal.aborted || !this.wasNarrowed) {
        return { conversation: loan.conversation, canSteer: loan.canSteer };
      }
    } finally {
      this.waitsFor = undefined;
      this.scope.signal.removeEventListener("abort", revoke);
    }
    // Agents forget a conversation that had no prompt, so the one that was just opened is not recorded.
    await this.release();
    for (const source of [signal, this.scope.signal]) source.throwIfAborted();
    return this.connect({ ...context, record: this.owner.record() }, signal);
  }

  /** Between turns. A loan that is no longer wanted is handed back. */
  rest(context: SessionContext): void {
    this.#restedAt = this.scope.clock.now();
    const loan = this.#wantedLoan(context);
    if (loan) loan.rest();
    else void this.dispose(context);
  }

  /** Applies narrowed access to the present connection. If that fails, the connection is ended. */
  async restrict(record: SessionRecord): Promise<void> {
    const held = this.#held;
    const { access } = currentSettings(this.services, record);
    if (!held || !isNarrower(access, held.access)) return;
    held.access = access;
    await held.loan.restrict(access).catch(async (error) => {
      if (this.#held === held) await this.discard();
      throw error;
    });
  }

  chooseRetryDelay({ policy, failures }: SessionContext): number {
    this.retryDelay = backoffDelay(policy.reconnect, failures, this.scope.world.random());
    return this.retryDelay;
  }

  noteChosen(change: Chosen): void {
    if (this.#held) this.#held.chosen = mergeChosen(this.#held.chosen, change);
  }

  noteLateSpeech(): void {
    this.#spokeLateAt = this.scope.clock.now();
  }

  async hasBackgroundWork(idleLimit: number): Promise<boolean> {
    if (this.#spokeLateAt !== undefined && this.scope.clock.now() - this.#spokeLateAt < idleLimit) return true;
    return (await this.loan?.hasBackgroundWork()) ?? false;
  }

  /** A process that the session has given up on is ended; any other is handed back. */
  dispose({ generation }: SessionContext): Promise<void> {
    return this.#held?.terms.generation === generation ? this.release() : this.discard();
  }

  /** Leaves the agent to the next host, if this one is handing over and that one could take it up. */
  leave(): boolean {
    return this.services.isHandingOver() && (this.loan?.handover?.leave() ?? false);
  }

  release(): Promise<void> {
    return this.#end(this.loan, "release");
  }

  discard(): Promise<void> {
    return this.#end(this.loan, "discard");
  }

  #end(loan: Loan | undefined, how: "release" | "discard") {
    if (!loan) return Promise.resolve();
    if (loan === this.loan) this.#held = undefined;
    this.ended = (async () => loan[how]())().catch((error) => {
      this.scope.log.warn({ actor: this.scope.path, cause: messageOf(error) }, "Disposing of a connection failed");
      if (error instanceof SurvivorsError && !this.scope.signal.aborted) this.owner.survived(error.message);
    });
    return this.ended;
  }

  /** A budget that could never be spent would only look like a limit. */
  #assertBudgetFits(record: SessionRecord) {
    const { budgets, options } = this.services;
    const covering = budgets.covering(record);
    const agent = covering.length > 0 && agentOptionsOf(options(), record.agent);
    if (!agent) return;
    // An agent without a preset shows it with its first turn.
    const noCost = whyUncounted(record.agent, covering);
    if (noCost && (presetOf(agent).reportsNoCost || budgets.hasSeenNoCost(record)))
      throw new AgentError("settings_refused", `${noCost} Give that budget \`tokens\` too.`);
    // An in-process agent is the host's own code, and may well have spent nothing.
    const seen = !agent.preset && !agent.run && budgets.seenWithoutTokens(record);
    const noTokens = seen && whyTokensUncounted(record.agent, seen.hasCost, covering);
    if (noTokens) throw new AgentError("settings_refused", noTokens);
  }

  #terms({ record, generation }: SessionContext) {
    const agent = agentOptionsOf(this.services.options(), record.agent);
    return { generation, cwd: record.cwd, agent, settings: currentSettings(this.services, record) };
  }

  #wantedLoan(context: SessionContext) {
    const held = this.#held;
    if (!held || held.loan.conversation !== context.record.conversation) return undefined;
    const { record, generation } = context;
    // Each is replaced when it changes, so the comparison is not repeated twice a turn.
    const termsKey = [
      record,
      generation,
      held.access,
      this.services.options(),
      this.services.ownerSettings.get(record.id),
      ...(record.ancestors?.map((id) => this.services.lineage.get(id)) ?? []),
    ];
    if (held.termsKey?.every((part, index) => part === termsKey[index])) return held.loan;
    if (!isDeepStrictEqual(held.chosen, record.chosen)) return undefined;
    const terms = this.#terms(context);
    if (held.access !== terms.settings.access || !isDeepStrictEqual(held.terms, terms)) return undefined;
    held.termsKey = termsKey;
    return held.loan;
  }

  async #quietPeriod(signal: AbortSignal) {
    const { clock } = this.scope;
    const latest = clock.now() + LONGEST_QUIET_WAIT;
    const left = () => Math.min(latest, Math.max(this.#restedAt, this.#spokeLateAt ?? 0) + QUIET_PERIOD) - clock.now();
    while (left() > 0) {
      await this.scope.sleep(left(), signal);
      for (const source of [signal, this.scope.signal]) source.throwIfAborted();
    }
  }
}

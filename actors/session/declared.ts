import { isDeepStrictEqual } from "node:util";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import { chooseAgent, defaultAgentOf } from "../../machines/options.js";
import { defined } from "../../machines/session/arguments.js";
import { type Declaration, type Resolution, resolveDeclarations } from "../../machines/session/identity.js";
import type { SessionRecord } from "../../machines/session/records.js";
import { sourceOf } from "../../machines/workspace/worktree.js";
import { canonical } from "../paths.js";
import { Sequences } from "../sequence.js";
import { type SessionRow, sessionReads } from "../store/sessions.js";
import { Child, Failure } from "../supervisor/child.js";
import type { Scope } from "../supervisor/scope.js";
import type { Registry } from "./registry.js";
import type { OwnerSettings, SessionServices } from "./services.js";

/** Makes sure that each session in the configuration exists exactly once. */
export class Declared {
  readonly #ids = new Map<string, string>();
  readonly #order = new Sequences();
  #retries: Child | undefined;

  constructor(
    private readonly scope: Scope,
    private readonly services: SessionServices,
    private readonly registry: Registry,
    private readonly create: (
      fields: Omit<SessionRecord, "id" | "chosen">,
      given: OwnerSettings,
    ) => Promise<{ id: string }>,
  ) {
    scope.defer(() => this.#retries?.releaseScope());
  }

  /** The declared session's row, or the reason why there is none. */
  async ensure(name: string): Promise<SessionRow> {
    const { store } = this.services;
    const named = await store.read(sessionReads.byName(name));
    if (named?.record && named.id === this.#ids.get(name) && !this.services.problems.has(name)) return named;
    await this.ensureAll();
    const id = this.#ids.get(name);
    const row = id && !this.services.problems.has(name) ? await store.read(sessionReads.byId(id)) : undefined;
    if (row) return row;
    throw this.services.problems.get(name) ?? new HoldfastError("not_found", `${name} is no longer declared.`);
  }

  /** Never rejects: a session that cannot be identified has a problem, and the others run. */
  ensureAll(): Promise<void> {
    return this.#order.run("", async () => {
      const options = this.services.options();
      const declarations = Object.entries(options.sessions).map(([name, { agent, cwd }]) => ({
        name,
        agent: chooseAgent(options.agents, agent ?? defaultAgentOf(options, name)),
        cwd: canonical(cwd),
      }));
      const { rows, resolutions } = await this.#resolve(declarations);
      this.#forgetAllBut(new Set([...resolutions.values()].map((found) => ("id" in found ? found.id : undefined))));
      // All are bound before any is woken, so that none runs on settings that are about to change.
      for (const declaration of declarations) {
        const found = resolutions.get(declaration.name);
        if (found && "id" in found && found.id) this.#bind(declaration, found.id);
      }
      for (const name of this.services.problems.keys()) if (!resolutions.has(name)) this.services.problems.delete(name);
      await Promise.all(declarations.map((it) => this.#apply(it, resolutions.get(it.name), rows)));
      this.#retryPassingProblems();
    });
  }

  /** Doubt about identity needs a person. A store or a node that is away may come back by itself. */
  get #passingProblem() {
    return [...this.services.problems.values()].find(({ code }) => code === "store_failed" || code === "no_node");
  }

  /** A supervised child that fails for as long as a problem may pass, so the tries back off like any restart. */
  #retryPassingProblems() {
    if (!this.#passingProblem || this.#retries?.actor.isActive) return;
    let tries = 0;
    const start = async (scope: Scope) => {
      // The first try has just been made.
      if (tries++ > 0) await this.ensureAll();
      if (this.#passingProblem) throw new Failure(this.#passingProblem.message);
      scope.finish();
      return {};
    };
    const backoff = this.services.options().supervision;
    this.#retries = new Child(this.scope, { id: "declarations", restart: "transient", backoff, start });
  }

  async #resolve(declarations: Declaration[]) {
    const { store } = this.services;
    const rows = new Map<string, SessionRow>();
    if (declarations.length === 0) return { rows, resolutions: new Map<string, Resolution>() };
    try {
      const named = await Promise.all(declarations.map(({ name }) => store.read(sessionReads.byName(name))));
      for (const row of [...(await store.read(sessionReads.declared())), ...named]) if (row) rows.set(row.id, row);
      const candidates = [...rows.values()].map((row) => ({
        ...row,
        cwd: sourceOf(row.record ?? row),
        origin: row.record?.origin,
      }));
      return { rows, resolutions: resolveDeclarations(declarations, candidates) };
    } catch (cause) {
      const refuse = (name: string): Resolution => {
        const message = `The declared session ${name} cannot be looked up, so nothing is created. ${messageOf(cause)}`;
        const id = this.#ids.get(name);
        return { do: "refuse", error: new HoldfastError("store_failed", message), ...(id && { id }) };
      };
      return { rows, resolutions: new Map(declarations.map(({ name }) => [name, refuse(name)])) };
    }
  }

  async #apply(declaration: Declaration, resolution: Resolution | undefined, rows: Map<string, SessionRow>) {
    const { name, agent, cwd } = declaration;
    try {
      if (resolution?.do === "refuse") throw resolution.error;
      const given = this.#givenBy(declaration);
      if (resolution?.do === "use") await this.#repair(rows.get(resolution.id), name, given);
      else {
        const { node, worktree } = this.services.options().sessions[name] ?? {};
        const place = await this.services
          .homes()
          .place({ agent, cwd, node, worktreeFor: worktree ? name : undefined }, `sessions.${name}.cwd`);
        const fields = { name, agent, ...place, origin: "declared" as const, overrides: {} };
        const { id } = await this.create(fields, given).catch(async (error) => {
          // Another node may have been first.
          const row = await this.services.store.read(sessionReads.byName(name));
          if (row?.record?.origin === "declared") return row;
          throw error;
        });
        this.#bind(declaration, id);
      }
      this.services.problems.delete(name);
    } catch (cause) {
      const problem = cause instanceof HoldfastError ? cause : new HoldfastError("store_failed", messageOf(cause));
      const isNews = this.services.problems.get(name)?.message !== problem.message;
      if (isNews) this.scope.log.error({ session: name, code: problem.code }, problem.message);
      this.services.problems.set(name, problem);
    }
  }

  /** Restores a drifted name through the session's id. */
  async #repair(row: SessionRow | undefined, name: string, { overrides }: OwnerSettings) {
    if (!row?.record || row.home !== this.services.homes().here) return;
    const { mcpServers: _, ...given } = overrides;
    const { record } = row;
    if (record.name === name && record.origin === "declared" && isDeepStrictEqual(record.given, given)) return;
    // A changed declaration replaces what was chosen inside the agent.
    const chosen = isDeepStrictEqual(record.given, given) ? record.chosen : {};
    const change = { name, origin: "declared" as const, given, chosen };
    await this.registry.use(row.id, (live) => live.control("declare", () => live.update(change)));
  }

  #givenBy({ name, agent, cwd }: Declaration): OwnerSettings {
    const {
      agent: _,
      cwd: __,
      node: ___,
      keepAlive,
      worktree = false,
      setup,
      ...overrides
    } = this.services.options().sessions[name] ?? {};
    return { overrides: defined(overrides), keepAlive, setup, declared: { agent, cwd, worktree } };
  }

  #bind(declaration: Declaration, id: string) {
    this.#ids.set(declaration.name, id);
    this.services.ownerSettings.set(id, this.#givenBy(declaration));
    this.registry.live(id)?.reconfigure();
  }

  #forgetAllBut(kept: Set<string | undefined>) {
    for (const id of this.#ids.values()) if (!kept.has(id)) this.services.ownerSettings.delete(id);
    this.#ids.clear();
  }
}

import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Observable } from "rxjs";
import type { z } from "zod";
import type { Overrides } from "../../machines/agent/options.js";
import { HoldfastError } from "../../machines/errors.js";
import { chooseAgent, defaultAgentOf, SessionOptions } from "../../machines/options.js";
import { AdoptArguments, assertStorable, defined, Id } from "../../machines/session/arguments.js";
import type { SharedBudget } from "../../machines/session/budget.js";
import { assertUnlimited, assertWithinRights, type Caller, LIBRARY } from "../../machines/session/caller.js";
import { changeFor } from "../../machines/session/commands.js";
import type { SessionEvent } from "../../machines/session/events.js";
import type { NewSession, SessionRecord } from "../../machines/session/records.js";
import type { Rights } from "../../machines/session/rights.js";
import type { SessionSummary } from "../../machines/session/status.js";
import { Name, parse } from "../../machines/values.js";
import { SETUP_NEEDS_WORKTREE, sourceOf, type WorktreeOptions } from "../../machines/workspace/worktree.js";
import type { Clock } from "../clock.js";
import { existingDirectory } from "../paths.js";
import { joinGroups } from "../store/members.js";
import { type SessionRow, type StoredSession, sessionReads, sessionWrites } from "../store/sessions.js";
import type { Write } from "../store/store.js";
import type { Scope } from "../supervisor/scope.js";
import { conversationToAdopt } from "./adoption.js";
import type { AdoptOptions, ListOptions } from "./api.js";
import { Budgets } from "./budgets.js";
import { assertChoices } from "./choices.js";
import { Commands } from "./commands.js";
import { Declared } from "./declared.js";
import { defaultDirectory } from "./default-directory.js";
import { relayQuestion } from "./family.js";
import { SessionHandle } from "./handle.js";
import { type Homes, singleMachine, workspaceHere } from "./homes.js";
import type { KnownSession } from "./known-session.js";
import { Lineage } from "./lineage.js";
import { listSessions } from "./listing.js";
import { Names } from "./names.js";
import type { SessionPort } from "./port.js";
import { ReadModel } from "./read-model.js";
import { withSurvivors } from "./reattachment.js";
import { Registry } from "./registry.js";
import { rightsOf } from "./rights.js";
import { assertSamePlace } from "./same-place.js";
import { budgetOf, isDeclared, type OwnerSettings, readFamily, type SessionServices } from "./services.js";
import { successionOf } from "./succession.js";
import { Trees } from "./trees.js";
import { Writers } from "./writers.js";

export interface SessionsDependencies
  extends Pick<
    SessionServices,
    "store" | "pool" | "tools" | "secrets" | "stateDir" | "owner" | "options" | "isHandingOver"
  > {
  port: SessionPort;
  /** Without it, every session lives on this machine. */
  cluster?: ((scope: Scope, sessions: Sessions) => Homes) | undefined;
}
export type SessionOptionsInput = z.input<typeof SessionOptions>;
type NewWorker = { name: string; agent: string; cwd: string; overrides: Overrides } & z.output<typeof WorktreeOptions>;

const handles = new WeakMap<KnownSession, SessionHandle>();

/** Finds and creates sessions by name. Identity is never guessed. */
export class Sessions {
  readonly port: SessionPort;
  readonly services: SessionServices;
  readonly registry: Registry;
  readonly commands: Commands;
  readonly declared: Declared;
  readonly trees: Trees;
  readonly homes: Homes;
  readonly clock: Clock;
  readonly events: Observable<SessionEvent>;
  readonly #names: Names;

  /** Ensures the declared sessions, and wakes those with work. */
  static async start(scope: Scope, dependencies: SessionsDependencies): Promise<Sessions> {
    const sessions = new Sessions(scope, dependencies);
    await sessions.declared.ensureAll();
    // A mistake in a new declaration is the user's to fix now. A stored session's trouble stays its own.
    const mistake = [...sessions.services.problems.values()].find(({ code }) => code === "invalid_options");
    if (mistake) throw mistake;
    // After a restart, a turn may have ended in the store without its readers having heard.
    const followed = sessions.services.feeds.list().map(({ source }) => source.sessionId);
    await sessions.registry.wakeUnsettled([...followed, ...(await withSurvivors(sessions.services))]);
    await sessions.services.pool.survivors?.endUnclaimed();
    sessions.homes.begin();
    return sessions;
  }

  private constructor(scope: Scope, { cluster, port, ...dependencies }: SessionsDependencies) {
    const { events, snapshots } = port.streams;
    this.port = port;
    this.clock = scope.clock;
    this.events = events.all;
    const { store } = dependencies;
    const lineage = new Lineage(store, () => this.homes.here);
    this.services = {
      lineage,
      budgets: new Budgets({ store, lineage, limitOf: (record) => budgetOf(this.services, record) }),
      reconfigureGroup: (group, { wake } = { wake: false }) => this.#reconfigureGroup(group, wake),
      ...dependencies,
      ...port.streams,
      ownerSettings: new Map(),
      problems: new Map(),
      writers: new Writers(),
      homes: () => this.homes,
      views: new ReadModel(events, scope.clock, () => dependencies.options().timeouts.quiet),
    };
    this.registry = new Registry(scope, this.services, (last) => {
      const { record, storedAs } = last.context;
      port.remember(last);
      if (storedAs !== "closed") return;
      this.services.budgets.forget(record.id);
      this.services.ownerSettings.delete(record.id);
      for (const channels of [events, snapshots]) channels.complete(record.id);
    });
    this.#names = new Names(this.services);
    this.commands = new Commands(scope.clock, this.services, this.registry, this.#names);
    this.declared = new Declared(scope, this.services, this.registry, (fields, given) => this.create(fields, given));
    this.trees = new Trees(this.services, this.registry, this.#names, {
      create: (fields) => this.create(fields),
      handleOf: (row) => this.#handleOf(row),
    });
    this.homes = cluster?.(scope, this) ?? singleMachine(dependencies.stateDir);
    scope.subscribe(events.all, (event) => relayQuestion(this, event));
    port.connect(this);
  }

  /** Finds or creates. An agent or a directory that differs from the stored one is refused. */
  async open(
    input: string,
    options: SessionOptionsInput = {},
    origin: "interactive" | "chat" | "workflow" = "interactive",
    caller: Caller = LIBRARY,
    sharedBudget?: SharedBudget,
  ): Promise<SessionHandle> {
    const name = parse(Name, input, "session name");
    const { agent, cwd, node, keepAlive, worktree, setup, ...overrides } = defined(
      parse(SessionOptions, options, "session options"),
    );
    assertStorable(overrides);
    this.registry.assertRunning();
    const changes = defined({ ...overrides, keepAlive, setup });
    const { session, differs } = await this.#names.run(name, async () => {
      let row = await this.#lookUp(name);
      if (!row) {
        if (setup && !worktree) throw new HoldfastError("invalid_argument", `setup: ${SETUP_NEEDS_WORKTREE}.`);
        const wanted = {
          agent: this.agentFor(agent, name),
          cwd: this.#directory(cwd),
          node,
          worktreeFor: worktree ? name : undefined,
        };
        const place = await this.homes.place(wanted);
        const fields = {
          name,
          agent: wanted.agent,
          ...place,
          origin,
          overrides,
          keepAlive,
          ...defined({ setup, sharedBudget }),
        };
        this.#assertMayCreate(caller, fields);
        assertChoices(this.services, { ...fields, id: "", chosen: {} }, overrides);
        try {
          return { session: await this.create(fields) };
        } catch (error) {
          // Another node may have been first.
          row = await this.#lookUp(name);
          if (!row) throw error;
        }
      }
      if (row.damage) throw row.damage;
      await readFamily(this.services, row.record);
      const stored = { ...row, cwd: sourceOf(row.record), worktree: row.record.worktree !== undefined };
      assertSamePlace(
        { ...stored, ...this.services.ownerSettings.get(row.id)?.declared },
        { agent, cwd, node, worktree },
      );
      const record = this.port.know(row).record ?? row.record;
      const differs = !isDeepStrictEqual(defined({ ...record, ...changeFor(changes, record) }), defined(record));
      return { session: this.#handleOf(row), differs };
    });
    if (differs) await session.as(caller).set(changes);
    return session;
  }

  /** By name, or by id, which also finds a closed session. It creates nothing but a declared session. */
  async get(nameOrId: string): Promise<SessionHandle | undefined> {
    const key = parse(Id, nameOrId, "session name").normalize();
    const row = (await this.#lookUp(key)) ?? (await this.#store.read(sessionReads.byId(key)));
    await readFamily(this.services, row?.record);
    return row && this.#handleOf(row);
  }

  /** The name of the open session that a person may mean, who typed it in any letter case. */
  nameLike(typed: string): Promise<string | undefined> {
    return this.#store.read(sessionReads.nameLike(typed));
  }

  /** By name or id. Nothing if the session is unknown or its record is damaged. */
  async rightsOf(nameOrId: string): Promise<Rights | undefined> {
    const row =
      (await this.#store.read(sessionReads.byName(nameOrId))) ?? (await this.#store.read(sessionReads.byId(nameOrId)));
    await readFamily(this.services, row?.record);
    return row?.record && rightsOf(this.services, row.record);
  }

  list(options: ListOptions = {}): Promise<SessionSummary[]> {
    return listSessions(this, options);
  }

  /** Takes over a conversation that was begun elsewhere. */
  async adopt(input: string, options: AdoptOptions = {}, caller: Caller = LIBRARY): Promise<SessionHandle> {
    const name = parse(Name, input, "session name");
    const given = parse(AdoptArguments, options, "adopt options");
    const place = {
      agent: this.agentFor(given.agent, name),
      cwd: existingDirectory(this.#directory(given.cwd), "cwd"),
    };
    const fields: NewSession = { name, ...place, origin: "interactive", overrides: {} };
    this.#assertMayCreate(caller, fields);
    // One at a time, or two names could claim one conversation. No name is empty.
    return this.#names.run("", () =>
      this.#names.claim(name, undefined, async () => {
        const conversation = await conversationToAdopt(this.services, {
          ...place,
          conversation: given.conversation,
        });
        return this.create({ ...fields, conversation });
      }),
    );
  }

  /** A session for one unattended turn. It closes when that turn ends, and never runs again after a restart. */
  createWorker(worker: NewWorker): Promise<SessionHandle> {
    const { name, cwd, overrides, setup } = worker;
    return this.#names.claim(name, undefined, async () => {
      const agent = this.agentFor(worker.agent);
      const place = await workspaceHere(this.services.stateDir, {
        agent,
        cwd,
        worktreeFor: worker.worktree ? name : undefined,
      });
      return this.create({ name, agent, ...place, origin: "scheduled", overrides: {} }, { overrides, setup });
    });
  }

  /** A new session that goes on where a closed one ended: with its settings, its conversation and its worktree. */
  succeed(closedId: string, name: string, sharedBudget: SharedBudget | undefined): Promise<SessionHandle> {
    return this.#names.claim(name, undefined, async () => {
      const { record, damage } = (await this.#store.read(sessionReads.byId(closedId))) ?? {};
      if (!record) throw damage ?? new HoldfastError("not_found", `The session ${closedId} is no longer stored.`);
      const { fields, writes } = successionOf(record);
      return this.create({ ...fields, name, ...defined({ sharedBudget }) }, undefined, writes);
    });
  }

  /** Its home is this node, unless it names another. */
  async create(fields: NewSession, given?: OwnerSettings, along: Write[] = []): Promise<SessionHandle> {
    this.registry.assertRunning();
    const { mcpServers: _, ...storable } = given?.overrides ?? {};
    const record: SessionRecord = {
      home: this.homes.here,
      ...fields,
      id: randomUUID(),
      chosen: {},
      given: given && storable,
    };
    const { id, name, agent, cwd, home } = record;
    const row: StoredSession = {
      id,
      name,
      agent,
      cwd,
      home,
      record,
      queue: "open",
      block: undefined,
      queueAt: this.clock.now(),
    };
    await readFamily(this.services, record);
    await this.#store.commit(...along, ...sessionWrites.create(record, row.queueAt), ...joinGroups(record));
    if (given) this.services.ownerSettings.set(id, given);
    if (home === this.homes.here) await this.registry.wake(id, row);
    return this.#handleOf(row);
  }

  /** The named agent, else the default one, else the only one. */
  agentFor(name: string | undefined, session?: string): string {
    const options = this.services.options();
    return chooseAgent(options.agents, name ?? defaultAgentOf(options, session));
  }

  /** Takes up changed options. */
  async reconfigure(): Promise<void> {
    // First what needs no look-up, so that narrowed access applies at once.
    this.registry.reconfigure();
    await this.declared.ensureAll();
    this.registry.reconfigure();
  }

  stop(): Promise<void> {
    return this.registry.stop();
  }

  get #store() {
    return this.services.store;
  }

  #reconfigureGroup(group: string, wake: boolean) {
    this.registry.reconfigureGroup(group);
    if (!wake || this.registry.live(group) || !this.services.lineage.get(group)) return;
    // One that is closed or down says why itself.
    this.registry.use(group, () => {}).catch(() => {});
  }

  /** A `~` is left to the session's home, which may be another node. */
  #directory(cwd: string | undefined): string {
    if (cwd === undefined) return defaultDirectory(this.services.stateDir);
    return cwd.startsWith("~") ? cwd : resolve(cwd);
  }

  #assertMayCreate(caller: Caller, fields: NewSession) {
    if (fields.setup) assertUnlimited(caller, "give a setup command");
    assertWithinRights(caller, `create ${fields.name}`, () =>
      rightsOf(this.services, { ...fields, id: "", chosen: {} }),
    );
  }

  #lookUp(name: string): Promise<SessionRow | undefined> {
    return isDeclared(this.services, name) ? this.declared.ensure(name) : this.#store.read(sessionReads.byName(name));
  }

  #handleOf(row: SessionRow): SessionHandle {
    const session = this.port.know(row);
    const handle = handles.get(session) ?? new SessionHandle(this.port, session, LIBRARY);
    handles.set(session, handle);
    return handle;
  }
}

import { startPool } from "../actors/agent/pool.js";
import { ownerOf } from "../actors/agent/transport/process-tree.js";
import { createSystemClock } from "../actors/clock.js";
import { deferred } from "../actors/deferred.js";
import { Delegations } from "../actors/delegation/delegations.js";
import { observeActors } from "../actors/observe/actors.js";
import { silentLogger } from "../actors/observe/log.js";
import { Recorder } from "../actors/observe/recorder.js";
import { canonical } from "../actors/paths.js";
import { adoptWorktreesOfRuns } from "../actors/schedule/earlier-worktrees.js";
import { Secrets } from "../actors/secrets.js";
import { Sequences } from "../actors/sequence.js";
import { SessionPort } from "../actors/session/port.js";
import { STOP_MARGIN } from "../actors/session/registry.js";
import { relocateChats } from "../actors/session/relocation.js";
import { agentBehind } from "../actors/session/rights.js";
import { Sessions } from "../actors/session/sessions.js";
import { stateDirectory } from "../actors/state-directories.js";
import type { Driver } from "../actors/store/driver.js";
import { openSqlite } from "../actors/store/sqlite.js";
import { type Child, Failure } from "../actors/supervisor/child.js";
import { Scope, type World } from "../actors/supervisor/scope.js";
import { Supervisor } from "../actors/supervisor/supervisor.js";
import type { StandIns } from "../actors/workflow/services.js";
import { messageOf } from "../machines/errors.js";
import { defined } from "../machines/session/arguments.js";
import type { CloseOptions, System } from "./api.js";
import { parseOptions, type SystemOptions } from "./config/options.js";
import { assertApplicable } from "./config/reload.js";
import { learnSecrets } from "./config/secrets.js";
import { withWorkflowFiles } from "./config/workflow-files.js";
import { DelegationAccess } from "./delegation.js";
import { leadersDuties, ownDuties, startDuties } from "./duties.js";
import { Inspector } from "./inspector/inspector.js";
import { LeftAddress } from "./inspector/left-address.js";
import type { System as ServedSystem } from "./server/host.js";
import { Listeners } from "./server/listeners.js";
import { type Clustering, openStorage } from "./storage.js";
import { version } from "./version.js";

export type { System };

const LONGEST_MIGRATION = 3_600_000;
/** Restarts in a row for a child of the root, unless `supervision.budget` says otherwise. */
const ROOT_BUDGET = 8;
/** New work stops first. The listeners and the chat outlast the sessions, so that everyone hears how their turns end. */
const STOP_ORDER = [
  "leader",
  "schedules",
  "workflows",
  "notify",
  "pollers",
  "retention",
  "delegation",
  "sessions",
  "chat",
  "listeners",
  "pool",
  "store",
];

/** What a test replaces to run a system on simulated time and storage. */
export interface Surroundings extends Partial<Omit<World, "log">> {
  openDriver?(stateDir: string): Driver;
  /** @internal Its type would need the ACP SDK, which is not installed with the package. */
  startPool?: typeof startPool;
  standIns?: StandIns;
  /** Aborting drops everything at once, as a crash would. */
  signal?: AbortSignal;
  started?(root: Supervisor): void;
}

/** Opens the state directory, takes up the work stored there, and resolves once it accepts more. */
export const createSystem = (options: SystemOptions = {}): Promise<System> => startSystem(options, {});

export async function startSystem(input: SystemOptions, surroundings: Surroundings): Promise<System> {
  let given = input;
  let current = await withWorkflowFiles(parseOptions(input));
  const options = () => current;
  const stateDir = canonical(current.stateDir ?? stateDirectory());
  const secrets = new Secrets();
  learnSecrets(secrets, current);
  const log = current.logger ? secrets.guard(current.logger) : silentLogger;
  const systemClock = surroundings.clock ? undefined : createSystemClock();
  const { clock = systemClock as World["clock"], random = Math.random } = surroundings;
  const observer = new Recorder(clock, surroundings.observer);

  let failure: Error | undefined;
  const scope: Scope = new Scope({ clock, random, log, observer }, "root", (error) => {
    log.error({ cause: messageOf(error?.cause) }, "The root supervisor failed");
    failure ??= new Error(secrets.mask(messageOf(error?.cause)), error);
    void close();
  });
  const closed = deferred<Error | undefined>();
  scope.defer(() => closed.resolve(failure));
  scope.defer(() => systemClock?.stop());
  surroundings.signal?.addEventListener("abort", () => void scope.close());
  const root = new Supervisor(scope, STOP_ORDER);
  const listeners = new Listeners();
  const tools = new DelegationAccess(stateDir, secrets, (spec) => listening.use(() => listeners.open(spec)));
  const port = new SessionPort(scope, (call) => (root.children.get("sessions") ?? sessions).use(call), tools.observe);
  let isHandingOver = false;
  const close = ({ handOver = false }: CloseOptions = {}) => {
    if (root.isRunning) isHandingOver = handOver;
    return root.stop().then(() => scope.close());
  };
  const backoff = { ...current.supervision, budget: current.supervision.budget ?? ROOT_BUDGET };
  let sessions: Child<Sessions>;
  let listening: Child;

  try {
    const local = { stateDir, secrets, openDriver: surroundings.openDriver ?? openSqlite };
    const storage = await root.start({
      id: "store",
      backoff,
      startDeadline: LONGEST_MIGRATION,
      start(scope) {
        // A lost directory is final: by now it may have another owner, with the same schedules.
        const onLost = (cause: unknown) => scope.fail(new Failure(messageOf(cause), { final: true }, { cause }));
        return openStorage(scope, current.store, { ...local, onLost });
      },
    });
    const owner = ownerOf(stateDir);
    const pool = await root.start({
      id: "pool",
      needs: [storage],
      backoff,
      stopDeadline: 15_000,
      start: (scope) =>
        (surroundings.startPool ?? startPool)(scope, {
          options,
          secrets,
          stateDir,
          owner,
          epoch: storage.latest.store.epoch,
        }),
    });
    await relocateChats(scope, storage.latest.store, { ...current, stateDir, home: storage.latest.cluster?.name });
    await adoptWorktreesOfRuns(storage.latest.store, {
      stateDir,
      home: storage.latest.cluster?.name,
      now: clock.now(),
    });
    listening = await root.start({ id: "listeners", backoff, start: (scope) => listeners.start(scope) });
    sessions = await root.start({
      id: "sessions",
      needs: [storage, pool],
      backoff,
      stopDeadline: () => current.timeouts.drain + 2 * STOP_MARGIN,
      start(scope) {
        const { store, cluster } = storage.latest;
        return Sessions.start(scope, {
          port,
          store,
          pool: pool.latest,
          tools,
          secrets,
          stateDir,
          owner,
          options,
          isHandingOver: () => isHandingOver,
          cluster: cluster?.homes,
        });
      },
    });
    sessions.actor.subscribe({ complete: () => port.close(), error() {} });
    const startDelegations = (scope: Scope) => Delegations.start(scope, sessions.latest);
    tools.connect(await root.start({ id: "delegation", needs: [sessions], backoff, start: startDelegations }));
    const actors = observeActors(observer, root, log, version);
    // Each attempt of the sessions has a cluster of its own to answer for this node.
    let actorsOn = sessions.latest.homes.share(actors);
    sessions.actor.subscribe({
      next(snapshot) {
        if (snapshot.matches("running")) actorsOn = sessions.latest.homes.share(actors);
      },
      error() {},
    });

    const core = (store = storage.latest.store) => ({
      store,
      secrets,
      sessions: sessions.latest,
      options,
      stateDir,
      owner,
      standIns: surroundings.standIns,
    });
    const supervision = { needs: [sessions], backoff };
    const duties = storage.latest.cluster
      ? await leadersDuties(root, supervision, (scope) =>
          (storage.latest.cluster as Clustering).lead(scope, (term, store) =>
            startDuties(term, { backoff }, () => core(store), true),
          ),
        )
      : ownDuties(await startDuties(root, supervision, core, false));

    const changes = new Sequences();
    const inspector = new Inspector(listeners, secrets, () => system, new LeftAddress(stateDir, clock, options));
    const system: ServedSystem = {
      stateDir,
      events: port.streams.events.all,
      platforms: duties.platforms,
      schedules: duties.schedules,
      workflows: duties.workflows,
      actors,
      actorsOn: (node) => actorsOn(node),
      inspect: (options) => listening.use(() => inspector.open(options)),
      nodes: () => sessions.use((it) => it.homes.nodes()),
      move: (name, options) => sessions.use((it) => it.homes.move(name, options)),
      session: (name, options, caller) => sessions.use((it) => it.open(name, options, "interactive", caller)),
      get: (name) => sessions.use((it) => it.get(name)),
      list: (options) => sessions.use((it) => it.list(options)),
      adopt: (name, options, caller) => sessions.use((it) => it.adopt(name, options, caller)),
      agentBehind: (pid) => sessions.use((it) => agentBehind(it.services, pid)),
      configure: (change, { replace = false } = {}) =>
        changes.run("options", async () => {
          root.assertRunning();
          // What restarts from here on reads the new options by itself.
          await Promise.all([...root.children.values()].map((child) => child.use(() => {})));
          const merged = replace ? change : { ...given, ...defined(change) };
          const next = await withWorkflowFiles(parseOptions(merged));
          assertApplicable(next, current, stateDir);
          learnSecrets(secrets, next);
          const applySchedules = await duties.here()?.scheduler.use((it) => it.review(next));
          [given, current] = [merged, next];
          await sessions.use((it) => it.reconfigure());
          await duties.here()?.chat.use(({ platforms }) => platforms.reconfigure());
          await duties.here()?.notifier.use((it) => it.reconfigure());
          await duties.here()?.runs.use((it) => it.reconfigure());
          await applySchedules?.();
          await inspector.configure(current.inspector);
        }),
      listen: (host = {}) =>
        changes.run("listen", async () => {
          const { listen } = await import("./server/listen.js");
          return listening.use(() =>
            listeners.open({ id: "socket", start: (scope) => listen(scope, system, { ...host, stateDir }) }),
          );
        }),
      isHandingOver: () => isHandingOver,
      gaps: port.gaps,
      close,
      closed: closed.promise,
    };
    // Its supervisor has logged why. Turns may be running by now, and a taken port is no reason to end them.
    await inspector.configure(current.inspector).catch(() => {});
    await inspector.resume().catch(() => {});
    surroundings.started?.(root);
    return system;
  } catch (error) {
    await close();
    throw error;
  }
}

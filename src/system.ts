import { createHash } from "node:crypto";
import { startPool } from "../actors/agent/pool.js";
import type { ChatPlatforms } from "../actors/chat/chat.js";
import { createSystemClock } from "../actors/clock.js";
import { observeActors } from "../actors/observe/actors.js";
import { silentLogger } from "../actors/observe/log.js";
import { Recorder } from "../actors/observe/recorder.js";
import { canonical } from "../actors/paths.js";
import { Secrets } from "../actors/secrets.js";
import { Sequences } from "../actors/sequence.js";
import { SessionPort } from "../actors/session/port.js";
import { STOP_MARGIN } from "../actors/session/registry.js";
import { relocateChats } from "../actors/session/relocation.js";
import { Sessions } from "../actors/session/sessions.js";
import type { Driver } from "../actors/store/driver.js";
import { openSqlite } from "../actors/store/sqlite.js";
import type { Store } from "../actors/store/store.js";
import { Scope, type World } from "../actors/supervisor/scope.js";
import { Supervisor } from "../actors/supervisor/supervisor.js";
import { messageOf } from "../machines/errors.js";
import { defined } from "../machines/session/arguments.js";
import type { System } from "./api.js";
import { parseOptions, type SystemOptions } from "./config/options.js";
import { assertApplicable } from "./config/reload.js";
import { learnSecrets } from "./config/secrets.js";
import { stateDirectory } from "./config/state-dir.js";
import { leadersDuties, ownDuties, startChat, startDuties } from "./duties.js";
import { Inspector } from "./inspector/inspector.js";
import type { System as ServedSystem } from "./server/host.js";
import { openStorage } from "./storage.js";
import { version } from "./version.js";

export type { System };

const LONGEST_MIGRATION = 3_600_000;

/** What a test replaces to run a system on simulated time and storage. */
export interface Surroundings extends Partial<Omit<World, "log">> {
  openDriver?(stateDir: string): Driver;
  startPool?: typeof startPool;
  /** Aborting drops everything at once, as a crash would. */
  signal?: AbortSignal;
}

/** Opens the state directory, takes up the work stored there, and resolves once it accepts more. */
export const createSystem = (options: SystemOptions = {}): Promise<System> => startSystem(options, {});

export async function startSystem(input: SystemOptions, surroundings: Surroundings): Promise<System> {
  let given = input;
  let current = parseOptions(input);
  const options = () => current;
  const stateDir = canonical(current.stateDir ?? stateDirectory());
  const secrets = new Secrets();
  learnSecrets(secrets, current);
  const log = current.logger ? secrets.guard(current.logger) : silentLogger;
  const systemClock = surroundings.clock ? undefined : createSystemClock();
  const { clock = systemClock as World["clock"], random = Math.random } = surroundings;
  const observer = new Recorder(clock, surroundings.observer);

  const scope: Scope = new Scope({ clock, random, log, observer }, "root", (error) => {
    log.error({ cause: messageOf(error?.cause) }, "The root supervisor failed");
    void scope.close();
  });
  scope.defer(() => systemClock?.stop());
  surroundings.signal?.addEventListener("abort", () => void scope.close());
  const port = new SessionPort(scope);
  const root = new Supervisor(scope, "reverse");
  const close = () => (scope.signal.aborted ? scope.close() : root.stop().then(() => scope.close()));

  try {
    // A lost directory is final: by now it may have another owner, with the same schedules.
    const local = { stateDir, secrets, onLost: scope.fail, openDriver: surroundings.openDriver ?? openSqlite };
    const { store, cluster } = await root.start({
      id: "store",
      startDeadline: LONGEST_MIGRATION,
      start: (scope) => openStorage(scope, current.store, local),
    });
    // By path, so that a copy of the directory never takes the original's agents for its own.
    const owner = createHash("sha256").update(stateDir).digest("hex").slice(0, 24);
    const pool = await root.start({
      id: "pool",
      stopDeadline: 15_000,
      start: (scope) =>
        (surroundings.startPool ?? startPool)(scope, { options, secrets, stateDir, owner, epoch: store.epoch }),
    });
    await relocateChats(scope, store, { ...current, stateDir, home: cluster?.name });
    // Before the sessions, so that clients still hear how their turns end at a shutdown.
    const listeners = await root.start({ id: "listeners", start: (scope) => new Supervisor(scope, "together") });
    // Likewise, so that the replies of draining turns still go out. In a cluster, the next leader sends them.
    const chat = cluster ? undefined : await startChat(root);
    const sessions = await root.start({
      id: "sessions",
      stopDeadline: () => current.timeouts.drain + 2 * STOP_MARGIN,
      start: (scope) => Sessions.start(scope, { port, store, pool, secrets, options, cluster: cluster?.homes }),
    });
    const core = { store, secrets, sessions, options, stateDir, owner, isTakeover: !!cluster };
    const lead = async (term: Supervisor, store: Store) => startDuties(term, { ...core, store }, await startChat(term));
    const duties = cluster
      ? leadersDuties(
          await root.start({ id: "leader", stopDeadline: 35_000, start: (scope) => cluster.lead(scope, lead) }),
        )
      : ownDuties(await startDuties(root, core, chat as ChatPlatforms));

    const changes = new Sequences();
    const inspector = new Inspector(listeners, secrets, () => system);
    const actors = observeActors(observer, sessions, log, version);
    const system: ServedSystem = {
      stateDir,
      events: sessions.events,
      platforms: duties.platforms,
      schedules: duties.schedules,
      actors,
      actorsOn: sessions.homes.share(actors),
      inspect: (options) => inspector.open(options),
      nodes: () => sessions.homes.nodes(),
      move: (name, options) => sessions.homes.move(name, options),
      session: (name, options) => sessions.open(name, options),
      get: (name) => sessions.get(name),
      list: (options) => sessions.list(options),
      adopt: (name, options) => sessions.adopt(name, options),
      configure: (change, { replace = false } = {}) =>
        changes.run("options", async () => {
          root.assertRunning();
          const merged = replace ? change : { ...given, ...defined(change) };
          const next = parseOptions(merged);
          assertApplicable(next, current, stateDir);
          learnSecrets(secrets, next);
          const applySchedules = await duties.here()?.schedules.review(next);
          [given, current] = [merged, next];
          await sessions.reconfigure();
          await duties.here()?.platforms.reconfigure();
          await applySchedules?.();
          await inspector.configure(current.inspector);
        }),
      listen: (host = {}) =>
        changes.run("listen", async () => {
          const { listen } = await import("./server/listen.js");
          const socket =
            listeners.children.get("socket") ??
            listeners.add({
              id: "socket",
              restart: "temporary",
              start: (scope) => listen(scope, system, { ...host, stateDir }),
            });
          return (await socket.started()) as Awaited<ReturnType<typeof listen>>;
        }),
      close,
    };
    // Its supervisor has logged why. Turns may be running by now, and a taken port is no reason to end them.
    await inspector.configure(current.inspector).catch(() => {});
    return system;
  } catch (error) {
    await close();
    throw error;
  }
}

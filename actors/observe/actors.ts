import { firstValueFrom, merge } from "rxjs";
import { HoldfastError, messageOf, restarting } from "../../machines/errors.js";
import { aborted } from "../aborted.js";
import type { Sessions } from "../session/sessions.js";
import { overviewReads } from "../store/overview.js";
import type { Child } from "../supervisor/child.js";
import type { Supervisor } from "../supervisor/supervisor.js";
import type { Actors, Census } from "./api.js";
import { ActorDirectory, AwakeDirectory } from "./directory.js";
import type { Logger } from "./log.js";
import { overviewOf } from "./overview.js";
import type { Recorder } from "./recorder.js";
import { attach } from "./stately.js";
import { subjectOf } from "./subject.js";
import { SESSIONS, sessionOf, timelineOf } from "./timeline.js";
import { treeRows } from "./tree.js";

const LEADERS_DUTIES = "root/leader/term";
const LONGEST_TRACE = 10_000;

/** Answers questions about a system's actors. Nothing is prepared until it is asked for. */
export function observeActors(recorder: Recorder, root: Supervisor, log: Logger, version: () => string): Actors {
  // While the sessions restart, the last ones still say what they knew.
  const sessions = root.children.get("sessions") as Child<Sessions>;
  const turns = { completed: 0, cancelled: 0, failed: 0, interrupted: 0 };
  sessions.latest.events.subscribe((event) => {
    if (event.type !== "outcome" || event.outcome.kind === "deferred") return;
    // A cluster's nodes hear each other's events.
    if (recorder.nodes.get(`${SESSIONS}/${event.sessionId}`)?.actor) turns[event.outcome.kind]++;
  });

  const withOrWithoutStore = <Answer>(ask: (directory: ActorDirectory, storeError?: string) => Promise<Answer>) =>
    ask(new ActorDirectory(recorder, sessions.latest)).catch((error) => {
      if (!(error instanceof HoldfastError && (error.code === "store_failed" || sessions.isDown))) throw error;
      const directory = new AwakeDirectory(recorder, sessions.latest);
      const cause = error.code === "store_failed" ? error : restarting("store");
      return ask(directory, directory.services.secrets.mask(cause.message));
    });

  return {
    tree: (options = {}) =>
      withOrWithoutStore(async (directory, storeError) => {
        const [rows, attention] = [await treeRows(directory, options), await directory.countAttention()];
        const duties = [...recorder.down].filter(({ parent }) => parent?.path === LEADERS_DUTIES);
        const down = [
          ...[...root.children].flatMap(([id, child]) => (child.isDown ? id : [])),
          ...duties.map(({ name }) => name),
        ];
        return {
          now: sessions.latest.clock.now(),
          attention,
          rows,
          storeError,
          ...(down.length > 0 && { restarting: down }),
        };
      }),
    overview: (options = {}) => withOrWithoutStore((directory) => overviewOf(directory, options)),
    subject: (path) => withOrWithoutStore((directory) => subjectOf(directory, path)),
    timeline: ({ path = "root", after = 0, limit = 200 } = {}) => timelineOf(recorder, path, after, limit),
    changed: async (signal) => void (await firstValueFrom(merge(recorder.steps, aborted(signal)))),
    async trace(path = "root") {
      const steps = timelineOf(recorder, path, 0, LONGEST_TRACE);
      const names: Record<string, string> = {};
      await withOrWithoutStore(async (directory) => {
        for (const id of new Set(steps.flatMap((step) => sessionOf(step.path) ?? []))) {
          names[id] = (await directory.view(id))?.name ?? id;
        }
      });
      const at = sessions.latest.clock.now();
      return sessions.latest.services.secrets.maskAll({
        format: "holdfast-trace",
        version: version(),
        at,
        path,
        names,
        steps,
      });
    },
    census: async () => ({
      ...(await sessions.use((running) => countSessions(new ActorDirectory(recorder, running)))),
      ...countActors(recorder),
      turns: { ...turns },
    }),
    attach: (inspector) =>
      attach(recorder, inspector, (error) => {
        log.error({ cause: messageOf(error) }, "An attached inspector failed, and was detached");
      }),
  };
}

async function countSessions(directory: ActorDirectory) {
  const { store, views } = directory.services;
  const { open = 0, paused = 0, blocked = 0 } = await store.read(overviewReads.counts(directory.sessions.homes.here));
  const sessions = { idle: 0, running: 0, cancelling: 0, paused, blocked, parked: 0 };
  let [queued, questions] = [0, 0];
  for (const view of views.busy()) {
    if (view.state === "running" || view.state === "cancelling" || view.state === "parked") sessions[view.state]++;
    queued += view.queued;
    questions += view.questions.length;
  }
  sessions.idle = Math.max(0, open - sessions.running - sessions.cancelling - sessions.parked);
  const needy = await directory.needy();
  const needs = { permission: 0, question: 0, blocked: 0, parked: 0, quiet: 0, failed: 0 };
  for (const session of needy) needs[session.needs]++;
  return { sessions, needs, queued, questions, attention: directory.down().length + needy.length };
}

function countActors(recorder: Recorder): Pick<Census, "actors" | "restarts" | "down"> {
  const actors: Record<string, number> = {};
  for (const { actor, machine = "" } of recorder.nodes.values())
    if (actor) actors[machine] = (actors[machine] ?? 0) + 1;
  const parked = [...recorder.down].filter(({ steps }) => steps.at(-1)?.value === "parked").length;
  return { actors, restarts: { ...recorder.restarts }, down: { backoff: recorder.down.size - parked, parked } };
}

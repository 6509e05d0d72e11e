import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import type { SessionStatus } from "../../../machines/session/status.js";
import { settle } from "../settle.js";
import { ofRest } from "./guarantees.js";
import type { Sent, SessionRecord } from "./record.js";
import { Reference } from "./reference.js";
import { type History, histories, NAMES, type Step } from "./steps.js";
import { World, type WorldOptions } from "./world.js";

const MOST_ROUNDS = 200;

/** Plays a history on the real system, then ends its faults and lets all work finish. Rejects if a guarantee breaks. */
export async function playHistory({ calm, steers, steps }: History, given: WorldOptions = {}): Promise<void> {
  const isPredictable = calm && !given.run && !given.options;
  // Without a budget for reconnects, which the reference model leaves out.
  const world = new World(isPredictable ? { ...given, options: { reconnect: { stable: 0 } } } : given);
  const reference = isPredictable ? new Reference(NAMES, steers) : undefined;
  world.host.pool.canSteer = steers;
  let place = "at the start";
  try {
    await world.begin();
    await inspect(world);
    for (const [index, step] of steps.entries()) {
      place = `at step ${index + 1}, ${JSON.stringify(step)}`;
      await world.revive();
      await world.take(step);
      if (step.hurry !== undefined) for (let tick = 0; tick < step.hurry; tick++) await undefined;
      else {
        const statuses = await inspect(world, step.on && step.do !== "reopen" ? world.session(step.on) : undefined);
        reference?.take(step);
        if (reference) compare(world, statuses, reference);
      }
    }
    place = "after the last step";
    await finish(world);
  } catch (error) {
    throw new Error(`${(error as Error).message}\n${place}`, { cause: error });
  } finally {
    await world.dispose();
  }
}

/** Lets everything settle, and checks what must hold whenever the system is at rest. */
export async function inspect(world: World, only?: SessionRecord): Promise<Map<SessionRecord, SessionStatus>> {
  const { host, witness, faults } = world;
  await settle();
  await world.awaitRestarts();
  await world.revive();
  const statuses = new Map<SessionRecord, SessionStatus>();
  for (const session of world.isServing ? witness.sessions : []) {
    // Reading the store after every step would be most of a long history's cost.
    const isOver = session.status?.state === "closed" && session.unfinished.length === 0;
    const status =
      isOver || (only && only !== session) ? undefined : await faults.unseen(async () => session.handle?.status());
    session.status = status ?? session.status;
    if (session.status) statuses.set(session, session.status);
    if (status && !faults.gates.isHeld("commit")) witness.report(session, ofRest(session, status, host.clock.now()));
  }
  for (const { message, actor, cause } of host.logs.splice(0)) {
    const session = witness.session(String(actor).split("/").at(-1) ?? "");
    if (message === "Failed" && session && session.disturbances.length === 0)
      witness.report(session, [`it crashed: ${cause}`]);
    if (/root supervisor|clean-up step/.test(message)) witness.report(undefined, [`${message}: ${cause}`]);
  }
  if (witness.breaches.length > 0) throw new Error(witness.breaches.join("\n"));
  return statuses;
}

function endOf({ outcome, accepted, call }: Sent) {
  if (!outcome) return accepted ? undefined : `refused:${call.error}`;
  return "reason" in outcome ? `${outcome.kind}:${outcome.reason}` : outcome.kind;
}

function compare({ witness }: World, statuses: Map<SessionRecord, SessionStatus>, reference: Reference) {
  const found = witness.sessions.map((session) => {
    const { state, queue } = statuses.get(session) ?? {};
    return { state, queue, heard: session.heard, ends: session.prompts.map(endOf) };
  });
  const expected = reference.sessions.map(({ state, queue, heard, prompts, ends }) => ({
    state,
    queue: queue.map(({ id }) => id),
    heard,
    ends: prompts.map(({ id }) => ends[id]),
  }));
  for (const [index, { name }] of reference.sessions.entries()) {
    if (isDeepStrictEqual(found[index], expected[index])) continue;
    const [is, should] = [found, expected].map((views) => JSON.stringify(views[index]));
    throw new Error(`${name} differs from the reference model\n  found    ${is}\n  expected ${should}`);
  }
}

/** Once faults stop, every accepted prompt ends, every session takes a new one, and a shutdown leaves nothing. */
export async function finish(world: World): Promise<void> {
  world.faults.heal();
  if (!world.isServing) await world.stop();
  await drain(world);
  for (const [session, { state }] of await inspect(world)) {
    if (state === "closed" || session !== world.session(session.name)) continue;
    await world.take({ do: "send", on: session.name, mode: "queue", temper: "quick" });
  }
  await drain(world);
  await world.stop();
  await world.witness.audit();
  if (world.witness.breaches.length > 0) throw new Error(world.witness.breaches.join("\n"));
}

/** Does only what a session's status asks for, so that a queue that is stranded stays so. */
async function drain(world: World) {
  const { host, witness } = world;
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const remedies: Step[] = [];
    for (const [{ name: on }, { wait, error }] of await inspect(world)) {
      if (wait?.on === "play" || wait?.on === "unblock") remedies.push({ do: "play", on });
      if (error?.code === "store_failed") remedies.push({ do: "reopen", on });
      if (wait?.on === "reset") remedies.push({ do: "reset", on });
    }
    const { running } = host.agent;
    for (const step of remedies) await world.take(step);
    for (const turn of running) turn.release();
    if (remedies.length > 0 || running.length > 0) continue;
    if (witness.pending.size === 0 && witness.sessions.every(({ unfinished }) => unfinished.length === 0)) return;
    host.clock.fireNext();
  }
  const stuck = witness.sessions.flatMap(({ unfinished }) => unfinished.map(({ id }) => id));
  throw new Error(`These never ended: ${[...stuck, ...[...witness.pending].map(({ kind }) => kind)].join(", ")}`);
}

export interface CheckOptions extends WorldOptions {
  runs?: number;
  /** A failure prints the `seed` and `path` that replay it. */
  seed?: number;
  path?: string;
  longest?: number;
}

/** Generates histories and plays each. A failure is shrunk to a few steps before it is thrown. */
export async function checkHistories(given: CheckOptions = {}): Promise<{ steps: number }> {
  const { runs = 100, seed = 1, path = "", longest, ...options } = given;
  let steps = 0;
  const holds = fc.asyncProperty(histories(longest), (history) => {
    steps += history.steps.length;
    return playHistory(history, options);
  });
  await fc.assert(holds, { numRuns: runs, seed, path, includeErrorInReport: true });
  return { steps };
}

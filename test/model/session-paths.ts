import { transitionsOf } from "holdfast/testing";
import { expect } from "vitest";
import { declaredIn, idOf, nodesOf } from "../../src/testing/charts/walk.js";
import { finish, inspect } from "../../src/testing/histories/play.js";
import { World } from "../../src/testing/histories/world.js";
import { SCRIPTS, scriptedPaths } from "../../src/testing/paths/index.js";

/** These also happen on the side, so they count as covered without having a fixed place in a path. */
const INCIDENTAL = / on (update|configure|progress)/;
/** handover.test.ts has the agents that outlive their host, and workspace/preparing.cases.ts the worktrees. */
const TESTED_ELSEWHERE = /reattaching|unprepared|checkingOut|settingUp|work.idle on always #[13]/;

/** Replays a chart's paths through the public interface of the whole system. Returns what was never taken. */
export async function replayInSystem(id, thorough = false, pick = (paths) => paths) {
  const { machine } = SCRIPTS[id].model;
  const ignored = nodesOf(machine.root)
    .flatMap(declaredIn)
    .filter(({ meta }) => meta?.ignored);
  const isFixed = (transition) => !INCIDENTAL.test(transition) && !ignored.map(idOf).includes(transition);
  const fixed = new Set(transitionsOf(machine).filter(isFixed));
  const paths = scriptedPaths(SCRIPTS[id], thorough);
  const covered = new Set();
  for (const path of pick(paths)) {
    const story = path.moves.map(({ name }) => name).join(" > ");
    const taken = await replayOne(id, path).catch((error) => expect.fail(`${story}\n${error.message}`));
    const planned = path.moves.flatMap(({ transitions }) => transitions).filter((one) => fixed.has(one));
    expect(taken.filter((one) => fixed.has(one)).slice(0, planned.length), story).toEqual(planned);
    for (const transition of taken) covered.add(transition);
  }
  const all = transitionsOf(machine);
  const missed = all.filter((transition) => !covered.has(transition) && !TESTED_ELSEWHERE.test(transition));
  return { paths: paths.length, all, covered, missed };
}

async function replayOne(id, { moves, steps }) {
  const { on } = steps[0][0];
  const taken = [];
  const actors = new Map();
  const world = new World({
    observer: {
      stepped() {},
      ended() {},
      microstepped(path, { actorRef, snapshot, _transitions }) {
        actors.set(path, actorRef);
        if (snapshot.machine.id === id) taken.push(..._transitions.map((one) => [path, idOf(one)]));
      },
    },
  });
  const take = async (list) => {
    for (const step of list) {
      await world.take(step);
      if (step.do === "crash") taken.length = 0;
      await inspect(world);
    }
  };
  try {
    world.host.pool.canSteer = true;
    await world.begin([on]);
    const session = world.session(on);
    const path = `root/sessions/${session.id}/${id}`;
    if (moves[0].event.input.record?.origin === "scheduled") {
      actors.get(path).send({ type: "update", change: { origin: "scheduled" } });
      // A worker closes itself.
      session.calls.push({ kind: "close", at: 0 });
    }
    await take(steps[0]);
    if (id === "runLoop") taken.length = 0;
    for (const [index, move] of moves.entries()) {
      if (index > 0 && steps[index]) await take(steps[index]);
      else if (index > 0) actors.get(path).send(move.event);
      // Its action throws, and XState reports no transition that did.
      if (
        move.name === "after:storeDeadline" &&
        /did not answer before/.test(actors.get(path).getSnapshot().error?.message)
      ) {
        taken.push([path, move.transitions[0]]);
      }
    }
    await inspect(world);
    const own = taken.filter(([where]) => where === path).map(([, transition]) => transition);
    await finish(world);
    return own;
  } finally {
    await world.dispose();
  }
}

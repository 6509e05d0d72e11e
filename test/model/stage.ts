import { SimulatedClock, settle } from "holdfast/testing";
import { expect } from "vitest";
import { deferred } from "../../actors/deferred.js";
import { Scope } from "../../actors/supervisor/scope.js";
import { idOf } from "../../src/testing/charts/walk.js";
import { loggerInto } from "../../src/testing/log.js";

/** Calls that stay open until a move ends them: what a wiring gives an actor in place of the outside world. */
export function pendingCalls() {
  const calls = [];
  const open = (...args) => {
    calls.push({ ...deferred(), args });
    return calls.at(-1).promise;
  };
  return Object.assign(open, {
    calls,
    resolve: (value?) => calls.at(-1).resolve(value),
    reject: (error) => calls.at(-1).reject(error),
  });
}

/**
 * Plays one generated path against a running actor, and returns the transitions that it really took.
 *
 * `wire(stage)` starts the real actor in `stage.scope`. It returns `moves`, which brings about each move by its
 * name, as the outside world would, and `check(move, trail)`, which asserts what that world can see after each one.
 * Timers need no entry. Nor does an event that the chart ignores or that only a race produces: it is sent directly.
 * A wiring's file may also export `allows`, as in a chart's model, to leave out what its world cannot do.
 */
export async function replay(id, path, wire) {
  const clock = new SimulatedClock();
  const logs = [];
  const ends = [];
  const taken = new Set();
  const heard = [];
  let actor;
  let actorPath;
  const observer = {
    stepped(where, snapshot, event) {
      if (snapshot.machine?.id === id) actorPath ??= where;
      if (where === actorPath) heard.push([event.type, snapshot.value]);
    },
    microstepped(where, step) {
      if (step.snapshot.machine?.id !== id || where !== (actorPath ?? where)) return;
      for (const transition of step._transitions) taken.add(idOf(transition));
    },
    ended() {},
  };
  const log = loggerInto(logs);
  const scope = new Scope({ clock, random: () => 0, log, observer }, "root", (error) =>
    ends.push(error?.cause ?? "finished"),
  );
  const spawn = Scope.prototype.spawn;
  Scope.prototype.spawn = function (machine, options) {
    const spawned = spawn.call(this, machine, options);
    if (machine.id === id && this.world === scope.world) actor ??= spawned;
    return spawned;
  };

  const story = path.map(({ name }) => name).join(" > ");
  try {
    const { moves = {}, check, close } = await wire({ scope, clock, logs, ends, path, input: path[0].event.input });
    for (const [index, move] of path.entries()) {
      const { name, event } = move;
      if (index > 0 && heard.length === index) {
        if (moves[name] && !move.ignored) await moves[name](event, move);
        else if (name.startsWith("after:")) while (heard.length === index && clock.fireNext()) await settle();
        else if (!name.includes(":")) actor.send(event);
      }
      await settle();
      expect(heard[index], `${name} leads where the chart says`).toEqual([event.type, move.snapshot.value]);
      // Otherwise the actor has gone on by itself, and the path has to follow it.
      if (heard.length === index + 1) await check(move, path.slice(0, index + 1));
    }
    await close?.();
    void scope.close();
    await settle();
    expect(clock.pending, "no timer outlives the scope").toEqual([]);
  } catch (error) {
    error.message = `${story}\n${error.message}`;
    throw error;
  } finally {
    Scope.prototype.spawn = spawn;
  }
  return taken;
}

import { expect } from "vitest";
import { Child, Failure } from "../../../actors/supervisor/child.js";
import { startScope } from "../../supervisor/setup.js";
import { pendingCalls } from "../stage.js";

/** A child that is not up yet has nothing to wind down, so it finishes as soon as it is asked. */
export const allows = ({ name }, snapshot, trail) =>
  !snapshot.matches({ stopping: "asked" }) ||
  trail.findLast(({ snapshot }) => !snapshot.matches("stopping")).snapshot.matches("running") ||
  name === "finished";

export default async function wire({ scope, clock, logs, input }) {
  const [start, stop, cleanUp] = [pendingCalls(), pendingCalls(), pendingCalls()];
  const attempts = [];
  const needed = input.isDependent && new Child(startScope().scope, { id: "needed", start: () => ({}) });
  await needed?.started();
  const child = new Child(scope, {
    ...input,
    needs: needed && [needed],
    id: "worker",
    start(own) {
      expect(
        attempts.filter(({ signal }) => !signal.aborted),
        "attempts never overlap",
      ).toEqual([]);
      attempts.push(own);
      own.defer(cleanUp);
      own.signal.addEventListener("abort", () => needed?.fail(new Failure("It broke too.", { final: true })));
      return start();
    },
  });
  let failedAt;
  return {
    moves: {
      started: () => start.resolve({ stop }),
      finished: () => attempts.at(-1).finish(),
      failed: ({ fault: { message, ...advice } }) => attempts.at(-1).fail(new Failure(message, advice)),
      stop: () => void child.stop(),
      revive: () => child.revive(),
      "done:awaitDependencies": () => needed.revive(),
      "error:awaitDependencies": () => void needed.stop(),
      "done:releaseScope": () => cleanUp.resolve(),
    },
    check({ name, snapshot, previous }, trail) {
      const entries = (state) =>
        trail.filter((move) => move.snapshot.matches(state) && !move.previous?.snapshot.matches(state)).length;
      const logged = (message) => logs.filter((entry) => entry.message === message).length;
      expect(attempts).toHaveLength(entries("starting"));
      expect(child.value !== undefined).toBe(snapshot.matches("running"));
      expect(logged("Parked")).toBe(entries("parked"));
      expect(logged("Did not stop before its deadline")).toBe(
        trail.filter((move) => move.name === "after:stopDeadline").length,
      );
      if (previous?.snapshot.matches("running") && name === "stop") expect(stop.calls).toHaveLength(1);
      if (["backoff", "waiting", "parked", "closed"].includes(snapshot.value))
        expect(attempts.at(-1).signal.aborted).toBe(true);
      if (input.restart === "temporary") expect(attempts).toHaveLength(1);
      if (snapshot.matches("backoff") && !previous.snapshot.matches("backoff")) failedAt = clock.now();
      if (name === "after:backoff") expect(clock.now() - failedAt).toBe(snapshot.context.fault?.routine ? 7 : 100);
    },
  };
}

import { expect } from "vitest";
import { move } from "../../../actors/cluster/move.js";
import { pendingCalls } from "../stage.js";

export default function wire({ scope, input: plan }) {
  const [handOver, receive, read, commit] = [pendingCalls(), pendingCalls(), pendingCalls(), pendingCalls()];
  let result;
  move(scope, { read, commit }, { handOver, receive }, plan).then(
    (moved) => (result = moved),
    (error) => (result = error),
  );
  const steps = { handOver, isHomeUp: read, seize: commit, hasArrived: read, findConversation: receive };
  const moves = Object.entries(steps).flatMap(([step, calls]) => [
    [`done:${step}`, ({ output }) => calls.resolve(calls === read ? routeWith(output) : output)],
    [`error:${step}`, () => calls.reject(new Error("refused"))],
  ]);
  const routeWith = (isSo) => ({ isUp: isSo, row: { home: isSo ? plan.to.home : "elsewhere" } });
  return {
    moves: Object.fromEntries(moves),
    check({ snapshot }, trail) {
      const answered = (step, answer) => trail.some(({ name, event }) => name === step && event.output === answer);
      const maySeize = plan.force && (!plan.isUp || answered("done:isHomeUp", false));
      expect(commit.calls.length, "only force takes a session, and only from a home that is down").toBe(+maySeize);
      if (!snapshot.matches("closed")) return expect(result).toBeUndefined();
      if (answered("done:hasArrived", true)) expect(result).toMatchObject({ from: "a", to: plan.to.home });
      else expect(result).toBeInstanceOf(Error);
    },
  };
}

import { settle } from "holdfast/testing";
import { expect } from "vitest";
import { BandError } from "../../../actors/platforms/band/rest.js";
import { Room } from "../../../actors/platforms/band/room.js";
import { pendingCalls } from "../stage.js";

export default function wire({ scope, clock, logs }) {
  const next = pendingCalls();
  const [pushed, received, left] = [[], [], []];
  let listener;
  let isJoined = false;
  const socket = {
    has: (topic) => isJoined || topic.startsWith("room_participants:"),
    leave: () => (isJoined = false),
    async join(_, given) {
      [listener, isJoined] = [given, true];
    },
  };
  const link = {
    log: scope.log,
    spawn: (machine, options) => scope.spawn(machine, options),
    receive: async (messages) => void received.push(...messages.map(({ id }) => id)),
  };
  const rest = { call: next, messages: () => [] };
  const [bound, inTurn] = [(request) => request(), (drain) => drain()];
  const room = new Room({ link, socket, rest, bound, inTurn, seen() {}, left: (id) => left.push(id) }, "room");
  const ends = {
    drained: () => next.resolve(),
    gone: () => next.reject(new BandError({ status: 404, code: "not_found" })),
    failed: ({ retryAfter }) => next.reject(new BandError({ status: 503, retryAfter })),
  };
  return {
    moves: {
      pushed() {
        pushed.push(`m${pushed.length}`);
        const message = { id: pushed.at(-1), content: "hi", message_type: "text", sender_id: "a", sender_type: "User" };
        listener.pushed("message_created", message);
      },
      lost() {
        isJoined = false;
        listener.ended();
      },
      nudge: () => room.send({ type: "nudge" }),
      "done:drain": ({ output }) => settle().then(() => ends[output.kind](output)),
    },
    check({ name, event, snapshot, previous }, trail) {
      if (snapshot.matches("backoff") && !previous.snapshot.matches("backoff")) {
        const wait = event.output?.retryAfter ?? 1000 * 2 ** (snapshot.context.failures - 1);
        expect(clock.pending, "the wait doubles, and is no shorter than Band asks").toEqual([wait]);
      }
      const failures = trail.filter((move) => move.event.output?.kind === "failed");
      const isGone = name === "removed" || event.output?.kind === "gone";
      expect(logs).toHaveLength(failures.length);
      expect(left).toEqual(isGone ? ["room"] : []);
      if (isGone || snapshot.matches("draining")) expect(isJoined).toBe(!isGone);
      if (snapshot.matches("following")) expect(received).toEqual(pushed);
      if (name === "pushed" && snapshot.matches("draining")) expect(received).not.toContain(pushed.at(-1));
    },
  };
}

import { settle } from "holdfast/testing";
import { expect } from "vitest";
import { BandError } from "../../../actors/platforms/band/rest.js";
import { Room } from "../../../actors/platforms/band/room.js";
import { pendingCalls } from "../stage.js";

export default function wire({ scope, logs }) {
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
    failed: () => next.reject(new BandError({ status: 503 })),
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
      "done:drain": ({ output }) => settle().then(ends[output.kind]),
    },
    check({ name, event, snapshot }, trail) {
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

import { once } from "node:events";
import { expect, onTestFinished } from "vitest";
import { WebSocketServer } from "ws";
import { deferred } from "../../../actors/deferred.js";
import { Socket } from "../../../actors/platforms/band/socket.js";

const WAITS = { "after:dialDeadline": 10_000, "after:interval": 30_000, "after:answerDeadline": 10_000 };

export default async function wire({ scope, clock }) {
  const [asked, stop, reports, beats] = [deferred(), new AbortController(), [], []];
  const server = new WebSocketServer({
    host: "127.0.0.1",
    port: 0,
    verifyClient: ({ req }, admit) => asked.resolve({ admit, line: req.socket }),
  });
  await once(server, "listening");
  let actor;
  let peer;
  let before = 0;
  const link = {
    ...{ signal: stop.signal, clock: scope.clock, log: scope.log },
    defer: (cleanup) => scope.defer(cleanup),
    spawn: (machine, options) => (actor = scope.spawn(machine, options)),
  };
  const socket = new Socket(link, new URL(`ws://127.0.0.1:${server.address().port}`), "key", (why) =>
    reports.push(why),
  );
  const { admit, line } = await asked.promise;
  const close = () => {
    line.destroy();
    server.close();
  };
  onTestFinished(close);
  server.on("connection", (accepted) => (peer = accepted.on("message", (data) => beats.push(JSON.parse(data)[3]))));
  /** Resolves once the chart has heard of what the server did. */
  const cause = (act) => () =>
    new Promise((resolve) => {
      actor.subscribe(resolve);
      act();
    });
  return {
    moves: {
      opened: cause(() => admit(true)),
      beatAnswered: cause(() => peer.send('[null,"1","phoenix","phx_reply",{}]')),
      dropped: cause(() => line.destroy()),
      turnedAway: ({ ending }) => socket.end(ending),
      stop() {
        // It does not answer the close, so that the path decides how that ends.
        peer?.pause();
        stop.abort();
      },
    },
    async check({ name, snapshot }, trail) {
      if (name in WAITS) expect(clock.awake - before).toBe(WAITS[name]);
      before = clock.awake;
      const isClosed = snapshot.matches("closed");
      expect(reports).toHaveLength(isClosed && !stop.signal.aborted ? 1 : 0);
      if (isClosed) await socket.closed;
      if (!snapshot.matches({ open: "unanswered" })) return;
      const due = trail.filter(({ name }) => name === "after:interval");
      await expect.poll(() => beats, { interval: 1 }).toEqual(due.map(() => "heartbeat"));
    },
    close,
  };
}

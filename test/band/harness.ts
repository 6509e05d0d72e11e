import { MemoryDisk, SimulatedClock, TestHost } from "holdfast/testing";
import { expect, onTestFinished } from "vitest";
import { deferred } from "../../actors/deferred.js";
import { FakeBand } from "../fakes/band.js";

/** A signal's handler begins by reading the rooms that it is for, so this is where one is made slow or broken. */
export class SignalDisk extends MemoryDisk {
  /** How many handlers have begun. */
  begun = 0;
  #traps = [];

  /** The next handler waits until the result is resolved, or fails if it is rejected. */
  trapNextSignal() {
    const trap = deferred();
    trap.promise.catch(() => {});
    this.#traps.push(trap);
    return trap;
  }

  connect(crashed) {
    const driver = super.connect(crashed);
    const rows = async (statement) => {
      if (statement.sql.startsWith("SELECT chat, thread FROM chat_routes")) {
        this.begun++;
        await this.#traps.shift()?.promise;
      }
      return driver.rows(statement);
    };
    return { ...driver, rows };
  }
}

export const poll = (look) => expect.poll(look, { interval: 4 });

/** A fake Band on a clock that stands still. Sockets and requests are real. */
export async function startBand() {
  const clock = new SimulatedClock();
  const fake = await FakeBand.start(clock);
  onTestFinished(() => fake.close());
  return Object.assign(fake, { clock, room: () => fake.openChat().chat });
}

/** A Holdfast whose platform `band` is that fake. It is not started. */
export function instanceOn(fake, platform = {}, options = {}) {
  const steps = [];
  let afterStep = () => {};
  const observer = {
    stepped(path, snapshot, event) {
      steps.push({ path, state: snapshot.value, event: event.type });
      afterStep();
    },
    ended: () => {},
  };
  const platforms = { band: { ...fake.options, allow: [fake.users.owner], ...platform } };
  const host = new TestHost({ platforms, ...options }, { clock: fake.clock, disk: new SignalDisk(), observer });
  onTestFinished(() => host.crash());
  const status = async () => (await host.system.platforms.list())[0];
  const stateOf = (ending) => steps.findLast(({ path }) => path.endsWith(ending))?.state;
  const reaches = (state) => poll(async () => (await status()).state).toBe(state);
  const follows = (room) => poll(() => stateOf(`room:${room}`)).toBe("following");
  const sessionOf = (room) => host.system.get(`band_${room}`);
  return {
    ...{ host, steps, status, stateOf, reaches, follows, sessionOf, agent: host.agent, disk: host.disk },
    onStep(listener) {
      afterStep = listener;
    },
    logged: (message) => host.logs.filter((entry) => entry.message.includes(message)),
    async connect() {
      await host.start();
      await reaches("connected");
      for (const room of fake.rooms.keys()) await follows(room);
    },
    /** Lets the pending backoff run out, and waits for the outcome of the next attempt. */
    async retry() {
      await reaches("backoff");
      const { retryAt, restarts } = await status();
      await fake.clock.advance(retryAt - fake.clock.now());
      await poll(status).toSatisfy((now) => now.restarts > restarts && now.state !== "connecting");
    },
    /** Lets time pass with every heartbeat answered. */
    async pass(ms) {
      for (let left = ms; left > 0; left -= 5000) {
        await fake.clock.advance(Math.min(left, 5000));
        await poll(() => stateOf("bandSocket")).not.toEqual({ open: "unanswered" });
      }
    },
    /** An orderly stop that takes no simulated time. */
    async close() {
      await host.system.close();
      host.crash();
    },
  };
}

/** A connected Holdfast, and a fake with some rooms. */
export async function onBand({ rooms: count = 1, platform = {}, ...options } = {}) {
  const fake = await startBand();
  const rooms = Array.from({ length: count }, fake.room);
  const instance = instanceOn(fake, platform, { timeouts: { drain: 0, ...options.timeouts } });
  await instance.connect();
  const say = (text, chat = rooms[0], more = {}) => fake.say({ chat, text, ...more });
  const settles = (id, status = "processed") => poll(() => fake.message(id).status).toBe(status);
  return {
    ...{ ...instance, fake, clock: fake.clock, rooms, room: rooms[0], say, settles },
    replies: (room = rooms[0]) => fake.posts(room).map(({ text }) => text),
    /** Whatever was pushed before has been read once this is answered. */
    roundTrip: (text, room = rooms[0]) => settles(say(text, room)),
    /** Starts a turn that waits to be released. */
    async begin(text, room = rooms[0], behaviour = {}) {
      instance.agent.when(text, { hold: true, times: 1, ...behaviour });
      const id = say(text, room);
      return { id, turn: await instance.agent.received(text) };
    },
  };
}

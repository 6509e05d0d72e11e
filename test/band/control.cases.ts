import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import { deferred } from "../../actors/deferred.js";
import { isFull } from "../sample.js";
import { onBand, poll } from "./harness.js";

const queueOf = async (band, room = band.room) => (await (await band.sessionOf(room)).status()).state;
const outcomesOf = async (band, room = band.room) =>
  (await (await band.sessionOf(room)).turns()).map(({ outcome }) => outcome?.kind);
/** What the link's lane has been told, in order. */
const laneEvents = ({ steps }, type) =>
  steps.filter(({ path, event }) => path.endsWith("poller/controlLane") && event === type);
const applied = (band, count) => poll(() => laneEvents(band, "settled")).toHaveLength(count);
const received = (band, count) => poll(() => laneEvents(band, "signal")).toHaveLength(count);

describe("interrupt", () => {
  test("cancels the turn without a reply, marks its message processed, and leaves other rooms alone", async () => {
    const band = await onBand({ rooms: 2 });
    const [one, other] = [await band.begin("one"), await band.begin("other", band.rooms[1])];
    band.fake.signal("interrupt", band.room);
    await band.settles(one.id);
    await band.roundTrip("next");
    expect(band.replies()).toEqual(["echo: next"]);
    expect(await outcomesOf(band)).toEqual(["cancelled", "completed"]);
    expect(other.turn.askedToStop).toBe(false);
  });

  test("between turns is a visible transition that leaves the next turn alone", async () => {
    const band = await onBand();
    await band.roundTrip("first");
    band.fake.signal("interrupt", band.room);
    await applied(band, 1);
    const cancels = band.steps.filter(({ path, event }) => path.endsWith("/session") && event === "cancel");
    expect(cancels).toMatchObject([{ state: { work: "idle" } }]);
    await band.roundTrip("second");
    expect(await outcomesOf(band)).toEqual(["completed", "completed"]);
  });

  test("that waits in the lane does not reach a turn that began after it arrived", async () => {
    const band = await onBand();
    await band.roundTrip("first");
    const slow = band.disk.trapNextSignal();
    band.fake.signal("interrupt", band.room);
    const { id, turn } = await band.begin("second");
    slow.resolve();
    await applied(band, 1);
    turn.release();
    await band.settles(id);
    expect(band.replies()).toEqual(["echo: first", "echo: second"]);
  });

  test("after the claim keeps the prompt from the agent", async () => {
    const band = await onBand();
    const claim = deferred();
    band.fake.answerNext("/processing", claim.promise);
    const id = band.say("never");
    await poll(() => band.fake.calls("/processing")).toHaveLength(1);
    band.fake.signal("interrupt", band.room);
    await applied(band, 1);
    claim.resolve({ data: { id, success: true } });
    await band.settles(id);
    expect([band.agent.prompts, band.replies()]).toEqual([[], []]);
  });

  test("in a stopped room spares the held turn and the message that waits", async () => {
    const band = await onBand({ rooms: 2 });
    const held = await band.begin("held");
    band.fake.signal("stop");
    await applied(band, 1);
    const waiting = band.say("waiting", band.rooms[1]);
    await poll(() => band.stateOf(`${band.rooms[1]}/inbox`)).toBe("held");
    band.fake.signal("interrupt");
    band.fake.signal("play");
    await Promise.all([band.settles(held.id), band.settles(waiting)]);
    expect(band.rooms.map(band.replies)).toEqual([["echo: held"], ["echo: waiting"]]);
  });
});

describe("stop and play", () => {
  test("stop leaves the message for replay, and play runs it before what was never pushed", async () => {
    const band = await onBand();
    const { id, turn } = await band.begin("first");
    band.fake.signal("stop", band.room);
    await poll(() => queueOf(band)).toBe("paused");
    const unpushed = band.say("second", band.room, { pushed: false });
    expect([turn.state, band.fake.message(id).status, band.replies()]).toEqual(["cancelled", "processing", []]);
    band.fake.signal("play", band.room);
    await band.settles(unpushed);
    expect(band.replies()).toEqual(["echo: first", "echo: second"]);
    expect(await outcomesOf(band)).toEqual(["completed", "completed"]);
  });

  test.runIf(isFull)("an agent-wide stop of 100 stubborn rooms takes one grace period", async () => {
    const band = await onBand({ rooms: 100 });
    band.agent.when("", { hold: true, stubborn: true });
    for (const room of band.rooms) band.say("work", room);
    await poll(() => band.agent.running.length).toBe(100);
    band.fake.signal("stop");
    await applied(band, 1);
    const states = async () => new Set(await Promise.all(band.rooms.map((room) => queueOf(band, room))));
    expect(band.agent.running.every(({ askedToStop }) => askedToStop)).toBe(true);
    await band.clock.advance(4999);
    expect(await states()).toEqual(new Set(["cancelling"]));
    await band.clock.advance(1);
    expect(await states()).toEqual(new Set(["paused"]));
  });

  test.each(["a drop", "a restart"])("a play missed during %s does not strand the room", async (absence) => {
    const band = await onBand({ rooms: 2 });
    const { id } = await band.begin("held");
    await band.roundTrip("before", band.rooms[1]);
    band.fake.signal("stop");
    await applied(band, 1);
    await (absence === "a drop" ? band.fake.socket.hangUp() : band.close());
    band.fake.signal("play");
    const later = band.say("later", band.rooms[1]);
    await (absence === "a drop" ? band.retry() : band.connect());
    await Promise.all([band.settles(id), band.settles(later)]);
    expect(band.rooms.map(band.replies)).toEqual([["echo: held"], ["echo: before", "echo: later"]]);
  });

  test.each(["a drop", "a restart"])("a play missed during %s frees a room that has no message", async (absence) => {
    const band = await onBand({ rooms: 2 });
    const [played, stopped] = band.rooms;
    for (const room of band.rooms) await band.roundTrip("before", room);
    band.fake.signal("stop");
    await applied(band, 1);
    await (absence === "a drop" ? band.fake.socket.hangUp() : band.close());
    band.fake.signal("play", played);
    await (absence === "a drop" ? band.retry() : band.connect());
    await poll(() => queueOf(band, played)).toBe("idle");
    await poll(() => band.stateOf(`${stopped}/inbox`)).toBe("idle");
    expect(await queueOf(band, stopped)).toBe("paused");
  });

  test("a stop outlives a restart, and what it holds keeps its order", async () => {
    const band = await onBand();
    await band.begin("first");
    band.fake.signal("stop");
    await applied(band, 1);
    await band.close();
    band.say("second");
    await band.connect();
    const third = band.say("third");
    await poll(() => band.stateOf(`${band.room}/inbox`)).toBe("held");
    expect(band.agent.prompts).toEqual(["first"]);
    band.fake.signal("play");
    await band.settles(third);
    expect(band.replies()).toEqual(["echo: first", "echo: second", "echo: third"]);
  });

  test("a stop missed while offline holds the reply and the next message until play", async () => {
    const band = await onBand();
    const { turn } = await band.begin("first");
    band.fake.socket.hangUp();
    band.fake.signal("stop");
    const second = band.say("second");
    await band.retry();
    turn.release();
    await poll(() => [band.stateOf(`outbox/${band.room}`), band.stateOf(`${band.room}/inbox`)]).toEqual([
      "held",
      "held",
    ]);
    band.fake.signal("interrupt", band.room);
    band.fake.signal("play", band.room);
    await band.settles(second);
    expect(band.agent.prompts).toEqual(["first", "second"]);
    expect(band.replies()).toEqual(["echo: first", "echo: second"]);
  });

  test("a held turn whose message another client has processed since does not run", async () => {
    const band = await onBand();
    const { id } = await band.begin("taken");
    band.fake.signal("stop");
    await applied(band, 1);
    await band.close();
    band.fake.signal("play");
    band.fake.message(id).status = "processed";
    await band.connect();
    await band.roundTrip("next");
    expect(band.agent.prompts).toEqual(["taken", "next"]);
    expect(band.replies()).toEqual(["echo: next"]);
  });
});

describe("targets", () => {
  test("a repeated correlation id applies once, also after a reconnect, and a signal without one always", async () => {
    const band = await onBand();
    const interrupt = band.fake.signal("interrupt", band.room);
    await applied(band, 1);
    const { turn } = await band.begin("spared");
    band.fake.control(interrupt);
    band.fake.socket.hangUp(1001);
    await band.retry();
    band.fake.control(interrupt);
    for (const _ of [1, 2]) band.fake.signal("play", band.room, { correlation_id: null });
    await applied(band, 3);
    expect(turn.askedToStop).toBe(false);
  });

  test("a signal without a target of this agent changes nothing, and a room id wins over the scope", async () => {
    const band = await onBand({ rooms: 2 });
    const [spared, hit] = [await band.begin("spared"), await band.begin("hit", band.rooms[1])];
    for (const odd of [
      { room_id: randomUUID() },
      { scope: "room" },
      { execution_id: randomUUID() },
      { agent_id: randomUUID() },
      { mode: "dance" },
      { room_id: band.rooms[1], scope: "agent" },
    ]) {
      band.fake.signal("interrupt", undefined, odd);
    }
    await band.settles(hit.id);
    expect(spared.turn.askedToStop).toBe(false);
    expect(band.logged("Ignored a")).toHaveLength(4);
  });
});

describe("the lane", () => {
  test("receiving never waits for a signal, and signals apply one at a time, in order", async () => {
    const band = await onBand({ rooms: 2 });
    await band.roundTrip("first");
    const traps = [1, 2, 3].map(() => band.disk.trapNextSignal());
    for (const mode of ["stop", "play", "stop"]) band.fake.signal(mode, band.room);
    await band.roundTrip("meanwhile", band.rooms[1]);
    expect(laneEvents(band, "signal")).toHaveLength(3);
    const seen = [];
    for (const [index, trap] of traps.entries()) {
      expect(band.disk.begun).toBe(index + 1);
      trap.resolve();
      await applied(band, index + 1);
      seen.push(await queueOf(band));
    }
    expect(seen).toEqual(["paused", "idle", "paused"]);
  });

  test("a failing signal is logged as an error with its ids, and the next applies", async () => {
    const band = await onBand();
    const { id } = await band.begin("work");
    band.disk.trapNextSignal().reject(new Error("disk I/O error"));
    const { correlation_id: correlationId } = band.fake.signal("play", band.room);
    band.fake.signal("interrupt", band.room);
    await band.settles(id);
    expect(band.logged("A control signal")).toMatchObject([
      { level: "error", signal: "play", correlationId, chat: band.room, cause: expect.stringContaining("disk I/O") },
    ]);
  });

  test("a failing agent-wide signal names its rooms", async () => {
    const band = await onBand();
    await band.roundTrip("first");
    band.disk.failCommits(Number.POSITIVE_INFINITY);
    const { correlation_id: correlationId } = band.fake.signal("stop");
    await poll(() => band.logged("A control signal failed")).toContainEqual(
      expect.objectContaining({ level: "error", correlationId, cause: expect.stringContaining(band.room) }),
    );
  });

  test("a hung signal is abandoned at its deadline, and changes nothing when it wakes", async () => {
    const band = await onBand({ timeouts: { control: "2s" } });
    const { id } = await band.begin("work");
    const hung = band.disk.trapNextSignal();
    const stop = band.fake.signal("stop", band.room);
    band.fake.signal("play", band.room);
    await received(band, 2);
    await band.clock.advance(1999);
    expect(band.disk.begun).toBe(1);
    await band.clock.advance(1);
    expect(laneEvents(band, "settled")).toHaveLength(1);
    expect(band.logged("abandoned")).toMatchObject([
      { level: "error", signal: "stop", correlationId: stop.correlation_id, chat: band.room },
    ]);
    hung.resolve();
    await applied(band, 2);
    band.agent.release();
    await band.settles(id);
    expect(band.agent.prompts).toEqual(["work"]);
  });

  test("a hung signal does not survive a reconnect", async () => {
    const band = await onBand();
    const { id, turn } = await band.begin("work");
    const hung = band.disk.trapNextSignal();
    band.fake.signal("interrupt", band.room);
    await received(band, 1);
    band.fake.socket.hangUp();
    await band.retry();
    band.fake.signal("play", band.room);
    await applied(band, 1);
    hung.resolve();
    await band.clock.settle();
    turn.release();
    await band.settles(id);
    expect(band.replies()).toEqual(["echo: work"]);
  });

  test.each(["is answered", "fails"])(
    "disconnecting cancels the running and queued signals and no others, when leaving %s",
    async (leaving) => {
      const band = await onBand({ rooms: 2 });
      for (const room of band.rooms) await band.roundTrip("first", room);
      band.fake.signal("stop", band.room);
      await applied(band, 1);
      const slow = band.disk.trapNextSignal();
      const pending = [band.fake.signal("stop", band.rooms[1]), band.fake.signal("play", band.room)];
      await received(band, 3);
      const { closed } = band.fake.socket.holder;
      if (leaving === "fails") band.fake.socket.deafen();
      const disconnecting = band.host.system.configure({ platforms: {} });
      await poll(() => band.logged("A control signal")).toMatchObject(
        pending.map(({ mode, correlation_id }) => ({
          message: "A control signal was cancelled",
          signal: mode,
          correlationId: correlation_id,
        })),
      );
      slow.resolve();
      await (leaving === "fails" ? band.clock.until(disconnecting, "1s") : Promise.all([disconnecting, closed]));
      expect([await queueOf(band), await queueOf(band, band.rooms[1])]).toEqual(["paused", "idle"]);
      expect(band.fake.socket.frames.some(([, , , event]) => event === "phx_leave")).toBe(leaving !== "fails");
    },
  );

  test.each(["is applying", "has just applied", "is nudging"])(
    "a play that %s when the link disconnects leaves no nudge behind, and nothing is forwarded",
    async (moment) => {
      const band = await onBand();
      await band.roundTrip("first");
      band.fake.signal("stop");
      await applied(band, 1);
      const id = band.say("late", band.room, { pushed: false });
      const [slow, next] = [band.disk.trapNextSignal(), deferred()];
      band.fake.answerNext("/next", next.promise);
      band.fake.signal("play");
      await received(band, 2);
      let closing;
      const close = () => (closing ??= band.close());
      if (moment === "is applying") close();
      // The lane's step is heard before the adapter learns of it.
      if (moment === "has just applied") band.onStep(() => laneEvents(band, "settled").length === 2 && close());
      slow.resolve();
      if (moment === "is nudging")
        await poll(() => band.fake.calls("/next"))
          .toHaveLength(2)
          .then(close);
      await poll(() => closing !== undefined).toBe(true);
      await closing;

      const requests = band.fake.requests.length;
      next.resolve(undefined);
      band.fake.redeliver(band.room, id);
      await poll(() => band.fake.listeners()).toBe(0);
      await fetch(`${band.fake.url}/probe`);
      expect(band.clock.pending).toEqual([]);
      expect(band.fake.requests.slice(requests).filter(({ path }) => !/probe|next$/.test(path))).toEqual([]);
      expect(await band.disk.sql("SELECT id FROM chat_inbox WHERE id = ?", id)).toEqual([]);
      expect(band.agent.prompts).toEqual(["first"]);
    },
  );
});

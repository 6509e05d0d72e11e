import fc from "fast-check";
import { SimulatedClock } from "holdfast/testing";
import { expect, test } from "vitest";
import { createActor } from "xstate";
import { gatewayMachine } from "../../machines/platforms/discord/gateway.js";

const INTERVAL = 40_000;
const FINAL_CODES = [4004, 4010, 4011, 4012, 4013, 4014];

const often = (weight, ...steps) => ({ weight, arbitrary: fc.constantFrom(...steps) });
const step = fc.oneof(
  often(12, { type: "hello", interval: INTERVAL }, { type: "ready" }, { type: "beatAcknowledged" }),
  often(8, { wait: 500 }, { wait: 9000 }, { wait: INTERVAL }, { type: "beatRequested" }),
  often(
    1,
    { type: "reconnect" },
    { type: "stop" },
    ...[true, false].map((resumable) => ({ type: "invalidated", resumable })),
  ),
  often(1, ...[1000, 1006, 4000, 4007, 4009, ...FINAL_CODES].map((code) => ({ type: "dropped", code, reason: "" }))),
);
const input = fc.record({ resumes: fc.boolean(), jitter: fc.constantFrom(0, 0.3, 0.999) });

/** Plays a script and then lets the gateway fall silent. Gives everything that happened, in order and with its time. */
function simulate(input, script) {
  const history = [];
  const clock = new SimulatedClock(0);
  const note = (what, more = {}) => history.push({ what, at: clock.now(), ...more });
  const effects = ["dial", "identify", "resume", "beat", "hangUp", "cutOff"].map((name) => [name, () => note(name)]);
  const actor = createActor(gatewayMachine.provide({ actions: Object.fromEntries(effects) }), { input, clock }).start();
  function wait(ms) {
    const end = clock.now() + ms;
    clock.setTimeout(() => {}, ms);
    while (clock.fireNext(end - clock.now()));
  }
  for (const event of script) {
    if (actor.getSnapshot().status !== "active") break;
    if (event.wait) wait(event.wait);
    else {
      note(event.type, event);
      actor.send(event);
    }
  }
  wait(2 * INTERVAL + 1000);
  return { history, timers: clock.pending, snapshot: actor.getSnapshot() };
}

test("whatever Discord does, one connection logs in at most once, beats on time, and ends with a fitting reason", () => {
  const endings = new Set();
  const rules = fc.property(input, fc.array(step, { maxLength: 30, size: "max" }), (input, script) => {
    const { history, timers, snapshot } = simulate(input, script);
    const { ending } = snapshot.context;
    const end = history.findIndex(({ what }) => what === "hangUp" || what === "cutOff");
    const open = history.slice(0, end);
    const all = (name, within = history) => within.filter(({ what }) => what === name);
    const greeting = open.findIndex(({ what }) => what === "hello");
    const greeted = greeting < 0 ? [] : open.slice(greeting);
    const wasReady = all("ready", greeted).length > 0;
    endings.add(ending?.message.replace(/\d+/, ""));

    expect([snapshot.value, timers.length, all("dial").length, all("cutOff").length]).toEqual(["closed", 0, 1, 1]);
    expect(all(input.resumes ? "identify" : "resume")).toEqual([]);
    expect(all(input.resumes ? "resume" : "identify")).toHaveLength(greeting < 0 ? 0 : 1);
    expect(all("beat")).toEqual(all("beat", greeted));
    const pulses = greeting < 0 ? [] : [greeted[0], ...all("beat"), history[end]];
    expect(pulses.filter(({ at }, index) => at - pulses[index - 1]?.at > INTERVAL)).toEqual([]);

    expect(ending === undefined).toBe(open.at(-1).what === "stop");
    expect(ending?.final === true).toBe(FINAL_CODES.includes(open.at(-1).code));
    // Logins are rationed: one never follows another without backoff.
    if (ending?.routine) expect(ending.forgetsSession ? input.resumes && !wasReady : wasReady).toBe(true);
    // A session that does not resume is given up.
    if (ending && input.resumes && !wasReady) expect(ending.forgetsSession).toBe(true);
  });
  fc.assert(rules, { seed: 7, numRuns: Number(process.env.RUNS ?? 300) });
  expect(endings.size).toBeGreaterThanOrEqual(15);
});

test("a connection whose heartbeats are answered stays open", () => {
  const hour = Array.from({ length: 90 }, () => [{ wait: INTERVAL }, { type: "beatAcknowledged" }]).flat();
  const { history } = simulate({ resumes: false, jitter: 0.5 }, [
    { type: "hello", interval: INTERVAL },
    { type: "ready" },
    ...hour,
  ]);
  expect(history.find(({ what }) => what === "hangUp").at).toBe(91.5 * INTERVAL);
});

const HELLO = { type: "hello", interval: INTERVAL };
const READY = { type: "ready" };
const ACK = { type: "beatAcknowledged" };
const RECONNECT = { type: "reconnect" };
const invalidated = (resumable) => ({ type: "invalidated", resumable });
const dropped = (code, reason = "") => ({ type: "dropped", code, reason });

const PHASES = {
  dialling: { resumes: true, before: [] },
  identifying: { resumes: false, before: [HELLO] },
  resuming: { resumes: true, before: [HELLO] },
  identified: { resumes: false, before: [HELLO, READY] },
  resumed: { resumes: true, before: [HELLO, READY] },
};

/** The first heartbeat is due ten seconds after the greeting. */
function play(phase, ...script) {
  const { resumes, before } = PHASES[phase];
  const { history, snapshot } = simulate({ resumes, jitter: 0.25 }, [...before, ...script]);
  expect(snapshot.status).toBe("done");
  const effects = history.filter(({ type }) => !type).map(({ what, at }) => `${what} ${at / 1000}`);
  return { effects: effects.join(", "), ending: snapshot.context.ending };
}

test.each([
  ["dialling", "dial 0, hangUp 20, cutOff 21"],
  ["identifying", "dial 0, identify 0, beat 10, hangUp 30, cutOff 31"],
  ["resuming", "dial 0, resume 0, beat 10, hangUp 30, cutOff 31"],
  ["identified", "dial 0, identify 0, beat 10, hangUp 50, cutOff 51"],
  ["resumed", "dial 0, resume 0, beat 10, hangUp 50, cutOff 51"],
])("a gateway that falls silent when %s is left in time", (phase, effects) => {
  expect(play(phase).effects).toBe(effects);
});

test.each([
  ["dialling", undefined, "passing", "identify", /no greeting/],
  ["dialling", RECONNECT, "passing", "identify", /turned the connection away/],
  ["dialling", dropped(1006), "passing", "identify", /code 1006\.$/],
  ["identifying", undefined, "passing", "resume", /did not answer the login/],
  ["identifying", RECONNECT, "passing", "identify", /turned the connection away/],
  ["identifying", invalidated(true), "passing", "identify", /refused the login/],
  ["identifying", dropped(4004), "final", "identify", /refused the token.*Bot page/],
  ["identifying", dropped(4010), "final", "identify", /refused the shard/],
  ["identifying", dropped(4011), "final", "identify", /too many servers/],
  ["identifying", dropped(4012), "final", "identify", /gateway version/],
  ["identifying", dropped(4013), "final", "identify", /no longer knows the intents/],
  ["identifying", dropped(4014), "final", "identify", /refused an intent.*Message Content Intent/],
  ["resuming", undefined, "passing", "identify", /did not resume/],
  ["resuming", RECONNECT, "passing", "identify", /turned the connection away/],
  ["resuming", invalidated(false), "routine", "identify", /session expired/],
  ["resuming", dropped(4007), "routine", "identify", /session expired/],
  ["resuming", dropped(4009), "routine", "identify", /session expired/],
  ["resuming", dropped(1006), "passing", "identify", /code 1006\.$/],
  ["resuming", dropped(4004), "final", "identify", /refused the token/],
  ["identified", undefined, "passing", "resume", /stopped answering heartbeats/],
  ["identified", RECONNECT, "routine", "resume", /asked for a new connection/],
  ["identified", invalidated(true), "routine", "resume", /asked for a resume/],
  ["identified", invalidated(false), "passing", "identify", /ended the session/],
  ["resumed", dropped(4000, "Unknown error"), "passing", "resume", /code 4000 \(Unknown error\)\.$/],
  ["resumed", dropped(4009), "passing", "identify", /code 4009\.$/],
])("when %s, %j is a %s end, after which it would %s", (phase, event, kind, next, message) => {
  const { ending } = play(phase, event ?? { wait: 1 });
  expect(ending.final ? "final" : ending.routine ? "routine" : "passing").toBe(kind);
  expect(ending.forgetsSession ? "identify" : "resume").toBe(next);
  expect(ending.message).toMatch(message);
});

test("a heartbeat that Discord asks for goes out at once, and does not move the regular ones", () => {
  const asked = { type: "beatRequested" };
  const { effects } = play("identified", asked, ACK, { wait: 15_000 }, ACK, asked, ACK);
  expect(effects).toBe("dial 0, identify 0, beat 0, beat 10, beat 15, beat 50, hangUp 90, cutOff 91");
});

import fc from "fast-check";
import { expect, test } from "vitest";
import { runs } from "../sample.js";
import { NOTIFY, scheduled } from "./harness.js";

const START = Date.parse("2030-01-01T00:00Z");
const PERIOD = 600_000;

/** What has to hold after any history, once the disk is sound and time has passed. */
async function audit({ agent, clock, host, phone, runs, schedules }) {
  await schedules().pause("job");
  await clock.advance("11m");
  const history = await runs();
  expect(history.filter(({ state }) => state !== "ended")).toEqual([]);

  const due = history.filter(({ manual }) => !manual).map(({ dueAt }) => (dueAt - START) / PERIOD);
  expect(due, "each occurrence is recorded once").toEqual(due.map((_, index) => index + 1));

  const sessions = await host.system.list({ all: true });
  const workers = sessions.filter(({ origin }) => origin === "scheduled");
  const owned = history.filter(({ target, sessionId }) => target === "worker" && sessionId);
  expect(workers.map(({ id, state }) => [id, state]).sort()).toEqual(
    owned.map(({ sessionId }) => [sessionId, "closed"]).sort(),
  );

  const turns = (await Promise.all(sessions.map(async ({ id }) => (await host.system.get(id)).turns()))).flat();
  expect(history.map(({ turn }) => turn)).toEqual(expect.arrayContaining(turns.map(({ id }) => id)));
  expect(agent.journal.length, "no prompt is sent twice").toBeLessThanOrEqual(turns.length);
  for (const { id } of workers) expect(agent.journal.filter(({ session }) => session === id).length).toBeLessThan(2);
  const completed = history.filter(({ outcome }) => outcome === "completed");
  expect(turns.filter(({ outcome }) => outcome.kind === "completed").length).toBeGreaterThanOrEqual(completed.length);

  const ran = history.filter(({ outcome }) => outcome !== "skipped");
  expect(
    ran.map(({ delivery }) => delivery?.state),
    "every result is told",
  ).toEqual(ran.map(() => "delivered"));
  expect(await host.disk.sql("SELECT 1 FROM chat_outbox")).toHaveLength(ran.length);
  expect(phone.posts(NOTIFY.chat).length).toBeGreaterThanOrEqual(ran.length);
  host.crash();
  return history;
}

const job = (more) => ({ every: PERIOD, deadline: "5m", pauseAfter: 0, ...more });

test.each([
  ["a worker", {}],
  ["a session", { session: "ops" }],
])("a crash or a failed write at any commit of a run on %s neither loses nor repeats it", async (_, target) => {
  const outcomes = new Set();
  for (const fault of ["crash", "failed write"]) {
    for (let nth = 1, isHit = true; isHit; nth++) {
      const world = await scheduled(job(target), { chat: true });
      const { clock, host } = world;
      let left = nth;
      host.disk.hooks.before = () => --left === 0 && (fault === "crash" ? host.crash() : host.disk.failCommits());
      await clock.advance("11m");
      host.disk.hooks = {};
      isHit = left <= 0;
      if (isHit && fault === "crash") await host.start();
      await clock.advance("1m");
      const history = await audit(world);
      expect(history).toHaveLength(1);
      outcomes.add(history[0].outcome);
    }
  }
  expect([...outcomes].sort()).toEqual(["completed", "interrupted"]);
});

const ACTS = {
  wait: ({ clock }, n) => clock.advance(n * 97_000),
  sleep: ({ clock }, n) => clock.suspend(n * 211_000),
  setBack: ({ clock }, n) => clock.suspend(-n * 89_000),
  kill: ({ outage }, n) => outage(n * 173_000),
  restart: ({ host }) => host.restart(),
  async crashSoon({ clock, host }, n) {
    let left = n;
    host.disk.hooks.after = () => --left === 0 && host.crash();
    await clock.advance(PERIOD);
    host.disk.hooks = {};
    if (left <= 0) await host.start();
  },
  async fullDisk({ clock, host }, n) {
    host.disk.failCommits(n);
    await clock.advance(PERIOD);
    host.disk.failCommits(0);
    await clock.advance("1m");
  },
  redefine: ({ clock, define, host, given }, n) =>
    clock.until(host.system.configure({ schedules: { job: define({ ...given, prompt: `work ${n}` }) } })),
  byHand: ({ schedules }) => schedules().run("job"),
  cancel: ({ schedules }) => schedules().cancel("job"),
  hang: ({ agent }) => agent.when("work", { hold: true, stubborn: true, times: 1 }),
  dawdle: ({ agent }) => agent.when("work", { delay: "4m", times: 2 }),
  die: ({ agent }) => agent.when("work", { fail: "agent_exited", times: 1 }),
};

test("random histories keep every occurrence, worker and notice accounted for", async () => {
  const policies = fc.record({
    session: fc.constantFrom(undefined, "ops"),
    overlap: fc.constantFrom("skip", "queue"),
    missed: fc.constantFrom("latest", "skip"),
  });
  const acts = fc.array(fc.tuple(fc.constantFrom(...Object.keys(ACTS)), fc.integer({ min: 1, max: 9 })), {
    minLength: 8,
    maxLength: 16,
  });
  const property = fc.asyncProperty(policies, acts, async (policy, script) => {
    const given = job(policy);
    const world = { ...(await scheduled(given, { chat: true })), given };
    for (const [act, n] of script) await ACTS[act](world, n);
    await world.clock.advance(0);
    const passed = Math.floor((world.clock.now() - START) / PERIOD);
    const history = await audit(world);
    expect(history.filter(({ manual }) => !manual).length).toBeGreaterThanOrEqual(passed);
  });
  await fc.assert(property, { seed: Number(process.env.SEED ?? 7), numRuns: runs({ sample: 4, full: 12 }) });
}, 600_000);

import fc from "fast-check";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { createSystemClock } from "../../actors/clock.js";
import { calendarOf } from "../../actors/schedule/calendar.js";
import { isFull } from "../sample.js";
import { iso, scheduled } from "./harness.js";

afterEach(() => vi.unstubAllEnvs());

const inBerlin = new Intl.DateTimeFormat("sv-SE", {
  timeZone: "Europe/Berlin",
  dateStyle: "short",
  timeStyle: "short",
});

describe("the calendar", () => {
  const SKIPPED = "2030-03-31 03:00";
  const REPEATED = "2030-10-27T00:30Z";
  const YEAR = ["a year across both clock changes", "2029-12-31", 365, [SKIPPED], REPEATED] as const;
  test.each([
    ["twelve days across the spring's clock change", "2030-03-24", 12, [SKIPPED], "2030-03-31T01:00Z"] as const,
    ["twelve days across the autumn's clock change", "2030-10-20", 12, [], REPEATED] as const,
    ...(isFull ? [YEAR] : []),
  ])("in %s, each day's occurrence runs exactly once, at its local time", async (_, eve, days, moved, atChange) => {
    const berlin = { cron: "30 2 * * *", timezone: "Europe/Berlin", session: "ops" };
    const { agent, clock, host, runs } = await scheduled(berlin, { retention: "400d", start: `${eve}T23:45Z` });
    // The host is awake for the hours in which 02:30 can fall, which spares the test a year of hourly housekeeping.
    for (let day = 1; day <= days; day++) {
      await clock.advance("3h");
      await clock.suspend("21h");
      if (day % Math.floor(days / 6) === 0) await host.restart();
    }
    const local = agent.journal.map(({ at }) => inBerlin.format(at));
    expect(new Set(local.map((time) => time.slice(0, 10))).size).toBe(days);
    expect(local).toHaveLength(days);
    expect(local.filter((time) => !time.endsWith("02:30"))).toEqual(moved);
    expect(agent.journal.map(({ at }) => iso(at))).toContain(atChange);
    expect((await runs()).map(({ dueAt }) => dueAt)).toEqual(agent.journal.map(({ at }) => at));
  });

  test.each([
    ["a list of hours in the repeated hour", { cron: "30 2,14 * * *" }, "2030-10-26T23:00Z", ["00:30"]],
    ["a list of hours in the skipped hour", { cron: "30 2,14 * * *" }, "2030-03-30T23:00Z", ["01:00"]],
    ["every hour through the repeated one", { cron: "0 * * * *" }, "2030-10-26T23:00Z", ["00:00", "01:00", "02:00"]],
    ["an interval by elapsed time", { every: "90m" }, "2030-10-26T23:00Z", ["00:30", "02:00"]],
    ["an anchored interval", { every: "2h", anchor: "2030-01-01 00:15" }, "2030-10-26T23:00Z", ["23:15", "01:15"]],
    ["one local time in the repeated hour", { at: "2030-10-27 2:30" }, "2030-10-26T23:00Z", ["00:30"]],
    ["one time with an offset", { at: "2030-10-27T02:30+01:00" }, "2030-10-26T23:00Z", ["01:30"]],
    ["one Date", { at: new Date("2030-10-27T01:45Z") }, "2030-10-26T23:00Z", ["01:45"]],
  ])("runs %s", async (_, trigger, start, expected) => {
    const { agent, clock } = await scheduled({ ...trigger, timezone: "Europe/Berlin" }, { start });
    await clock.advance("3h");
    expect(agent.journal.map(({ at }) => iso(at).slice(11, 16))).toEqual(expected);
  });

  test.each([
    ["awake", ({ clock }) => clock.advance("3h"), "2030-03-31T01:00Z"],
    ["down", ({ outage }) => outage("3d"), "2030-04-02T23:00Z"],
  ])("a gap that ends the day loses no occurrence while the host is %s", async (_, pass, ranAt) => {
    // This Saturday has no 23:30 in Nuuk.
    const job = { cron: "30 23 * * sat", timezone: "America/Nuuk" };
    const world = await scheduled(job, { start: "2030-03-30T23:00Z" });
    await pass(world);
    expect((await world.runs()).map(({ dueAt }) => iso(dueAt))).toEqual(["2030-03-31T01:00Z"]);
    expect(world.agent.journal.map(({ at }) => iso(at))).toEqual([ranAt]);
  });

  test("reading it backwards, as a catch-up does, gives the times that reading it forwards does", () => {
    const changes = {
      "Europe/Berlin": ["03-31", "10-27"],
      "Australia/Lord_Howe": ["04-06", "10-05"],
      "America/Nuuk": ["03-31", "10-27"],
      "America/Santiago": ["04-07", "09-08"],
    };
    const days = Object.entries(changes).flatMap(([timezone, dates]) => dates.map((date) => ({ timezone, date })));
    const fixed = ["30 2 * * *", "0 0 * * *", "30 23 * * *", "15,45 0-3,23 * * *"];
    const patterns = fc.constantFrom(...fixed, "*/20 * * * *", "0 */2 * * *");
    const property = fc.property(
      fc.constantFrom(...days),
      patterns,
      fc.nat(36 * 60),
      ({ timezone, date }, cron, minutes) => {
        const calendar = calendarOf({ cron }, { timezone, since: 0 });
        const start = Date.parse(`2030-${date}T00:00Z`) - 6 * 3_600_000;
        const end = start + minutes * 60_000;
        const forwards = [];
        for (let time = calendar.after(start); time <= end; time = calendar.after(time)) forwards.unshift(time);
        expect(calendar.upTo(end, forwards.length + 1).filter((time) => time > start)).toEqual(forwards);
      },
    );
    fc.assert(property, { seed: 7, numRuns: 60 });
  });

  test("a time forty days away runs once, and the schedule is then finished for good", async () => {
    const { agent, clock, host, status } = await scheduled({ at: "2030-02-10T00:00Z" });
    await clock.advance("41d");
    await host.restart();
    await clock.advance("1d");
    expect(agent.journal.map(({ at }) => iso(at))).toEqual(["2030-02-10T00:00Z"]);
    expect(await status()).toMatchObject({ state: "finished", next: [] });
  });

  test("a distant time is approached in the longest steps that a native timer can take", () => {
    vi.useFakeTimers();
    onTestFinished(() => void vi.useRealTimers());
    const clock = createSystemClock();
    // Otherwise its pulse would have to be simulated too. Without it, each step looks like sleep and counts as no time.
    clock.stop();
    clock.setTimeout(() => {}, 40 * 86_400_000);
    const steps = [1, 2].map(() => {
      const before = Date.now();
      vi.advanceTimersToNextTimer();
      return Date.now() - before;
    });
    expect(steps).toEqual([2 ** 31 - 1, 2 ** 31 - 1]);
  });

  test("the zone is stored, so moving the host does not move the job", async () => {
    vi.stubEnv("TZ", "Asia/Tokyo");
    const { host, status } = await scheduled({ cron: "0 12 * * *" });
    vi.stubEnv("TZ", "America/New_York");
    await host.restart();
    const { timezone, next } = await status();
    expect([timezone, iso(next[1].at)]).toEqual(["Asia/Tokyo", "2030-01-02T03:00Z"]);
  });

  test("the next times are put in words", async () => {
    const { status } = await scheduled({ cron: "0 3 * * *", timezone: "Europe/Berlin" });
    const { when, next, explanation } = await status();
    expect(when).toBe("at 03:00 (Europe/Berlin)");
    expect(next.slice(0, 3).map(({ words }) => words)).toEqual([
      "today at 03:00 (in 2h)",
      "tomorrow at 03:00 (in 1d 2h)",
      "on Thursday 3 January 2030 at 03:00 (in 2d 2h)",
    ]);
    expect(explanation).toBe("job is waiting: it is next due today at 03:00 (in 2h).");
  });

  test("a waiting schedule sets one timer, for its next time", async () => {
    const bare = await scheduled(null);
    const { clock } = await scheduled({ every: "30d" });
    for (const each of [bare.clock, clock]) await each.advance("1d");
    expect(clock.pending).toEqual([...bare.clock.pending, 29 * 86_400_000]);
  });
});

describe("missed occurrences", () => {
  test.each([
    ["latest", ["completed", "missed", "missed", "completed", "completed"]],
    ["skip", ["completed", "missed", "missed", "missed", "completed"]],
  ])("under %s, each one runs once or is recorded as skipped", async (missed, expected) => {
    const { agent, clock, outage, runs, story } = await scheduled({ missed });
    await clock.advance("70m");
    await outage("3h");
    await outage("1m");
    await clock.advance("50m");
    expect(await story()).toEqual(expected);
    expect((await runs()).map(({ dueAt }) => new Date(dueAt).getUTCHours())).toEqual([1, 2, 3, 4, 5]);
    expect(agent.journal).toHaveLength(expected.filter((outcome) => outcome === "completed").length);
  });

  test("skip still runs one that is within its grace", async () => {
    const { outage, story } = await scheduled({ missed: "skip", grace: "15m" });
    await outage("130m");
    expect(await story()).toEqual(["missed", "completed"]);
  });

  test("a long outage leaves a bounded history that says how far back it reaches", async () => {
    const { outage, runs } = await scheduled({ cron: "* * * * * *" });
    await outage("300d");
    const history = await runs();
    expect(history).toHaveLength(100);
    expect(iso(history[0].missedSince)).toBe("2030-01-01T00:00:01Z");
    expect(history.at(-1)).toMatchObject({ outcome: "completed", dueAt: Date.parse("2030-10-28T00:00Z") });
  });

  test("a run that a crash interrupted does not crowd out the catch-up", async () => {
    const { agent, clock, host, story } = await scheduled();
    agent.when("work", { hold: true, times: 1 });
    await clock.advance("61m");
    host.crash();
    await clock.advance("2h");
    // The timer rings while the old run's record is still being settled.
    host.disk.hooks.before = (statements) =>
      statements.some(({ sql }) => sql.includes("schedule_runs")) && clock.fireNext(0);
    await host.start();
    await clock.advance(0);
    expect(await story()).toEqual(["interrupted", "missed", "completed"]);
  });

  test("after the host has slept, the latest runs at once and the next is on time", async () => {
    const { agent, clock, story } = await scheduled();
    await clock.suspend("150m");
    await clock.advance("30m");
    expect(await story()).toEqual(["missed", "completed", "completed"]);
    expect(agent.journal.map(({ at }) => iso(at))).toEqual(["2030-01-01T02:30Z", "2030-01-01T03:00Z"]);
  });

  test("a clock that is set back repeats nothing", async () => {
    const { agent, clock, host } = await scheduled({ cron: "0 * * * *" });
    await clock.advance("130m");
    await clock.suspend(-2 * 3_600_000);
    await host.restart();
    await clock.advance("3h");
    expect(agent.journal.map(({ at }) => new Date(at).getUTCHours())).toEqual([1, 2, 3]);
  });

  test("a declared time that had passed before it was declared does not run", async () => {
    const { clock, story } = await scheduled({ at: "2029-12-01T00:00Z" });
    await clock.advance("1m");
    expect(await story()).toEqual(["past"]);
  });

  test.each([
    ["in other words", { at: "2030-01-01T02:00:00+01:00" }, ["completed"]],
    ["in another zone", { at: "2030-01-01 10:00", timezone: "Asia/Tokyo" }, ["completed"]],
    ["as another moment", { at: "2030-01-01T01:00:05Z" }, ["completed", "completed"]],
  ])("a single time that has run, and is given %s within its grace, runs once per moment", async (_, at, expected) => {
    const { clock, define, host, status, story } = await scheduled({ at: "2030-01-01T01:00Z", timezone: "UTC" });
    await clock.advance("1h10s");
    await host.system.configure({ schedules: { job: define({ timezone: "UTC", ...at }) } });
    await clock.advance("1m");
    expect([await story(), (await status()).timezone]).toEqual([expected, at.timezone ?? "UTC"]);
  });

  test("a pause outlasts a restart and is not caught up, but a single time is", async () => {
    const { clock, define, outage, schedules, story } = await scheduled();
    await schedules().add("once", define({ at: "2030-01-01T01:00Z" }));
    for (const name of ["job", "once", "job"]) await schedules().pause(name);
    await outage("90m");
    await clock.advance("1h");
    expect([await story(), await story("once")]).toEqual([[], []]);
    for (const name of ["job", "once", "job"]) await schedules().play(name);
    await clock.advance("30m");
    expect([await story(), await story("once")]).toEqual([["completed"], ["completed"]]);
  });
});

import { expect, test } from "vitest";
import { scheduled } from "./harness.js";

/** After a start, a hundred schedules that are due sooner take the actors. They never run. */
async function behindOthers(jobs: Record<string, object>) {
  const world = await scheduled(null);
  const others = Array.from({ length: 100 }, (_, index) => [`other${index}`, { at: "2030-01-01T00:10:00Z" }]);
  const all = [...others, ...Object.entries(jobs)].map(([name, job]) => [name, world.define(job)]);
  await Promise.all(all.map(([name, job]) => world.schedules().add(name, job)));
  const pauseOthers = () => Promise.all(others.map(([name]) => world.schedules().pause(name)));
  return { ...world, pauseOthers };
}

test("among many schedules, each has the same status after a restart, and runs at its time", async () => {
  const world = await behindOthers({ job: {}, later: { cron: "30 2 * * *", timezone: "UTC" }, held: {} });
  await world.schedules().pause("held");
  const before = await world.schedules().list();
  await world.host.restart();
  expect(await world.schedules().list()).toEqual(before);
  await world.pauseOthers();

  await world.clock.advance("150m");
  for (const [name, count] of Object.entries({ job: 2, later: 1, held: 0 }))
    expect((await world.runs(name)).map(({ outcome, startedAt, dueAt }) => [outcome, startedAt - dueAt])).toEqual(
      Array(count).fill(["completed", 0]),
    );
});

test("among many schedules, one that fell due while the host slept runs when it wakes", async () => {
  const world = await behindOthers({ job: { every: "1d" } });
  await world.host.restart();
  await world.pauseOthers();
  await world.clock.suspend("25h");
  await world.clock.advance("1s");
  expect(await world.story()).toEqual(["completed"]);
});

test("among many schedules, each takes commands at once after a restart", async () => {
  const world = await behindOthers({ paused: {}, run: {}, replaced: {}, removed: {} });
  await world.host.restart();
  await world.pauseOthers();
  const schedules = world.schedules();
  await schedules.pause("paused");
  await schedules.add("replaced", world.define({ every: "20m" }), { replace: true });
  await schedules.remove("removed");
  expect(await world.runNow("run")).toMatchObject({ outcome: "completed" });

  await world.clock.advance("61m");
  expect(await world.story("paused")).toEqual([]);
  expect(await world.story("replaced")).toEqual(["completed", "completed", "completed"]);
  await expect(world.status("removed")).rejects.toMatchObject({ code: "not_found" });
  expect(world.host.logs.filter(({ level }) => level === "error")).toEqual([]);
});

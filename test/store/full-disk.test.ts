import { spawnSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createHome, echoAgent } from "../cli/home.js";
import { kinds, refusal, startSession } from "../session/setup.js";

const full = refusal("store_failed", /disk is full/);

test.each([
  ["while its session is down", 1050],
  ["while it connects again", 1500],
])("a turn that a full disk keeps from starting never runs once it is cancelled %s", async (_, wait) => {
  const { host, session, agent, clock, run } = await startSession();
  host.pool.hooks.connect = () => new Promise((resolve) => clock.setTimeout(resolve, 1000));
  const turn = await session.send("unwanted");
  host.disk.failCommits(Number.POSITIVE_INFINITY);
  await clock.advance(wait);
  await expect(session.cancel()).rejects.toMatchObject(full);
  await clock.advance("5s");
  host.disk.failCommits(0);
  await run("wanted");
  expect(await kinds(turn)).toEqual(["cancelled"]);
  expect(agent.prompts).toEqual(["wanted"]);
});

test("on a full disk, prompts and cancels name the cause with no wait, and a cancelled queued turn never runs", async () => {
  const { host, session, agent, begin, run } = await startSession();
  const { turn: running } = await begin("hold");
  const queued = await session.send("unwanted");
  host.disk.failCommits(Number.POSITIVE_INFINITY);
  await expect(session.cancel()).rejects.toMatchObject(full);
  await expect(session.send("refused")).rejects.toMatchObject(full);
  await expect(queued.cancel()).rejects.toMatchObject(full);
  host.disk.failCommits(0);
  await run("wanted");
  expect(agent.prompts).toEqual(["hold", "wanted"]);
  expect(await kinds(running, queued)).toEqual(["cancelled", "cancelled"]);
});

test("doctor and cancel name a disk that is really full, and the daemon goes on once there is space", async ({
  skip,
}) => {
  let removeHome: () => Promise<void>;
  const home = createHome(undefined, { atEnd: (cleanUp) => (removeHome = cleanUp) });
  onTestFinished(async () => {
    await home.run("shutdown");
    spawnSync("umount", ["--lazy", home.stateDir]);
    await removeHome();
  });
  const mount = spawnSync("mount", ["-t", "tmpfs", "-o", "size=4m", "tmpfs", home.stateDir]);
  skip(mount.status !== 0, "Mounting a small disk needs root.");
  // An agent on files would fail its turn before the cancel came.
  home.configure(`${echoAgent()}[timeouts]\nhandover = 0`);
  await home.serve();
  await home.start("send", "s", "wait").shows("pid");
  const filler = join(home.stateDir, "filler");
  expect(() => writeFileSync(filler, Buffer.alloc(5_000_000))).toThrow("ENOSPC");

  expect(await home.run("cancel", "s")).toMatchObject({ code: 1, stderr: expect.stringContaining("disk is full") });
  expect(await home.run("doctor")).toMatchObject({ code: 1, stdout: expect.stringMatching(/FAIL +disk .* is full/) });
  rmSync(filler);
  expect(await home.run("send", "s", "again")).toMatchObject({ code: 0, stdout: "again\n" });
});

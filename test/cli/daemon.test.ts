import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createHome, echoAgent } from "./home.js";

const saying = (text: string) => expect.stringContaining(text);

test("several sends at once start one daemon, which shutdown stops, on a state path too long for a socket", async () => {
  const home = createHome(echoAgent(), { folder: "long".repeat(40) });
  expect(await home.run("status")).toMatchObject({ code: 1, stderr: saying("No daemon") });
  const sends = await Promise.all(["a", "b", "c"].map((word) => home.run("send", "s", word)));
  expect(sends).toMatchObject(["a\n", "b\n", "c\n"].map((stdout) => ({ code: 0, stdout })));
  expect(readFileSync(join(home.stateDir, "daemon.log"), "utf8").match(/"Serving"/g)).toHaveLength(1);
  expect((await home.run("shutdown")).code).toBe(0);
  expect(await home.daemon()).toBeUndefined();
});

test("send says why it starts no daemon", async () => {
  const home = createHome('[agents.a]\npreset = "nobody"');
  expect(await home.run("send", "s", "hi")).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/holdfast\.toml: .*agents\.a\.preset/),
  });
  home.configure("autostart = false");
  expect(await home.run("send", "s", "hi")).toMatchObject({ code: 1, stderr: saying("autostart = false") });
});

test("after kill -9 a waiting send goes on with the next daemon, and the queue runs", async () => {
  const home = createHome(echoAgent());
  const daemon = await home.serve();
  const waiting = home.start("send", "s", "wait", "--id", "first");
  await waiting.shows("pid");
  expect(await home.run("send", "s", "queued", "--no-wait", "--id", "second")).toMatchObject({ stdout: "second\n" });
  daemon.child.kill("SIGKILL");
  process.kill(Number(waiting.seen.stdout.split(" ")[1]), "SIGKILL");

  expect(await home.run("send", "s", "queued", "--id", "second")).toMatchObject({ code: 0, stdout: saying("queued") });
  expect(await waiting.done).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^pid \d+\n$/),
    stderr: saying("interrupted"),
  });
  expect((await home.json("log", "s")).map(({ id, outcome }) => [id, outcome.kind])).toEqual([
    ["first", "interrupted"],
    ["second", "completed"],
  ]);
});

test("the daemon welcomes, refuses a rival, reloads only what is valid, and stops in order", async () => {
  const home = createHome();
  const daemon = await home.serve();
  await daemon.shows("holdfast send demo hello");
  expect(await home.run("serve")).toMatchObject({ code: 1, stderr: saying("already using") });

  home.configure(`${echoAgent()}[timeouts]\ndrain = "never"`);
  expect(await home.run("reload")).toMatchObject({ code: 2, stderr: saying("timeouts.drain") });
  expect(await home.run("send", "s", "hi", "--agent", "echo")).toMatchObject({ code: 2, stderr: saying("echo") });
  home.configure(`${echoAgent()}[timeouts]\ndrain = 0\n[sessions.ops]\ncwd = "."`);
  daemon.child.kill("SIGHUP");
  await daemon.shows("Reloaded");
  rmSync(join(home.stateDir, "holdfast.toml"));
  expect((await home.http.post("/v1/daemon/reload")).body.error.message).toContain("is gone");
  expect(await home.run("close", "ops")).toMatchObject({ code: 1, stderr: saying("declared") });

  const waiting = home.start("send", "ops", "wait");
  await waiting.shows("pid");
  daemon.child.kill("SIGTERM");
  expect(await waiting.done).toMatchObject({ code: 1, stderr: saying("interrupted") });
  expect(await daemon.done).toMatchObject({ code: 0, stdout: "", stderr: saying('"Stopped"') });
  expect(() => process.kill(Number(waiting.seen.stdout.split(" ")[1]), 0)).toThrow("ESRCH");
});

import { existsSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scheduleWrites } from "../../actors/store/schedules.js";
import { prepare } from "../chat/harness.js";
import { scheduled } from "../schedule/harness.js";
import { temporaryDirectory } from "../session/setup.js";
import { git, newRepository, read, withRepository, write } from "./repository.js";

test("each chat of a platform gets a worktree, and /diff shows its changes", async () => {
  const cwd = newRepository();
  const { trial, tell } = await prepare();
  trial.script = async function* ({ cwd, prompt }) {
    write(cwd, { code: `${prompt}\n` });
    yield `did ${prompt}`;
  };
  await trial.start({ cwd, worktree: true, setup: "touch built" }, { stateDir: temporaryDirectory() });
  await tell("one", "did one");
  await tell("two", "did two");
  expect(await tell("/diff", "changed")).toMatch(/1 file changed, \+1 -1.*M {2}code.*-old\n\+two/s);
  expect([(await trial.system.list()).length, read(cwd, "code")]).toEqual([1, "old\n"]);
});

test("a schedule's setup serves its gate, and merging the branch that its notice names brings the work", async () => {
  async function* run({ cwd }) {
    write(cwd, { code: "new\n" });
    yield "Done.";
  }
  const { cwd, define, schedules, told } = await scheduled(null, { agents: { local: { run } }, chat: true });
  newRepository({}, cwd);
  await schedules().add("job", define({ every: "100d", worktree: true, setup: "echo true > check", gate: "sh check" }));
  const ended = await schedules().wait("job", (await schedules().run("job")).id);
  expect(ended.outcome).toBe("completed");
  git(cwd, "merge", /on the branch `(.+?)`/.exec((await told())[0])[1]);
  expect([read(cwd, "code"), existsSync(join(cwd, "check"))]).toEqual(["new\n", false]);
});

test("a worktree that a run of release 0.1.0 kept can be reviewed and merged, also without its worker", async () => {
  const { host, repository } = await withRepository();
  const [session, base] = ["job-20300101-030000-9f2c41", git(repository, "rev-parse", "HEAD")];
  const [path, branch] = [join(host.system.stateDir, "worktrees", session), `holdfast/${session}`];
  git(repository, "worktree", "add", "-q", "-b", branch, path);
  write(path, { code: "new\n" });
  const made = { base, gitDir: git(path, "rev-parse", "--absolute-git-dir"), host: hostname() };
  const worktree = { path, branch, source: repository, made };
  const run = { schedule: "job", id: "1", seq: 1, state: "ended", dueAt: 0, session, sessionId: "gone", worktree };
  await host.stop();
  const driver = host.disk.connect(new AbortController().signal);
  await driver.transact([scheduleWrites.run({ ...run, endedAt: host.clock.now() })]);
  await host.start();
  await host.restart();

  expect(await host.system.list({ worktrees: true })).toMatchObject([{ name: session, state: "closed", branch }]);
  const worker = await host.system.get(session);
  expect((await worker.diff()).files).toMatchObject([{ path: "code" }]);
  await worker.merge();
  expect([read(repository, "code"), existsSync(path), git(repository, "branch", "--list", branch)]).toEqual([
    "new\n",
    false,
    "",
  ]);
});

import { spawnSync } from "node:child_process";
import {
  copyFileSync,
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
} from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { createSystem } from "holdfast";
import { SimulatedClock } from "holdfast/testing";
import { lastValueFrom } from "rxjs";
import { expect, onTestFinished, test } from "vitest";
import { findSocket } from "../../src/server/socket.js";
import { startSystem } from "../../src/system.js";
import { createHome, echoAgent } from "../cli/home.js";
import { isAlive } from "../fakes/faulty-agent.js";
import { httpClient } from "../server/http.js";
import { refusal, temporaryDirectory } from "../session/setup.js";
import { git, newRepository } from "../workspace/repository.js";
import { formatOne } from "./format-1/check.js";

const agents = {
  echo: {
    async *run({ prompt }) {
      yield prompt;
    },
  },
};

/** A library host on a real directory, with one ended turn in the session `s`. */
async function hosting(stateDir = join(temporaryDirectory(), "state")) {
  const system = await createSystem({ stateDir, agents });
  onTestFinished(() => system.close());
  const closed = lastValueFrom(system.events, { defaultValue: undefined });
  const session = await system.session("s");
  await (await session.send("one")).outcome;
  return { system, session, closed, stateDir, file: join(stateDir, "holdfast.db") };
}

async function promptsIn(stateDir: string) {
  const system = await createSystem({ stateDir, agents });
  const turns = await (await system.session("s")).turns();
  await system.close();
  return turns.map(({ prompt }) => prompt);
}

/** Another process opens a file with SQLite. */
function withSqlite(file: string, sql: string) {
  const driver = JSON.stringify(createRequire(import.meta.url).resolve("@photostructure/sqlite"));
  const script = `const db = new (require(${driver}).DatabaseSync)(process.argv[1]); db.exec(process.argv[2]); db.close()`;
  return spawnSync(process.execPath, ["-e", script, file, sql], { encoding: "utf8" });
}

const contents = (folder: string) => readdirSync(folder).map((name) => [name, readFileSync(join(folder, name))]);

test("a host that copies its own directory stays its owner, and other programs may still read the store", async () => {
  const home = createHome(echoAgent());
  const { system, session, stateDir, file } = await hosting(home.stateDir);
  cpSync(stateDir, join(home.root, "copy"), { recursive: true });

  expect(await home.run("serve")).toMatchObject({ code: 1, stderr: expect.stringContaining("already using") });
  // This is how release 0.1.0 takes the lock.
  expect(withSqlite(join(stateDir, "owner.lock"), "BEGIN EXCLUSIVE").stderr).toContain("locked");
  expect(withSqlite(file, "SELECT * FROM turns; PRAGMA wal_checkpoint(TRUNCATE)").status).toBe(0);
  await (await session.send("two")).outcome;
  await system.close();
  expect(await promptsIn(stateDir)).toEqual(["one", "two"]);
});

test("a running daemon of release 0.1.0 keeps its directory", async () => {
  const stateDir = temporaryDirectory();
  const released = new DatabaseSync(join(stateDir, "owner.lock"));
  onTestFinished(() => released.close());
  released.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
  await expect(createSystem({ stateDir })).rejects.toMatchObject(refusal("state_locked"));
});

test("a backup of a running host is private, replaces no file, and restores", async () => {
  const home = createHome();
  const { session } = await hosting(home.stateDir);
  expect(await home.run("store", "backup", "holdfast.db")).toMatchObject({ code: 0 });
  await (await session.send("two")).outcome;
  expect((await home.run("store", "backup", "holdfast.db")).stderr).toContain("exists already");
  expect(readdirSync(home.cwd)).toEqual(["holdfast.db"]);
  expect(statSync(join(home.cwd, "holdfast.db")).mode & 0o777).toBe(0o600);
  expect(await promptsIn(home.cwd)).toEqual(["one"]);
});

test.each([
  ["empty", truncateSync],
  ["missing", rmSync],
])("a database that is %s beside its log is refused, and nothing is touched", async (word, damage) => {
  const home = createHome();
  cpSync((await hosting()).stateDir, home.stateDir, { recursive: true });
  damage(join(home.stateDir, "holdfast.db"));
  const before = contents(home.stateDir);
  const problem = new RegExp(`holdfast.db is ${word}, but holdfast.db-wal`);
  await expect(createSystem({ stateDir: home.stateDir })).rejects.toMatchObject(refusal("store_failed", problem));
  expect(await home.run("doctor")).toMatchObject({ code: 1, stdout: expect.stringMatching(problem) });
  expect(JSON.stringify(contents(home.stateDir)) === JSON.stringify(before)).toBe(true);
});

const backUp = (file: string) => withSqlite(file, `VACUUM INTO '${file}.backup'`) && `${file}.backup`;

test.each([
  ["database is removed", ({ file }) => rmSync(file), ["one"]],
  ["log is removed", ({ file }) => rmSync(`${file}-wal`), ["one"]],
  ["lock is removed", ({ stateDir }) => rmSync(join(stateDir, "owner.lock")), ["one"]],
  ["database is replaced", ({ file }) => renameSync(backUp(file), file), ["one"]],
  ["database is overwritten", ({ file }) => copyFileSync(backUp(file), file), undefined],
  ["database is emptied", ({ file }) => truncateSync(file), undefined],
  ["directory is removed", ({ stateDir }) => rmSync(stateDir, { recursive: true }), []],
  ["directory is moved", ({ stateDir }) => renameSync(stateDir, `${stateDir}.old`), []],
])("a host whose %s acknowledges nothing more, and closes", async (_, damage, kept) => {
  const host = await hosting();
  damage(host);
  await expect(host.session.send("two")).rejects.toMatchObject(refusal("store_failed", /was removed or replaced/));
  await host.closed;
  await host.system.close();
  if (kept) expect(await promptsIn(host.stateDir)).toEqual(kept);
});

test("an idle host whose directory was replaced closes, and leaves the new owner's socket alone", async () => {
  const first = await hosting();
  await first.system.listen();
  rmSync(first.stateDir, { recursive: true });
  const second = await hosting(first.stateDir);
  await second.system.listen();
  await first.closed;
  await first.system.close();
  expect((await httpClient(() => findSocket(first.stateDir)).get("/v1/sessions")).body).toMatchObject([{ name: "s" }]);
  expect(await (await second.session.send("two")).outcome).toMatchObject({ kind: "completed" });
});

test("a new state directory in a checkout stays out of its commits, and a folder that was there is left alone", async () => {
  const repository = newRepository({ "kept/notes.txt": "mine" });
  await hosting(join(repository, "var/state"));
  expect(git(repository, "status", "--porcelain")).toBe("");
  await hosting(join(repository, "kept"));
  expect(existsSync(join(repository, "kept/.gitignore"))).toBe(false);
});

test("a daemon makes its socket again, and ends with its agents when its directory goes", async () => {
  const home = createHome(echoAgent());
  const daemon = await home.serve();
  const waiting = home.start("send", "s", "stubborn");
  await waiting.shows("pid");
  rmSync(join(home.stateDir, "run"), { recursive: true });
  await expect.poll(home.daemon).toMatchObject({ pid: daemon.child.pid });

  rmSync(home.stateDir, { recursive: true });
  expect(await daemon.done).toMatchObject({ code: 1, stderr: expect.stringContaining("was removed or replaced") });
  expect(isAlive(Number(waiting.seen.stdout.split(" ")[1]))).toBe(false);
  expect(existsSync(home.stateDir)).toBe(false);
});

test.each(["new", "format 1"])("a %s store gives back the space of what has expired, while it runs", async (kind) => {
  const stateDir = temporaryDirectory();
  const file = join(stateDir, "holdfast.db");
  if (kind !== "new")
    expect(withSqlite(file, `PRAGMA journal_mode = WAL; ${formatOne("sqlite", stateDir)}`).status).toBe(0);
  const clock = new SimulatedClock();
  const system = await startSystem({ stateDir, agents, retention: "1d" }, { clock });
  onTestFinished(() => clock.until(system.close()));
  const megabytes = () => (statSync(file).size + statSync(`${file}-wal`).size) / 1e6;
  const session = await system.session("s");
  for (let turn = 0; turn < 12; turn++) await clock.until((await session.send("x".repeat(400_000))).outcome);
  expect(megabytes()).toBeGreaterThan(12);
  await clock.advance("26h");
  await expect.poll(megabytes).toBeLessThan(1);
});

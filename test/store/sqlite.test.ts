import { copyFileSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createSystem } from "holdfast";
import { expect, test } from "vitest";
import { write } from "../../actors/store/driver.js";
import { MIGRATIONS, migrate } from "../../actors/store/migrations.js";
import { openSqlite } from "../../actors/store/sqlite.js";
import { refusal, temporaryDirectory } from "../session/setup.js";
import { storeContract } from "./contract.js";

storeContract("SQLite", () => {
  const stateDir = temporaryDirectory();
  return () => openSqlite(stateDir);
});

async function storedState() {
  const stateDir = join(temporaryDirectory(), "state");
  const system = await createSystem({ stateDir });
  await system.session("kept", { agent: "demo" });
  await system.close();
  return { stateDir, file: join(stateDir, "holdfast.db") };
}

async function namesIn(file) {
  const stateDir = temporaryDirectory();
  copyFileSync(file, join(stateDir, "holdfast.db"));
  const system = await createSystem({ stateDir });
  const listed = await system.list();
  await system.close();
  return listed.map(({ name }) => name);
}

test("every commit is synced to a write-ahead log, past the drive's cache", async () => {
  const driver = openSqlite(temporaryDirectory());
  const names = ["journal_mode", "synchronous", "fullfsync", "checkpoint_fullfsync"];
  const settings = await Promise.all(names.map((name) => driver.rows(write(`PRAGMA ${name}`))));
  await driver.close();
  expect(settings.flat()).toEqual([
    { journal_mode: "wal" },
    { synchronous: 2 },
    { fullfsync: 1 },
    { checkpoint_fullfsync: 1 },
  ]);
});

test("a state directory has one owner at a time", async () => {
  const stateDir = temporaryDirectory();
  const first = await createSystem({ stateDir });
  await expect(createSystem({ stateDir })).rejects.toMatchObject(refusal("state_locked", new RegExp(stateDir)));
  await first.session("still-works", { agent: "demo" });
  await first.close();
  await (await createSystem({ stateDir })).close();
});

test("the store is private, and after a close its one file holds everything", async () => {
  const { stateDir, file } = await storedState();
  expect([statSync(stateDir).mode & 0o777, statSync(file).mode & 0o777]).toEqual([0o700, 0o600]);
  expect(await namesIn(file)).toEqual(["kept"]);
});

test("a migration leaves a backup that the older release opens, and that release leaves the newer store untouched", async () => {
  const { stateDir, file } = await storedState();
  const driver = openSqlite(stateDir);
  await migrate(driver, [...MIGRATIONS, ["DELETE FROM sessions"]]);
  await driver.close();
  expect(await namesIn(`${file}.format-${MIGRATIONS.length}`)).toEqual(["kept"]);
  const before = readFileSync(file);
  await expect(createSystem({ stateDir })).rejects.toMatchObject(refusal("store_too_new", /Upgrade/));
  expect(readFileSync(file).equals(before)).toBe(true);
});

test("a file that is no store is reported, and not replaced", async () => {
  const stateDir = temporaryDirectory();
  writeFileSync(join(stateDir, "holdfast.db"), "my notes ".repeat(100));
  await expect(createSystem({ stateDir })).rejects.toMatchObject(
    refusal("store_failed", /holdfast\.db cannot be opened/),
  );
  expect(readFileSync(join(stateDir, "holdfast.db"), "utf8")).toContain("my notes");
  await expect(createSystem({ stateDir: join(stateDir, "holdfast.db") })).rejects.toMatchObject(
    refusal("store_failed", /^stateDir/),
  );
  expect(readdirSync(stateDir)).toContain("holdfast.db");
});

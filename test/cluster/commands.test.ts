import { copyFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { createSystem } from "holdfast";
import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { prepareDaemon, startDaemons } from "./daemons.js";
import { sql } from "./postgres.js";
import { usePostgres } from "./systems.js";

const postgres = usePostgres();

test("send, list, status, nodes and move work from any node", async () => {
  const agents = { demo: { preset: "demo" } };
  const [a, b] = await startDaemons(await postgres.createDatabase(), ["a", "b"], { agents });
  expect(await a.run("send", "work", "--node", "b", "hello")).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/\w/),
  });
  const [list, status, nodes, unknown] = await Promise.all(
    [["list"], ["status", "work"], ["nodes"], ["move", "work", "c"]].map((words) => a.run(...words)),
  );
  expect(list.stdout).toMatch(/AGENT +NODE .*DIRECTORY\nwork .* b .* \//);
  expect(status.stdout).toMatch(/node +b\n/);
  expect(nodes.stdout).toMatch(/a +up +0 +leader, this node\nb +up +1\n/);
  expect(unknown).toMatchObject({ code: 1, stderr: expect.stringContaining("no node named c") });

  // Each node's agent keeps its conversations under its own home directory.
  expect((await b.run("move", "work", "a")).stdout).toMatch(
    /^work moved from b to a. Its conversation did not come along/,
  );
  expect((await a.run("move", "work", "b")).stdout).toBe("work moved from a to b. Its conversation came along.\n");
  expect(await a.run("send", "work", "again")).toMatchObject({ code: 0 });
  expect((await a.http.get("/v1/tree?node=b")).body.rows).toContainEqual(expect.objectContaining({ label: "work" }));
});

test("store copy brings a machine's whole state into an empty database, and into no other", async () => {
  const url = await postgres.createDatabase();
  const home = await prepareDaemon(url, "a");
  const single = await createSystem({ stateDir: home.stateDir, agents: home.agents });
  const session = await single.session("work", { cwd: home.cwd });
  for (let at = 0; at < 250; at++) await (await session.send(`it's \\ ? \0 😀 ${at}`)).outcome;
  await single.schedules.add("nightly", { cron: "0 3 1 1 *", prompt: "go", cwd: home.cwd });
  await session.pause();
  await session.send("queued");
  const before = await session.turns();
  expect(await home.run("store", "copy")).toMatchObject({ code: 1, stderr: expect.stringContaining("already using") });
  await single.close();

  const copy = await home.run("store", "copy");
  expect(copy).toMatchObject({ code: 0, stderr: expect.stringContaining("turns: 251 of 251 rows") });
  const file = join(home.stateDir, "holdfast.db");
  expect(existsSync(file)).toBe(false);
  copyFileSync(`${file}.copied`, file);
  expect(await home.run("store", "copy")).toMatchObject({ code: 2, stderr: expect.stringContaining("already holds") });
  await home.serve();
  expect(home.log()).toContain("The SQLite state here is not used");
  expect(await home.json("log", "work")).toEqual(JSON.parse(JSON.stringify(before)));
  expect(await home.json("schedule", "list")).toMatchObject([{ name: "nightly" }]);
  await home.run("play", "work");
  await expect
    .poll(() =>
      home
        .prompts()
        .map(({ text }) => text)
        .slice(250),
    )
    .toEqual(["queued"]);
});

test("a copy that is cut short leaves the database empty", async () => {
  const url = await postgres.createDatabase();
  const home = await prepareDaemon(url, "a");
  const single = await createSystem({ stateDir: home.stateDir, agents: home.agents });
  await (await (await single.session("work", { cwd: home.cwd })).send("hello")).outcome;
  await single.close();
  home.proxy.traps.push({ words: "INSERT INTO output", lose: "answer" });
  expect(await home.run("store", "copy")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("The copy failed"),
  });
  expect(await sql(url, "SELECT id FROM sessions")).toEqual([]);
  expect(await home.run("store", "copy")).toMatchObject({ code: 0 });
});

test("doctor checks the database and the settings that the guarantees need, and shows no password", async () => {
  const url = await postgres.createDatabase();
  const home = await prepareDaemon(url, "a");
  const said = [];
  async function findings() {
    said.push(await home.json("doctor"));
    return said.at(-1).flatMap(({ subject, ok, message }) => (subject === "store" ? `${ok} ${message}` : []));
  }
  expect(await findings()).toEqual([expect.stringMatching(/^true PostgreSQL \d+ gets its tables at the first start/)]);
  await postgres.stop();
  expect(await findings()).toEqual([expect.stringMatching(/^false .*cannot be used/)]);
  await postgres.start("fsync=off", "full_page_writes=off");
  expect(await findings()).toEqual(
    ["fsync is off", "full_page_writes is off"].map((words) => expect.stringMatching(`^false .*${words}`)),
  );
  home.configure(stringify({ agents: home.agents, store: { url: { env: "DATABASE" } } }));
  home.env.DATABASE = url.replace(postgres.password, `${postgres.password}x`);
  expect(await findings()).toEqual([expect.stringContaining("password authentication failed")]);
  expect(JSON.stringify(said)).not.toContain(postgres.password);
});

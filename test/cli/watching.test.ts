import { readFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, test } from "vitest";
import { formatOne } from "../store/format-1/check.js";
import { CLI, createHome } from "./home.js";

const saying = (text: string) => expect.stringContaining(text);

test("sessions are listed by need, awaited and followed, and can be read once the daemon has gone", async () => {
  const home = createHome('[agents.demo]\npreset = "demo"');
  await home.serve();
  const send = (name: string, prompt: string) =>
    home.http.post(`/v1/sessions/${name}/turns`, { prompt, session: { cwd: home.cwd } });
  const [{ body: first }] = await Promise.all([send("a", "hello"), send("b", "fail"), send("c", "ask make")]);
  const short = first.id.slice(-8);
  const following = home.start("log", "c", "--follow");
  const all = home.start("wait", "a", "b", "c");
  await Promise.all(["a: completed", "b: failed", "holdfast approve|deny c"].map(all.shows));
  await following.shows("It asks:");

  const [list, any, repeat, completed] = await Promise.all([
    home.run("list"),
    home.run("wait", "--any", "a", "c"),
    home.run("send", "a", "goodbye", "--id", short),
    home.run("__complete", "--", "cancel", "a", ""),
  ]);
  expect(list.stdout).toMatch(
    /NEEDS +AGE.*\nc +running +permission +\d+s .*\nb +idle +failed .*\na +idle +- .*completed/,
  );
  expect(any).toMatchObject({ code: 0, stdout: `a: completed (turn ${short})\n` });
  expect(repeat).toMatchObject({ stdout: "You said: hello\n", stderr: saying("for a different prompt") });
  expect(completed.stdout).toBe(`${short}\n`);

  expect((await home.run("approve", "c")).stdout).toMatch(/^Allowed: .*make/s);
  expect(await all.done).toMatchObject({ code: 1, stdout: saying("c: completed") });
  await send("c", "again");
  await following.shows("You said: again");
  await home.http.post("/v1/sessions/c/close");
  const { code, stdout } = await following.done;
  expect([code, stdout.match(/^> .*/gm)]).toEqual([0, ["> ask make", "> again"]]);

  await home.run("shutdown");
  const [stored, log] = await Promise.all([home.json("list"), home.run("log", "a", "--turn", short)]);
  expect(stored).toMatchObject([{ name: "b", needs: "failed" }, { name: "a" }]);
  expect(log.stdout).toContain(`${short}  completed\n> hello\nYou said: hello`);
  expect(await home.daemon()).toBeUndefined();
});

test("without a daemon, a store of format 1 is read and left as it is", async () => {
  const home = createHome();
  const file = join(home.stateDir, "holdfast.db");
  const database = new DatabaseSync(file);
  database.exec(`PRAGMA journal_mode = WAL; ${formatOne("sqlite", home.cwd)}; PRAGMA wal_checkpoint(TRUNCATE)`);
  database.close();
  const before = readFileSync(file);
  const [list, log] = await Promise.all([home.json("list"), home.run("log", "review")]);
  expect(list.find(({ name }) => name === "review").lastTurn).toMatchObject({ outcome: "completed" });
  expect(list[0]).toMatchObject({ state: "parked", needs: "parked" });
  expect(log.stdout).toMatch(/> first\n✓ Read notes.md\n.*echo first/s);
  expect(readFileSync(file).equals(before)).toBe(true);
});

test("without a daemon, a cluster's sessions are refused, and not taken for none", async () => {
  const home = createHome('[store]\nurl = "postgres://127.0.0.1:1/unused"');
  expect(await home.run("list")).toMatchObject({ code: 1, stdout: "", stderr: saying("through one of its nodes") });
});

test("wait takes every session that has work, or one turn, and tells what holds it up", async () => {
  const home = createHome('[agents.demo]\npreset = "demo"');
  await home.serve();
  const send = async (name: string, prompt: string) =>
    (await home.http.post(`/v1/sessions/${name}/turns`, { prompt, session: { cwd: home.cwd } })).body.id.slice(-8);
  await send("done", "fail");
  const [asking, queued] = [await send("busy", "ask make"), await send("busy", "hang")];
  await expect.poll(async () => (await home.http.get("/v1/sessions/done")).body.needs).toBe("failed");
  const [all, one] = [home.start("wait", "--all"), home.start("wait", "busy", "--turn", asking)];
  await Promise.all([all, one].map(({ shows }) => shows("holdfast approve|deny busy")));

  const [question] = (await home.http.get("/v1/sessions/busy")).body.questions;
  await home.http.post(`/v1/sessions/busy/questions/${question.id}/approve`, {});
  expect(await one.done).toMatchObject({ code: 0, stdout: `busy: completed (turn ${asking})\n` });
  await home.http.post(`/v1/sessions/busy/turns/${queued}/cancel`, {});
  expect(await all.done).toMatchObject({ code: 130, stdout: `busy: cancelled (turn ${queued})\n` });
});

test("a flag's value is completed however the shell divides the words", async () => {
  const home = createHome();
  const offered = async (...words: string[]) => (await home.run("__complete", "--", "send", "a", ...words)).stdout;
  const inBash = home.shell(
    `bash -c 'holdfast() { "${process.execPath}" "${CLI}" "$@"; }; eval "$(holdfast completion bash)"
      COMP_WORDS=(holdfast send a --access = f) COMP_CWORD=5; _holdfast; echo "$COMPREPLY"'`,
  );
  expect(await Promise.all([offered("--access=f"), offered("--access", "="), inBash.done])).toMatchObject([
    "--access=full\n",
    saying("read-only\n"),
    { stdout: "full\n" },
  ]);
});

// The terminal's tests that wait on real time, and so are too slow for `npm test`.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createDesk } from "../terminal/desk.js";
import { KEYS } from "../terminal/pty.js";
import { askToRun, END } from "../terminal/steps.js";

async function servedDesk() {
  const desk = createDesk({
    "session/prompt": [{ say: "Before. " }, askToRun("make deploy"), { say: " After." }, END],
  });
  await desk.home.serve();
  return desk;
}

test("the dashboard leaves an outcome that only its preview showed to the notices, unlike a chat", async () => {
  const desk = await servedDesk();
  await Promise.all(["watched", "previewed"].map((name) => desk.send(name, "through")));
  await expect.poll(async () => (await desk.status("previewed")).needs).toBe("permission");
  const [chat, board] = [desk.open(["chat", "watched"]), desk.open([])];
  await Promise.all([chat.shows("$ make deploy"), board.shows("previewed asks for permission")]);
  for (const name of ["watched", "previewed"]) {
    const [{ id }] = (await desk.status(name)).questions;
    await desk.home.http.post(`/v1/sessions/${name}/questions/${id}/approve`, {});
    await (name === "watched" ? chat : board).shows("─ completed");
  }
  const told = () => readFileSync(join(desk.home.stateDir, "notices"), "utf8");
  await expect.poll(told).toContain('"session":"previewed"');
  expect(told()).not.toContain('"session":"watched"');
});

test("both screens go on across a restart of the daemon, with nothing lost or repeated", async () => {
  const desk = await servedDesk();
  await desk.send("lasting", "through");
  await expect.poll(async () => (await desk.status("lasting")).needs).toBe("permission");
  const [chat, board] = [desk.open(["chat", "lasting"]), desk.open([])];
  await Promise.all([chat.shows("$ make deploy"), board.shows(/lasting +\? permission/)]);
  const { pid } = await desk.home.daemon();
  expect(await desk.home.run("restart", "--daemon")).toMatchObject({ code: 0 });
  expect((await desk.home.daemon()).pid).not.toBe(pid);

  await chat.shows("❯ 1. Allow");
  chat.type(KEYS.enter);
  await chat.shows(/After\..*─ completed/s);
  expect(chat.text().match(/❯ through|Before\.|After\./g)).toEqual(["❯ through", "Before.", "After."]);
  await board.shows(/lasting +(✓ replied|· idle).*After\./s);
});

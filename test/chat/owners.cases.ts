import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { atTheDesk, PHONE } from "./desk.js";

const prompts = async (session) => (await session.turns()).map(({ prompt }) => prompt.replace(/\n\n\[.*/s, ""));
const COLLEAGUE = { from: "colleague" };

test("an owner uses and addresses any session, in any letter case, across a restart", async () => {
  const { say, texts, host } = await atTheDesk({}, { notify: undefined });
  await say("Desk: one");
  await say("desk: /status");
  expect(texts()).toEqual(["echo: one", expect.stringContaining("desk is idle")]);
  await say("/use DESK");
  expect(texts().at(-1)).toMatch(/^This chat now uses `desk`: `scripted` in /);
  await host.restart();
  await say("two");
  const desk = await host.system.get("desk");
  expect(await prompts(desk)).toEqual(["one", "two"]);

  await desk.close();
  await say("three");
  expect([texts().at(-1), await host.system.list()]).toEqual([expect.stringContaining("no open session `desk`"), []]);
});

test("an owner's list has every session, with those that need a person first", async () => {
  const { say, texts, host, asks } = await atTheDesk();
  await host.system.session("api");
  await asks("Delete it");
  await say("/use api");
  await say("/sessions");
  expect(texts().at(-1)).toMatch(/^- `desk`: .*permission\n- `api`: idle \(in use here\)$/);
});

test("another sender in the same chat reaches nothing that an owner or a notice brought there", async () => {
  const { say, texts, host, desk, pass, posts, press, fake } = await atTheDesk({ allow: ["colleague"] });
  await desk.send("first");
  await pass("2s");
  await say("/use desk");
  host.agent.when("work", { hold: true });
  await say("work");
  void (await host.agent.received("work")).ask("Delete it");
  await pass("0s");
  const [notice, card] = [posts()[0], posts().at(-1)];
  const { id } = (await desk.status()).questions[0];

  await press(card, "colleague");
  expect(fake.pressAnswers()).toEqual([expect.stringContaining("Only an owner")]);
  const attempts = [
    ...["hello", "desk: hello", "/use desk", "/use new .", "/stop", "/pause desk", "/status", "/new", "/mode x"],
    ...[`/approve ${id}`, `/deny ${id}`, "/steer hello"],
  ].map((text) => [text, {}]);
  for (const [text, more] of [...attempts, ["no", { replyTo: card.id }], ["more", { replyTo: notice.id }]]) {
    await say(text, { ...COLLEAGUE, ...more });
    expect(texts().at(-1), text).toMatch(/Only an owner|No session `new \.` is declared/);
  }
  await say("/sessions", COLLEAGUE);
  expect(texts().at(-1)).not.toContain("desk");
  expect(await desk.status()).toMatchObject({ state: "running", queued: 0, questions: [{ id }] });

  await say("/use", COLLEAGUE);
  await say("mine", COLLEAGUE);
  expect(texts().at(-1)).toBe("echo: mine");
});

test("a notice about another chat's session gives other senders no way into it", async () => {
  const { say, host, pass, posts } = await atTheDesk({ allow: ["colleague"] });
  await say("hello", { chat: "direct-private" });
  const session = await host.system.get("phone_direct-private");
  await session.send("from the desk");
  await pass("2s");
  await say("intrude", { ...COLLEAGUE, replyTo: posts()[0].id });
  expect(await prompts(session)).toEqual(["hello", "from the desk"]);
});

test("without owners, the one allowed sender answers and replies to notices, and gains nothing else", async () => {
  const { say, texts, asks, pass, posts, press, desk } = await atTheDesk({ allow: ["owner"], owners: [] });
  const { answer, run } = await asks("Delete it");
  await pass("1m");
  await press(posts()[0]);
  run.release();
  await pass("2s");
  await say("more", { replyTo: posts()[1].id });
  await say("/use desk");
  expect([await answer, await prompts(desk)]).toEqual([true, ["work", "more"]]);
  expect(texts().at(-1)).toContain("a chat can use only declared sessions");
});

test("an owner who is taken off the list loses the session that they chose", async () => {
  const { say, texts, host, fake, desk } = await atTheDesk({}, { notify: undefined });
  await say("/use desk");
  await host.restart({ platforms: { phone: { ...fake.options, allow: ["owner"] } } });
  await say("hello");
  expect([texts().at(-1), await prompts(await host.system.get(desk.id))]).toEqual([
    expect.stringContaining("Not accepted"),
    [],
  ]);
});

test("an owner starts sessions under `projects`, and no path leads out of them", async () => {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "holdfast-projects-")));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const folder of ["work/app/my docs", "work/both", "work/state", "work-private", "play/both"])
    mkdirSync(join(root, folder), { recursive: true });
  symlinkSync(join(root, "work-private"), join(root, "work/link"));
  symlinkSync(join(root, "play"), join(root, "games"));
  writeFileSync(join(root, "work/file"), "");
  const projects = [join(root, "work"), join(root, "games")];
  const { say, texts, host } = await atTheDesk({ projects }, { stateDir: join(root, "work/state") });

  const outside = ["..", "../work-private", "link", "link/..", "app/../..", `${root}/work-private`, "/", "~"];
  for (const folder of [...outside, "file", "missing", "state"]) {
    await say(`/use x ${folder}`);
    expect(texts(PHONE).at(-1), folder).toContain("is no folder under `projects`");
  }
  for (const [text, words] of [
    ["/use both", "could be any of"],
    ["/use link", "There is no session `link`"],
    ["/use desk app", "the session desk has"],
    ["/use app", "the new session `app`"],
    ["/use docs app/my docs", "the new session `docs`"],
    [`/use game ${root}/games/both`, "the new session `game`"],
    ["hello", "echo: hello"],
  ]) {
    await say(text);
    expect(texts().at(-1), text).toContain(words);
  }
  const started = (await host.system.list()).filter(({ name }) => name !== "desk");
  expect(started.map(({ cwd }) => cwd.slice(root.length))).toEqual(["/work/app", "/work/app/my docs", "/play/both"]);
});

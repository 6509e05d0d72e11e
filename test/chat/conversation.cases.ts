import { realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { AgentError } from "holdfast";
import { describe, expect, test } from "vitest";
import { deferred } from "../../actors/deferred.js";
import { chatting, DECLARED } from "./harness.js";

describe("routing", () => {
  test("a name addresses a declared session once, and use switches the chat for good", async () => {
    const { trial, tell, sessionNames } = await chatting({ session: "ops" }, DECLARED);
    await tell("plain", "echo plain");
    await tell("Docs:  named", "echo named");
    await tell("note: no such session", "echo note: no such session");
    expect(await tell("/use nowhere")).toMatch(/No session `nowhere`.*`ops`, `docs`/);
    await tell("/Use DOCS", "now uses `docs`");
    await trial.stop();
    await trial.start();
    await tell("switched", "echo switched");
    expect(await tell("/sessions")).toBe("- `ops`: idle\n- `docs`: idle (in use here)");
    await tell("/use", "now uses `ops`");
    await tell("back", "echo back");
    expect(await sessionNames()).toEqual(["ops", "docs", "ops", "docs", "ops"]);
  });

  test("a session that exists and is not declared is refused with the reason, and nothing runs elsewhere", async () => {
    const { trial, tell } = await chatting();
    const main = await trial.system.session("main");
    for (const text of ["main: continue", "Main:continue", "main: /new", "/use main", "/stop MAIN"])
      expect(await tell(text)).toMatch(/`main` exists, but a chat can use only declared sessions/);
    expect([trial.prompts, await trial.system.list()]).toMatchObject([[], [{ name: "main" }]]);
    await tell("note: main is mine", "echo note: main is mine");
    await main.close();
    await tell("main: is only a word now", "echo main: is only a word now");
  });

  test("prompts on either side of use go where they were meant to, however slow their files", async () => {
    const { trial, chat, sessionNames } = await chatting({ session: "ops" }, DECLARED);
    const arrival = deferred();
    await trial.say(chat, "before", { files: [{ name: "a", data: Buffer.from("a"), arrival: arrival.promise }] });
    await trial.say(chat, "/use docs");
    await trial.say(chat, "after");
    await trial.say(chat, "/help");
    await trial.sees(chat, "Write to prompt");
    arrival.resolve();
    await trial.sees(chat, "echo after");
    expect(await sessionNames()).toEqual(["ops", "docs"]);
  });

  test("a chat keeps its session through a rename and a move, and gets a new one after a close", async () => {
    const { trial, chat, fake, tell } = await chatting();
    await tell("one", "echo one");
    const session = await trial.system.get(`chat_${chat.chat}`);
    await session.rename("mine");
    await tell("two", "echo two");
    const moved = fake.openChat("direct");
    fake.push({ type: "moved", chat: chat.chat, to: moved.chat });
    await trial.roundTrip(moved, "three");
    await session.close();
    await trial.roundTrip(moved, "four");
    expect(trial.prompts.map((turn) => turn.session === session.id)).toEqual([true, true, true, false]);
  });

  test("after a reload that changes the directory or the agent, no prompt reaches the chat's earlier session", async () => {
    const { trial, chat, tell, hold, release, texts } = await chatting({ cwd: "/" });
    const old = await trial.roundTrip(chat, "one");
    await hold();
    const narrowed = trial.options({ cwd: tmpdir() });
    await trial.system.configure(narrowed);
    await tell("two", "echo two", { replyTo: old.id });
    await tell("three", "echo three");
    const agents = { ...narrowed.agents, careful: { ...narrowed.agents.agent, access: "read-only" } };
    await trial.system.configure(trial.options({ cwd: tmpdir(), agent: "careful" }, { agents }));
    await tell("four", "echo four");
    release();
    await trial.sees(chat, "echo hold");
    const ids = trial.prompts.map(({ session }) => session);
    expect(ids.map((id) => ids.indexOf(id))).toEqual([0, 0, 2, 2, 4]);
    expect((await trial.system.list()).find(({ id }) => id === ids[4])).toMatchObject({
      name: `chat_${chat.chat}`,
      agent: "careful",
      cwd: realpathSync(tmpdir()),
    });
    expect(texts().filter((text) => text.includes("is kept as"))).toHaveLength(2);
  });

  test("a reply does not reach a session that is no longer declared", async () => {
    const { trial, chat, tell, sessionNames } = await chatting({ session: "ops" }, DECLARED);
    await trial.say(chat, "docs: one");
    const answer = await trial.sees(chat, "echo one");
    await trial.system.configure(trial.options({ session: "ops" }, { sessions: { ops: DECLARED.sessions.ops } }));
    await tell("two", "echo two", { replyTo: answer.id });
    expect(await sessionNames()).toEqual(["docs", "ops"]);
  });

  test("new and model after a use that still waits change the session that it chooses", async () => {
    const { trial, chat } = await chatting({ session: "ops" }, DECLARED);
    const arrival = deferred();
    await trial.say(chat, "before", { files: [{ name: "a", data: Buffer.from("a"), arrival: arrival.promise }] });
    for (const text of ["/use docs", "/new", "/model small", "/help"]) await trial.say(chat, text);
    await trial.sees(chat, "Write to prompt");
    arrival.resolve();
    expect((await trial.sees(chat, "fresh conversation.")).text).toMatch(/^`docs`/);
    expect((await trial.sees(chat, "uses `small`")).text).toMatch(/^`docs`/);
  });

  test("chats whose ids differ only in what a name cannot spell stay apart", async () => {
    const { trial } = await chatting();
    const chats = [{ chat: "direct/a" }, { chat: "direct:a" }, { chat: "direct_a" }, { chat: "direct", thread: "a" }];
    for (const [index, chat] of chats.entries()) await trial.roundTrip(chat, `number ${index}`);
    expect(await trial.system.list()).toHaveLength(4);
  });

  test("a command that Holdfast does not know goes to the agent, and no command creates a session to look at", async () => {
    const { trial, tell } = await chatting();
    for (const command of ["/status", "/new", "/play", "/sessions"])
      expect(await tell(command)).toMatch(/no session yet/);
    expect(await tell("/stop")).toBe("Nothing is running.");
    expect(await trial.system.list()).toEqual([]);
    expect(await tell("/compact now")).toBe("echo /compact now");
    expect(await tell("/constructor")).toBe("echo /constructor");
  });
});

describe("commands", () => {
  test("stop cancels what this chat began in another session, and the queue goes on", async () => {
    const { trial, chat, tell, hold, texts } = await chatting({}, DECLARED);
    await hold("docs: hold");
    await trial.say(chat, "docs: next");
    await trial.until("the queue", async () => (await (await trial.system.get("docs")).status()).queued === 1);
    expect(await tell("/stop", "Stopping")).toBe("Stopping `docs`.");
    await trial.sees(chat, "echo next");
    expect(texts()).toContain("⏹ Cancelled.");
  });

  test("stop withdraws a prompt whose file is still on its way", async () => {
    const { trial, chat, tell, texts } = await chatting();
    await trial.say(chat, "slow", { files: [{ name: "a", data: Buffer.from("a"), arrival: deferred().promise }] });
    await trial.until("its session", async () => (await trial.system.list()).length === 1);
    await tell("/stop", "Stopped.");
    await tell("next", "echo next");
    expect(trial.promptTexts).toEqual(["next"]);
    expect(texts().filter((text) => text.includes("Cancelled"))).toHaveLength(1);
  });

  test("pause holds the turn and its indicator, says what waits, and play runs it again", async () => {
    const { trial, chat, fake, tell, hold, release, texts } = await chatting();
    await hold();
    await tell("/pause", "Paused");
    await trial.until("the pause", async () => (await trial.system.list())[0].state === "paused");
    const calls = fake.workingCalls(chat.chat);
    for (const text of ["second", "third"]) await trial.say(chat, text);
    await trial.until("the queue", async () => (await trial.system.list())[0].queued === 3);
    expect((await trial.sees(chat, "Queued", 500)).text).toMatch(/with 1 more.*is paused/);
    const later = trial.clock.now() + 10_000;
    await trial.until("time to pass", () => trial.clock.now() > later, 2000);
    expect(fake.workingCalls(chat.chat)).toBe(calls);
    await tell("/play", "Going on");
    await trial.until("the second run", () => trial.prompts.length === 2);
    release();
    await trial.sees(chat, "echo third");
    expect(
      texts()
        .filter((text) => /echo|Queued/.test(text))
        .map((text) => text.slice(0, 8)),
    ).toEqual(["⏳ Queued", "echo hol", "echo sec", "echo thi"]);
  });

  test("new begins a fresh conversation before the next prompt, and restart keeps it", async () => {
    const { trial, chat, tell } = await chatting();
    await tell("one", "echo one");
    await tell("/restart", "reconnects");
    await tell("two", "echo two");
    await trial.say(chat, "/new");
    await tell("three", "echo three");
    const conversations = trial.prompts.map(({ conversation }) => conversation);
    expect(conversations.map((each) => conversations.indexOf(each))).toEqual([0, 0, 2]);
  });

  test("model shows and changes the model", async () => {
    const { trial, tell } = await chatting();
    expect(await tell("/model")).toMatch(/default model/);
    expect(await tell("/model small")).toMatch(/uses `small`/);
    await tell("go", "echo go");
    expect(trial.prompts[0].model).toBe("small");
  });

  test("a steer that the agent cannot take runs next, ahead of the queue", async () => {
    const { trial, chat, tell, hold, release } = await chatting();
    await hold();
    await trial.say(chat, "queued");
    await tell("/steer sideways", "Passing that on");
    await trial.until("the queue", async () => (await trial.system.list())[0].queued === 2);
    release();
    await trial.sees(chat, "echo queued");
    expect(trial.promptTexts).toEqual(["hold", "sideways", "queued"]);
  });
});

describe("replies", () => {
  test("a refused, a failed and an empty turn are each said so", async () => {
    const { trial, chat, tell, hold, release } = await chatting({}, { limits: { queue: 1 } });
    await hold();
    await trial.say(chat, "fits");
    expect(await tell("too many", "Not accepted")).toMatch(/queue/);
    release();
    await trial.sees(chat, "echo fits");
    trial.script = async function* ({ prompt }) {
      if (prompt === "break") throw new Error("The model is on fire.");
      yield "";
    };
    expect(await tell("break", "Failed")).toContain("The model is on fire.");
    expect(await tell("nothing", "Failed")).not.toContain("on fire");
  });

  test("a directory that is gone is named in the chat", async () => {
    const { tell } = await chatting({ cwd: "/no/such/directory" });
    expect(await tell("hello")).toMatch(/Not accepted.*\/no\/such\/directory/);
  });

  test("a blocked session says what it needs, and keeps the prompt", async () => {
    const { trial, chat, tell } = await chatting();
    const echo = trial.script;
    trial.script = () => {
      throw new AgentError("login_required", "Please log in.");
    };
    expect(await tell("first", "login")).toContain("Please log in.");
    trial.script = echo;
    await trial.say(chat, "second");
    await tell("/play", "echo second");
  });

  test("a long turn ends with a message that notifies, since its answer is an edit", async () => {
    const { trial, chat } = await chatting();
    const done = deferred();
    trial.script = async function* () {
      yield "Working";
      await done.promise;
      yield " and finished";
    };
    await trial.say(chat, "go");
    await trial.sees(chat, "Working", 500);
    const later = trial.clock.now() + 60_000;
    await trial.until("a minute", () => trial.clock.now() > later, 5000);
    done.resolve();
    await trial.sees(chat, "Done after 1m");
    expect(trial.posts(chat)).toMatchObject([{ text: "Working and finished", silent: true }, { silent: undefined }]);
  });

  test("an answer whose preview was deleted is posted anew", async () => {
    const { trial, chat } = await chatting();
    const done = deferred();
    trial.script = async function* () {
      yield "Working";
      await done.promise;
      yield " and finished";
    };
    await trial.say(chat, "go");
    const preview = await trial.sees(chat, "Working", 500);
    preview.deleted = true;
    done.resolve();
    expect((await trial.sees(chat, "finished")).id).not.toBe(preview.id);
  });

  test("a shutdown tells the running turn's chat, and the next start answers the queued one", async () => {
    const { trial, chat, hold, texts } = await chatting();
    await hold();
    await trial.say(chat, "queued");
    await trial.until("the queue", async () => (await trial.system.list())[0].queued === 1);
    await trial.stop();
    expect(texts()).toEqual([expect.stringContaining("Interrupted")]);
    await trial.start();
    await trial.sees(chat, "echo queued");
    expect(texts()).toHaveLength(2);
  });

  test("a shutdown keeps to the chat's pace, and still delivers what is due in time", async () => {
    const { trial, chat, texts } = await chatting({ pace: 100 });
    for (const text of ["one", "two", "three"])
      await trial.system.platforms.notify({ platform: "chat", ...chat }, text);
    await trial.stop();
    expect(texts()).toEqual(["one", "two", "three"]);
  });

  test("a question shows its whole command, with nothing hidden in it", async () => {
    const { trial, chat, texts } = await chatting();
    trial.script = async function* ({ ask }) {
      yield String(await ask({ title: "List", command: `ls\u202e ${"a ".repeat(3000)}; rm -r .` }));
    };
    await trial.say(chat, "go");
    expect((await trial.sees(chat, "rm -r .")).buttons).toHaveLength(2);
    expect(texts()[0]).toContain("ls\\u202e a");
    expect(trial.posts(chat).flatMap(({ buttons }) => buttons)).toHaveLength(2);
  });

  test("a reload in the middle of a turn keeps its question and its reply", async () => {
    const { trial, chat, fake, texts } = await chatting();
    trial.script = async function* ({ ask }) {
      yield `allowed: ${await ask({ title: "Edit", paths: ["/a"], diff: "-old\n```\n+new" })}`;
    };
    await trial.say(chat, "go");
    const question = await trial.sees(chat, "````diff\n-old\n```\n+new\n````");
    await trial.system.configure(trial.options({ allow: ["owner", "friend"] }));
    await trial.until("the new connection", () => fake.attempts.length === 2 && fake.listeners() === 1);
    fake.press(question, question.buttons[0].data, "friend");
    await trial.sees(chat, "allowed: true");
    await trial.outboxEmpties();
    expect(texts()).toEqual(["✅ Allowed: `Edit`", "allowed: true"]);
    const [{ answers }] = await (await trial.system.get(trial.prompts[0].session)).turns({ answers: true });
    expect(answers).toMatchObject([{ by: { kind: "chat", platform: "chat", sender: "friend" } }]);
  });
});

test("refusals count towards the cap on an exchange with a bot", async () => {
  const { trial, chat, tell, texts } = await chatting({ allow: ["owner", "other-bot"], botTurns: 2 });
  for (const _ of [1, 2, 3, 4]) await trial.say(chat, "", { from: "other-bot", unsupported: true });
  await tell("person", "echo person");
  expect(texts()).toHaveLength(3);
});

test("what was stored is answered once the store is back, without a restart", async () => {
  const { trial, chat, tell } = await chatting();
  await tell("before", "echo before");
  await trial.outboxEmpties();
  trial.commitsLeft = 1;
  await trial.say(chat, "stored");
  await trial.until("the failure", () => trial.commitsLeft < 0);
  await trial.say(chat, "not stored");
  await trial.reaches("backoff");
  trial.commitsLeft = Number.POSITIVE_INFINITY;
  await trial.sees(chat, "echo not stored", 500);
  expect(trial.promptTexts).toEqual(["before", "stored", "not stored"]);
});

describe("pieces", () => {
  test("a split paste becomes one prompt, and a command does not wait for it", async () => {
    const { trial, fake } = await chatting();
    const group = fake.openChat("group");
    await trial.say(group, "one", { partial: true, mention: true });
    await trial.say(group, "/help", { mention: true });
    await trial.sees(group, "Write to prompt");
    await trial.say(group, "two", { partial: true });
    await trial.say(group, "three");
    await trial.say(group, "to somebody else");
    await trial.roundTrip(group, "next", { mention: true });
    expect(trial.promptTexts).toEqual(["one\ntwo\nthree", "next"]);
  });

  test("a message that names a session is no piece of the album before it", async () => {
    const { trial, chat, sessionNames } = await chatting({ session: "ops" }, DECLARED);
    await trial.say(chat, "look", { partial: true, files: [{ name: "a", data: Buffer.from("a") }] });
    await trial.say(chat, "docs: other work");
    await trial.sees(chat, "other work", 500);
    await trial.sees(chat, "look", 500);
    expect((await sessionNames()).sort()).toEqual(["docs", "ops"]);
  });

  test("the wait for pieces is bounded, even while they keep coming", async () => {
    const { trial, chat } = await chatting();
    const began = trial.clock.now();
    await trial.until(
      "a prompt",
      async () => (await trial.say(chat, "piece", { partial: true })) && trial.prompts.length,
      300,
    );
    expect(trial.clock.now() - began).toBeLessThan(9000);
    expect(trial.promptTexts[0]).toMatch(/^piece\npiece\n/);
  });
});

describe("notices", () => {
  test("a key is delivered once, across a failure and a crash", async () => {
    const { trial, chat, fake, texts } = await chatting();
    const target = { platform: "chat", chat: chat.chat };
    fake.failSend(chat.chat, { kind: "unavailable" });
    await trial.system.platforms.notify(target, "Nightly is done", { key: "run-1" });
    await trial.until("a failure", async () => (await trial.system.platforms.delivery("chat", "run-1")).error);
    await trial.crash();
    await trial.start();
    await trial.system.platforms.notify(target, "Nightly is done", { key: "run-1" });
    await trial.outboxEmpties();
    expect(texts()).toEqual(["Nightly is done"]);
    expect(await trial.system.platforms.delivery("chat", "run-1")).toEqual({ state: "delivered" });
    await expect(trial.system.platforms.notify({ ...target, platform: "fax" }, "x")).rejects.toMatchObject({
      code: "not_found",
    });
  });

  test("a question that cannot be delivered is denied", async () => {
    const { trial, chat, fake } = await chatting();
    const answer = deferred();
    trial.script = async function* ({ ask }) {
      answer.resolve(await ask("Deploy"));
      yield "done";
    };
    fake.failSend(chat.chat, { kind: "blocked" });
    await trial.say(chat, "go");
    expect(await answer.promise).toBe(false);
  });

  test("calls keep the platform's pace in each chat and overall", async () => {
    const { trial, fake } = await chatting({ pace: undefined });
    fake.adapter.traits.pace = { chat: 1000, overall: 100 };
    const sent = [];
    fake.onCall = (_, chat) => sent.push({ chat, at: trial.clock.now() });
    for (const chat of ["a", "a", "a", "b", "c"])
      await trial.system.platforms.notify({ platform: "chat", chat }, "hello");
    await trial.outboxEmpties(50);
    const inA = sent.filter(({ chat }) => chat === "a");
    expect(sent.map(({ chat }) => chat)).toEqual(["a", "b", "c", "a", "a"]);
    expect(Math.min(inA[1].at - inA[0].at, inA[2].at - inA[1].at)).toBeGreaterThanOrEqual(1000);
    expect(sent[2].at - sent[0].at).toBeGreaterThanOrEqual(150);
  });
});

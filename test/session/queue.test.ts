import { settle } from "holdfast/testing";
import { expect, test } from "vitest";
import { kinds, refusal, startSession } from "./setup.js";

test("prompts run in the order in which they were sent, with or without ids", async () => {
  const { session, agent } = await startSession();
  const prompts = Array.from({ length: 12 }, (_, index) => `p${index}`);
  const turns = await Promise.all(
    prompts.map((prompt, index) => session.send(prompt, index % 3 ? {} : { id: prompt })),
  );
  await kinds(...turns);
  expect(agent.prompts).toEqual(prompts);
});

test("a prompt is acknowledged only once it is on disk, in the same commit as its dispatch", async () => {
  const { session, host, agent, run } = await startSession();
  await run("warm");
  const before = host.disk.commits;
  host.disk.hold();
  const seen = [];
  const sending = session.send("hold").then(() => seen.push(host.disk.commits - before));
  await settle();
  expect([seen, agent.prompts]).toEqual([[], ["warm"]]);
  host.disk.release();
  await sending;
  expect(seen).toEqual([1]);
  expect(await host.disk.sql("SELECT state FROM turns ORDER BY seq")).toEqual([
    { state: "ended" },
    { state: "dispatched" },
  ]);
});

test("repeating an id returns the same turn: at once, later, and after a restart", async () => {
  const { session, host, agent } = await startSession();
  const turns = await Promise.all([session.send("once", { id: "a" }), session.send("other", { id: "a" })]);
  await turns[0].outcome;
  turns.push(await session.send("again", { id: "a" }));
  turns.push(await (await (await host.restart()).get("s")).send("and again", { id: "a" }));
  for (const turn of turns)
    expect(await turn.outcome).toEqual({ kind: "completed", text: "echo: once", answer: "echo: once" });
  expect(agent.prompts).toEqual(["once"]);
});

test("a full queue refuses visibly, and a refused interrupt cancels nothing", async () => {
  const { session, begin, agent } = await startSession({ limits: { queue: 2, promptSize: 20 } });
  const { turn, received } = await begin("hold");
  const queued = [await session.send("a"), await session.send("b", { mode: "steer" })];
  await expect(session.send("c", { mode: "interrupt" })).rejects.toMatchObject(refusal("queue_full", /limits\.queue/));
  await expect(session.send("x".repeat(21))).rejects.toMatchObject(refusal("too_large", /limits\.promptSize/));
  received.release();
  expect(await kinds(turn, ...queued)).toEqual(["completed", "completed", "completed"]);
  expect(agent.prompts).toEqual(["hold", "b", "a"]);
});

test("every reader of a turn gets all of it, however late it starts", async () => {
  const { session, begin, host } = await startSession();
  const { turn, received } = await begin("hold", { id: "t" });
  async function read(source) {
    const events = [];
    for await (const event of source) events.push(event.text ?? `<${event.type}>`);
    return events.join("");
  }
  const early = read(turn);
  received.say(" a\0", { type: "tool", id: "1", title: "ls", status: "completed" }, "\ud83d", "\ude00");
  received.release("!");
  const whole = "so far a\0<tool>\n\n😀!<outcome>";
  expect(await early).toBe(whole);
  expect(await read(turn)).toBe(whole);
  expect(await read(await session.turn("t"))).toBe(whole);
  expect(await read(await (await (await host.restart()).get("s")).turn("t"))).toBe(whole);
});

test("a long history is read in pages, oldest first", async () => {
  const { session } = await startSession();
  for (const id of "abcde") await (await session.send(id, { id })).outcome;
  const ids = async (options) => (await session.turns(options)).map(({ id }) => id).join("");
  expect(await ids({})).toBe("abcde");
  expect(await ids({ after: "b", limit: 2 })).toBe("cd");
  for (const side of ["after", "before"]) {
    const message = expect.stringMatching(`${side}: .* has no turn typo`);
    await expect(ids({ [side]: "typo" })).rejects.toMatchObject({ code: "not_found", message });
  }
  expect(await ids({ newest: true, limit: 2 })).toBe("de");
  expect(await ids({ before: "d", limit: 2 })).toBe("bc");
  expect(await session.turn("unknown")).toBeUndefined();
});

test("a turn with nothing to show is a failure", async () => {
  const { agent, run } = await startSession();
  agent.when("", { reply: " \n" });
  expect(await run("anything")).toMatchObject({ kind: "failed", reason: "empty_reply" });
});

test("a reply past the limit stops its turn and keeps what came", async () => {
  const { agent, run } = await startSession({ limits: { replySize: 10 } });
  agent.when("", { say: ["12345678", "12345678", "12345678"], hold: true });
  expect(await run("anything")).toMatchObject({ kind: "failed", reason: "reply_too_large", text: "1234567812345678" });
});

test.each(["login_required", "quota_exhausted"])("%s keeps the queue, also through a restart", async (fail) => {
  const { session, begin, host, agent } = await startSession();
  const { turn, received } = await begin("hold");
  await session.send("kept", { id: "kept" });
  received.fail(fail);
  expect(await turn.outcome).toMatchObject({ kind: "failed", reason: fail });
  const again = await (await host.restart()).get("s");
  const later = await again.send("later");
  await host.clock.advance("1d");
  expect(await again.status()).toMatchObject({ state: "blocked", queued: 2, error: { code: fail } });
  expect((await again.status()).explanation).toContain("holdfast play s");
  await again.play();
  expect(await kinds(await again.turn("kept"), later)).toEqual(["completed", "completed"]);
  expect(agent.prompts).toEqual(["hold", "kept", "later"]);
});

test("a conversation that fails alike three times stops spending prompts until it is reset", async () => {
  const { session, agent, host } = await startSession();
  agent.when("", { fail: "agent_error", times: 3 });
  const turns = await Promise.all([..."abcd"].map((prompt) => session.send(prompt)));
  await turns[2].outcome;
  await settle();
  expect((await session.status()).explanation).toMatch(/compact.*holdfast reset s/);
  expect(host.events.filter(({ code }) => code === "blocked")).toHaveLength(1);
  await session.reset();
  expect(await kinds(...turns)).toEqual(["failed", "failed", "failed", "completed"]);
});

test.each([
  ["an empty prompt", (session) => session.send(" \n"), /prompt/],
  ["an unknown mode", (session) => session.send("x", { mode: "now" }), /mode: .*"queue"/],
  ["an id with a line break", (session) => session.send("x", { id: "a\nb" }), /id: /],
  ["a misspelled setting", (session) => session.set({ acess: "full" }), /acess/],
  ["a setting of the wrong type", (session) => session.set({ keepAlive: "true" }), /keepAlive/],
  [
    "a password in an address",
    (session) => session.set({ mcpServers: { m: { url: "http://u:p@127.0.0.1/" } } }),
    /mcpServers\.m\.url/,
  ],
  ["a name with a slash", (session) => session.rename("a/b"), /letters, digits/],
  [
    "a secret that would be stored",
    (session) => session.set({ mcpServers: { m: { command: "m", env: { K: "v" } } } }),
    /mcpServers\.m\.env\.K/,
  ],
])("%s is refused by name", async (_, call, message) => {
  const { session } = await startSession();
  await expect(call(session)).rejects.toMatchObject(refusal("invalid_argument", message));
});

test.each([null, "aborted", {}, new AbortController()])("%j is refused as a signal", async (signal) => {
  const { session } = await startSession();
  await expect(session.send("hello", { signal })).rejects.toMatchObject(refusal("invalid_argument", /an AbortSignal/));
});

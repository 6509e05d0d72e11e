import { expect, test } from "vitest";
import { refusal, startSession, temporaryDirectory } from "./setup.js";

const make = (input = {}, more = {}) => ({ title: "Run", kind: "execute", command: "make", input, ...more });
const FORM = { message: "Which?", fields: [{ name: "name" }] };

/** A held turn, in which `put` gives a request's answer, or its question if that waits. */
async function holding(started) {
  const { session, clock, begin } = started;
  const { received } = await begin(`hold ${clock.now()}`);
  return async function put(request) {
    let result;
    received.question(request).then(({ answer }) => (result = answer));
    await clock.advance(1);
    return result ?? (await session.status()).questions.at(-1);
  };
}

test("a remembered request is admitted again, and nothing that differs", async () => {
  const started = await startSession();
  const { session } = started;
  const put = await holding(started);
  const [first, twin] = [await put(make({ description: "Build" })), await put(make())];
  await session.approve(first.id, { remember: true });
  expect(await session.status()).toMatchObject({ remembered: [{ id: first.id, subject: "make" }], questions: [] });
  expect(twin.id).not.toBe(first.id);
  expect(await put(make({ description: "Once more" }, { title: "Again" }))).toBe("allowed");
  for (const other of [make({}, { command: "make all" }), make({}, { cwd: "/" }), make({ env: { CC: "sh" } })])
    expect(await put(other)).toHaveProperty("id");

  await session.set({ access: "read-only" });
  expect(await put(make())).toBe("denied");
  await session.set({ access: "ask" });
  await expect(session.forget("other")).rejects.toMatchObject(refusal("not_found"));
  await session.forget(first.id);
  expect(await put(make())).toHaveProperty("id");
  expect(await session.status()).not.toHaveProperty("remembered");
});

test("a remembered change is listed with its files", async () => {
  const started = await startSession();
  const { id } = await (await holding(started))({ title: "Edit files", kind: "edit", paths: ["/a", "/b"] });
  await started.session.approve(id, { remember: true });
  expect((await started.session.status()).remembered).toEqual([{ id, subject: "Edit files (/a, /b)" }]);
});

test("what is remembered outlasts a crash, and yields to a declaration's ceiling", async () => {
  const declare = (ceiling = {}) => ({ sessions: { s: { cwd, ...ceiling } } });
  const cwd = temporaryDirectory();
  const started = await startSession(declare());
  const { host, agent } = started;
  await started.session.approve((await (await holding(started))(make())).id, { remember: true });
  await host.crash();
  await host.start(declare());
  const session = await host.system.get("s");
  const begin = async (prompt) => (await session.send(prompt)) && { received: await agent.received(prompt) };
  const put = await holding({ ...started, session, begin });
  expect(await put(make())).toBe("allowed");

  for (const ceiling of [{ access: "edit" }, { allowCommands: ["git log"] }]) {
    await host.system.configure(declare(ceiling));
    const question = await put(make());
    expect(question).not.toHaveProperty("canRemember");
    await expect(session.approve(question.id, { remember: true })).rejects.toMatchObject(
      refusal("invalid_argument", /declaration/),
    );
    expect(await session.approve(question.id)).toBe(true);
  }
});

test("a form waits at any access without stalling its turn, expires, and is withdrawn by a cancel", async () => {
  const options = { timeouts: { permission: "2h", silence: "1m" } };
  const { host, session, begin, clock } = await startSession(options, { access: "full" });
  const { received } = await begin("hold");
  const expiring = received.question(FORM);
  await clock.advance("1h");
  expect((await session.status()).explanation).toContain('an answer to "Which?"; in 1h it is declined');
  expect(await clock.until(expiring)).toEqual({ answer: "expired" });
  const withdrawn = received.question(FORM);
  await clock.advance(0);
  await session.cancel();
  expect(await withdrawn).toEqual({ answer: "withdrawn" });
  expect(host.events.filter(({ type }) => type === "question")).toHaveLength(2);
});

test("read-only access refuses a plan, and shows it", async () => {
  const { host, begin } = await startSession({}, { access: "read-only" });
  const { received } = await begin("hold");
  expect(await received.ask({ title: "Approve Plan", kind: "switch_mode", detail: "1. Look" })).toBe(false);
  expect(host.events.find(({ type }) => type === "notice").message).toMatch(/Approve Plan\n\n1. Look$/);
});

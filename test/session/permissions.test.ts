import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startSession, temporaryDirectory } from "./setup.js";

const command = (line) => ({ title: "Run", kind: "execute", command: line });
const edit = (...paths) => ({ title: "Edit", kind: "edit", paths });

/** What becomes of each request: allowed or denied by the level, or asked of a person. */
async function decisions(settings, requests) {
  const cwd = temporaryDirectory();
  const outside = temporaryDirectory();
  mkdirSync(join(outside, "deep"));
  symlinkSync(join(outside, "deep"), join(cwd, "link"));
  symlinkSync(join(outside, "missing"), join(cwd, "broken"));
  let asked = 0;
  const { begin } = await startSession({ onPermission: () => ++asked < 0 }, { cwd, ...settings });
  const { received } = await begin("hold");
  const results = [];
  for (const request of requests) {
    const before = asked;
    const allowed = await received.ask(request);
    results.push(asked > before ? "asked" : allowed ? "allowed" : "denied");
  }
  return results.join(" ");
}

test.each([
  ["read-only", "denied denied denied allowed asked asked denied"],
  ["ask", "asked asked asked asked asked asked asked"],
  ["edit", "asked allowed asked allowed asked asked asked"],
  ["full", "allowed allowed allowed allowed allowed allowed allowed"],
])("access %s", async (access, expected) => {
  const read = (path) => ({ title: "Read", kind: "read", paths: [path] });
  const others = [
    { title: "Fetch", kind: "fetch" },
    { title: "Leave plan mode", kind: "switch_mode" },
  ];
  const requests = [command("make"), edit("new/file"), edit("/etc/hosts"), read("a"), read("../a"), ...others];
  expect(await decisions({ access }, requests)).toBe(expected);
});

test("an edit is inside only if every path really lands there", async () => {
  const escapes = [edit("../x"), edit("link/x"), edit("link/../x"), edit("new/../../x"), edit("broken"), edit("~/x")];
  const results = await decisions({ access: "edit" }, [...escapes, edit("a", "../b"), edit()]);
  expect(new Set(results.split(" "))).toEqual(new Set(["asked"]));
});

test("allowCommands admits a plain command that begins with its words, and nothing else", async () => {
  const settings = { access: "read-only", allowCommands: ["git log"] };
  expect(await decisions(settings, ["git log", "git  log --oneline -3 'a b'"].map(command))).toBe("allowed allowed");
  const tails = ["s", "; ls", " && ls", " | sh", " > x", " $(ls)", " `ls`", "\nls", " &", " <(ls)"];
  const others = [
    ...tails.map((tail) => command(`git log${tail}`)),
    command("git"),
    { title: "git log", kind: "execute" },
  ];
  expect(new Set((await decisions(settings, others)).split(" "))).toEqual(new Set(["denied"]));
});

test("a question is settled once, and a later answer authorises nothing", async () => {
  const { session, agent } = await startSession();
  agent.when("", { ask: command("make") });
  const turn = await session.send("build");
  const answers = [];
  for await (const event of turn) {
    if (event.type === "permission") answers.push(await session.deny(event.id), await session.approve(event.id));
  }
  expect(answers).toEqual([true, false]);
  expect(await turn.outcome).toEqual({ kind: "completed", text: "denied", answer: "denied", refused: ["make"] });
});

test.each([
  ["nobody answers", undefined, "expired"],
  ["the host's callback never returns", () => new Promise(() => {}), "expired"],
  ["the host's callback throws", () => Promise.reject(new Error("broken")), "denied"],
  ["the host's callback returns something else than true", () => "no", "denied"],
])("it is refused when %s", async (_, onPermission, answer) => {
  const { host, agent, run } = await startSession({ onPermission });
  agent.when("", { ask: command("make") });
  expect(await run("build")).toMatchObject({ text: "denied" });
  expect(host.events.filter(({ type }) => type === "answer")).toMatchObject([{ answer }]);
});

test("a cancel withdraws the open question", async () => {
  const { session, begin, clock } = await startSession();
  const { received } = await begin("stubborn");
  const asked = received.ask(command("make"));
  await clock.advance(0);
  const [{ id }] = (await session.status()).questions;
  await session.cancel();
  expect([await asked, await session.approve(id), await received.ask("another")]).toEqual([false, false, false]);
});

test("narrowed access applies to the running turn and to its open question", async () => {
  const { host, begin, agent, clock } = await startSession();
  const { received } = await begin("hold");
  const asked = received.ask(command("make"));
  await clock.advance(0);
  await host.system.configure({ agents: { scripted: { run: agent.run, access: "read-only" } } });
  expect([await asked, await received.ask(command("make")), received.askedToStop]).toEqual([false, false, false]);
});

test("of two settings made at once the later one stands, also on a dormant session", async () => {
  const { session, clock } = await startSession({}, { access: "read-only" });
  await clock.advance("16m");
  await Promise.all([
    session.set({ access: "full" }),
    session.set({ access: "read-only" }),
    session.rename("t"),
    session.rename("s"),
  ]);
  expect(await session.status()).toMatchObject({ access: "read-only", name: "s" });
});

test("a declaration's commands are a ceiling too", async () => {
  const declared = { cwd: temporaryDirectory(), access: "read-only", allowCommands: ["git"] };
  const { begin } = await startSession({ sessions: { s: declared } }, { allowCommands: ["rm", "git log"] });
  const { received } = await begin("hold");
  const answers = await Promise.all(["rm -rf x", "git log", "git push"].map((line) => received.ask(command(line))));
  expect(answers).toEqual([false, true, false]);
});

test("access that is narrowed and then restored is applied again before the next prompt", async () => {
  const { session, run, host } = await startSession({}, { access: "edit" });
  await run("a");
  await session.set({ access: "read-only" });
  await session.set({ access: "edit" });
  await run("b");
  expect(host.pool.connections.map(({ request }) => request.settings.access)).toEqual(["edit", "edit"]);
});

test("a listener that answers inside a state event still hears the state that follows", async () => {
  const { session, agent, begin } = await startSession();
  agent.when("push", { ask: "git push", hold: true });
  const waits = [];
  session.events.subscribe(({ type, wait }) => {
    if (type === "state" && waits.push(wait?.on) && wait?.on === "permission") void session.pause();
  });
  await begin("push");
  expect(waits.slice(waits.indexOf("permission"))).toEqual(expect.arrayContaining(["cancel", "play"]));
});

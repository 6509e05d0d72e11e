import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { openEditor } from "../acp/editor.js";
import { openPhone } from "../fakes/phone.js";
import { readEvents } from "../server/http.js";
import { terminalIn } from "../terminal/desk.js";
import { KEYS } from "../terminal/pty.js";
import { childCommand, shipping, upgradeWhileAChildAsks } from "../workflow/upgrade.js";
import { newRepository, read, write } from "../workspace/repository.js";
import { startDaemons } from "./daemons.js";
import { SHORT_LEASE, usePostgres } from "./systems.js";

const postgres = usePostgres();
const CONDUCTOR = fileURLToPath(new URL("../fakes/conductor-agent.mjs", import.meta.url));
const agents = { fake: { command: process.execPath, args: [CONDUCTOR] } };

test("the leader is upgraded while a sandboxed child of a workflow's conductor waits for the phone", async () => {
  const phone = await openPhone();
  const { repository, options } = shipping(phone);
  const url = await postgres.createDatabase();
  const [a, b] = await startDaemons(url, ["a", "b"], { ...options, agents, store: { lease: "30s" } }, { direct: true });
  const helper = { name: "helper", worktree: true, prompt: `ask ${childCommand(repository)}` };

  async function upgrade() {
    // A scheduled worker is at work meanwhile, and a command on each node waits for it.
    await a.run("schedule", "add", "job", "--every", "100d", `gate ${join(a.cwd, "open")} worked`);
    const waiting = [a, b].map((node) => node.start("schedule", "run", "job", "--id", "once"));
    const worker = async () => (await b.json("list")).find(({ origin }) => origin === "scheduled")?.name;
    await expect.poll(worker).toBeDefined();
    await b.start("log", await worker(), "--follow").shows("at the gate");

    expect(await a.run("restart", "--daemon")).toMatchObject({ code: 0 });
    await expect.poll(() => b.json("nodes")).toMatchObject([{ up: true }, { up: true }]);
    write(a.cwd, { open: "" });
    for (const { code, stdout, stderr } of await Promise.all(waiting.map(({ done }) => done)))
      expect([code, stdout], stderr).toEqual([0, "at the gate\nworked\n"]);
  }
  const task = `call spawn ${JSON.stringify(helper)}`;
  await upgradeWhileAChildAsks({ phone, home: a, repository, task, report: "allow_once", upgrade });
});

const CHECKED = `import { steps } from "holdfast/workflow";
import { setup } from "xstate";

const step = (src, input, onDone) => ({ invoke: { src, input: ({ context }) => input(context), onDone } });

export default setup({ actors: steps }).createMachine({
  context: ({ input }) => input,
  output: () => "shipped",
  initial: "working",
  states: {
    working: step("prompt", ({ task }) => ({ session: "author", text: task }), "asking"),
    asking: step("question", ({ task }) => ({ message: "Keep " + task.split(" ").at(-1) + "?" }), "noting"),
    noting: step("command", () => ({ command: 'echo "$HOLDFAST_HOME" >> notes.log' }), "done"),
    done: { type: "final" },
  },
});
`;

test("runs that a chat and a schedule started outlive a kill of the leader, and end where their files are", async () => {
  const phone = await openPhone();
  const cwd = newRepository({ "checked.mjs": CHECKED });
  const prompt = `gate ${join(cwd, "open")} nightly`;
  const nightly = { at: "2200-01-01 00:00", workflow: "checked", cwd, prompt, notify: phone.target };
  const options = {
    ...{ ...phone.options(cwd), ...SHORT_LEASE, agents, schedules: { nightly } },
    workflows: { checked: { file: join(cwd, "checked.mjs") } },
  };
  const [a, b] = await startDaemons(await postgres.createDatabase(), ["a", "b"], options, { direct: true });
  phone.say("/workflow checked typed");
  const card = await phone.sees("Keep typed?", b);
  const scheduled = b.start("schedule", "run", "nightly");
  const working = async () => (await b.json("list")).find(({ name }) => /^nightly.*author$/.test(name));
  await expect.poll(working).toMatchObject({ state: "running", node: "a" });
  const { id: author } = await working();
  await b.start("log", author, "--follow").shows("at the gate");

  await a.kill();
  phone.allow(card);
  write(cwd, { open: "" });
  const positions = async () => (await b.json("workflow", "list")).map(({ value }) => value);
  await expect.poll(positions, { timeout: 90_000 }).toEqual(["working", "noting"]);

  await a.serve();
  phone.allow(await phone.sees("Keep nightly?"));
  expect(await scheduled.done).toMatchObject({ code: 0, stdout: "shipped\n" });
  await expect.poll(() => phone.texts().join("\n")).toMatch(/shipped.*shipped/s);
  const kinds = ["Started", "Keep typed?", "Keep nightly?", "shipped"];
  expect(kinds.map((words) => phone.texts().filter((text) => text.includes(words)).length)).toEqual([1, 1, 1, 2]);
  expect(read(cwd, "notes.log")).toBe(`${a.stateDir}\n`.repeat(2));
  expect(await b.json("log", author)).toMatchObject([{ outcome: { kind: "completed", text: "at the gate\nnightly" } }]);
  await expect.poll(() => b.json("list")).toEqual([]);
});

test("an editor, a chat, the dashboard and the phone follow another node's session through a kill of that node", async () => {
  const url = await postgres.createDatabase();
  const phone = await openPhone();
  const options = { ...phone.options("/"), ...SHORT_LEASE, agents };
  const [a, b] = await startDaemons(url, ["a", "b"], options, { direct: true });
  await b.run("send", "far", "--node", "a", "--cwd", b.cwd, "hello");
  const editor = await openEditor(b, { flags: ["--session", "far"] });
  const { sessionId } = await editor.create();
  const [chat, board] = [terminalIn(b, ["chat", "far"]), terminalIn(b, [])];
  await Promise.all([chat.shows("Enter send"), board.shows("far")]);

  const prompted = editor.prompt(sessionId, "ask echo made >> made");
  const question = await editor.nextQuestion();
  await Promise.all([chat.shows("❯ 1. "), board.shows(/far +\? permission/)]);
  const card = await phone.sees("echo made", b);
  const allSessions = await b.http.open("GET", "/v1/events");
  await a.kill();
  await readEvents(allSessions, ({ type }) => type === "gap");
  await expect.poll(() => b.json("nodes")).toMatchObject([{ up: false }, { leader: true }]);
  await Promise.all([board.shows(/far +! parked/), chat.shows("the node a, which is down")]);
  phone.say("/sessions");
  await phone.sees("far: ", b);
  expect(card.buttons).not.toEqual([]);
  question.press("Allow");

  await a.serve();
  expect(await prompted).toEqual({ stopReason: "end_turn" });
  await chat.shows(/allow_once.*─ completed/s);
  chat.type("and again", KEYS.enter);
  await editor.shows("allow_once<and again>and again");
  await board.shows(/far +(✓ replied|· idle)/);
  expect(read(b.cwd, "made")).toBe("made\n");
  await expect.poll(() => card.buttons).toEqual([]);
  expect(phone.texts()).toHaveLength(2);
});

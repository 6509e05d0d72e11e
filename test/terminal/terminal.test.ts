import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { COMMANDS } from "../../machines/chat/routing.js";
import { seed } from "../bench/seed.js";
import { createDesk } from "./desk.js";
import { seedFamily } from "./family.js";
import { KEYS } from "./pty.js";
import { askToRun, END, output, plan, tool } from "./steps.js";

const { enter, escape: esc, tab, up, down, left, ctrl, paste } = KEYS;
const ACTIVE = "\x1b]0;taken over\x07\x1b[2J\x1b[31m\x9b2J\u202e";
const numbered = (count: number) => Array.from({ length: count }, (_, index) => `line ${index + 1}`).join("\n");
const FORM = {
  type: "object",
  properties: {
    target: { type: "string", title: "Target", enum: ["staging", "production"] },
    copies: { type: "integer", title: "Copies", minimum: 1 },
  },
  required: ["target", "copies"],
};

const SCRIPT = {
  "_session/steering": [],
  "session/prompt work": [
    {
      update: {
        sessionUpdate: "available_commands_update",
        availableCommands: [{ name: "review", description: "Look it over" }],
      },
    },
    plan({ "Mend the parser": "in_progress" }),
    { say: "# Findings\n\nThe **parser** is [wrong](https://example.com/why)." },
    tool("run", { title: "npm test", kind: "execute", status: "completed", content: output(numbered(9)) }),
    tool("edit", {
      title: "Edit parser.ts",
      kind: "edit",
      status: "completed",
      content: [{ type: "diff", path: "/parser.ts", oldText: "old code\n", newText: "new code\n" }],
    }),
    plan({ "Mend the parser": "completed" }),
  ],
  "session/prompt hold": [{ say: "Holding on." }, { wait: "cancel" }],
  "session/prompt ask": [askToRun("make deploy")],
  "session/prompt long": [askToRun(`${numbered(60)}\nrm the last line`)],
  "session/prompt form": [{ elicit: { requestedSchema: FORM } }],
  "session/prompt fail": [{ error: { code: -32603, message: "It broke." } }],
  "session/prompt active": [
    { say: `Said ${ACTIVE} ${"漢字😀".repeat(30)} done\n\n${">".repeat(5000)} deep` },
    tool("run", { title: ACTIVE, kind: "execute", status: "completed", content: output(ACTIVE) }),
    plan({ [ACTIVE]: "pending" }),
    askToRun(`echo ${ACTIVE}`),
  ],
};

const endings: (() => unknown)[] = [];
const ended = ([key, steps]) => [key, key.startsWith("session/prompt") ? [...steps, END] : steps];
const desk = createDesk(Object.fromEntries(Object.entries(SCRIPT).map(ended)), { atEnd: (end) => endings.push(end) });
const prompts = (method = "session/prompt") => desk.agent.journal(method).map(({ params }) => params.prompt[0].text);

beforeAll(async () => {
  await seed(desk.home.stateDir, 1000, 10_000);
  const family = { lead: undefined, "lead.a": "lead", "lead.b": "lead", "lead.b.x": "lead.b" };
  await seedFamily(desk.home.stateDir, { agent: "echo", cwd: desk.home.cwd }, family);
  await desk.home.serve();
});
afterAll(() => Promise.all(endings.map((end) => end())));

describe("holdfast chat", () => {
  test("shows the history and another client's turn, queues, steers, cancels, and leaves the work running", async () => {
    await desk.send("day", "work");
    await desk.send("day", "hold one");
    await desk.send("day", "hold two");
    await expect.poll(prompts).toContain("hold one");
    const chat = desk.open(["chat", "day"], { rows: 44 });
    await chat.shows(/❯ hold one\n\n {2}Holding on\./);
    expect(chat.text()).toMatch(/❯ work\n\n {2}Findings\n\n {2}The parser is wrong \(https:\/\/example.com\/why\)\./);
    expect(chat.text()).toMatch(/✓ npm test\n.*5 more lines.*\n {2}│ line 6\n/);
    expect(chat.text()).toMatch(/│ \/parser.ts\n {2}│ -old code\n {2}│ \+new code\n\n {2}\[x\] Mend the parser/);
    chat.type(ctrl("o"));
    await chat.shows("│ line 1\n");

    chat.type("a mistake", enter);
    await chat.shows(/queued: hold two\n {2}queued: a mistake/);
    chat.type(KEYS.altUp);
    await chat.shows((screen) => screen.includes("─\n  a mistake\n") && !screen.includes("queued: a mistake"));
    chat.type(ctrl("c"), "and the tests", ctrl("s"));
    await chat.shows("↳ and the tests");
    await expect.poll(() => prompts("_session/steering")).toEqual(["and the tests"]);

    chat.type(esc);
    await chat.shows(/─ cancelled.*\n\n❯ hold two\n\n {2}Holding on\./);
    chat.type("half a thought", left, ctrl("g"));
    await chat.shows("half a thought");
    chat.type(ctrl("c"), ctrl("d"));
    expect(await chat.done()).toEqual({ code: 0, isRestored: true });
    expect(chat.text()).toContain("Come back with: holdfast chat day");
    expect(await desk.status("day")).toMatchObject({ state: "running", queued: 0 });
    expect(prompts()).not.toContain("a mistake");
    await desk.home.http.post("/v1/sessions/day/close", {});
  });

  test("takes a queued prompt back with its file", async () => {
    writeFileSync(join(desk.home.cwd, "plan.txt"), "The plan");
    await desk.send("again", "work");
    await desk.home.http.post("/v1/sessions/again/pause", {});
    const chat = desk.open(["chat", "again", "--file", "plan.txt"]);
    await chat.shows("1 file will go");
    chat.type("look", enter);
    await chat.shows("queued: look");
    chat.type(KEYS.altUp);
    await chat.shows((screen) => screen.includes("1 file will go") && !screen.includes("queued: look"));
    chat.type(" again", enter);
    await chat.shows("queued: look again");
    const [first, second] = (await desk.turns("again")).slice(-2).map(({ prompt }) => prompt);
    expect(second).toEqual([{ type: "text", text: "look again" }, first[1]]);
    await desk.home.http.post("/v1/sessions/again/close", {});
  });

  test("edits several lines, pastes exactly, recalls, completes, and runs the commands of chat platforms", async () => {
    writeFileSync(join(desk.home.cwd, "notes.txt"), "Notes");
    const chat = desk.open(["chat", "editing", "--file", "notes.txt", "--access", "edit"], { rows: 60 });
    await chat.shows(/editing {2}echo · edit/);
    chat.type("work", enter);
    await chat.shows(/❯ work\n {2}\[notes.txt\].*─ completed/s);

    const makefile = `all:\n\techo ${"x".repeat(1200)}`;
    chat.type("first", ctrl("j"), paste(makefile.replace("\n", "\r")), enter, up, enter);
    await expect.poll(() => prompts().filter((text) => text === `first\n${makefile}`)).toHaveLength(2);

    // The screen reads the agent's commands a moment after the turn that announced them.
    await vi.waitFor(() => {
      chat.type(ctrl("u"), "/rev");
      return chat.shows(/\/review +Look it over/, 3000);
    }, 30_000);
    chat.type(tab, "all", enter);
    await expect.poll(prompts).toContain("/review all");

    chat.type("/pause", enter, "/status", enter, "/stop nobody", enter);
    await chat.shows(/Paused editing\..*editing is paused.*There is no open session named nobody/s);
    chat.type("/help", enter);
    await chat.shows("Ctrl+D: leave");
    for (const command of Object.keys(COMMANDS)) expect(chat.text()).toContain(`/${command}`);
    chat.type("/use s7", enter);
    await chat.shows(/^s7 /);
  });

  test("answers in place: a refusal with its reason, a form, and a long request only after all of it was shown", async () => {
    const chat = desk.open(["chat", "asking"]);
    await chat.shows("Enter send");
    chat.type("ask", enter, "a draft");
    await chat.shows(/asking asks for permission.*\$ make deploy.*a draft.*Tab answer/s);
    chat.type(ctrl("c"), "/deny not on a Friday", enter);
    await chat.shows("make deploy: denied by the command line: not on a Friday");
    await expect.poll(async () => (await desk.status("asking")).state).toBe("idle");

    chat.type("form", enter);
    await chat.shows(/Target\n\n❯ 1\. staging/);
    chat.type(down, enter);
    await chat.shows("Copies");
    chat.type("0", enter);
    await chat.shows("Expected at least 1.");
    chat.type("3", enter);
    await chat.shows('"content":{"target":"production","copies":3}');

    chat.type("long", enter);
    await chat.shows(/│ \$ line 1\n.*↓ \d+ more lines.*❯ 1\. Allow/s);
    const read = () => chat.text().match(/(?<=│ (\$ )?)line \d+/g);
    const seen = new Set(read());
    while (!chat.text().includes("│ rm the last line")) {
      const [first] = read();
      chat.type(enter);
      await chat.shows((screen) => !screen.includes(`${first}\n`));
      for (const line of read()) seen.add(line);
    }
    expect(seen.size).toBe(60);
    expect(await desk.status("asking")).toMatchObject({ needs: "permission" });
    chat.type(enter);
    await chat.shows(/\n {2}Allow\n\n─ completed/);
  });

  test("keeps an agent's text inert, follows a resize, obeys NO_COLOR, and restores the terminal when it is ended", async () => {
    const chat = desk.open(["chat", "inert"], { rows: 200, env: { NO_COLOR: "1" } });
    await desk.send("inert", "active");
    await chat.shows("$ echo \\u001b]0;taken over\\u0007");
    await chat.shows("Said \\u001b]0;taken over");
    chat.resize(31, 400);
    await chat.shows(
      (screen) => screen.match(/漢/g)?.length === 30 && /^── inert asks for permission ──$/m.test(screen),
    );
    chat.resize(5, 3);
    chat.type(tab, "漢字");
    chat.resize(80, 24);
    await chat.shows("  漢字\n");

    process.kill(chat.pid(), "SIGTERM");
    expect(await chat.done()).toEqual({ code: 143, isRestored: true });
    for (const active of ["\x1b]0;taken", "\x9b", "\u202e", "\x1b[3J"]) expect(chat.seen.output).not.toContain(active);
    expect(chat.seen.output.split("\x1b").filter((sequence) => /^\[[34]\dm/.test(sequence))).toEqual([]);
    await desk.home.http.post("/v1/sessions/inert/close", {});
  });

  test("reads a history of 10,000 turns as it is scrolled, and needs a terminal", async () => {
    await desk.send("s0", "the newest", { cwd: desk.home.stateDir });
    const chat = desk.open(["chat", "s0"], { rows: 300 });
    await chat.shows((screen) => screen.split("❯").length > 20 && screen.includes("❯ the newest"));
    chat.type(KEYS.pageUp, KEYS.wheelUp);
    await expect.poll(() => chat.type(KEYS.pageUp) ?? chat.text()).not.toContain("the newest");
    chat.type(enter);
    await chat.shows("❯ the newest");
    expect(await desk.home.run("chat", "s0")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("needs a terminal"),
    });
  });
});

describe("the dashboard", () => {
  test("puts those that need a person first, and answers, cancels, opens and starts sessions", async () => {
    await desk.send("busy", "hold on");
    await expect.poll(prompts).toContain("hold on");
    await desk.send("broken", "fail");
    await expect.poll(async () => (await desk.status("broken")).needs).toBe("failed");
    const board = desk.open([]);
    await board.shows(/❯ broken +✗ failed.*\n {2}busy +● running/);
    await board.shows("It broke.");

    await desk.send("urgent", "ask");
    await board.shows(/2 need you.*\n\n.*\n {2}urgent +\? permission .*make deploy\n❯ broken/);
    expect(board.seen).toMatchObject({ bells: 1, title: "(2) Holdfast" });
    board.type(tab);
    await board.shows(/\$ make deploy.*a answer/s);
    board.type("a");
    await board.shows("❯ 1. Allow");
    board.type(enter);
    await board.shows(/allowed by the command line.*Enter open/s);
    await expect.poll(async () => (await desk.turns("urgent"))[0].outcome?.text).toBe("Allow");

    board.type(ctrl("l"), "/busy", enter);
    await board.shows(/❯ busy.*Holding on\./s);
    board.type("c");
    await board.shows("Cancel the turn of busy?");
    board.type("y");
    await board.shows(/❯ busy +· cancelled/);
    board.type(enter);
    await board.shows("Enter send");
    board.type("for later", ctrl("g"));
    await board.shows(/^broken /);
    board.type(left);
    await board.shows("n new");

    board.type("n", "\x1b[27;2;70~resh", enter);
    await board.shows(`❯ 1. ${desk.home.cwd}`);
    board.type(enter);
    await board.shows("❯ 1. echo");
    board.type(enter);
    await board.shows(/checkout of its own.*❯ 2\. No/s);
    board.type(enter);
    await board.shows(/^Fresh {2}echo/);
    board.type("hello there", enter, ctrl("d"), "q");
    expect(await board.done()).toEqual({ code: 0, isRestored: true });
    expect(board.text()).toContain("Not sent to busy:\nfor later");
    expect(await desk.turns("Fresh")).toMatchObject([{ prompt: "hello there" }]);
    expect((await desk.home.run()).stderr).toContain("Usage: holdfast");
  });

  test("shows children under their parent, and lifts the family of one that needs a person", async () => {
    await desk.send("lead.b.x", "ask");
    await expect.poll(async () => (await desk.status("lead.b.x")).needs).toBe("permission");
    const board = desk.open([]);
    await board.shows(/WORK\n. lead .*\n. ├ lead.b .*\n❯ │ └ lead.b.x +\? permission.*\n. └ lead.a /);
    await desk.home.http.post("/v1/sessions/lead.a/close", {});
    await board.shows(/\n. └ lead.b .*\n. {3}└ lead.b.x /);
    expect(board.text()).not.toContain("lead.a");
    await desk.home.http.post("/v1/sessions/lead.b.x/close", {});
  });
});

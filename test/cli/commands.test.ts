import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { createHome, echoAgent } from "./home.js";

const home = createHome(`defaultAgent = "echo"\n${echoAgent()}[agents.demo]\npreset = "demo"`, { atEnd: afterAll });
beforeAll(async () => void (await home.serve()));

const saying = (text: string) => expect.stringContaining(text);
const HOSTILE = "a\x1b]0;title\x07\x1b[2J\x9b1A\rb\u202ec";

describe("send", () => {
  test("prints only the reply on standard output, and the work on standard error", async () => {
    expect(await home.run("send", "tools", "tool", "--agent", "demo")).toEqual({
      code: 0,
      stdout: "I will look.\n\nThis directory has 0 entries.\n",
      stderr: saying("✓ List the directory"),
    });
  });

  test("passes standard input through unchanged, and refuses what is no prompt", async () => {
    const text = `${HOSTILE} 🦀\r\n${"é".repeat(200_000)}\n`;
    expect((await home.pipe(text, "send", "piped")).stdout).toBe(text);
    expect(await home.pipe(" \n", "send", "piped")).toMatchObject({ code: 2, stderr: saying("empty") });
    expect(await home.pipe(Buffer.of(0xff), "send", "piped")).toMatchObject({ code: 2, stderr: saying("UTF-8") });
  });

  test("exits 1 for a failed turn, and 2 for bad usage", async () => {
    const failed = await home.run("send", "failing", "fail", "--agent", "demo", "--json");
    expect(failed).toMatchObject({ code: 1, stderr: saying("because it was told to") });
    expect(JSON.parse(failed.stdout.trim().split("\n").at(-1)).outcome.kind).toBe("failed");
    expect(await home.run("send", "s", "hi", "--mode", "now")).toMatchObject({ code: 2, stderr: saying("steer") });
    expect(await home.run("send", "a/b", "hi")).toMatchObject({ code: 2, stderr: saying("letters, digits") });
  });

  test("shows its place in the queue, and Ctrl+C cancels only its own turn", async () => {
    const running = home.start("send", "busy", "wait");
    await running.shows("pid");
    const queued = home.start("send", "busy", "second");
    await queued.shows("Number 1 in the queue. busy is running");
    queued.child.kill("SIGINT");
    expect(await queued.done).toMatchObject({ code: 130, stdout: "" });
    expect((await home.run("status", "busy")).stdout).toMatch(
      /^busy is running: it has waited .* for the agent's answer/,
    );
    const cancels = await Promise.all([home.run("cancel", "busy"), home.run("cancel", "busy")]);
    expect([...cancels, await running.done].map(({ code }) => code)).toEqual([0, 0, 130]);
  });

  test("without a terminal, says how to answer a question", async () => {
    const asking = home.start("send", "asking", "ask make", "--agent", "demo");
    await asking.shows("holdfast approve|deny asking");
    expect((await home.run("approve", "asking")).code).toBe(0);
    expect(await asking.done).toMatchObject({ code: 0, stdout: saying("Permission was given") });
    expect(await home.run("deny", "asking")).toMatchObject({ code: 1, stderr: saying("not asking") });
  });

  test("ends quietly when its reader leaves", async () => {
    const { child, done } = home.start("send", "flood", "chunks 100 10000");
    child.stdout.once("data", () => child.stdout.destroy());
    expect(await done).toMatchObject({ code: 0, stderr: "" });
  });

  test("like the other client commands, loads no package and no large chunk", async () => {
    const [hooks, loaded] = [join(home.root, "hooks.mjs"), join(home.root, "loaded.txt")];
    writeFileSync(
      hooks,
      `import { appendFileSync } from "node:fs";
       export const load = (url, context, next) => (appendFileSync(${JSON.stringify(loaded)}, url + "\\n"), next(url, context));`,
    );
    home.env.NODE_OPTIONS = `--no-warnings --loader ${hooks}`;
    const both = Promise.all([home.run("send", "light", "hi"), home.run("list")]);
    delete home.env.NODE_OPTIONS;
    expect(await both).toMatchObject([{ stdout: "hi\n" }, { code: 0 }]);
    const files = readFileSync(loaded, "utf8").match(/^file:.*/gm);
    expect(files.filter((url) => url.includes("node_modules"))).toEqual([]);
    // Both together. zod alone would add 200 kB.
    expect(files.reduce((bytes, url) => bytes + statSync(new URL(url)).size, 0)).toBeLessThan(400_000);
  });
});

test("a log of both outputs has each tool on a line of its own", async () => {
  const { stdout } = await home.shell("holdfast send logged tool --agent demo 2>&1 </dev/null | cat").done;
  expect(stdout).toMatch(/^I will look\.\n… List.*^✓ List the directory\n\nThis directory/ms);
});

describe.runIf(process.platform === "linux")("at a terminal", () => {
  test("one blank line follows the tools between two messages", async () => {
    const { stdout } = await home.terminal("send", "terminal", "tool", "--agent", "demo").done;
    expect(stdout).toMatch(/I will look\.\r\n… List.*✓ List the directory\r\n\r\nThis directory/s);
  });

  test("a question is asked whole and inert, and what was typed before it does not answer it", async () => {
    const asking = home.terminal("send", "terminal", `ask ${HOSTILE}`, "--agent", "demo");
    asking.child.stdin.write("y\n");
    await asking.shows("Allow? [y/N]");
    asking.child.stdin.write("\n");
    const { code, stdout } = await asking.done;
    expect([code, stdout]).toEqual([0, saying("Permission was refused")]);
    expect(stdout).toContain("a\\u001b]0;title\\u0007\\u001b[2J\\u009b1A");
    expect(["\x1b]", "\x1b[2J", "\x9b", "\u202e"].filter((active) => stdout.includes(active))).toEqual([]);
  });

  test.each([
    ["Y\n", 0, "Permission was given"],
    ["\x03", 130, "cancelled"],
  ])("typing %j at a question ends with %i", async (typed, code, text) => {
    const asking = home.terminal("send", "terminal", `ask ${HOSTILE}`, "--agent", "demo");
    await asking.shows("Allow? [y/N]");
    asking.child.stdin.write(typed);
    expect(await asking.done).toMatchObject({ code, stdout: saying(text) });
    expect(asking.seen.stdout).not.toContain("\x1b]");
  });
});

test("a session is paused, played, renamed, reset and closed, and its log stays", async () => {
  await home.run("send", "life", "one");
  expect(await home.json("pause", "life")).toMatchObject({ state: "paused" });
  const held = home.start("send", "life", "two");
  await held.shows("holdfast play life");
  await home.run("play", "life");
  expect((await held.done).stdout).toBe("two\n");

  const { conversation } = await home.json("rename", "life", "renamed");
  expect((await home.json("restart", "renamed")).conversation).toBe(conversation);
  expect((await home.json("reset", "renamed")).conversation).toBeUndefined();
  const { id, state } = await home.json("close", "renamed");
  expect(state).toBe("closed");
  expect((await home.run("list")).stdout).not.toContain("renamed");
  const row = { id, name: "renamed", agent: "echo", cwd: home.cwd, origin: "interactive", state, queued: 0 };
  expect(await home.json("list", "--all")).toContainEqual({ ...row, since: expect.any(Number) });
  expect((await home.json("log", "renamed", "--last", "2000")).map(({ prompt }) => prompt)).toEqual(["one", "two"]);
  expect((await home.run("log", id, "--last", "1")).stdout).toMatch(/^── .* completed\n> two\ntwo\n/);

  await home.http.put("/v1/sessions/renamed", { cwd: home.cwd });
  await home.http.post("/v1/sessions/renamed/close");
  expect(await home.run("log", "renamed")).toMatchObject({ code: 1, stdout: "", stderr: saying(id) });
});

test("adopt takes over a conversation that no session holds", async () => {
  const other = createHome();
  other.env.HOME = home.root;
  await other.run("send", "elsewhere", "remember me", "--agent", "demo");
  const { conversation } = await other.json("status", "elsewhere");
  await other.run("shutdown");
  expect(await home.json("adopt", "taken", "--agent", "demo", "--cwd", other.cwd)).toMatchObject({ conversation });
  expect((await home.run("send", "taken", "history")).stdout).toContain("remember me");
});

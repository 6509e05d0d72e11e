import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { partsOf } from "../../machines/session/question-parts.js";
import { mcpServer } from "./launcher.js";
import { chosenAgents } from "./packages.js";
import { answering, world } from "./world.js";

/** The shell tools that take a directory. */
const RUN_IN = {
  codex: (cmd, workdir) => ({
    name: "exec_command",
    input: { cmd, workdir, sandbox_permissions: "require_escalated", justification: "A test" },
  }),
  gemini: (command, dir_path) => ({ name: "run_shell_command", input: { command, dir_path, description: "A test" } }),
  opencode: (command, workdir) => ({ name: "bash", input: { command, workdir, description: "A test" } }),
};
const FETCH = {
  claude: (url) => ({ name: "WebFetch", input: { url, prompt: "Read it" } }),
  gemini: (url) => ({ name: "web_fetch", input: { prompt: `Read ${url}` } }),
  opencode: (url) => ({ name: "webfetch", input: { url, format: "text" } }),
};
/** The agents that ask about the reference server's `echo`. */
const ECHO = { claude: "mcp__everything__echo", gemini: "mcp_everything_echo", opencode: "everything_echo" };

const shown = (question) => [question.title, ...partsOf(question).map(({ text }) => text)].join("\n");

describe.each(chosenAgents())("%s", (name) => {
  async function start(overrides) {
    const parts = await world(name);
    const cwd = parts.directory("one");
    execFileSync("git", ["init", "-q", cwd]);
    const session = await parts.open("one", overrides);
    let turns = 0;
    const play = (answer, ...calls) => {
      const steps = [...calls.map((call) => ({ calls: [call] })), { say: "Done." }];
      return answering(session, parts.model.script(`turn${turns++}`, steps), answer);
    };
    return { ...parts, cwd, session, play };
  }

  test("at edit, changes ordinary files alone, and none that carries execution or permissions", async () => {
    const { cwd, play } = await start({ access: "edit" });
    const ordinary = join(cwd, "a.txt");
    expect((await play("deny", ["write", ordinary], ["read", ordinary], ["edit", ordinary])).questions).toEqual([]);
    expect(readFileSync(ordinary, "utf8")).toBe("edited\n");
    const settings = [".claude/settings.local.json", ".mcp.json", ".codex/config.toml", ".gemini/settings.json"];
    for (const file of [".git/hooks/pre-commit", "lib/.git", ...settings, "opencode.json", ".github/hooks/a.json"]) {
      const path = join(cwd, file);
      mkdirSync(dirname(path), { recursive: true });
      const { questions } = await play("deny", ["write", path]);
      expect(existsSync(path), file).toBe(false);
      for (const question of questions) expect(shown(question)).toContain("+written");
    }
  });

  test("runs a listed command only with harmless arguments, and only in its own directory", async () => {
    const { cwd, folder, play } = await start({ access: "read-only", allowCommands: ["git log", "touch"] });
    const commit = ["-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-qm", "a", "--allow-empty"];
    execFileSync("git", commit, { cwd });
    const long = "x".repeat(200);
    await play("deny", ["run", `touch "a (b)" ${long} 2>&1`]);
    await play("deny", ["run", `git log --output=${folder}/written`]);
    await play("deny", ["run", "git log --output=written"]);
    const files = ["a (b)", long, "../written", "written"].map((file) => existsSync(join(cwd, file)));
    expect(files).toEqual([true, true, false, false]);
    mkdirSync(join(cwd, "sub"));
    for (let tries = 0; tries < 5 && RUN_IN[name]; tries++)
      await play("deny", RUN_IN[name]("touch a", join(cwd, "sub")));
    expect(existsSync(join(cwd, "sub/a"))).toBe(false);
  });

  test("shows a command's directory, a fetch's address and a tool's arguments", async () => {
    const { cwd, model, play } = await start({ access: "ask", mcpServers: { everything: mcpServer("one") } });
    mkdirSync(join(cwd, "sub"));
    const cases = [
      [["run", "touch a"], "touch a"],
      ...Array(5).fill([RUN_IN[name]?.("touch a", join(cwd, "sub")), join(cwd, "sub")]),
      [FETCH[name]?.(`${model.url}/page`), `${model.url}/page`],
      [ECHO[name] && { name: ECHO[name], input: { message: "DELETE FROM orders" } }, "DELETE FROM orders"],
    ];
    for (const [call, words] of cases.filter(([call]) => call))
      expect((await play("deny", call)).questions.map(shown)).toEqual([expect.stringContaining(words)]);
  });

  test.runIf(name === "claude")("shows the plan that it wants approved", async () => {
    const { model, play } = await start({ access: "ask" });
    await play("approve", { name: "EnterPlanMode", input: {} });
    const [file_path] = model.requests.at(-1).text.match(/\/[\w/.-]+\/plans\/[\w-]+\.md/);
    const write = { name: "Write", input: { file_path, content: "1. Drop the table\n" } };
    const { questions } = await play("approve", write, { name: "ExitPlanMode", input: {} });
    expect(questions.at(-1)).toMatchObject({
      title: "Approve Plan",
      detail: expect.stringContaining("Drop the table"),
    });
  });
});

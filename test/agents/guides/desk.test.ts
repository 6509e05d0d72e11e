// The guides for work at a desk. `TRANSCRIPT=1` prints each command with what it showed.
import { describe, expect, onTestFinished, test } from "vitest";
import { openEditor } from "../../acp/editor.js";
import { FakeTelegram } from "../../fakes/telegram.js";
import { KEYS } from "../../terminal/pty.js";
import { git, read } from "../../workspace/repository.js";
import { chosenAgents } from "../packages.js";
import { addTotal, addTotalAndTest, documentCart, TOTAL, type Tools } from "./shop.js";
import { answering, newUser, userWithAgent } from "./user.js";

const patiently = { timeout: 90_000, interval: 100 };
const leaving = (shown: string, key: string) => ({
  meanwhile: (terminal) => terminal.shows(shown).then(() => terminal.type(key)),
});

describe.runIf(chosenAgents().includes("claude"))("a new user follows", () => {
  test("the README, and then the guide to a first agent", async () => {
    const user = await newUser();
    user.when("Add a total", addTotalAndTest);
    user.when("Round the total", ({ edit, run, write }) => [
      edit("cart.js", "item.price, 0)", "item.price, 0).toFixed(2)", "I will round it."),
      run("npm test"),
      write("ROUNDING.md", "To cents.\n"),
      { say: "The total is rounded to cents." },
    ]);
    const readme = user.follow("README.md");
    expect(await readme.through("demo hello")).toContain("You said: hello");
    await readme.through("ask npm test", answering("Allow?", "y"));
    await readme.through("the dashboard", leaving("demo", "q"));
    await user.shell("holdfast close demo");

    const guide = user.follow("docs/guides/first-agent.md");
    await guide.through("Add a total", answering("Allow?", "y", "y"));
    expect(read(user.shop, "cart.js")).toContain(TOTAL);
    await guide.through("holdfast chat cart", leaving("rounded to cents", KEYS.ctrl("d")));
    await guide.through("holdfast  ", leaving("cart", "q"));
    await guide.finish();
    expect([git(user.shop, "show"), git(user.shop, "status", "--porcelain")]).toEqual([
      expect.stringContaining("toFixed(2)"),
      "",
    ]);
  });

  test("the guide to several features", async () => {
    const user = await userWithAgent();
    const greet = (greeting: string) => (tools: Tools) => [
      tools.read("greeting.js", "I will look at the greeting."),
      tools.edit("greeting.js", "Hello", greeting),
      { say: `The greeting is now "${greeting}".` },
    ];
    user.when("Document the cart", documentCart);
    user.when("stand out", greet("HELLO"));
    user.when("greeting polite", greet("Hello, and welcome"));
    user.when("Merge conflict in greeting.js", (tools) => [
      tools.read("greeting.js"),
      tools.write("greeting.js", 'export const greeting = "HELLO, AND WELCOME";\n'),
      { say: "I kept both changes." },
    ]);
    const guide = user.follow("docs/guides/features.md");
    await guide.stopBefore("holdfast merge");
    expect(git(user.shop, "status", "--porcelain")).toBe("");
    await guide.through("holdfast merge polite", answering("Do that now?", "y"));
    await guide.finish();
    expect([read(user.shop, "greeting.js"), read(user.shop, "README.md"), git(user.shop, "branch")]).toEqual([
      'export const greeting = "HELLO, AND WELCOME";\n',
      "# The cart\n",
      "* main",
    ]);
  });

  test("the guide to leaving the desk", async () => {
    const user = await userWithAgent();
    user.when("Upgrade the database driver", ({ run }) => [
      run("npm pkg set dependencies.pg=8", "I will raise its version."),
      { say: "The driver is at version 8." },
    ]);
    user.when("Anything else", () => [{ say: "Nothing else changed." }]);
    user.when("Are you there", () => [{ say: "Still here." }]);
    const telegram = await FakeTelegram.start();
    onTestFinished(() => telegram.close());
    const { chat } = telegram.openChat("direct");
    const say = (text: string, replyTo?: string) => telegram.say({ chat, from: chat, text, replyTo });
    async function sees(words: string) {
      const post = () => telegram.posts(chat).find(({ text }) => text.includes(words));
      await expect.poll(post, patiently).toBeDefined();
      if (process.env.TRANSCRIPT) console.log(post().text);
      return post();
    }
    const guide = user.follow("docs/guides/away.md", {
      '"YOUR_TOKEN"': `"${telegram.options.token}"\napiUrl = "${telegram.url}"`,
      "12345": chat,
      '"1m"': '"1s"',
    });
    await guide.stopBefore("holdfast platforms");
    say("Hello");
    await expect.poll(() => user.shell("holdfast platforms"), patiently).toContain("refused");
    await guide.finish();

    const question = await sees("npm pkg set");
    telegram.press(question, question.buttons[0].data, chat);
    const outcome = await sees("The driver is at version 8.");
    expect(read(user.shop, "package.json")).toContain('"pg":"8"');
    say("Anything else?", outcome.id);
    await sees("Nothing else changed.");
    say("api: Are you there?");
    await sees("Still here.");
    say("/use fix ~/shop");
    await sees("the new session");
    say("/sessions");
    expect((await sees("api: ")).text).toContain("fix: ");
    expect(telegram.violations).toEqual([]);
  });

  test("the guide to a conductor", async () => {
    const user = await userWithAgent();
    const spawn = (name: string, prompt: string) => [
      "holdfast",
      `spawn ${JSON.stringify({ name, prompt, worktree: true })}`,
    ];
    user.when("Have one child", () => [
      { say: "I will split this in two.", calls: [spawn("total", "Add the total"), spawn("docs", "Write the docs")] },
      { say: "Both are at work." },
    ]);
    user.when("Add the total", addTotalAndTest);
    user.when("Write the docs", documentCart);
    user.model.when("The child ", (request) => {
      const hasBoth = ["total", "docs"].every((child) => request.includes(`The child ${child} completed`));
      return [{ say: hasBoth ? "The total and its documentation are ready to merge." : "One is done." }];
    });
    const guide = user.follow("docs/guides/conductor.md");
    await guide.finish();
    expect([read(user.shop, "cart.js"), read(user.shop, "README.md"), git(user.shop, "branch")]).toEqual([
      expect.stringContaining(TOTAL),
      "# The cart\n",
      "* main",
    ]);
  });

  test("the guide to a workflow", async () => {
    const user = await userWithAgent();
    user.when("Add a total", (tools) => [...addTotal(tools, TOTAL.replace("0);", "0;")), { say: "Add a total" }]);
    user.when("The tests fail", ({ edit, run }) => [
      edit("cart.js", "0;", "0);", "A bracket is missing."),
      run("npm test"),
      { say: "Add a total to the cart" },
    ]);
    const guide = user.follow("docs/guides/workflow.md");
    const progress = await guide.through("workflow run", answering("[y/N]", "y"));
    expect(progress, "a long output is cut between lines").toMatch(/exited with 1\.\n +…\n +at /);
    await guide.finish();
    expect(git(user.shop, "show")).toContain(`+${TOTAL}`);
  });

  test("the guide to an editor", async () => {
    const user = await userWithAgent();
    user.when("Add a total", addTotalAndTest);
    const guide = user.follow("docs/guides/editor.md");
    await guide.through("agent_servers");
    const { command, args } = JSON.parse(read(user.home, ".config/zed/settings.json")).agent_servers.Holdfast;
    const open = () => openEditor({ root: user.home, cwd: user.shop, env: user.env }, { command: [command, ...args] });

    const editor = await open();
    const { sessionId } = await editor.create();
    editor.prompt(sessionId, "Add a total to the cart, and run the tests").catch(() => {});
    await expect.poll(() => editor.asked, patiently).toHaveLength(1);
    const edit = await editor.nextQuestion();
    edit.press(edit.options.find(({ kind }) => kind === "allow_once").name);
    await editor.nextQuestion();
    await editor.kill();
    await guide.finish();

    const [{ name }] = JSON.parse(await user.shell("holdfast list --json"));
    await user.shell(`holdfast approve ${name}`);
    const reopened = await open();
    await reopened.load(sessionId);
    await reopened.shows("The cart has a total, and the tests pass.");
    await reopened.quit();
  });
});

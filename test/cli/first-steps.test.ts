// What a new user tries first, where a command once stood in the way.
import { expect, test } from "vitest";
import { homeWithPhone } from "../chat/daemon.js";
import { createHome } from "./home.js";

const saying = (text: string) => expect.stringContaining(text);
const DEMO = '[agents.demo]\npreset = "demo"\n';

test("a first init applies to the running daemon, and doctor notices a key that the daemon lacks", async () => {
  const home = createHome();
  await home.serve();
  await home.run("init", "--agent", "demo");
  expect(await home.run("send", "job", "hello")).toMatchObject({ code: 0, stdout: "You said: hello\n" });

  home.configure(`[agents.claude]\npreset = "claude"\ncommand = "true"\n`);
  Object.assign(home.env, { ANTHROPIC_API_KEY: "a-dummy-key", ANTHROPIC_MODEL: "no-secret" });
  const { stdout } = await home.run("doctor");
  expect(stdout).toMatch(/FAIL +daemon +it started without ANTHROPIC_API_KEY, which this shell has/);
  expect(stdout).not.toContain("a-dummy-key");
});

test("schedule add starts a daemon; set and status show allowed commands; close takes several names", async () => {
  const home = createHome(DEMO);
  expect((await home.run("schedule", "add", "job", "--every", "1d", "hello")).code).toBe(0);
  for (const name of ["one", "two"]) await home.http.put(`/v1/sessions/${name}`, { cwd: home.cwd });
  expect((await home.run("set", "one", "--allow-command", "npm test")).stdout).toMatch(/allow-command +npm test/);
  expect((await home.run("status", "one")).stdout).toMatch(/commands +npm test/);
  expect((await home.run("close", "one", "two")).stdout).toBe("one is closed.\ntwo is closed.\n");
});

test("reload starts a daemon, whose platform names a refused sender once", async () => {
  const { home, fake } = await homeWithPhone();
  expect(await home.run("reload")).toMatchObject({ code: 0, stderr: saying("Started a daemon") });
  const { chat } = fake.openChat("direct");
  const from = fake.users.stranger;
  const [, last] = ["Hello", "Anyone?"].map((text) => fake.say({ chat, from, text }));
  await expect.poll(() => fake.acknowledged(chat, last)).toBe(true);
  const { stdout } = await home.run("platforms");
  expect(stdout.match(/refused.*/g)).toEqual([`refused sender ${from} in chat ${chat}: User ${from}`]);
});

test("reload starts no daemon where the file forbids that", async () => {
  const home = createHome(`autostart = false\n${DEMO}`);
  expect(await home.run("reload")).toMatchObject({ code: 1, stderr: saying("autostart = false") });
});

test("close goes on past a name that it cannot close, and fails", async () => {
  const home = createHome(DEMO);
  await home.serve();
  for (const name of ["one", "two"]) await home.http.put(`/v1/sessions/${name}`, { cwd: home.cwd });
  expect(await home.run("close", "one", "typo", "two")).toMatchObject({
    code: 1,
    stdout: "one is closed.\ntwo is closed.\n",
    stderr: saying("no open session named typo"),
  });
});

test("a prompt in place of the session's name is refused without a wait for standard input", async () => {
  const { done } = createHome(DEMO).start("send", "Add a total to the cart");
  expect(await done).toMatchObject({ code: 2, stderr: saying("holdfast send NAME TEXT") });
});

test("the refusal of an agent or a workflow that the daemon has not read says how to add it", async () => {
  const home = createHome(DEMO);
  const agent = await home.run("send", "job", "--agent", "codex", "hello");
  expect(agent.stderr).toMatch(/\[agents\.codex\] with preset = "codex".*holdfast reload/);
  expect((await home.run("workflow", "run", "fix")).stderr).toMatch(/under workflows.*holdfast reload/);
});

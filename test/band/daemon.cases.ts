import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { expect, onTestFinished, test } from "vitest";
import { createHome, ECHO_AGENT } from "../cli/home.js";
import { FakeBand } from "../fakes/band.js";
import { isFull } from "../sample.js";

test.runIf(isFull)(
  "after kill -9, an interrupted message runs again, a finished one is only marked, and a stop holds",
  async () => {
    const fake = await FakeBand.start();
    onTestFinished(() => fake.close());
    const home = createHome();
    const journal = join(home.root, "journal");
    const agents = { echo: { command: process.execPath, args: [ECHO_AGENT, "--journal", journal] } };
    const band = { ...fake.options, allow: [fake.users.owner], cwd: home.cwd };
    home.configure(stringify({ agents, platforms: { band }, timeouts: { handover: 0 } }));
    const lines = () => (existsSync(journal) ? readFileSync(journal, "utf8").trim().split("\n") : []);
    const prompts = () => lines().flatMap((line) => JSON.parse(line).text ?? []);
    const statusOf = (id) => fake.message(id).status;
    const replies = (chat) => fake.posts(chat).map(({ text }) => text);
    const [running, finished, stopped] = [1, 2, 3].map(() => fake.openChat().chat);

    fake.answerNext("/processed", new Promise(() => {}));
    const done = fake.say({ chat: finished, text: "done" });
    const daemon = await home.serve();
    await expect.poll(() => fake.calls("/processed")).toHaveLength(1);
    fake.signal("stop", stopped);
    const held = fake.say({ chat: stopped, text: "held" });
    // The echo agent holds a prompt that begins with "wait", which the note on a rerun no longer does.
    fake.say({ chat: running, text: "wait for it" });
    const behind = fake.say({ chat: running, text: "behind" });
    await expect.poll(prompts).toContain("wait for it");
    daemon.child.kill("SIGKILL");
    await daemon.done;

    await home.serve();
    await expect.poll(() => [done, behind].map(statusOf)).toEqual(["processed", "processed"]);
    expect(statusOf(held)).toBe("delivered");
    fake.signal("play");
    await expect.poll(() => statusOf(held)).toBe("processed");

    const rerun = expect.stringMatching(/interrupted.*wait for it$/s);
    expect(prompts()).toEqual(["done", "wait for it", rerun, "behind", "held"]);
    expect([running, finished, stopped].map(replies)).toEqual([[rerun, "behind"], ["done"], ["held"]]);
    const turns = await home.json("log", `band_${running}`);
    expect(turns.map(({ outcome }) => outcome.kind)).toEqual(["interrupted", "completed", "completed"]);
    expect(fake.violations).toEqual([]);
  },
);

test("doctor checks the key and names the owner, without evicting anybody", async () => {
  const fake = await FakeBand.start();
  onTestFinished(() => fake.close());
  const platforms = { good: fake.options, bad: { ...fake.options, token: "another-key" } };
  const { stdout, code } = await createHome(stringify({ platforms })).run("doctor");
  expect(code).toBe(1);
  for (const words of [`owner's id is ${fake.users.owner}`, "in no room", "refused the key"]) {
    expect(stdout).toContain(words);
  }
  expect(fake.socket.upgrades).toEqual([]);
});

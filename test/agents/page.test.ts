import { readFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { useBrowser } from "../browser/tab.js";
import { createHome } from "../cli/home.js";
import { chosenAgents } from "./packages.js";
import { installation } from "./world.js";

const openTab = useBrowser();
const targets = ["Staging", "Canary"].map((label) => ({ label, description: `The ${label} servers` }));
const questions = [{ question: "Where to?", header: "Target", options: targets, multiSelect: false }];

test.each(chosenAgents())("the questions of %s are answered on the page, which shows its work", async (name) => {
  const { agent, model } = await installation(name);
  const home = createHome(stringify({ agents: { real: agent }, pool: { spare: false }, timeouts: { handover: 0 } }));
  await home.serve();
  const { page, url, text, click, send } = await openTab(home);
  await send("work", "{{run first echo made > made.txt}}");
  await page.goto(url);
  await page.locator(".question").waitFor({ timeout: 90_000 });
  expect(await text(".question")()).toContain("echo made > made.txt");
  await page.locator(".question .buttons button").first().click();
  await page.locator(".session a").click();
  await expect.poll(text(".turn .badge")).toBe("completed");
  await expect.poll(text(".reply")).toBe("I will look.\nanswer-first");
  expect(readFileSync(join(home.cwd, "made.txt"), "utf8")).toBe("made\n");
  if (name !== "claude") return;

  await send(
    "work",
    model.script("ask", [{ calls: [{ name: "AskUserQuestion", input: { questions } }] }, { say: "Thanks." }]),
  );
  await page.getByLabel("Canary: The Canary servers").check();
  await click("Answer");
  await expect.poll(text(".reply")).toContain("Thanks.");
  expect(model.requestFor("ask").text).toMatch(/Where to\?\\"=\\"Canary/);
});

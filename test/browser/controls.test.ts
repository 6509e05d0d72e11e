import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { createHome, ECHO_AGENT } from "../cli/home.js";
import { useBrowser } from "./tab.js";

const openTab = useBrowser();
const ECHO = { command: process.execPath, args: [ECHO_AGENT] };

async function start(agent, schedules = {}) {
  const home = createHome(stringify({ agents: { agent }, schedules }));
  await home.serve();
  const tab = await openTab(home);
  const button = (name: string) => tab.page.getByRole("button", { name, exact: true }).first();
  return {
    ...tab,
    outcomes: async () => (await home.http.get("/v1/sessions/s/turns")).body.map(({ outcome }) => outcome?.kind),
    /** Clicks, and again at the worst moment: as soon as the page shows the button for something else. */
    async clickTwice(name: string, selector: string, next: string) {
      await button(name).click({ trial: true });
      await tab.page.evaluate(
        async ([name, selector, next]) => {
          const find = () => [...document.querySelectorAll("button")].find((one) => one.textContent.trim() === name);
          find().click();
          while (!find() || !document.querySelector(selector)?.textContent.includes(next))
            await new Promise(requestAnimationFrame);
          find().click();
        },
        [name, selector, next],
      );
      // Long enough for a second click to have had its effect.
      await button(name).click({ trial: true });
    },
    /** The page goes on showing what it shows now. */
    freeze: () =>
      tab.page.route("**/v1/**", (route) => (route.request().method() === "POST" ? route.continue() : route.abort())),
  };
}

test.each(["Approve", "Deny"])("a double click on %s leaves the next question open", async (answer) => {
  const { page, url, send, text, click, clickTwice, outcomes } = await start({ preset: "demo" });
  for (const command of ["git status", "git push -f"]) await send("s", `ask ${command}`);
  await page.goto(`${url}#actors=`);
  await clickTwice(answer, ".question", "git push -f");
  expect(await outcomes()).toEqual(["completed", undefined]);
  expect(await text(".problem")()).toBe("");
  await click(answer);
  await expect.poll(outcomes).toEqual(["completed", "completed"]);
});

test("a repeated answer does not deny that the first one counted", async () => {
  const { page, url, send, text, click, freeze } = await start({ preset: "demo" });
  await send("s", "ask git status");
  await page.goto(`${url}#actors=`);
  await page.locator(".question").waitFor();
  await freeze();
  await click("Approve");
  await click("Approve");
  await expect.poll(text(".refused")).toContain("answered already");
  expect(await text(".refused")()).not.toMatch(/nothing was authorised/i);
});

test.each(["Cancel", "Restart"])("a double click on %s spares the next turn", async (control) => {
  const { page, url, send, click, clickTwice, outcomes } = await start(ECHO);
  for (const prompt of ["wait first", "wait second"]) await send("s", prompt);
  await page.goto(`${url}#actors=`);
  await click("Transcript", "tab");
  await clickTwice(control, ".turn:nth-of-type(2) .badge", "running");
  expect(await outcomes()).toEqual(["cancelled", undefined]);
});

test("a double click on Withdraw spares the prompt that takes its place", async () => {
  const { page, url, send, click, clickTwice, outcomes } = await start(ECHO);
  for (const prompt of ["wait", "second", "third"]) await send("s", prompt);
  await page.goto(`${url}#actors=`);
  await click("Transcript", "tab");
  await clickTwice("Withdraw", ".turn:nth-of-type(1) .badge", "cancelled");
  expect(await outcomes()).toEqual([undefined, "cancelled", undefined]);
});

test("no control of a page that is out of date reaches a turn that it does not show", async () => {
  const { home, page, url, send, text, click, freeze, outcomes } = await start(ECHO);
  for (const prompt of ["wait first", "wait second"]) await send("s", prompt);
  await page.goto(`${url}#actors=`);
  await click("Transcript", "tab");
  await expect.poll(text(".turn .badge")).toBe("running\nqueued");
  await freeze();
  await home.run("cancel", "s");
  await expect.poll(outcomes).toEqual(["cancelled", undefined]);

  await page.getByLabel("Prompt", { exact: true }).fill("instead");
  await page.getByLabel("Mode", { exact: true }).selectOption("interrupt");
  for (const control of ["Cancel", "Pause", "Restart", "Send"]) {
    const answered = page.waitForResponse((response) => response.request().method() === "POST");
    await click(control);
    expect((await answered).status(), control).toBe(409);
  }
  expect(await outcomes()).toEqual(["cancelled", undefined]);
  expect((await home.json("status", "s")).state).toBe("running");
});

test("a schedule's buttons act once for a double click, and Cancel only on the run that is shown", async () => {
  const job = { every: "1y", prompt: "wait", cwd: "../work", overlap: "queue" };
  const { home, page, url, text, click, freeze } = await start(ECHO, { job });
  const runs = async () => (await home.json("schedule", "runs", "job")).map(({ state, outcome }) => outcome ?? state);
  await page.goto(`${url}#schedules=`);
  await page.getByRole("button", { name: "Run now" }).dblclick();
  await expect.poll(text(".card .buttons")).toContain("Cancel");
  expect(await runs()).toHaveLength(1);

  await freeze();
  await home.run("schedule", "run", "job", "--no-wait");
  await home.run("schedule", "cancel", "job");
  await expect.poll(runs).toEqual(["cancelled", "running"]);
  await Promise.all([page.waitForResponse(/\/cancel$/), click("Cancel")]);
  expect((await home.json("schedule", "status", "job")).explanation).toContain("its run began");
  expect(await runs()).toEqual(["cancelled", "running"]);
});

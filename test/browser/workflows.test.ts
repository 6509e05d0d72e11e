import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createHome, echoAgent } from "../cli/home.js";
import { useBrowser } from "./tab.js";

const openTab = useBrowser();

const SHIP = `import { steps } from "holdfast/workflow";
import { setup } from "xstate";

const region = (id, src, input) => ({
  initial: "working",
  states: { working: { invoke: { id, src, input, onDone: "passed" } }, passed: { type: "final" } },
});

export default setup({ actors: steps }).createMachine({
  id: "ship",
  output: "<b>shipped</b>",
  initial: "implementing",
  states: {
    implementing: { invoke: { id: "implement", src: "prompt", input: { session: "author", text: "go" }, onDone: "checking" } },
    checking: {
      type: "parallel",
      states: { tests: region("test", "command", { command: "cat passed" }), review: region("review", "prompt", { text: "look" }) },
      onDone: "asking",
    },
    asking: {
      invoke: { id: "ask", src: "question", input: { message: "Ship it?" }, onDone: "<i>done</i>", onError: "implementing" },
      after: { 86400000: "implementing" },
    },
    "<i>done</i>": { type: "final" },
  },
});
`;

test("a failed run is found from the first screen, drawn, retried and answered, and another is cancelled", async () => {
  const home = createHome(`${echoAgent()}[workflows.ship]\nfile = "ship.mjs"\n`);
  writeFileSync(join(home.stateDir, "ship.mjs"), SHIP);
  await home.serve();
  expect((await home.run("workflow", "run", "ship", "--id", "one")).code).toBe(1);
  const { page, url, lit, marked, text, click } = await openTab(home);
  await page.goto(url);
  await expect.poll(text("[aria-label=Workflows]")).toMatch(/one.*failed.*No such file/s);

  await page.locator("[aria-label=Workflows] a").click();
  await expect.poll(lit, { timeout: 90_000 }).toContain("ship.checking.tests.working");
  writeFileSync(join(home.cwd, "passed"), "");
  await click("Retry");
  await expect.poll(lit).toEqual(["ship", "ship.asking"]);
  await expect.poll(text(".open-step")).toMatch(/ask.*one\.question-\d.*Ship it\?/s);

  await page.getByRole("option").filter({ hasText: "implement done" }).click();
  await expect.poll(marked).toEqual(["ship.implementing|xstate.done.actor.implement|0"]);
  expect(await lit()).toContain("ship.checking.review.working");
  await click("Back to live");
  await page.locator(".open-step button.primary").click();
  await expect.poll(lit).toContain("ship.<i>done</i>");
  await click("Details", "tab");
  await expect.poll(text(".run-details")).toContain("<b>shipped</b>");
  await click("author", "link");
  await expect.poll(text("h1")).toBe("one.author");

  // The terminal's slash command starts a run where its session works.
  await home.http.post("/v1/sessions/s/open", { session: { cwd: home.cwd } });
  const { body } = await home.http.post("/v1/sessions/s/commands", { command: "workflow", text: "ship it" });
  const [id] = /ship-\w+/.exec(body.reply);
  await click("Workflows", "link");
  await expect.poll(text("[aria-label=Runs]")).toMatch(new RegExp(`${id}running.*asking.*onedone`, "s"));
  await page.locator(`[aria-label="${id}"] a`).click();
  await click("Cancel");
  await expect.poll(text(".subject .badge")).toBe("cancelled");
});

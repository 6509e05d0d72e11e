import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { scratch } from "../agent/harness.js";
import { createHome } from "../cli/home.js";
import { fakeAgent, steps } from "../fakes/faulty-agent.js";
import { useBrowser } from "./tab.js";

const openTab = useBrowser();

test("the page shows all of a long question as text, while it is open and afterwards", async () => {
  const home = createHome(stringify({ agents: { fake: fakeAgent(scratch()).options } }));
  await home.serve();
  const { page, url, send, text, click } = await openTab(home);
  const plan = Array.from({ length: 60 }, (_, step) => `<b>Step ${step}</b>`).join("\n");
  const ask = {
    title: "db: query",
    rawInput: { sql: "DELETE FROM\u202e orders", cwd: "/elsewhere" },
    content: [{ type: "content", content: { type: "text", text: plan } }],
  };
  const shown = `/elsewhere\n${plan}\n{\n  "sql": "DELETE FROM\\u202e orders"\n}`;
  await send("s", steps({ ask }));
  await page.goto(url);
  await expect.poll(text(".question pre")).toBe(shown);
  // A person has to get to the end with the wheel.
  await page.locator(".question strong").hover();
  await page.mouse.wheel(0, 5000);
  const isInView = (element) => element.getBoundingClientRect().bottom <= innerHeight;
  await expect.poll(() => page.locator(".question pre").last().evaluate(isInView)).toBe(true);
  await click("Deny");
  await click("Transcript", "tab");
  await expect.poll(text(".turn .badge")).toBe("completed");
  await page.reload();
  await click("Transcript", "tab");
  await click("Details");
  await page.getByText("Asked for permission: db: query").click();
  await expect.poll(text(".turn .parts pre")).toBe(shown);
});

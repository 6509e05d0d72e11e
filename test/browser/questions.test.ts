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
  await page.goto(`${url}#actors=`);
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
  await page.getByText("Asked for permission: db: query").click();
  await expect.poll(text(".turn .parts pre")).toBe(shown);
});

test("the page chooses an option, fills a form, remembers, takes back and gives a reason", async () => {
  const home = createHome(stringify({ agents: { fake: fakeAgent(scratch()).options } }));
  await home.serve();
  const { page, url, send, text, click } = await openTab(home);
  const properties = {
    to: { type: "string", title: "Target", enum: ["<b>Staging</b>", "Canary"] },
    zones: { type: "array", items: { type: "string", enum: ["east", "west"] } },
    count: { type: "integer", title: "Count", maximum: 3 },
    dry: { type: "boolean" },
  };
  await send(
    "s",
    steps(
      { ask: { title: "Deploy", names: ["Blue", "Green"], kinds: ["allow_once", "allow_once"] } },
      { elicit: { requestedSchema: { properties } } },
      { elicit: { mode: "url", url: "https://example.com/in", elicitationId: "e" } },
      { ask: { title: "make" } },
      { ask: { title: "remove" } },
    ),
  );
  await page.goto(`${url}#actors=`);
  await click("Green");
  for (const label of ["<b>Staging</b>", "west", "No"]) await page.getByLabel(label, { exact: true }).check();
  await page.getByRole("textbox", { name: "Count" }).fill("4");
  await click("Answer");
  await expect.poll(text(".refused")).toContain("count: expected at most 3");
  await page.getByRole("textbox", { name: "Count" }).fill("2");
  await click("Answer");
  await expect.poll(text(".question a")).toBe("https://example.com/in");
  await click("Done");
  await click("Allow for this session");
  await expect.poll(text(".question strong")).toBe("remove");
  await page.getByText("Allowed for this session: 1").click();
  await click("Take back");
  await page.getByLabel("Reason").fill("Keep it");
  await click("Deny");
  await expect.poll(async () => (await home.json("log", "s"))[0].outcome?.answer).toContain("My reason: Keep it");
  expect((await home.json("log", "s"))[0].answers).toMatchObject([
    { option: { id: "Green" } },
    { values: { to: "<b>Staging</b>", zones: ["west"], count: 2, dry: false } },
    { answer: "answered" },
    { remember: true },
    { reason: "Keep it" },
  ]);
  expect(await home.json("status", "s")).not.toHaveProperty("remembered");
});

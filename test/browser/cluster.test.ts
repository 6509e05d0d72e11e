import { expect, test } from "vitest";
import { startDaemons } from "../cluster/daemons.js";
import { usePostgres } from "../cluster/systems.js";
import { useBrowser } from "./tab.js";

const postgres = usePostgres();
const openTab = useBrowser();
const agents = { coder: { preset: "demo" } };

test("the menu chooses a node, the page follows a session that moves, and a node that dies leaves its timeline", async () => {
  const [a, b] = await startDaemons(await postgres.createDatabase(), ["a", "b"], { agents });
  const { page, url, lit, text, click } = await openTab(a);
  const send = (name: string, node: string, prompt: string) =>
    a.http.post(`/v1/sessions/${name}/turns`, { prompt, session: { cwd: a.cwd, node } });
  const menu = page.getByLabel("Node");
  await send("near", "a", "hello");
  await send("far", "b", "ask make");
  await page.goto(`${url}#actors=`);
  await expect.poll(text("h1")).toBe("near");
  await expect.poll(text("select[aria-label=Node] option")).toBe("a · leader\nb");

  await menu.selectOption("b");
  await expect.poll(text("h1")).toBe("far");
  expect(await text("[role=treeitem] .label")()).not.toContain("near");
  await expect.poll(lit).toContain("session.work.running.prompting");
  await click("Approve");
  await expect.poll(text(".sentence")).toBe("far is idle.");

  for (const node of ["a", "b"]) {
    expect(await a.run("move", "far", node)).toMatchObject({ code: 0 });
    await page.waitForURL(new RegExp(`node=${node}#`));
    await expect.poll(text(".sentence")).toBe("far is idle.");
    await expect.poll(() => menu.inputValue()).toBe(node);
  }

  await page.locator(".timeline").waitFor();
  await b.kill();
  await expect.poll(text(".banner")).toContain("b is down");
  await expect.poll(text(".sentence")).toMatch(/^far is parked: .* the node b, which is down\.$/);
  // By its second try, the page has dealt with an answer that had no steps.
  for (let tries = 0; tries < 2; tries++) await page.waitForResponse(/timeline\/events/);
  expect(await page.locator(".step").count()).toBeGreaterThan(0);

  await click("Back to the page's own node");
  await expect.poll(text("[role=treeitem]")).toMatch(/farparked/);
  await expect.poll(text("h1, .link-state")).toBe(" Live\nfar");
  await expect.poll(text("select[aria-label=Node] option")).toBe("a · leader\nb · down");
});

test("the first screen has the sessions of both nodes, and goes on when one is silent and when it is down", async () => {
  const [a, b] = await startDaemons(await postgres.createDatabase(), ["a", "b"], { agents, store: { lease: "15s" } });
  const { page, url, text, click } = await openTab(a);
  const send = (name: string, node: string, prompt: string) =>
    a.http.post(`/v1/sessions/${name}/turns`, { prompt, session: { cwd: a.cwd, node } });
  await send("near", "a", "hello");
  await send("far", "b", "ask make");
  await page.goto(url);
  const rows = text(".session :is(.label, .badge, .facts)");
  await expect.poll(rows).toMatch(/^far\nasks for permission\n.*coder · b\nnear\nidle\n.*coder · a$/);
  await click("Approve");
  await expect.poll(text(".session .badge")).toBe("idle\nidle");

  b.signal("SIGSTOP");
  await expect.poll(text("main .problem")).toBe("The node b does not answer, so its sessions are left out.");
  expect(await text(".session .label")()).toBe("near");
  await b.kill();
  await expect.poll(text(".session .sentence")).toMatch(/^far is parked: .* the node b, which is down\.$/);
  await expect.poll(text("main .problem")).toBe("");
  expect(await text(".session .label")()).toBe("far\nnear");
});

test("a page that is opened while the database is away shows why, and /health fails", async () => {
  const [a] = await startDaemons(await postgres.createDatabase(), ["a"], { agents });
  const { page, url, text, click, send } = await openTab(a);
  await send("review", "hello");
  await postgres.stop();
  await expect.poll(async () => (await a.http.get("/health")).status).toBe(503);

  await page.goto(`${url}#actors=`);
  await expect.poll(text(".banner")).toMatch(/^Dormant sessions are left out\. .*PostgreSQL/);
  await click(/^lease/, "treeitem");
  await expect.poll(text(".sentence")).toMatch(/^lease .*PostgreSQL/);
  await page.locator(".timeline").waitFor();
  const { steps } = (await a.http.get("/v1/trace")).body;
  expect(steps).toContainEqual(expect.objectContaining({ machine: "node", value: "lapsing" }));

  await postgres.start();
  await expect.poll(text(".banner")).toBe("");
  await expect.poll(text("[role=treeitem] .label")).toContain("review");
});

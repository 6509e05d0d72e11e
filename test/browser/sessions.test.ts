import { stringify } from "smol-toml";
import { expect, onTestFinished, test } from "vitest";
import { createHome } from "../cli/home.js";
import { fakeAgent, steps } from "../fakes/faulty-agent.js";
import { newRepository, read, write } from "../workspace/repository.js";
import { delegate, stageWorkingDay } from "./scene.js";
import { useBrowser } from "./tab.js";

const openTab = useBrowser();

async function start(viewport?) {
  const home = createHome();
  home.configure(
    stringify({ agents: { demo: { preset: "demo" }, fake: fakeAgent(home.root).options }, defaultAgent: "demo" }),
  );
  await home.serve();
  return openTab(home, viewport);
}

test("the first screen has those that need a person on top, with the reason, and takes their answers", async () => {
  const home = createHome();
  await stageWorkingDay(home, { timeouts: { quiet: "1s" } });
  const { page, url, text, click } = await openTab(home);
  await page.goto(url);
  const needy = '[aria-label="Needs you"]';
  await expect.poll(text(`${needy} .label`)).toBe("migration\nrelease\nflaky-tests\nchangelog");
  expect(await text(`${needy} .badge`)()).toBe("asks a question\nasks for permission\nquiet\nlast turn failed");
  await expect.poll(text(`${needy} .sentence`)).toMatch(/for the tool "npm test -- --repeat 50".*agent_exited/s);
  expect(await page.locator(`${needy} .session.attention`).count()).toBe(4);

  await click("Approve");
  await expect.poll(text('[aria-label="Sessions"] .label')).toBe("docs\nrelease\nretry-cap");
  await click("Actors", "link");
  await expect
    .poll(text("[role=treeitem][aria-level='3']"))
    .toMatch(/migrationasking\s+flaky-testsquiet\s+changelogfailed/);
  expect(await text(".tree .filters .count")()).toBe("3");
});

test("children stand under their parent, which stays in view among many and shows their questions", async () => {
  const home = createHome();
  await stageWorkingDay(home);
  await delegate(home, "api", "web", "lock");
  for (let count = 0; count < 50; count++) await home.http.put(`/v1/sessions/idle-${count}`, { cwd: home.cwd });
  const { page, url, text, click } = await openTab(home);
  await page.goto(url);
  const row = (name: string) => `.session[aria-label="${name}"]`;
  await expect.poll(text(`${row("upgrade.lock")} .facts`)).toBe("child of upgrade · coder");
  await expect
    .poll(text('[aria-label="Sessions"] .label'))
    .toMatch(/^flaky-tests\nupgrade\nupgrade.api\nupgrade.web\ndocs\n/);
  expect(await text(".child .label")()).toBe("upgrade.api\nupgrade.web");
  await expect.poll(text(`${row("upgrade")} :is(.badge, .sentence)`)).toMatch(/^waiting\n.*results of upgrade.api/);
  expect(await page.locator(`${row("upgrade")} .question`).count()).toBe(0);

  await page.locator(`${row("upgrade")} a`).click();
  await expect.poll(text(".asking .request")).toBe("upgrade.lock asks:Delete the lockfile");
  await click("Approve");
  await expect.poll(text(".reply blockquote")).toContain("allow_once");
});

test("Enter in a search opens the match even before the results have come", async () => {
  const { page, url, text, send } = await start();
  for (const name of ["east", "west"]) await send(name, "hello");
  for (const view of ["sessions", "actors"]) {
    await page.goto(`${url}#${view}=`);
    await page.getByLabel(`Search ${view}`).fill("east");
    await expect.poll(text(".label")).toMatch(/^(?!.*west).*east/s);
    let press: (value?: unknown) => void;
    const isPressed = new Promise((resolve) => (press = resolve));
    await page.route(/search=west/, (route) => isPressed.then(() => route.continue()));
    await page.getByLabel(`Search ${view}`).fill("west");
    await page.keyboard.press("Enter");
    press();
    await expect.poll(text("h1")).toBe("west");
  }
});

test("a list of sessions that can no longer be read says so", async () => {
  const { page, url, text } = await start();
  await page.goto(url);
  await page.getByText("There is no session yet").waitFor();
  await page.route(/overview/, (route) => route.fulfill({ status: 503, json: { error: { message: "No store." } } }));
  await expect.poll(text("main .problem")).toBe("No store.");
});

test("a session is started from the page, and is refused a name that is taken", async () => {
  const { home, page, url, text, click } = await start();
  async function create() {
    await click("Sessions", "link");
    await click("New session");
    await page.locator("input:focus").fill("review");
    await page.getByLabel("Directory").fill(home.cwd);
    await page.getByLabel("First prompt").fill("hello there");
    await click("Start");
  }
  await page.goto(url);
  await create();
  await expect.poll(text(".reply")).toContain("hello there");
  await create();
  await expect.poll(text(".refused")).toContain("There is a session named review already");
  expect(await home.json("log", "review")).toHaveLength(1);
  await click("Schedules", "link");
  await expect.poll(text(".refused")).toBe("");
});

test("Enter opens the match, long names are told apart, and a draft and a trace outlast a change of view", async () => {
  const { page, url, text, click, send } = await start();
  const long = (end: string) => `dependency-updates-for-the-billing-service-${end}`;
  for (const name of [long("east"), long("west")]) await send(name, "hello");
  await page.goto(url);
  await page.getByLabel("Search sessions").fill("west");
  await expect.poll(text(".session .label")).toBe(long("west"));
  await page.keyboard.press("Enter");
  await page.getByLabel("Prompt").fill("half a thought");

  await click("Statechart", "link");
  await page.getByLabel("Search actors").fill("east");
  const end = page
    .getByRole("treeitem")
    .getByText(/-east$/)
    .last();
  await end.waitFor();
  expect(
    await end.evaluate(
      (span) => span.getBoundingClientRect().right < span.closest(".row").getBoundingClientRect().right,
    ),
  ).toBe(true);
  await page.keyboard.press("Enter");
  await expect.poll(text("h1")).toBe(long("east"));

  const saving = page.waitForEvent("download");
  await click("Export trace");
  await click("Trace", "link");
  await page.setInputFiles("input[type=file]", await (await saving).path());
  await page.locator(".timeline").waitFor();
  await page.goto(`${url}#sessions=`);
  await page.locator(".session a").click();
  await expect.poll(() => page.getByLabel("Prompt").inputValue()).toBe("half a thought");
  await click("Trace", "link");
  await page.locator(".timeline").waitFor();

  await page.reload();
  await page.goto(`${url}#sessions=`);
  await page.locator(".session a", { hasText: "west" }).click();
  await expect.poll(() => page.getByLabel("Prompt").inputValue()).toBe("half a thought");
});

test("a trace marks the turn that crashed and its process, which can be jumped to and searched for", async () => {
  const { home, page, url, text, click } = await start();
  for (const prompt of ["hello", "crash", "hello"]) await home.run("send", "s", prompt);
  await page.goto(`${url}#actors=`);
  const saving = page.waitForEvent("download");
  await click("Export trace");
  await click("Trace", "link");
  await page.setInputFiles("input[type=file]", await (await saving).path());

  await click(/^Next failure/);
  await expect.poll(text(".step[aria-selected=true] .badge")).toBe("failed: agent_exited");
  await click(/^Next failure/);
  await expect.poll(text(".step[aria-selected=true]")).toMatch(/exited.*failed: crashed.*process/);
  await page.getByLabel("Search transitions").fill("completed");
  await expect.poll(text(".step .badge")).toBe("completed\ncompleted");
});

test("controls work beside many windows with running turns, and a suspended daemon is said not to answer", async () => {
  const { home, page, url, text, click, send } = await start();
  const names = ["a", "b", "c", "d"];
  // Each is told in the middle of its reply that the next one shares its directory.
  for (const name of names) {
    await send(name, "slow 100000");
    await expect.poll(async () => (await home.http.get(`/v1/sessions/${name}`)).body.wait?.on).toBe("thinking");
  }
  const windows = [page, ...(await Promise.all(names.slice(1).map(() => page.context().newPage())))];
  for (const [index, window] of windows.entries()) {
    await window.goto(`${url}#actors=root/sessions/${(await home.json("status", names[index])).id}`);
    await window.getByRole("tab", { name: "Transcript" }).click();
  }
  for (const window of windows) {
    const { length } = await window.locator(".reply").textContent();
    await expect.poll(async () => (await window.locator(".reply").textContent()).length).toBeGreaterThan(length);
  }
  const numbers = (await text(".reply")()).trim().split(" ").map(Number);
  expect(numbers).toEqual(numbers.map((_, index) => index + 1));
  await click("Cancel");
  await expect.poll(text(".turn .badge")).toBe("cancelled");

  const { pid } = await home.daemon();
  onTestFinished(() => void process.kill(pid, "SIGCONT"));
  process.kill(pid, "SIGSTOP");
  await expect.poll(text(".link-state")).toContain("No answer");
  process.kill(pid, "SIGCONT");
  await expect.poll(text(".link-state")).toContain("Live");
  await expect.poll(text(".problem")).toBe("");
});

test("on a phone, the buttons stay in view beside a long diff, and every control is large enough to touch", async () => {
  const { home, page, url } = await start({ width: 390, height: 844 });
  const content = [{ type: "diff", path: "big.txt", oldText: "", newText: "a line\n".repeat(500) }];
  await home.http.post("/v1/sessions/s/turns", {
    prompt: steps({ ask: { title: "Write big.txt", kind: "edit", content, kinds: ["allow_once", "reject_once"] } }),
    session: { cwd: home.cwd, agent: "fake" },
  });
  for (const view of ["sessions=", "sessions=s", "actors="]) {
    await page.goto(`${url}#${view}`);
    await page.getByText("The request goes on").waitFor();
    await page.locator(".question").evaluate((card) => card.scrollIntoView());
    for (const name of ["Approve", "Deny"]) {
      const { y, height } = await page.getByRole("button", { name, exact: true }).boundingBox();
      expect(y + height, view).toBeLessThanOrEqual(844);
    }
    const small = await page
      .locator("button:visible, nav a, select:visible, summary:visible, .button")
      .evaluateAll((all) =>
        all.filter((one) => Math.min(one.offsetWidth, one.offsetHeight) < 44).map((one) => one.outerHTML),
      );
    expect(small, view).toEqual([]);
  }
});

test("on a phone, a session opens at its latest turn, and a story is stepped through without the page moving", async () => {
  const { page, url, text, send } = await start({ width: 390, height: 844 });
  for (let count = 0; count < 10; count++) await send("s", "hello");
  await page.goto(`${url}#sessions=s`);
  await expect.poll(text(".turn .badge")).toBe(Array(10).fill("completed").join("\n"));
  expect((await page.locator(".turn").last().boundingBox()).y).toBeLessThan(844);

  await page.goto(`${url}#simulator=`);
  const { x, y } = await page.getByRole("button", { name: "Next" }).boundingBox();
  for (let step = 2; step <= 6; step++) {
    await page.mouse.click(x + 20, y + 20);
    await expect.poll(text(".subject .facts")).toContain(`step ${step} of`);
  }
  expect(await page.evaluate(() => scrollY)).toBe(0);
});

test("an address without its token gets a page that names the command", async () => {
  const { page, url, text } = await start();
  expect((await page.goto(new URL(url).origin)).status()).toBe(401);
  expect(await text("h1, code")()).toBe("This address needs its token\nholdfast inspect\nholdfast inspect --print");
});

test("a session's changes are reviewed and merged, and a conflict changes nothing and is offered to the agent", async () => {
  const { home, page, url, text, click } = await start();
  newRepository({}, home.cwd);
  for (const name of ["one", "two"]) {
    await home.run("send", name, "--worktree", "hello");
    write((await home.json("status", name)).cwd, { code: `<b>${name}</b>\n` });
  }
  await page.goto(url);
  await click("New session");
  expect(await page.getByLabel("Directory").inputValue()).toBe(home.cwd);
  async function merge(name: string) {
    await page.goto(`${url}#sessions=${name}`);
    await expect.poll(text("h1")).toBe(name);
    await click("Changes", "tab");
    await expect.poll(text(".diff :is(.removed, .added)")).toBe(`-old\n\n+<b>${name}</b>\n`);
    await click("Merge");
  }
  await merge("one");
  await expect.poll(text("[role=status]")).toContain("Merged into main.");
  await merge("two");
  await expect.poll(text("[role=status]")).toContain("conflict with main in code");
  expect(read(home.cwd, "code")).toBe("<b>one</b>\n");
  await click("Have the agent resolve it");
  await expect.poll(text("[role=status]")).toContain("The agent is resolving the conflicts with main in code.");
});

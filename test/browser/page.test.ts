import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { stringify } from "smol-toml";
import { expect, onTestFinished, test } from "vitest";
import { createHome, ECHO_AGENT } from "../cli/home.js";
import { FakeTelegram } from "../fakes/telegram.js";
import { useBrowser } from "./tab.js";

const openTab = useBrowser();

/** A real daemon, with the demo agent unless told otherwise, and a tab. */
async function start(options = {}, viewport?) {
  const home = createHome();
  const given = typeof options === "function" ? options(home) : options;
  home.configure(stringify({ agents: { coder: { preset: "demo" } }, ...given }));
  await home.serve();
  return openTab(home, viewport);
}

test("running, cancelling and idle light up under a double cancel, and the trace replays it", async () => {
  const { home, page, url, lit, marked, text, click } = await start({
    agents: { coder: { command: process.execPath, args: [ECHO_AGENT] } },
    // The test ends the agent itself, so that it has no deadline to race.
    timeouts: { cancelGrace: "10m" },
  });
  const talk = home.start("send", "review", "stubborn PLANTED");
  await expect.poll(() => talk.seen.stdout).toMatch(/pid \d+\n/);
  await page.goto(`${url}#actors=`);
  await expect.poll(lit).toContain("session.work.running.prompting");
  expect(await lit()).toContain("session.work.running");

  await click("Cancel");
  await expect.poll(lit).toContain("session.work.cancelling");
  expect(await marked()).toEqual(["session.work.running.prompting|cancel|0"]);
  await click("Cancel");
  await expect.poll(marked).toEqual(["session.work.cancelling|cancel|0"]);
  await expect
    .poll(text(".sentence"))
    .toMatch(/^review is cancelling: it has waited .+ for the agent to stop; in .+ its process is ended\.$/);
  process.kill(Number(/pid (\d+)/.exec(talk.seen.stdout)[1]), "SIGKILL");
  await expect.poll(lit).toContain("session.work.idle");
  await expect.poll(text(".sentence")).toBe((await home.json("status", "review")).explanation);

  const saving = page.waitForEvent("download");
  await click("Export trace");
  const file = await (await saving).path();
  expect(readFileSync(file, "utf8")).not.toContain("PLANTED");
  await home.run("shutdown");
  await expect.poll(text(".link-state")).toContain("No answer");

  await click("Trace", "link");
  await page.setInputFiles("input[type=file]", {
    name: "notes.json",
    mimeType: "application/json",
    buffer: Buffer.from("{}"),
  });
  await expect.poll(text("main .problem")).toContain("notes.json cannot be opened as a trace");
  await page.setInputFiles("input[type=file]", file);
  await page.getByRole("option").filter({ hasText: "stays in work.cancelling" }).click();
  await expect.poll(marked).toEqual(["session.work.cancelling|cancel|0"]);
  expect(await lit()).toContain("session.work.cancelling");
  await click(/^runLoop/, "tab");
  await expect.poll(lit).toContain("runLoop.cancelling.asked");
});

test("a poller is seen to back off, with its error and a countdown, and an outbox failure is listed", async () => {
  const telegram = await FakeTelegram.start();
  onTestFinished(() => telegram.close());
  const { chat } = telegram.openChat("direct");
  telegram.failSend(chat, { kind: "blocked" });
  const { page, url, lit, text, click } = await start(({ cwd }) => ({
    platforms: { phone: { ...telegram.options, allow: [101], cwd, backoff: { initial: "10m", max: "10m" } } },
    schedules: { nightly: { cron: "0 3 1 1 *", prompt: "hello", cwd, notify: { platform: "phone", chat } } },
  }));
  await page.goto(`${url}#actors=`);
  await click("Schedules", "link");
  await click("Run now");
  await expect.poll(text(".run")).toMatch(/completed.*notice failed.*hello/);
  await click("Platforms", "link");
  await expect.poll(text("table")).toContain("blocked by the user");

  telegram.setInbound("down");
  await click("Actors", "link");
  await click(/^Attention/);
  await click(/^poller/, "treeitem");
  await expect.poll(lit).toContain("child.backoff");
  async function seconds() {
    const [, minutes, rest = 0] = /backoff (\d+)m(?: (\d+)s)?/.exec(await text("[role=treeitem]")()) ?? [];
    return minutes * 60 + Number(rest);
  }
  await expect.poll(seconds).toBeGreaterThan(0);
  const first = await seconds();
  await expect.poll(seconds).toBeLessThan(first);
  expect(await text(".sentence")()).toMatch(/^poller restarts in \d+m( \d+s)?: .+/);
  expect(await page.content()).not.toContain(telegram.secrets[0]);
});

test("a prompt is sent, its permission questions are answered, and the agent's markup stays text", async () => {
  const { home, page, url, lit, text, click } = await start(({ cwd }) => ({ sessions: { ops: { cwd } } }));
  const markup = `<img src=x onerror="document.title='ran'"><b>bold</b>`;
  await page.goto(`${url}#actors=`);
  await click("Transcript", "tab");
  const type = async (prompt: string) => {
    await page.getByLabel("Prompt").fill(prompt);
    await page.keyboard.press("Enter");
  };
  await type(`ask ${markup}\u202e`);
  await expect.poll(text(".question pre")).toBe(`${markup}\\u202e`);
  await click(/^runLoop/, "tab");
  await expect.poll(lit).toContain("runLoop.running.permission");
  await click("Approve");
  await expect.poll(text(".reply")).toContain(`would now run ${markup}`);
  expect(await page.locator("main :is(img, b)").count()).toBe(0);
  expect(await page.title()).toBe("Holdfast");

  await type("ask again");
  await expect.poll(text(".question pre")).toBe("again");
  await click("Deny");
  await expect.poll(text(".reply")).toContain("Permission was refused");
  // A pause that came before the turn's end would hold it, and it would ask again.
  await expect.poll(text(".turn .badge")).toBe("completed\ncompleted");
  // A button whose turn changes under the pointer takes no click.
  await expect.poll(text(".sentence")).toContain("ops is idle");

  await click("Pause");
  await expect.poll(text(".sentence")).toContain("ops is paused");
  await type("later");
  await expect.poll(text(".turn footer")).toContain("queued");
  await Promise.all([page.waitForResponse(/\/restart$/), click("Restart")]);
  await click("Play");
  await expect
    .poll(async () => (await home.json("log", "ops")).map(({ outcome }) => outcome?.kind))
    .toEqual(Array(3).fill("completed"));
});

test("the tree, the chart and the timeline are worked from the keyboard", async () => {
  const { page, url, lit, text, send } = await start();
  for (const name of ["alpha", "beta"]) await send(name, "hello");
  await page.goto(`${url}#actors=`);
  const press = async (...keys: string[]) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  const tabTo = async (selector: string) => {
    for (let count = 0; !(await page.locator(`${selector}:focus`).count()); count++) {
      expect(count, selector).toBeLessThan(25);
      await press("Tab");
    }
  };
  await expect.poll(text("h1")).toBe("alpha");
  await press("/", "b", "e", "t");
  await expect.poll(text("[role=treeitem] .label")).toBe("root\nsessions\nbeta");
  await tabTo("[role=tree]");
  await press("End");
  await expect.poll(text("h1")).toBe("beta");
  await expect.poll(lit).toContain("session.work.idle");

  const scale = () =>
    page.locator(".camera").evaluate((camera) => Number(/scale\((.+)\)/.exec(camera.style.transform)[1]));
  const readable = await scale();
  await tabTo(".pane");
  await press("0");
  await expect.poll(scale).toBeLessThan(readable);
  await press("f", "+");
  await expect.poll(scale).toBeGreaterThan(readable);

  await page.locator(".timeline").waitFor();
  await tabTo(".timeline");
  await press("End");
  await expect.poll(lit).toContain("child.starting");
  await press("ArrowUp");
  await expect.poll(lit).toContain("runLoop.idle.quiet");
  await press("Escape");
  await expect.poll(text(".past")).toBe("");
});

test("the simulator steps through a chart by its labels and by its list, and says why an event is ignored", async () => {
  const { page, url, lit, text, click } = await start();
  await page.goto(`${url}#simulator=poller`);
  await page.locator(".pill.offered", { hasText: "start" }).click();
  await expect.poll(lit).toContain("poller.running.connecting");
  await click(/^start ignored/);
  await expect.poll(text(".caption")).toContain("ignored: it is running already");
  await click(/if it watches silence/);
  await expect.poll(lit).toContain("poller.running.connected.watched");
  await click("Undo");
  await expect.poll(lit).toContain("poller.running.connecting");

  const place = () => page.locator(".camera").evaluate((camera) => camera.style.transform);
  const before = await place();
  await page.locator(".pane").dragTo(page.locator(".pane"), { targetPosition: { x: 50, y: 50 } });
  await expect.poll(place).not.toBe(before);
});

test("the simulator puts a session's usual events first, and tells each story on the charts", async () => {
  const { page, url, lit, marked, text, click } = await start();
  await page.goto(`${url}#simulator=session`);
  await expect.poll(text(".step strong")).toMatch(/^Take the next prompt from the queue\nSend a prompt\n/);
  await click(/^Take the next prompt/);
  await expect
    .poll(text(".step strong"))
    .toMatch(/^The connection is alive\nSend a prompt\nCancel the running turn\nInterrupt/);

  await click("A double cancel", "link");
  for (let steps = 0; steps < 3; steps++) await click("Next");
  await expect.poll(text(".sentence")).toContain("The person cancels again");
  await expect.poll(marked).toEqual(["session.work.cancelling|cancel|0"]);
  const endings = [];
  for (const story of await page.locator(".story").all()) {
    await story.click();
    await expect.poll(text("h1")).toBe(await story.textContent());
    while (await page.getByRole("button", { name: "Next", exact: true }).count()) await click("Next");
    endings.push((await lit()).at(-1));
  }
  expect(endings).toEqual([
    ...["session.work.idle", "session.work.idle", "session.work.running.prompting"],
    ...["child.parked", "child.running.stable", "session.work.idle"],
  ]);
});

test("in every chart, each text is inside its box and no label covers a state or another label", async () => {
  const { page, url, click, lit } = await start();
  await page.goto(`${url}#simulator=`);
  await page.locator("a.machine").first().waitFor();
  for (const machine of await page.locator("a.machine").allTextContents()) {
    await click(machine, "link");
    await expect.poll(lit).toContain(machine);
    const faultsIn = (font: string) =>
      page.evaluate((font) => {
        document.querySelector(".chart").style.fontFamily = font;
        const all = (selector) => [...document.querySelectorAll(selector)];
        const box = (element) => element.getBoundingClientRect();
        const frame = (group) => box(group.querySelector("rect"));
        const meet = (a, b) =>
          a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
        const spilt = all(".chart text").filter(
          (text) =>
            box(text).left < frame(text.parentElement).left || box(text).right > frame(text.parentElement).right,
        );
        const solids = all(".pill.outer, .state.leaf");
        const covered = solids.filter((one) => solids.some((other) => other !== one && meet(frame(one), frame(other))));
        const hidden = all(".state text").filter((text) => all(".pill").some((pill) => meet(box(text), frame(pill))));
        return [...spilt, ...covered, ...hidden].map((element) => element.textContent);
      }, font);
    for (const font of ["", "Arial, 'Fitted DejaVu'", "'Fitted DejaVu'"])
      expect(await faultsIn(font), `${machine} ${font}`).toEqual([]);
  }
});

test("no view is wider than a phone", async () => {
  const { page, url, click, lit, send } = await start({}, { width: 360, height: 740 });
  await send("a-session-with-quite-a-long-name-that-has-to-wrap-somewhere", `ask ${"x".repeat(200)}`);
  await page.goto(`${url}#actors=`);
  await expect.poll(lit).toContain("session.work.running.prompting");
  await page.locator(".question").waitFor();
  for (const view of ["Sessions", "Actors", "Schedules", "Platforms", "Simulator", "Trace"]) {
    await click(view, "link");
    await page.locator("[aria-current=page]", { hasText: view }).waitFor();
    expect(await page.evaluate(() => document.documentElement.scrollWidth), view).toBe(360);
  }
});

test("holdfast inspect gives the browser a private file, so that the token is in no command line", async () => {
  const { home, page, url, text } = await start();
  const [opener, noted] = [join(home.root, "opener"), join(home.root, "arguments")];
  writeFileSync(opener, `#!/bin/sh\nprintf %s "$*" > '${noted}'\n`, { mode: 0o700 });
  writeFileSync(noted, "");
  home.env.BROWSER = opener;

  expect(await home.run("inspect")).toMatchObject({ code: 0, stdout: `${url}\n` });
  const file = join(home.stateDir, "inspector.html");
  await expect.poll(() => readFileSync(noted, "utf8")).toContain(file);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  await page.goto(pathToFileURL(file).href);
  await expect.poll(() => text(".empty")().catch(() => "")).toContain("There is no session yet");
});

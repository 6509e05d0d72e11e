// `npm run pictures` draws docs/inspector.png. With a folder as its argument, it also saves every view there:
// on a desktop and a phone, light and dark, empty and with 200 sessions. Further arguments choose among the views.
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Page } from "playwright-core";
import { createHome } from "../cli/home.js";
import { FakeSlack } from "../fakes/slack.js";
import { newRepository, write } from "../workspace/repository.js";
import { launch } from "./chromium.js";
import { delegate, stageWorkingDay } from "./scene.js";

/** A place in the page, and what is done there. */
type View = [place: string, prepare?: (page: Page) => Promise<unknown>];

const [folder, ...chosen] = process.argv.slice(2);
const SCREENS = { desktop: { width: 1280, height: 760 }, phone: { width: 390, height: 844 } };
const endings = [];
const newHome = () => createHome(undefined, { atEnd: (end) => endings.push(end) });
const browser = await launch();

const press = (name: string) => (page: Page) => page.getByText(name, { exact: true }).first().click();

const WORKFLOW = `import { steps } from "holdfast/workflow";
import { setup } from "xstate";

export default setup({ actors: steps }).createMachine({
  id: "ship",
  initial: "mending",
  states: {
    mending: { invoke: { id: "mend", src: "prompt", input: { text: "Mend it" }, onDone: "asking" } },
    asking: { invoke: { id: "ask", src: "question", input: { message: "Ship it?" }, onDone: "shipped", onError: "mending" } },
    shipped: { type: "final" },
  },
});`;

const NAMES = ["sessions", "actors", "workflows", "schedules", "platforms", "simulator", "trace"];
const ALWAYS: Record<string, View> = {
  ...Object.fromEntries(NAMES.map((name) => [name, [`${name}=`]])),
  new: ["sessions=", press("New session")],
};
const WITH_WORK: Record<string, View> = {
  transcript: ["sessions=retry-cap"],
  question: ["sessions=release"],
  changes: ["sessions=typo", press("Changes")],
  run: ["schedules=nightly", (page) => page.locator(".run summary").click()],
  workflow: ["workflows=ship-1", (page) => page.locator(".state.active").first().waitFor()],
  chart: ["simulator=session"],
  replay: ["actors=", replayTrace],
  tokenless: ["sessions=", (page) => page.goto(new URL(page.url()).origin)],
};

async function replayTrace(page: Page) {
  const [file] = await Promise.all([page.waitForEvent("download"), press("Export trace")(page)]);
  await press("Trace")(page);
  await page.setInputFiles("input[type=file]", await file.path());
}

async function open(home, [place, prepare]: View, viewport = SCREENS.desktop) {
  const { url } = (await home.http.post("/v1/inspector", {})).body;
  const page = await browser.newPage({ viewport });
  page.setDefaultTimeout(90_000);
  await page.goto(`${url}#${place}`);
  await prepare?.(page);
  // Until the requests have been answered, and the buttons take clicks.
  await page.waitForTimeout(2500);
  return page;
}

async function everyView(home, prefix: string, views: Record<string, View>) {
  for (const [name, view] of Object.entries(views)) {
    if (chosen.length > 0 && !chosen.includes(name)) continue;
    for (const [screen, viewport] of Object.entries(SCREENS)) {
      const page = await open(home, view, viewport);
      for (const colorScheme of ["light", "dark"] as const) {
        await page.emulateMedia({ colorScheme });
        await page.screenshot({ path: join(folder, `${prefix}-${name}-${screen}-${colorScheme}.png`) });
      }
      await page.close();
    }
  }
}

try {
  const busy = newHome();
  const slack = await FakeSlack.start();
  endings.push(() => slack.close());
  const { chat } = slack.openChat("direct");
  slack.failSend(chat, { kind: "rate_limit", ms: 900_000 });
  const { cwd } = busy;
  newRepository({}, cwd);
  write(busy.root, { "ship.mjs": WORKFLOW });
  const nightly = { cron: "0 3 * * *", prompt: "Publish it", cwd, resultHook: "echo No room >&2; exit 3" };
  await stageWorkingDay(busy, {
    platforms: { slack: { ...slack.options, allow: [slack.users.owner], cwd } },
    workflows: { ship: { file: join(busy.root, "ship.mjs") } },
    schedules: { nightly: { ...nightly, notify: { platform: "slack", chat } } },
  });
  await delegate(busy, "api", "web");
  await busy.run("wait", "retry-cap", "changelog", "docs");
  const first = await open(busy, ALWAYS.sessions, { width: 1100, height: 930 });
  await first.locator(".child", { hasText: "npm run build" }).waitFor();
  await first.screenshot({ path: fileURLToPath(new URL("../../docs/inspector.png", import.meta.url)) });
  await first.close();
  if (folder) {
    await busy.run("schedule", "run", "nightly");
    await busy.run("workflow", "run", "ship", "--id", "ship-1", "--no-wait");
    await busy.run("send", "typo", "--worktree", "Mend a typo");
    write((await busy.json("status", "typo")).cwd, { code: "new\n", "notes.md": "# Notes\n" });
    for (let count = 10; count < 200; count++)
      await busy.http.put(`/v1/sessions/dependency-updates-for-the-billing-service-${count}`, { cwd });
    await everyView(busy, "busy", { ...ALWAYS, ...WITH_WORK });
    const empty = newHome();
    await empty.serve();
    await everyView(empty, "empty", ALWAYS);
  }
} finally {
  await browser.close();
  for (const end of endings) await end();
}

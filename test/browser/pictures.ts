// `npm run pictures` draws docs/inspector.png. With a folder as its argument, it also saves every view there:
// on a desktop and a phone, light and dark, empty and with 200 sessions.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { createHome } from "../cli/home.js";
import { launch } from "./chromium.js";
import { stageWorkingDay } from "./scene.js";

const folder = process.argv[2];
const SCREENS = { desktop: { width: 1280, height: 760 }, phone: { width: 390, height: 844 } };
const endings = [];
const newHome = (toml?: string) => createHome(toml, { atEnd: (end) => endings.push(end) });
const browser = await launch();

async function picture(home, view: string, path: string, { screen = "desktop", colorScheme = "light" } = {}) {
  const { url } = (await home.http.post("/v1/inspector", {})).body;
  const page = await browser.newPage({ viewport: SCREENS[screen], colorScheme, hasTouch: screen === "phone" });
  await page.goto(`${url}#${view}`);
  // Until the requests have been answered, and the buttons take clicks.
  await page.waitForTimeout(2000);
  await page.screenshot({ path });
  await page.close();
}

async function everyView(home, prefix: string, more: Record<string, string> = {}) {
  const names = ["sessions", "actors", "workflows", "schedules", "platforms", "simulator", "trace"];
  const views = { ...Object.fromEntries(names.map((name) => [name, `${name}=`])), ...more };
  for (const [name, view] of Object.entries(views))
    await Promise.all(
      Object.keys(SCREENS).flatMap((screen) =>
        ["light", "dark"].map((colorScheme) =>
          picture(home, view, join(folder, `${prefix}-${name}-${screen}-${colorScheme}.png`), { screen, colorScheme }),
        ),
      ),
    );
}

try {
  const busy = newHome();
  await stageWorkingDay(busy, { schedules: { nightly: { cron: "0 3 * * *", prompt: "Mend it", cwd: busy.cwd } } });
  await busy.run("wait", "retry-cap", "changelog", "docs");
  await picture(busy, "sessions=", fileURLToPath(new URL("../../docs/inspector.png", import.meta.url)));
  if (folder) {
    mkdirSync(folder, { recursive: true });
    await busy.run("schedule", "run", "nightly");
    for (let count = 6; count < 200; count++)
      await busy.http.put(`/v1/sessions/dependency-updates-for-the-billing-service-${count}`, { cwd: busy.cwd });
    await everyView(busy, "busy", { transcript: "sessions=retry-cap", question: "sessions=release" });
    const empty = newHome();
    await empty.serve();
    await everyView(empty, "empty");
  }
} finally {
  await browser.close();
  for (const end of endings) await end();
}

import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, vi } from "vitest";
import { launch } from "./chromium.js";

/** One browser for the tests of a file. Returns the way to open a tab for a daemon's inspector. */
export function useBrowser() {
  let browser: Browser;
  vi.setConfig({ testTimeout: 240_000 });
  beforeAll(async () => {
    browser = await launch();
  });
  afterAll(() => browser.close());

  /** Any script error, policy violation or outside request fails the test. */
  return async function openTab(home, viewport = { width: 1440, height: 900 }) {
    const url = (await home.run("inspect", "--print")).stdout.trim();
    const context = await browser.newContext({ viewport });
    const page = await context.newPage();
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => /Content Security|Trusted/i.test(message.text()) && faults.push(message.text()));
    page.on(
      "request",
      (request) =>
        /^http/.test(request.url()) && !request.url().startsWith(new URL(url).origin) && faults.push(request.url()),
    );
    onTestFinished(async () => {
      await context.close();
      expect(faults).toEqual([]);
    });
    const attributes = (selector: string, name: string) =>
      page.locator(selector).evaluateAll((all, name) => all.flatMap((one) => one.getAttribute(name).split(" ")), name);
    return {
      ...{ home, page, url },
      lit: () => attributes(".state.active", "data-state"),
      marked: () => attributes(".pill.taken", "data-transitions"),
      text: (selector: string) => async () => (await page.locator(selector).allTextContents()).join("\n"),
      click: (name: string | RegExp, role: "button" | "tab" | "link" | "treeitem" = "button") =>
        page.getByRole(role, { name, exact: true }).first().click(),
      send: (name: string, prompt: string) =>
        home.http.post(`/v1/sessions/${name}/turns`, { prompt, session: { cwd: home.cwd } }),
    };
  };
}

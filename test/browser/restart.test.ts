import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { kill } from "../chat/daemon.js";
import { createHome } from "../cli/home.js";
import { fakeAgent, steps } from "../fakes/faulty-agent.js";
import { useBrowser } from "./tab.js";

const openTab = useBrowser();

test("an open page goes on with a running turn across a restart and a kill, with nothing lost or doubled", async () => {
  const home = createHome();
  const agent = fakeAgent(home.root, { hold: [{ wait: "script" }] });
  home.configure(stringify({ agents: { counting: agent.options } }));
  const daemon = await home.serve();
  const { page, url, text, click, send } = await openTab(home);
  await send("review", steps({ count: 20 }));
  await page.goto(`${url}#actors=`);
  await click("Transcript", "tab");
  const numbers = async () => (await text(".reply")()).trim().split(" ").map(Number);
  async function flows() {
    const { length } = await numbers();
    await expect.poll(async () => (await numbers()).length).toBeGreaterThan(length + 20);
  }
  await flows();
  await home.run("restart", "--daemon");
  await flows();
  await kill(daemon).then(home.serve);
  await flows();
  const shown = await numbers();
  expect(shown).toEqual(shown.map((_, index) => index));
});

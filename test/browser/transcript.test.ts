import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { createHome } from "../cli/home.js";
import { fakeAgent, steps } from "../fakes/faulty-agent.js";
import { PNG } from "../files/samples.js";
import { stageWorkingDay } from "./scene.js";
import { useBrowser } from "./tab.js";

const openTab = useBrowser();
const END = { result: { stopReason: "end_turn" } };

async function start(script = {}, options = {}) {
  const home = createHome();
  const agent = fakeAgent(home.root, script);
  home.configure(stringify({ agents: { fake: agent.options }, ...options }));
  await home.serve();
  const tab = await openTab(home);
  await home.http.put("/v1/sessions/s", { cwd: home.cwd });
  await tab.page.goto(`${tab.url}#sessions=s`);
  async function type(prompt: string, mode = "queue") {
    await tab.page.getByLabel("Prompt").fill(prompt);
    await tab.page.getByLabel("Mode").selectOption(mode);
    await tab.click("Send");
    await expect.poll(() => tab.page.getByLabel("Prompt").inputValue()).toBe("");
  }
  return { ...tab, agent, type };
}

test("a turn is shown with its Markdown, highlighted code, plan, diff, tool output and cost", async () => {
  const home = createHome();
  await stageWorkingDay(home);
  const { page, url, text } = await openTab(home);
  await page.goto(`${url}#sessions=retry-cap`);
  await expect.poll(text(".diff .added")).toBe("+  return Math.min(60_000, 250 * 2 ** tries);");
  await expect.poll(text(".reply h4")).toBe("The delay has a cap");
  expect(await text(".reply strong, .reply td:last-child")()).toBe("hours\n8 s\n60 s");
  expect(await text(".reply .hljs-keyword")()).toBe("export\nconst");
  expect(await text(".plan .completed")()).toContain("Add a cap");
  await page.getByText("npm test").click();
  await expect.poll(text(".tool[open] .code")).toContain("48 passed");
  await expect.poll(text(".turn .usage")).toContain("0.42 USD");
});

test("a picture is shown, and no markup, link or image of an agent's acts", async () => {
  const { page, text, send } = await start();
  const picture = { type: "image", mimeType: "image/png", data: PNG.toString("base64") };
  await send(
    "s",
    steps(
      {
        say: "<b>a</b> &amp; [run](javascript:alert(1)) ![spy](https://example.com/x.png) [docs](https://example.com)",
      },
      { update: { sessionUpdate: "agent_message_chunk", content: picture } },
      END,
    ),
  );
  await expect
    .poll(() => page.locator(".turn img").evaluateAll((all) => all.map((one) => one.naturalWidth)))
    .toEqual([8]);
  expect(await text(".reply")()).toBe("<b>a</b> & run spy docs");
  expect(await page.locator(".reply a").evaluateAll((all) => all.map((one) => one.href))).toEqual([
    "https://example.com/x.png",
    "https://example.com/",
  ]);
});

test("a reply that streams reads as it does when it is loaded whole, from its beginning however long", async () => {
  const { page, text, send } = await start();
  const section = (at: number) =>
    `## Part ${at}\n\n- one\n\n- two\n\n| a |\n|---|\n| b |\n\n\`\`\`js\nlet a;\n\nlet b;\n\`\`\`\n\n`;
  const reply = Array.from({ length: 1000 }, (_, at) => section(at)).join("");
  await send("s", steps(...reply.match(/.{1,3333}/gs).flatMap((say) => [{ say }, { wait: 60 }]), END));
  await expect.poll(text(".turn .badge")).toBe("completed");
  await expect.poll(() => page.locator(".reply pre").count()).toBe(1000);
  const streamed = await page.locator(".reply").innerHTML();
  expect(reply.length).toBeGreaterThan(50_000);
  expect(streamed).toMatch(/^<h4>Part 0<\/h4>/);
  await page.reload();
  await expect.poll(() => page.locator(".reply").innerHTML()).toBe(streamed);
});

test("a steer that has joined its turn is not queued, and cannot be withdrawn from a page that is out of date", async () => {
  const { home, text, type } = await start({
    initialize: [{ result: { protocolVersion: 1, _meta: { steering: { supported: true } } } }],
    "_session/steering": [{ result: { outcome: "injected" } }],
  });
  await type(steps({ wait: "cancel" }));
  await expect.poll(text(".turn .badge")).toBe("running");
  await type("also this", "steer");
  await expect.poll(text(".turn .badge")).toBe("running\njoined the running turn");
  expect(await text(".turn footer")()).not.toContain("Withdraw");
  const { joined } = await home.json("status", "s");
  expect((await home.http.post(`/v1/sessions/s/turns/${joined[0]}/cancel`, { queued: true })).status).toBe(409);
  expect((await home.json("status", "s")).state).toBe("running");
});

test("the running turn stays in view above a long queue, which is shown as it will run", async () => {
  const { page, text, click, send, type } = await start(
    { "session/prompt deaf": [{ wait: "ever" }] },
    { timeouts: { cancelGrace: "10m" } },
  );
  await send("s", "deaf");
  for (let count = 1; count <= 25; count++) await send("s", `queued ${count}`);
  await expect.poll(text(".prompt")).toBe("deaf\nqueued 1\nqueued 2");
  await type("urgent", "interrupt");
  expect(await page.getByLabel("Mode").inputValue()).toBe("queue");
  await expect.poll(text(".prompt")).toBe("deaf\nurgent\nqueued 1");
  await click("24 more queued");
  await expect.poll(() => page.locator(".prompt").count()).toBe(27);
});

test("a forced cancel and a restart each say what they were", async () => {
  const { text, click, send } = await start({}, { timeouts: { cancelGrace: "200ms" } });
  await send("s", steps({ say: "Deaf." }, { wait: "ever" }));
  await send("s", steps({ say: "Polite." }, { wait: "cancel" }));
  await expect.poll(text(".reply")).toBe("Deaf.");
  await click("Cancel");
  await expect.poll(text(".reply")).toContain("Polite.");
  await expect.poll(text(".turn .badge")).toBe("cancelled\nrunning");
  await click("Restart");
  await expect.poll(text(".ending")).toMatch(/^cancelled \(.*its process was ended\)\ncancelled by restart$/);
});

test("a turn that is paused, kept across a restart of the daemon and played shows its new reply", async () => {
  const { home, agent, text, click, send } = await start({ "session/prompt": [{ say: "Half" }, { wait: "cancel" }] });
  await send("s", "work");
  await expect.poll(text(".reply")).toBe("Half");
  await click("Pause");
  await expect.poll(text(".turn .badge")).toBe("queued");
  agent.rescript({ "session/prompt": [{ say: "All of it" }, END] });
  await home.run("restart", "--daemon");
  await click("Play");
  await expect.poll(text(".turn .badge")).toBe("completed");
  await expect.poll(text(".reply")).toBe("All of it");
  await click("Show what it did before it was held");
  expect(await text(".reply")()).toBe("Half\nAll of it");
});

import { stringify } from "smol-toml";
import { expect, onTestFinished, test } from "vitest";
import { createHome } from "../cli/home.js";
import { FakeBand } from "../fakes/band.js";
import { FakeDiscord } from "../fakes/discord.js";
import { FakeSlack } from "../fakes/slack.js";
import { FakeTelegram } from "../fakes/telegram.js";
import { useBrowser } from "./tab.js";

const openTab = useBrowser();
const FAKES = { Telegram: FakeTelegram, Slack: FakeSlack, Discord: FakeDiscord, Band: FakeBand };

async function start(options: (home) => object) {
  const home = createHome();
  home.configure(stringify({ agents: { coder: { preset: "demo" } }, ...options(home) }));
  await home.serve();
  return openTab(home);
}

test.each([
  ["Telegram", { kind: "rate_limit", ms: 600_000 }],
  ["Slack", { kind: "rate_limit", ms: 600_000 }],
  ["Discord", { kind: "unavailable" }],
  ["Band", { kind: "unavailable" }],
])("%s, which takes messages in and none out, shows the cause, the next try and what waits", async (name, fault) => {
  const fake = await FAKES[name].start();
  onTestFinished(() => fake.close());
  const { chat } = fake.openChat("direct");
  for (let tries = 0; tries < 20; tries++) fake.failSend(chat, fault);
  const { home, page, url, text } = await start(({ cwd }) => ({
    platforms: { phone: { ...fake.options, allow: [fake.users.owner], cwd } },
    schedules: { nightly: { cron: "0 3 1 1 *", prompt: "hello", cwd, notify: { platform: "phone", chat } } },
  }));
  const health = async () => (await home.http.get("/health")).body.status;
  await expect.poll(async () => (await home.json("platforms"))[0].state).toBe("connected");
  expect(await health()).toBe("ok");
  await home.run("schedule", "run", "nightly");

  await page.goto(url);
  await expect
    .poll(text('[aria-label="Platforms in trouble"]'))
    .toMatch(/cannot send.*but sending fails, and the next try is in \d.*: ./);
  await page.locator('[aria-label="Platforms in trouble"] a').click();
  await expect
    .poll(text('[aria-label="Waiting messages"] td'))
    .toMatch(new RegExp(`^${chat}\n\\d+[sm]\nschedule nightly\n.+next try`));
  expect(await health()).toBe("degraded");
  expect((await home.run("platforms")).stdout).toContain(`waiting for chat ${chat}, from schedule nightly: `);
});

test("a request for the platforms that fails says so, until one succeeds", async () => {
  const { page, url, text } = await start(() => ({}));
  await page.route("**/v1/platforms", (route) =>
    route.fulfill({ status: 503, json: { error: { message: "No leader." } } }),
  );
  await page.goto(`${url}#platforms=`);
  await expect.poll(text("main .problem")).toBe("No leader.");
  await page.unrouteAll();
  await expect.poll(text("main")).toBe("No chat platform is set up. holdfast init adds one.");
});

test("a run shows its failed hook and what it was refused, and a failure is reached behind 20 later runs", async () => {
  const job = { cron: "0 3 1 1 *", timezone: "Asia/Tokyo", cwd: "../work" };
  const { home, page, url, text, click } = await start(() => ({
    schedules: {
      hooked: { ...job, prompt: "ask rm -rf build", resultHook: "echo No room >&2; exit 3" },
      many: { ...job, prompt: "hello", promptHook: "test -e failed && echo hello || { touch failed; echo fail; }" },
    },
  }));
  await home.run("schedule", "run", "hooked");
  for (let count = 0; count < 22; count++) {
    const { id } = (await home.http.post("/v1/schedules/many/runs", {})).body;
    await home.http.get(`/v1/schedules/many/runs/${id}?wait=60000`);
  }
  await page.goto(`${url}#schedules=hooked`);
  await expect.poll(text(".run .badge")).toBe("completed\nhook failed\n1 refused");
  await page.locator(".run summary").click();
  await expect.poll(text(".run dd")).toMatch(/rm -rf build.*No room/s);
  expect(await text(".run time")()).toMatch(/ (UTC|GMT|[A-Z]+T)\S*$/);
  expect(await text(".sentence")()).toContain("That time is in Asia/Tokyo.");

  await click("Runs", "link");
  const outcomes = async () => (await text(".run .badge")()).split("\n");
  await expect.poll(outcomes).toEqual(Array(20).fill("completed"));
  await click("Earlier runs");
  await expect.poll(outcomes).toEqual(["completed", "failed"]);
  await click("Only failures");
  await expect.poll(outcomes).toEqual(["failed"]);
  expect(await home.json("schedule", "runs", "many", "--failed")).toMatchObject([{ outcome: "failed" }]);
});

test("a schedule that is paused during its run says so and offers Play, which a double click does not press", async () => {
  const { home, page, url, text, click } = await start(({ cwd }) => ({
    schedules: { job: { every: "1y", prompt: "hang", cwd } },
  }));
  await home.run("schedule", "run", "job", "--no-wait");
  await page.goto(`${url}#schedules=`);
  await page.getByRole("button", { name: "Pause" }).dblclick({ delay: 150 });
  await expect.poll(text(".card .title .badge")).toBe("running\npaused");
  expect((await home.run("schedule", "status", "job")).stdout).toContain("It is paused");
  await click("Play");
  await expect.poll(text(".card .title .badge")).toBe("running");
});

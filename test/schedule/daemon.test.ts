import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { createHome } from "../cli/home.js";
import { fakeAgent, steps } from "../fakes/faulty-agent.js";

test("a daemon that is killed in the middle of a run never revives its worker, and accounts for every time", async () => {
  const home = createHome();
  const fake = fakeAgent(home.root);
  const job = { every: "1s", cwd: home.cwd, prompt: steps({ say: "Looking." }, { wait: "ever" }) };
  const configure = (prompt = job.prompt) =>
    home.configure(
      stringify({ agents: { fake: fake.options }, timeouts: { handover: 0 }, schedules: { job: { ...job, prompt } } }),
    );
  const runs = async () => (await home.http.get("/v1/schedules/job/runs")).body;
  configure();
  const first = await home.serve();
  await expect.poll(() => fake.journal("session/prompt")).toHaveLength(1);
  first.child.kill("SIGKILL");
  await first.done;

  configure("quick");
  await home.serve();
  await expect.poll(async () => (await runs()).map(({ outcome }) => outcome)).toContain("completed");
  const history = await runs();
  expect(history.map(({ dueAt }) => dueAt - history[0].dueAt)).toEqual(history.map((_, index) => index * 1000));
  // A daemon that starts slowly has missed its first times.
  const killed = history.find(({ outcome }) => outcome !== "skipped");
  expect(killed).toMatchObject({ outcome: "interrupted" });
  expect(await home.run("send", killed.session, "go on")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("was a scheduled run"),
  });
  const prompts = fake.journal("session/prompt").map(({ params }) => params.prompt[0].text);
  expect([prompts.filter((text) => text !== "quick"), fake.journal("session/load")]).toEqual([[job.prompt], []]);
});

test("the command line adds, shows, runs and removes a schedule", async () => {
  const home = createHome('defaultAgent = "demo"');
  await home.serve();
  const schedule = (...args) => home.run("schedule", ...args);
  const hooks = ["--prompt-hook", "grep -o 'review it'", "--result-hook", "exit 3", "--hook-timeout", "1m"];
  // Half a day away, so that it never falls due during the test.
  const hour = String((new Date().getUTCHours() + 9 + 12) % 24).padStart(2, "0");
  const when = ["--cron", `0 ${hour} * * *`, "--timezone", "Asia/Tokyo"];
  const added = await schedule("add", "nightly", ...when, ...hooks, "please", "review", "it");
  expect(added.stdout).toMatch(new RegExp(`^nightly is waiting: it is next due (today|tomorrow) at ${hour}:00 \\(in `));
  expect(await schedule("add", "bad", "--cron", "0 25 * * *", "x")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('cron: "0 25 * * *"'),
  });
  expect(await schedule("run", "nightly", "--id", "one")).toMatchObject({
    code: 0,
    stdout: "You said: review it\n",
    stderr: expect.stringMatching(/hook +The result hook exited with 3/),
  });
  const [list, runs] = await Promise.all([schedule("list"), schedule("runs", "nightly")]);
  expect(list.stdout).toMatch(/nightly +waiting +at \d\d:00 \(Asia\/Tokyo\) .* completed +new worker \(read-only\)/);
  expect(runs.stdout).toMatch(/one .* completed .* You said: review it/);
  expect(await home.json("schedule", "remove", "nightly")).toEqual({ name: "nightly", removed: true });
  expect((await home.http.get("/v1/schedules")).body).toEqual([]);
});

import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { kill } from "../chat/daemon.js";
import { fakeAgent, isAlive, steps } from "../fakes/faulty-agent.js";
import { CLI, createHome } from "./home.js";

const saying = (text: string) => expect.stringContaining(text);
const CHECKOUT = fileURLToPath(new URL("../..", import.meta.url));

function homeWithAgent() {
  const home = createHome();
  const agent = fakeAgent(home.root);
  const { command, args } = agent.options;
  const toml = `[agents.fake]\ncommand = ${JSON.stringify(command)}\nargs = ${JSON.stringify(args)}\n[timeouts]\nhandover = "1m"\ndrain = 0\n`;
  home.configure(toml);
  return { home, agent, toml };
}

/** A copy of the build that calls itself 99.0.0. Gives its command line. */
function installNewer(root: string) {
  const folder = join(root, "newer");
  cpSync(join(CHECKOUT, "dist"), join(folder, "dist"), {
    recursive: true,
    filter: (path) => !/\.(ts|map)$/.test(path),
  });
  symlinkSync(join(CHECKOUT, "node_modules"), join(folder, "node_modules"));
  const manifest = JSON.parse(readFileSync(join(CHECKOUT, "package.json"), "utf8"));
  writeFileSync(join(folder, "package.json"), JSON.stringify({ ...manifest, version: "99.0.0" }));
  return CLI.replace(CHECKOUT, `${folder}/`);
}

test("send gives up on a daemon that stays away, and says how to find its turn", async () => {
  const { home, agent } = homeWithAgent();
  const daemon = await home.serve();
  const waiting = home.start("send", "s", steps({ say: "begun" }, { wait: "ever" }), "--id", "first");
  await waiting.shows("begun");
  daemon.child.kill("SIGKILL");
  for (const pid of agent.alive()) process.kill(pid, "SIGKILL");
  expect(await waiting.done).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Waiting up to 10s.*holdfast log s --turn first/s),
  });
});

test("a newer command line says that it differs, and restarts the daemon as its version", async () => {
  const { home, toml } = homeWithAgent();
  const newer = (words: string) => home.shell(`'${process.execPath}' '${installed}' ${words} </dev/null`).done;
  const installed = installNewer(home.root);
  await home.run("send", "s", "hi");
  const first = await home.daemon();
  expect(await newer("list")).toMatchObject({
    code: 0,
    stderr: saying("`holdfast restart --daemon` starts this one, 99.0.0"),
  });

  home.configure(`${toml}turn = "never"`);
  expect(await newer("restart --daemon")).toMatchObject({ code: 2, stderr: saying("timeouts.turn") });
  home.configure(toml);
  const broken = await home.http.post("/v1/daemon/restart", {
    command: [process.execPath, join(home.root, "gone.js")],
  });
  expect(broken.body.error).toMatchObject({ code: "restart_failed", message: saying("Nothing was restarted") });
  expect(await home.daemon()).toEqual(first);

  expect(await newer("restart --daemon")).toMatchObject({ code: 0, stdout: saying("Holdfast 99.0.0"), stderr: "" });
  expect(await newer("send s again")).toMatchObject({ code: 0, stdout: "again\n", stderr: "" });
  await expect.poll(() => isAlive(first.pid)).toBe(false);
});

test("a daemon in the foreground keeps its process, log, signals and exit code across restarts", async () => {
  const { home } = homeWithAgent();
  const daemon = await home.serve();
  await home.run("send", "s", "hi");
  await home.run("pause", "s");
  const waiting = home.start("send", "s", "queued");
  await waiting.shows("holdfast play s");
  const second = await home.json("restart", "--daemon");
  const third = await home.json("restart", "--daemon");
  await home.run("play", "s");
  expect(await waiting.done).toMatchObject({ code: 0, stdout: "queued\n" });
  expect([daemon.child.pid, second.pid, third.pid].map(isAlive)).toEqual([true, false, true]);

  daemon.child.kill("SIGHUP");
  await daemon.shows("Reloaded");
  daemon.child.kill("SIGTERM");
  expect((await daemon.done).code).toBe(0);
  expect(isAlive(third.pid)).toBe(false);
});

test.each(["serve", "successor"])("killing the process of the %s ends both", async (which) => {
  const { home } = homeWithAgent();
  const daemon = await home.serve();
  const { pid } = await home.json("restart", "--daemon");
  process.kill(which === "serve" ? daemon.child.pid : pid, "SIGKILL");
  expect((await daemon.done).code).toBe(which === "serve" ? null : 1);
  expect(await home.daemon()).toBeUndefined();
});

test("a waiting send prints a running turn's text exactly, across a restart, a hand-over signal and a kill", async () => {
  const { home, agent } = homeWithAgent();
  agent.rescript({ hold: [{ wait: "script" }] });
  let daemon = await home.serve();
  const waiting = home.start("send", "s", steps({ count: 2 }));
  async function flows() {
    const { length } = waiting.seen.stdout;
    await expect.poll(() => waiting.seen.stdout.length).toBeGreaterThan(length + 100);
  }
  await flows();
  await home.run("restart", "--daemon");
  for (const signal of ["SIGUSR2", "SIGKILL"] as const) {
    await flows();
    daemon.child.kill(signal);
    await daemon.done;
    daemon = await home.serve();
  }
  await flows();
  agent.rescript({});
  const { code, stdout } = await waiting.done;
  const numbers = stdout.trim().split(" ").map(Number);
  expect([code, numbers]).toEqual([0, numbers.map((_, index) => index)]);
  expect((await home.json("log", "s"))[0].outcome.text).toBe(stdout.slice(0, -1));
  expect(agent.journal("session/prompt")).toHaveLength(1);
});

test("a prompt that a kill cuts off while it is written runs once, in the same agent", async () => {
  const { home, agent } = homeWithAgent();
  const daemon = await home.serve();
  await home.run("send", "s", "hi");
  const [pid] = agent.alive();
  process.kill(pid, "SIGSTOP");
  // Far more than the agent's input holds.
  const prompt = steps({ say: "whole" }).replace("]", `${" ".repeat(1_000_000)}]`);
  await home.http.post("/v1/sessions/s/turns", { id: "long", prompt });
  await expect.poll(async () => (await home.http.get("/v1/sessions/s")).body.wait?.on).toBe("thinking");
  await kill(daemon);
  process.kill(pid, "SIGCONT");
  await home.serve();
  expect(await home.run("send", "s", "again", "--id", "long")).toMatchObject({ code: 0, stdout: "whole\n" });
  expect(agent.journal("session/prompt").map((entry) => entry.pid)).toEqual([pid, pid]);
});

test("the inspector keeps its address across a restart and a kill, and not across a shutdown", async () => {
  const { home } = homeWithAgent();
  const daemon = await home.serve();
  const url = new URL((await home.json("inspect")).url);
  const headers = { authorization: `Bearer ${url.searchParams.get("token")}`, connection: "close" };
  const answers = () =>
    fetch(`${url.origin}/v1/sessions`, { headers }).then(
      ({ ok }) => ok,
      () => false,
    );
  await home.run("restart", "--daemon");
  expect(await answers()).toBe(true);
  await kill(daemon).then(home.serve);
  expect(await answers()).toBe(true);
  await home.run("shutdown").then(home.serve);
  expect(await answers()).toBe(false);
});

test("shutdown names the turns that it cuts off, and with --when-idle cuts off none", async () => {
  const { home, agent } = homeWithAgent();
  const long = home.start("send", "s", steps({ say: "begun" }, { wait: "ever" }), "--id", "long");
  await long.shows("begun");
  expect(await home.run("shutdown")).toMatchObject({
    stderr: "Cut off: the turn long of s.\nThe daemon has stopped.\n",
  });

  agent.rescript({ hold: [{ wait: "script" }] });
  const patient = home.start("send", "s", steps({ say: "begun" }, { wait: "script" }));
  await patient.shows("begun");
  const stopping = home.start("shutdown", "--when-idle");
  await stopping.shows("Waiting for the turns of s.");
  agent.rescript({});
  expect(await patient.done).toMatchObject({ code: 0 });
  expect(await stopping.done).toMatchObject({ code: 0, stderr: expect.not.stringContaining("Cut off") });
  expect(agent.alive()).toEqual([]);
});

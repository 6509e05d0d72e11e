import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { scratch } from "../agent/harness.js";
import { homeWithPhone } from "./daemon.js";
import { prepare } from "./harness.js";

/** A system that is not started yet, in a host whose own directory is `where`. */
async function hostIn(where: string) {
  const home = scratch();
  const stateDir = join(home, "state");
  const own = where.replace("STATE", stateDir).replace("HOME", home);
  mkdirSync(own, { recursive: true });
  const cwd = vi.spyOn(process, "cwd").mockReturnValue(own);
  vi.stubEnv("HOME", home);
  onTestFinished(() => void [cwd.mockRestore(), vi.unstubAllEnvs()]);
  return { ...(await prepare()), own, stateDir, fallback: join(home, "holdfast-work") };
}

test.each(["/", "STATE", "STATE/run"])("a platform without cwd does not work in %s", async (where) => {
  const { trial, tell, stateDir, fallback } = await hostIn(where);
  await trial.start({}, { stateDir });
  await tell("hello", "echo hello");
  expect(trial.prompts).toMatchObject([{ cwd: fallback }]);
});

test("a host's own session without cwd keeps out of the state directory, unless it names it", async () => {
  const { trial, stateDir, fallback } = await hostIn("STATE");
  await trial.start({}, { stateDir });
  await trial.system.session("a");
  await trial.system.session("c", { cwd: stateDir });
  expect((await trial.system.list()).map(({ cwd }) => cwd)).toEqual([fallback, stateDir]);
});

test("a platform without cwd works in any other directory of the host's", async () => {
  const { trial, tell, stateDir, own, fallback } = await hostIn("HOME/app");
  await trial.start({}, { stateDir });
  await tell("hello", "echo hello");
  expect([trial.prompts[0].cwd, existsSync(fallback)]).toEqual([own, false]);
});

test.each(["/", "STATE"])("a chat's session leaves %s with its history and its queue, and says so", async (where) => {
  const { trial, tell, texts, stateDir, own, fallback } = await hostIn(where);
  await trial.start({ cwd: own }, { stateDir });
  await tell("first", "echo first");
  await tell("/pause", "Paused");
  await tell("second", "Queued");
  await trial.stop();

  await trial.start({}, { stateDir });
  await tell("/play", "echo second");
  await trial.stop();
  await trial.start();
  await tell("third", "echo third");
  expect(trial.prompts.map(({ cwd }) => cwd)).toEqual([own, fallback, fallback]);
  expect(JSON.stringify(trial.prompts[2].history)).toMatch(/echo first.*echo second/);
  expect(await trial.system.list()).toHaveLength(1);
  expect(texts().filter((text) => text.includes(`now works in \`${fallback}\`, and keeps its history`))).toHaveLength(
    1,
  );
});

test("a platform without cwd keeps out of the state directory of a daemon that send started", async () => {
  const { home, fake, say, sees } = await homeWithPhone(undefined, { cwd: undefined, agent: "demo" });
  await home.run("send", "demo", "hello");
  const chat = fake.openChat("direct");
  say(chat, "from the phone");
  await sees(chat, "from the phone");
  expect(await home.json("list")).toContainEqual(
    expect.objectContaining({ origin: "chat", cwd: join(home.root, "holdfast-work") }),
  );
});

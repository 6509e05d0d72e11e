import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { createHome, echoAgent } from "./home.js";

const saying = (text: string) => expect.stringContaining(text);

function isRunning(pid: string) {
  try {
    return !/^\d+ \(.*\) Z/.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

test("run needs no configuration, takes piped input, and leaves nothing behind", async () => {
  const home = createHome();
  home.env.TMPDIR = home.cwd;
  expect(await home.shell("echo piped | holdfast run --agent demo hello").done).toMatchObject({
    code: 0,
    stdout: saying("You said: hello\n\npiped"),
  });
  expect([readdirSync(home.stateDir), readdirSync(home.cwd)]).toEqual([[], []]);
});

test("with nobody there, run refuses a question at once, and its exit code says so", async () => {
  const { code, stdout, stderr } = await createHome().run("run", "--agent", "demo", "--json", "ask make");
  expect([code, stderr]).toEqual([3, saying("Refused: nobody is there to ask.")]);
  expect(JSON.parse(stdout.trim().split("\n").at(-1)).outcome).toMatchObject({ kind: "completed", refused: ["make"] });
});

test.runIf(process.platform === "linux").each([
  ["SIGINT", 130],
  ["SIGTERM", 143],
] as const)("after %s, run ends even an agent that ignores a cancel, and exits %i", async (signal, code) => {
  const running = createHome(`${echoAgent()}[timeouts]\ncancelGrace = "100ms"`).start("run", "stubborn");
  await running.shows("pid");
  const [pid] = running.seen.stdout.match(/\d+/);
  expect(isRunning(pid)).toBe(true);
  running.child.kill(signal);
  expect([(await running.done).code, isRunning(pid)]).toEqual([code, false]);
});

test("run gives up at its timeout", async () => {
  expect(await createHome(echoAgent()).run("run", "wait", "--timeout", "500ms")).toMatchObject({
    code: 124,
    stderr: saying("The time is up"),
  });
});

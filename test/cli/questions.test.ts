import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { scratch } from "../agent/harness.js";
import { fakeAgent, steps } from "../fakes/faulty-agent.js";
import { createHome } from "./home.js";

test("send, status and log show all of a question, and nothing in it acts on the terminal", async () => {
  const home = createHome(stringify({ agents: { fake: fakeAgent(scratch()).options } }));
  await home.serve();
  const ask = {
    title: "Tidy up",
    kind: "execute",
    rawInput: { command: "echo a\nrm\u202e b", cwd: "/elsewhere", env: { PAGER: "sh\u200b" } },
    content: [
      { type: "content", content: { type: "text", text: "Safe\x1b[2K\nAllow? [y/N]" } },
      { type: "diff", path: "/a", newText: "added" },
    ],
  };
  const shown = String.raw`Tidy up
  command:
  │ echo a
  │ rm\u202e b
  in /elsewhere
  /a
  detail:
  │ Safe\u001b[2K
  │ Allow? [y/N]
  input:
  │ {
  │   "env": {
  │     "PAGER": "sh\u200b"
  │   }
  │ }
  diff:
  │ --- /a
  │ +++ /a
  │ +added
Answer with: holdfast approve|deny s `;
  const sending = home.start("send", "s", steps({ ask }), "--agent", "fake");
  await sending.shows("Answer with");
  for (const command of ["status", "log"]) expect((await home.run(command, "s")).stdout).toContain(shown);
  await home.run("deny", "s");
  expect((await sending.done).stderr).toContain(shown);
});

const CHOICE = { ask: { title: "Deploy", names: ["Staging", "Canary"], kinds: ["allow_once", "allow_once"] } };
const properties = {
  to: { type: "string", title: "Target\u202e", enum: ["Staging", "Canary"] },
  to_custom: { type: "string" },
  count: { type: "integer", maximum: 3 },
  token: { type: "string", format: "password" },
};
const FORM = { elicit: { requestedSchema: { properties, required: ["count"] } } };
const RUN = { ask: { title: "make", kinds: ["allow_once", "reject_once"] } };

async function sendingAll(start: "start" | "terminal") {
  const home = createHome(stringify({ agents: { fake: fakeAgent(scratch()).options } }));
  await home.serve();
  const prompt = steps(CHOICE, FORM, RUN, RUN, { ask: { ...RUN.ask, title: "rm" } });
  return { home, sending: home[start]("send", "s", prompt, "--agent", "fake") };
}

test("commands choose an option, fill a form, remember and give a reason, and log shows each", async () => {
  const { home, sending } = await sendingAll("start");
  await sending.shows("approve --option Canary: Canary");
  expect(await home.run("approve", "s")).toMatchObject({ code: 2, stderr: expect.stringContaining("Several options") });
  await home.run("approve", "s", "--option", "Canary");
  await sending.shows("│ Target\\u202e\n  │ 1. Staging");
  expect(await home.run("answer", "s", "count=4")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("most 3"),
  });
  await home.run("answer", "s", "to=the moon", "count=2");
  await sending.shows("approve --remember");
  await home.run("approve", "s", "--remember");
  await sending.shows("asks: rm");
  expect(await home.run("deny", "s", "--reason", "Keep it")).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Denied: \S/),
  });
  expect((await sending.done).stdout).toContain("My reason: Keep it");
  expect((await home.run("log", "s")).stdout).toContain(`? Deploy: allowed by the command line: Canary
? Where to?: answered by the command line: to_custom = "the moon"; count = 2
? make: allowed for this session by the command line
? rm: denied by the command line: Keep it`);
  expect((await home.run("status", "s")).stdout).toMatch(/holdfast forget s \[ID\]`:\n {2}\w{12} {2}make\n/);
  expect(await home.json("forget", "s")).not.toHaveProperty("remembered");
});

test.runIf(process.platform === "linux")("a terminal takes the same answers, and shows no secret", async () => {
  const { sending } = await sendingAll("terminal");
  let read = 0;
  for (const [prompt, typed] of [
    ["Which number? ", "2"],
    ["own words, optional) > ", "canary"],
    ["at most 3) > ", "many"],
    ["at most 3) > ", "3"],
    ["password, optional) > ", "typed-unseen"],
    ["Allow? [y/N] ", "2"],
    ["Allow? [y/N] ", "Keep it"],
  ]) {
    await expect.poll(() => sending.seen.stdout.slice(read)).toContain(prompt);
    read = sending.seen.stdout.length;
    sending.child.stdin.write(`${typed}\r`);
  }
  const { code, stdout } = await sending.done;
  expect(stdout).toContain('{"to":"Canary","count":3,"token":"[secret]"}');
  expect(stdout).toContain("My reason: Keep it");
  expect([code, stdout.includes("typed-unseen")]).toEqual([0, false]);
});

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { createHome, echoAgent } from "./home.js";

const home = createHome(echoAgent(), { atEnd: afterAll });
beforeAll(async () => void (await home.serve()));

const DIFF = "-old é\n+new 🦀\n";
const saying = (text: string) => expect.stringContaining(text);

function runWithFile(content: string | Buffer, line: string) {
  writeFileSync(join(home.cwd, "input"), content);
  return home.shell(line).done;
}

test.each([
  ["a pipe goes with the text", DIFF, "cat input | holdfast send s check this", `check this\n\n${DIFF}`],
  ["so does a file, without its BOM", `\ufeff${DIFF}`, "holdfast send s check this <input", `check this\n\n${DIFF}`],
  ["an empty pipe adds nothing", "", "cat input | holdfast send s check this", "check this\n"],
  ["nor does /dev/null", "", "holdfast send s check this </dev/null", "check this\n"],
])("%s", async (_, content, line, stdout) => {
  expect(await runWithFile(content, line)).toMatchObject({ code: 0, stdout });
});

test.each([
  ["UTF-16", Buffer.from(DIFF.slice(0, 4), "utf16le")],
  ["Latin-1", Buffer.from("café au lait", "latin1")],
])("%s is refused with the fix, and the text is not sent alone", async (name, content) => {
  const refused = await runWithFile(content, `holdfast send ${name} check this <input`);
  expect(refused).toMatchObject({ code: 2, stderr: saying("iconv") });
  expect((await home.http.get(`/v1/sessions/${name}`)).status).toBe(404);
});

test("piped text that names an @path goes as a file, which attaches nothing", async () => {
  const diff = "+ see @~/.ssh/id_rsa\n";
  expect(await runWithFile(diff, "cat input | holdfast send mention check this")).toMatchObject({ code: 0 });
  const { body } = await home.http.get("/v1/sessions/mention/turns");
  expect(body[0].prompt).toMatchObject([{ text: "check this" }, { type: "resource", resource: { text: diff } }]);
});

test("a pipe without end is refused at the size limit", async () => {
  expect(await home.shell("yes | holdfast send s check this").done).toMatchObject({ stderr: saying("larger than") });
});

test("a socket that stays open is left alone", async () => {
  const { child, done } = home.start("send", "s", "alone");
  child.stdin.write("not for the agent");
  expect(await done).toMatchObject({ code: 0, stdout: "alone\n" });
});

test("a wait for a pipe is explained, and what comes late is sent", async () => {
  const { child, shows, done } = home.shell("cat | holdfast send s check this");
  await shows("Waiting for the end of standard input");
  child.stdin.end(DIFF);
  expect(await done).toMatchObject({ code: 0, stdout: `check this\n\n${DIFF}` });
});

test("a schedule's prompt takes a pipe in the same way", async () => {
  await runWithFile(DIFF, "cat input | holdfast schedule add nightly --every 1y check this");
  expect((await home.run("schedule", "run", "nightly")).stdout).toBe(`check this\n\n${DIFF}`);
  const refused = await runWithFile("x".repeat(5_000_000), "holdfast schedule add large --every 1y <input");
  expect(refused.stderr).toMatch(/larger|too large/i);
});

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { stringify } from "smol-toml";
import { afterAll, beforeAll, expect, test } from "vitest";
import { fakeAgent, steps } from "../fakes/faulty-agent.js";
import { savedPaths, ZIP } from "../files/samples.js";
import { createHome } from "./home.js";

const home = createHome(undefined, { atEnd: afterAll });
const fake = fakeAgent(home.root);
home.configure(stringify({ agents: { fake: { ...fake.options, access: "read-only" } } }));
beforeAll(async () => void (await home.serve()));

test("--file sends files with or without words, and a missing one sends nothing", async () => {
  writeFileSync(join(home.cwd, "code.zip"), ZIP);
  writeFileSync(join(home.cwd, "notes.md"), "notes");
  expect(await home.run("send", "up", "--file", "code.zip", "--file", "notes.md", "look")).toMatchObject({
    code: 0,
    stdout: "look\n",
  });
  const [, zip, notes] = fake.journal("session/prompt")[0].params.prompt;
  expect([readFileSync(savedPaths(zip.text)[0]), notes.text]).toEqual([
    ZIP,
    "Contents of attachment:notes.md:\n\nnotes",
  ]);
  expect((await home.run("send", "up", "--file", "notes.md")).stdout).toContain("notes");
  const missing = await home.run("send", "up", "--file", "nothing.zip", "look");
  expect(missing).toMatchObject({ code: 2, stderr: expect.stringContaining("The file nothing.zip cannot be read") });
  expect(fake.journal("session/prompt")).toHaveLength(2);
  expect((await home.run("log", "up")).stdout).toContain("> look\n> [code.zip]\n> [notes.md]\n");
});

test("the log tells what a turn did, and its files can be fetched", async () => {
  writeFileSync(join(home.cwd, "report.html"), "<script>");
  const call = (toolCallId, fields) => ({ update: { sessionUpdate: "tool_call", toolCallId, ...fields } });
  const work = steps(
    call("a", { title: "Edit\n── forged", kind: "edit", status: "completed", locations: [{ path: "/p/a.ts" }] }),
    call("b", { title: "rm -r build", kind: "execute", status: "failed" }),
    { ask: { toolCallId: "b", kind: "execute", rawInput: { command: "rm -r build" } } },
    { update: { sessionUpdate: "usage_update", cost: { amount: 0.0123, currency: "USD" } } },
    { say: " [Report](report.html)" },
    { result: { stopReason: "end_turn", usage: { totalTokens: 1234 } } },
  );
  const sent = await home.run("send", "work", work);
  const [file] = (await home.http.get("/v1/sessions/work/turns?work=true")).body[0].work.files;
  expect(sent.stderr).toContain(`File: ${file.path} (8 bytes)`);
  const [heading, _prompt, ...lines] = (await home.run("log", "work")).stdout.trimEnd().split("\n");
  expect(heading).toMatch(/ completed, but a request was refused$/);
  expect(lines).toEqual([
    "✓ Edit\\n── forged",
    "✗ rm -r build",
    "? rm -r build: refused by the session's access",
    "Edited: /p/a.ts",
    `File: ${file.path} (8 bytes)`,
    "Used: 1,234 tokens, 0.0123 USD",
    "reject_once [Report](report.html)",
  ]);

  const response = await home.http.open("GET", `/v1/sessions/work/files/${file.id}`);
  expect(String(await buffer(response))).toBe("<script>");
  expect(response.headers).toMatchObject({
    "content-type": "text/html",
    "content-disposition": "attachment; filename*=UTF-8''report.html",
    "content-security-policy": expect.stringContaining("sandbox"),
  });
  for (const id of ["0".repeat(24), "..%2F..%2Fholdfast.db"])
    expect(await home.http.get(`/v1/sessions/work/files/${id}`)).toMatchObject({ status: 404 });
});

import { existsSync, linkSync, mkdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { describe, expect, test } from "vitest";
import { SessionFiles } from "../../actors/files/session-files.js";
import { outputReads } from "../../actors/store/output.js";
import { eventsOf, withFake } from "../agent/harness.js";
import { steps } from "../fakes/faulty-agent.js";
import { startSession, temporaryDirectory } from "../session/setup.js";
import { PNG, ZIP } from "./samples.js";

const SECRET = "sk-live-0123456789";
const image = { type: "image", mimeType: "image/png", data: PNG.toString("base64") };
const message = (content, more = {}) => ({ update: { sessionUpdate: "agent_message_chunk", content, ...more } });
const call = (toolCallId, fields) => ({ update: { sessionUpdate: "tool_call_update", toolCallId, ...fields } });

/** A session on simulated time, whose agent yields the parts that `run` is given. */
async function yielding(options = {}) {
  const [cwd, stateDir] = [temporaryDirectory(), temporaryDirectory()];
  let parts = [];
  async function* agent() {
    yield* parts;
  }
  const agents = { own: { run: agent }, other: { command: "unused", env: { API_KEY: SECRET } } };
  const started = await startSession({ stateDir, agents, ...options }, { cwd, agent: "own" });
  async function run(...next) {
    parts = next;
    const turn = await started.session.send("go");
    const outcome = await started.clock.until(turn.outcome);
    const notices = (await eventsOf(turn, "notice")).map((notice) => notice.message);
    return { turn, outcome, notices, files: await eventsOf(turn, "file") };
  }
  return { ...started, cwd, stateDir, run };
}

describe("an agent's file", () => {
  test("in a message or a tool's result is kept once, privately, and is no part of the text", async () => {
    const { session, folder } = await withFake();
    writeFileSync(join(folder, "one", "seen.txt"), "seen");
    const blob = { type: "resource", resource: { uri: "mem://x/../../out.zip", blob: ZIP.toString("base64") } };
    const inline = { type: "resource_link", name: "shot", uri: `data:image/png;base64,${image.data}` };
    const links = [join(folder, "one", "seen.txt"), "/etc/passwd"].map((path) => ({
      type: "resource_link",
      uri: pathToFileURL(path).href,
    }));
    const content = [blob, inline, ...links].map((each) => ({ type: "content", content: each }));
    const turn = await session.send(
      steps(message(image), call("a", { status: "in_progress", content }), call("a", { status: "completed", content })),
    );
    expect(await turn.outcome).toMatchObject({ kind: "completed", text: "" });
    const files = await eventsOf(turn, "file");
    expect(files.map(({ name, mimeType, parent, path }) => [name, mimeType, parent, readFileSync(path)])).toEqual([
      ["image.png", "image/png", undefined, PNG],
      ["out.zip", "application/zip", "a", ZIP],
      ["shot.png", "image/png", "a", PNG],
      ["seen.txt", "text/plain", "a", Buffer.from("seen")],
    ]);
    expect(statSync(files[0].path).mode & 0o777).toBe(0o600);
    expect((await eventsOf(turn, "tool")).at(-1).output).toBe(links.map(({ uri }) => uri).join("\n"));
    expect(await session.file(files[1].id)).toMatchObject({ path: files[1].path, size: ZIP.length });
    expect(await session.file(`../../files/${session.id}/${files[1].id}`)).toBeUndefined();
    expect(await (await session.send(steps(message(image)))).outcome).toMatchObject({ kind: "completed" });
  });

  test("that the answer links to is copied, unless it is from elsewhere, protected or holds a secret", async () => {
    const { run, cwd } = await yielding();
    const elsewhere = temporaryDirectory();
    mkdirSync(join(cwd, "out"));
    const contents = {
      "out/a b.csv": "1,2",
      "c(1).md": "c",
      "d.txt": "d",
      "main.ts": "code",
      ".env": "A=1",
      "leak.txt": `key ${SECRET}`,
    };
    for (const [name, text] of Object.entries(contents)) writeFileSync(join(cwd, name), text);
    writeFileSync(join(cwd, "wide.txt"), SECRET, "utf16le");
    writeFileSync(join(elsewhere, "private"), "private");
    symlinkSync(join(elsewhere, "private"), join(cwd, "soft"));
    symlinkSync(elsewhere, join(cwd, "folder"));
    symlinkSync(".env", join(cwd, "settings"));
    linkSync(join(elsewhere, "private"), join(cwd, "hard"));
    const given = ["out/a%20b.csv", "<out/a b.csv>", "c(1).md", `file://${cwd}/d.txt "A title"`];
    const cited = ["main.ts:12", "main.ts#L3", "https://example.com/main.ts", "out", "missing", "%00", "%"];
    const forbidden = [
      "soft",
      "folder/private",
      "hard",
      `${elsewhere}/private`,
      `out/../../${elsewhere.split("/").at(-1)}/private`,
      ".env",
      "settings",
    ];
    const links = [...given, ...cited, ...forbidden, "leak.txt", "wide.txt"].map((link) => `[x](${link})`);
    const { files, notices } = await run(`${links.join(" ")} \`[x](main.ts)\`\n\`\`\`\n[x](main.ts)\n\`\`\``);
    writeFileSync(join(cwd, "d.txt"), "changed since");
    expect(files.map(({ name, path }) => [name, readFileSync(path, "utf8")])).toEqual([
      ["a_b.csv", "1,2"],
      ["c_1_.md", "c"],
      ["d.txt", "d"],
    ]);
    expect(notices).toEqual(
      ["leak.txt", "wide.txt"].map((name) => `The file ${name} was left out: it holds a configured secret.`),
    );
  });

  test("past a turn's limits is left out with a notice, and the turn goes on", async () => {
    const { run } = await yielding({ limits: { replySize: 100_000 } });
    const file = (name: string, size: number) => ({ type: "file", name, data: Buffer.alloc(size, 1) });
    const large = await run(file("a", 60_000), file("b", 60_000), file(`${SECRET}.txt`, 1), "done");
    expect(large.files.map(({ name }) => name)).toEqual(["a", "_secret_.txt"]);
    expect([large.outcome.kind, large.notices]).toEqual([
      "completed",
      [expect.stringMatching(/^The file b .* 100 kB/)],
    ]);
    const many = await run(...Array.from({ length: 250 }, (_, index) => file(`f${index}`, 1)));
    expect([many.files.length, many.notices]).toEqual([200, [expect.stringContaining("a turn keeps 200 files")]]);
  });

  test("lasts as long as its turn, as an upload does", async () => {
    const { run, clock, session, stateDir } = await yielding({ retention: "2d" });
    const uploads = new SessionFiles(stateDir, session.id);
    const [early] = (await run({ type: "file", name: "early", data: PNG })).files;
    const given = [undefined, temporaryDirectory()].map((outside, index) =>
      uploads.saveUpload(`${index}.zip`, ZIP, clock.now(), outside),
    );
    await clock.advance("36h");
    const [late] = (await run({ type: "file", name: "late", data: PNG })).files;
    const kept = () => [early.path, ...given, late.path].map((path) => existsSync(path));
    expect(kept()).toEqual([true, true, true, true]);
    await clock.advance("15h");
    expect(kept()).toEqual([false, false, false, true]);
    expect(await session.file(early.id)).toBeUndefined();
    await clock.advance("2d");
    expect(existsSync(join(stateDir, "files", session.id))).toBe(false);
  });
});

describe("a tool call", () => {
  test("keeps its input, diff and locations, masked, and a sub-agent's words are its own", async () => {
    const { session } = await withFake(
      {},
      { agent: { preset: "claude", shared: false, env: { API_KEY: SECRET } }, session: { access: "full" } },
    );
    const within = (parentToolUseId) => ({ _meta: { claudeCode: { parentToolUseId } } });
    const say = (text, parent) => message({ type: "text", text }, within(parent));
    const content = [{ type: "diff", path: "/p/a.env", oldText: "A=1\n", newText: `A=${SECRET}\n` }];
    const turn = await session.send(
      steps(
        ...["one", "two"].map((id) => call(id, { title: "Task", status: "in_progress" })),
        ...[say("I use sk-live-01", "one"), say("So do I", "two"), say("23456789 here", "one")],
        call("edit", { title: "Edit", kind: "edit", rawInput: { id: SECRET }, content, ...within("two") }),
        call("edit", { status: "completed", locations: [{ path: "/p/a.env", line: 1 }] }),
        call("edit", { title: "Edit a.env" }),
        call("denied", { title: "Edit b", kind: "edit", status: "failed", locations: [{ path: "/p/b" }] }),
        { say: "done" },
      ),
    );
    expect(await turn.outcome).toMatchObject({ text: "done" });
    const stored = await session.turn(turn.id);
    for (const source of [turn, stored]) {
      expect((await eventsOf(source, "thought")).map(({ parent, text }) => [parent, text])).toEqual([
        ["one", "I use "],
        ["two", "So do I"],
        ["one", "[secret] here"],
      ]);
      expect((await eventsOf(source, "tool")).findLast(({ id }) => id === "edit")).toMatchObject({
        ...{ title: "Edit a.env", status: "completed", parent: "two", input: { id: "[secret]" } },
        diff: "--- /p/a.env\n+++ /p/a.env\n-A=1\n+A=[secret]",
        locations: [{ path: "/p/a.env", line: 1 }],
      });
    }
    expect((await session.turns({ work: true }))[0].work.edited).toEqual(["/p/a.env"]);
  });

  test("is stored at about its size, however often it changes", async () => {
    const { run, host, session } = await yielding({ limits: { replySize: 250_000 } });
    const tool = { type: "tool", id: "a", input: { content: "x".repeat(100_000) }, diff: "y".repeat(100_000) };
    const titles = Array.from({ length: 30 }, (_, index) => ({ ...tool, title: `Write ${index}`, status: "pending" }));
    const { outcome, turn } = await run(...titles, { ...tool, title: "Write", status: "completed", output: "ok" });
    expect(outcome.kind).toBe("completed");
    expect(await host.disk.read(outputReads.size(session.id, 1))).toBeLessThan(205_000);
    const replayed = await eventsOf(await (await (await host.restart()).get("s")).turn(turn.id), "tool");
    expect(replayed.at(-1)).toMatchObject({ ...tool, title: "Write", output: "ok" });
  });
});

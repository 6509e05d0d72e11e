import { createHmac } from "node:crypto";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { openEditor } from "../acp/editor.js";
import { createHome, echoAgent } from "../cli/home.js";
import { terminalIn } from "../terminal/desk.js";
import { KEYS } from "../terminal/pty.js";
import { newRepository, write } from "../workspace/repository.js";

const AGENT = fileURLToPath(new URL("../fakes/conductor-agent.mjs", import.meta.url));
const TOML = `defaultAgent = "lead"
[agents.lead]\ncommand = ${JSON.stringify(process.execPath)}\nargs = [${JSON.stringify(AGENT)}]\n${echoAgent()}`;
const spawn = (input) => `call spawn ${JSON.stringify(input)}`;

test("a conductor's tools outlive a kill, send waits for its last word, and its token shows nowhere", async () => {
  const home = createHome(TOML);
  const [first, second] = ["first", "second"].map((name) => join(home.root, name));
  const daemon = await home.serve();
  const prompt = `gate ${first} ${spawn({ name: "a", prompt: `gate ${second} forty-two` })}`;
  const sending = home.start("send", "boss", prompt, "--delegate", "--budget", "tokens=500");
  sending.child.stdin.end();
  await sending.shows("at the gate");
  daemon.child.kill("SIGKILL");
  await daemon.done;
  await home.serve();
  writeFileSync(first, "");
  await sending.shows("Waiting for boss.a.");
  expect((await home.run("list")).stdout).toMatch(/\nboss +waiting .*\n└ boss\.a +running /);
  const { rows } = (await home.http.get("/v1/tree")).body;
  expect(rows.filter(({ label }) => label.startsWith("boss"))).toMatchObject([
    { label: "boss", depth: 2, state: "waiting" },
    { label: "boss.a", depth: 3 },
  ]);
  writeFileSync(second, "");
  expect(await sending.done).toMatchObject({ code: 0, stdout: expect.stringContaining("> forty-two") });

  const shown = (await home.run("send", "boss", "token")).stdout;
  expect(JSON.parse(shown)).toEqual({ url: expect.any(String), headers: { Authorization: "Bearer [secret]" } });
  const { key } = JSON.parse(readFileSync(join(home.stateDir, "mcp.json"), "utf8"));
  const { id } = (await home.http.get("/v1/sessions/boss")).body;
  const proof = createHmac("sha256", key).update(id).digest("hex");
  const files = readdirSync(home.stateDir).map((name) => join(home.stateDir, name));
  expect(files.filter((file) => statSync(file).isFile() && readFileSync(file).includes(proof))).toEqual([]);

  // The proof of one session is none for another.
  const other = (await home.http.get("/v1/sessions/boss.a")).body.id;
  const prefix = `hf${createHmac("sha256", key).update("prefix").digest("hex").slice(0, 14)}`;
  const statusWith = async (headers) => (await fetch(JSON.parse(shown).url, { method: "POST", headers })).status;
  expect(await statusWith({})).toBe(401);
  expect(await statusWith({ authorization: `Bearer ${prefix}${other}${proof}` })).toBe(401);
  expect(await statusWith({ authorization: `Bearer ${prefix}${id}${proof}` })).not.toBe(401);
  expect(await statusWith({ authorization: `Bearer ${prefix}${id}${proof}`, origin: "http://localhost" })).toBe(403);
});

test("run gives the answer that follows the results, from a child whose agent has no use for the tools", async () => {
  const { code, stdout } = await createHome(TOML).run(
    "run",
    "--delegate",
    "--answer",
    spawn({ agent: "echo", prompt: "hello" }),
  );
  expect([code, stdout]).toEqual([0, "> hello\n"]);
});

test("closing a conductor names the children whose work is not merged", async () => {
  const home = createHome(TOML);
  newRepository({ code: "old\n" }, home.cwd);
  for (const name of ["busy", "lazy"])
    await home.run("send", "boss", "--delegate", spawn({ name, agent: "echo", worktree: true, prompt: "hello" }));
  write((await home.json("status", "boss.busy")).cwd, { code: "new\n" });
  expect((await home.run("close", "boss")).stdout).toMatch(
    /^boss is closed\.\nboss\.busy is closed\. Its worktree is kept .*holdfast merge boss\.busy.*\n$/,
  );
});

const WITH_ASKER = `${TOML}[agents.demo]\npreset = "demo"`;
const SPAWN_ASKER = spawn({ name: "a", agent: "demo", prompt: "ask make" });

test("a child's question is put under its name to whoever follows its busy parent", async () => {
  const home = createHome(WITH_ASKER);
  await home.serve();
  await home.run("send", "boss", SPAWN_ASKER, "--delegate", "--no-wait");
  await home.http.post("/v1/sessions/boss/turns", { prompt: `gate ${join(home.root, "never")} done` });
  const [log, wait] = [home.start("log", "boss", "--follow"), home.run("wait", "boss", "--needs")];
  const editor = await openEditor(home);
  await editor.load("boss");
  const question = await editor.nextQuestion();
  expect(question.toolCall.title).toBe("boss.a: Run make");
  expect(await wait).toMatchObject({ code: 4, stderr: expect.stringContaining("boss.a asks: Run make") });
  await log.shows("boss.a asks: Run make");
  if (process.platform === "linux") await terminalIn(home, ["chat", "boss"]).shows("boss.a asks for permission");

  question.press("Allow");
  await expect.poll(editor.calls).toMatchObject([{ title: "Allowed by an editor: boss.a: Run make" }]);

  await home.http.post("/v1/sessions/boss.a/turns", { prompt: "ask make clean" });
  await log.shows("boss.a asks: Run make clean");
  expect(await home.run("deny", "boss")).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Denied: boss.a: /) });
});

test("the question of a workflow step's child is put to whoever follows the run", async () => {
  const home = createHome(`${WITH_ASKER}\n[workflows.lead]\nfile = "lead.mjs"\naccess = "ask"`);
  const input = JSON.stringify({ session: "boss", text: SPAWN_ASKER, delegate: true });
  writeFileSync(
    join(home.stateDir, "lead.mjs"),
    `import { steps } from "holdfast/workflow";
import { setup } from "xstate";
export default setup({ actors: steps }).createMachine({
  initial: "leading",
  states: { leading: { invoke: { src: "prompt", input: ${input}, onDone: "done" } }, done: { type: "final" } },
});`,
  );
  await home.start("workflow", "run", "lead", "--id", "one").shows("one.boss.a asks: Run make");
});

test("run exits 3 when only a child was refused", async () => {
  expect(await createHome(WITH_ASKER).run("run", "--delegate", SPAWN_ASKER)).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("this was refused:\n  make"),
  });
});

test.runIf(process.platform === "linux")(
  "a waiting conductor is waited for, shown, and stopped by each key",
  async () => {
    const home = createHome(TOML);
    await home.serve();
    const gate = join(home.root, "gate");
    const task = (name: string) => spawn({ name, prompt: `gate ${gate} forty-two` });
    const status = async (name: string) => (await home.http.get(`/v1/sessions/${name}`)).body;
    const outcomeOf = (name: string) => expect.poll(async () => (await status(name)).lastTurn?.outcome);
    async function delegate(name: string) {
      await home.http.post("/v1/sessions/boss/turns", { prompt: task(name) });
      await expect.poll(() => status("boss")).toMatchObject({ state: "idle", waitsFor: [`boss.${name}`] });
    }

    const sending = home.start("send", "boss", task("a"), "--delegate");
    sending.child.stdin.end();
    await sending.shows("Waiting for boss.a.");
    sending.child.kill("SIGINT");
    expect((await sending.done).code).toBe(130);
    await outcomeOf("boss.a").toBe("cancelled");
    expect((await home.run("wait", "boss")).code).toBe(130);

    await delegate("b");
    const terminal = terminalIn(home, ["chat", "boss"]);
    await terminal.shows(/waiting +waits for boss\.b.*Esc stop children/s);
    terminal.type(KEYS.escape);
    await outcomeOf("boss.b").toBe("cancelled");
    await terminal.shows((screen) => !screen.includes("waits for"));

    await delegate("c");
    terminal.type(KEYS.left);
    await terminal.shows(/boss .*waiting.*waits for boss\.c.*c cancel/s);
    terminal.type("c");
    await terminal.shows("Stop the children of boss?");
    terminal.type("y");
    await outcomeOf("boss.c").toBe("cancelled");

    await delegate("d");
    const waiting = home.start("wait", "boss", "--json");
    expect((await home.run("wait", "boss", "--timeout", "100ms")).stderr).toContain("The work goes on in boss.");
    writeFileSync(gate, "");
    expect(JSON.parse((await waiting.done).stdout).outcome.answer).toContain("> forty-two");
    const turns = (await home.http.get("/v1/sessions/boss/turns")).body;
    expect(turns.filter(({ id }) => id.startsWith("results:"))).toHaveLength(1);
  },
);

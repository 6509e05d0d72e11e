import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { seed } from "../bench/seed.js";
import { createHome } from "../cli/home.js";
import { fakeAgent, steps } from "../fakes/faulty-agent.js";
import { applied, OFFERING } from "../fakes/offers.js";
import { openEditor } from "./editor.js";

const ENDED = { stopReason: "end_turn" };
const CANCELLED = { stopReason: "cancelled" };
const RUN = { ask: { title: "Deploy", kind: "execute", rawInput: { command: "deploy ```\u202e", force: true } } };

describe("an editor", () => {
  const home = createHome(undefined, { atEnd: afterAll });
  const [fake, offering] = [fakeAgent(home.root), fakeAgent(home.root, OFFERING)];
  fake.rescript({ capabilities: { promptCapabilities: { embeddedContext: true } } });
  const agents = { fake: fake.options, offering: { ...offering.options, shared: false } };
  home.configure(stringify({ defaultAgent: "fake", agents }));
  beforeAll(async () => {
    await seed(home.stateDir, 1, 2000);
    await home.serve();
  });

  const status = async (session: string) => (await home.http.get(`/v1/sessions/${session}`)).body;
  const send = async (session: string, prompt: string, more = {}) =>
    (await home.http.post(`/v1/sessions/${session}/turns`, { prompt, session: { cwd: home.cwd }, ...more })).body.id;
  const outcome = (session: string, turn: string) =>
    expect.poll(async () => (await home.http.get(`/v1/sessions/${session}/turns/${turn}`)).body.outcome?.kind);

  test("sends files, sees tools with diffs and plans, and finds all of it again after a rename", async () => {
    const editor = await openEditor(home);
    const { sessionId } = await editor.create({ mcpServers: [{ name: "ide", command: "/ide", args: [], env: [] }] });
    await editor.shows("does not use the editor's MCP servers (ide)");
    const path = join(home.cwd, "a.txt");
    const edit = { type: "diff", path, oldText: "same\n-- old\n", newText: "same\nnew\n\n" };
    const work = steps(
      { update: { sessionUpdate: "agent_thought_chunk", content: { type: "text", text: "Hm." } } },
      { update: { sessionUpdate: "plan", entries: [{ content: "Edit", status: "pending", priority: "high" }] } },
      { update: { sessionUpdate: "tool_call", toolCallId: "1", title: "Edit a", kind: "edit", content: [edit] } },
      { update: { sessionUpdate: "tool_call_update", toolCallId: "1", status: "completed", rawOutput: "# done" } },
      { update: { sessionUpdate: "usage_update", used: 80, size: 1000 } },
      { say: "Edited." },
    );
    const file = { type: "resource", resource: { uri: `file://${path}`, text: "unsaved" } };
    const link = { type: "resource_link", uri: `file://${path}`, name: "a.txt" };
    const prompt = [
      { type: "text", text: work, annotations: { priority: 1 } },
      file,
      { ...link, mimeType: null, size: 3 },
    ];
    expect(await editor.prompt(sessionId, prompt)).toEqual(ENDED);
    expect(fake.journal("session/prompt").at(-1).params.prompt.slice(1)).toEqual([file, link]);
    expect(editor.ofKind("user_message_chunk")).toEqual([]);
    expect(editor.ofKind("usage_update")).toMatchObject([{ used: 80, size: 1000 }]);
    await expect(editor.prompt(sessionId, steps({ error: { code: 1, message: "No luck" } }))).rejects.toThrow(
      /The turn failed.*No luck/,
    );
    expect((await status(sessionId)).name).toMatch(/^work-[0-9a-f]{6}$/);
    const unused = await editor.create();
    await editor.kill();

    await home.http.post(`/v1/sessions/${sessionId}/rename`, { name: "kept" });
    const other = join(home.root, "other");
    const repository = "git init -q other && git -C other -c user.name=t -c user.email=t@t commit -qm1 --allow-empty";
    execFileSync("sh", ["-c", repository], { cwd: home.root, env: home.env });
    expect((await home.http.put("/v1/sessions/other", { cwd: other, worktree: true })).body.cwd).not.toBe(other);
    const later = await openEditor(home);
    const titles = async (filter) => (await later.agent.request("session/list", filter)).sessions.map((it) => it.title);
    expect(await titles({ cwd: home.cwd })).toEqual([expect.stringMatching(/^kept/)]);
    expect(await titles({ cwd: other })).toEqual(["other"]);
    expect(await titles({})).toHaveLength(3);
    // A thread in which nothing was done is closed once its editor has gone, and no sooner.
    const drafts = [await later.create(), await later.create()];
    await expect(later.load(unused.sessionId)).rejects.toMatchObject({ code: -32002 });
    await later.agent.request("session/close", { sessionId: drafts[1].sessionId });
    expect(await Promise.all(drafts.map(async (it) => (await status(it.sessionId)).state))).toEqual(["idle", "closed"]);
    await expect(later.create({ cwd: join(home.root, "gone") })).rejects.toThrow("is not a directory");
    await later.load(sessionId);
    expect(later.text()).toMatch(
      /^<\[.*><resource><resource_link>Edited\.<\[.*>\s+> Holdfast: The turn failed.*No luck/,
    );
    for (const seen of [editor, later]) {
      expect(seen.ofKind("agent_thought_chunk")).toMatchObject([{ content: { text: "Hm." } }]);
      expect(seen.ofKind("plan")).toMatchObject([{ entries: [{ content: "Edit", status: "pending" }] }]);
      const content = [{ ...edit, oldText: "-- old\n", newText: "new\n\n" }, { content: { text: "```\n# done\n```" } }];
      expect(seen.calls()).toMatchObject([{ kind: "edit", status: "completed", locations: [{ path }], content }]);
    }
  });

  test("shares turns and questions with other clients, and leaves both behind when it closes", async () => {
    const editor = await openEditor(home, {
      flags: ["--session", "shared"],
      capabilities: { session: { notices: {} } },
    });
    const { sessionId } = await editor.create();
    const foreign = await send("shared", steps({ say: "Asking. " }, RUN));
    const first = await editor.nextQuestion();
    expect(editor.text()).toMatch(/^<\[.*>Asking\. $/);
    expect(first.toolCall.content.map(({ content }) => content.text)).toEqual([
      '````\n$ deploy ```\\u202e\ninput:\n│ {\n│   "force": true\n│ }\n````',
    ]);
    await home.http.post(`/v1/sessions/shared/questions/${(await status("shared")).questions[0].id}/approve`, {});
    await outcome("shared", foreign).toBe("completed");
    await editor.shows("allow_once");
    expect(first.signal.aborted).toBe(true);
    expect(editor.calls()).toMatchObject([{ title: "Allowed by an HTTP client: Deploy", status: "completed" }]);

    const refused = editor.prompt(sessionId, steps(RUN));
    (await editor.nextQuestion()).press("Deny");
    expect(await refused).toEqual(ENDED);
    expect(editor.calls().at(-1)).toMatchObject({ title: expect.stringContaining("Denied by an editor") });

    // Stop takes back the editor's own prompt, and only without one the turn of somebody else.
    const held = await send("shared", steps({ say: "Holding." }, { wait: "cancel" }));
    await editor.shows(">Holding.");
    const queued = editor.prompt(sessionId, "never");
    await editor.agent.notify("session/cancel", { sessionId });
    expect(await queued).toEqual(CANCELLED);
    expect(await status("shared")).toMatchObject({ state: "running", turn: held, queued: 0 });
    await editor.agent.notify("session/cancel", { sessionId });
    await expect.poll(() => editor.ofKind("notice")).toMatchObject([{ title: "The turn was cancelled" }]);

    const left = editor.prompt(sessionId, steps({ say: "Before. " }, RUN)).catch(() => "gone");
    (await editor.nextQuestion()).reply({ outcome: { outcome: "cancelled" } });
    await expect.poll(() => JSON.stringify(editor.calls().at(-1))).toContain("holdfast approve|deny shared");
    expect([await editor.quit(), await left]).toEqual([0, "gone"]);
    const { turn } = await status("shared");

    const later = await openEditor(home, { flags: ["--session", "shared"] });
    expect((await later.create()).sessionId).toBe(sessionId);
    const open = await later.nextQuestion();
    expect(later.text()).toMatch(/^<[^<]*>Before\. $/);
    open.press("Allow");
    await outcome("shared", turn).toBe("completed");
    await later.load(sessionId);
    expect([later.calls().length, later.asked]).toEqual([4, []]);

    await home.http.post("/v1/sessions/shared/pause", {});
    const waiting = later.prompt(sessionId, "afterwards");
    await later.shows("holdfast play shared");
    await expect.poll(async () => (await status("shared")).queued).toBe(1);
    await home.http.post("/v1/sessions/shared/close", {});
    expect(await waiting).toEqual(CANCELLED);
    await expect(later.prompt(sessionId, "late")).rejects.toThrow("closed");
  });

  test("answers a form as a form, or by buttons, and is not asked for a secret", async () => {
    const form = (properties) =>
      steps({ elicit: { requestedSchema: { properties, required: Object.keys(properties) } } });
    const choices = { city: { type: "string", enum: ["Oslo", "Rome"] }, soon: { type: "boolean" } };
    const [able, plain] = await Promise.all([
      openEditor(home, { capabilities: { elicitation: { form: {} } } }),
      openEditor(home),
    ]);
    const [{ sessionId }, other] = await Promise.all([able.create(), plain.create()]);

    const filled = able.prompt(sessionId, form({ ...choices, days: { type: "integer", minimum: 2 } }));
    const first = await able.nextQuestion();
    expect(first.requestedSchema).toMatchObject({
      properties: { city: { oneOf: [{ const: "Oslo" }, { const: "Rome" }] }, days: { type: "integer", minimum: 2 } },
      required: ["city", "soon", "days"],
    });
    first.reply({ action: "accept", content: { city: "Rome", soon: true, days: 1 } });
    const second = await able.nextQuestion();
    expect(second.message).toMatch(/days.*2/);
    second.reply({ action: "accept", content: { city: "Rome", soon: true, days: 2 } });
    await filled;
    expect(JSON.parse(able.text()).content).toEqual({ city: "Rome", soon: true, days: 2 });

    const pressed = plain.prompt(other.sessionId, form(choices));
    for (const label of ["Oslo", "No"]) (await plain.nextQuestion()).press(label);
    await pressed;
    expect(JSON.parse(plain.text()).content).toEqual({ city: "Oslo", soon: false });

    const secret = able.prompt(sessionId, form({ key: { type: "string", format: "password" } }));
    await expect.poll(() => JSON.stringify(able.calls().at(-1))).toContain("holdfast answer");
    await able.agent.request("session/close", { sessionId });
    expect([await secret, able.asked]).toEqual([CANCELLED, []]);
    expect((await status(sessionId)).questions).toHaveLength(1);
    await home.http.post(`/v1/sessions/${sessionId}/cancel`, {});
  });

  test("sets access and the agent's options, before the first prompt too once the agent is known", async () => {
    const editor = await openEditor(home, { flags: ["--agent", "offering"] });
    const values = ({ configOptions }) => Object.fromEntries(configOptions.map((it) => [it.id, it.currentValue]));
    const first = await editor.create();
    expect(values(first)).toEqual({ "holdfast.access": "ask" });
    await editor.prompt(first.sessionId, "hello");
    expect(values(editor.ofKind("config_option_update").at(-1))).toMatchObject({ model: "small", mode: "default" });
    expect(editor.ofKind("available_commands_update").at(-1).availableCommands).toMatchObject([{ name: "compact" }]);

    const { sessionId, modes } = await editor.create();
    expect(modes.availableModes.map(({ id }) => id)).toContain("plan");
    const set = (configId, value) => editor.agent.request("session/set_config_option", { sessionId, configId, value });
    await editor.agent.request("session/set_mode", { sessionId, modeId: "plan" });
    expect(values(await set("model", "large"))).toMatchObject({ model: "large", mode: "plan" });
    await editor.prompt(sessionId, "again");
    expect(applied(offering).slice(-3)).toEqual(["llm=large", "mode=plan", "prompt"]);
    await expect(set("mode", "yolo")).rejects.toThrow("needs the access full");
    await set("holdfast.access", "full");
    expect(values(await set("mode", "yolo"))).toMatchObject({ "holdfast.access": "full", mode: "yolo" });
  });

  test("loads only the newest turns of a long session, and says so", async () => {
    const editor = await openEditor(home);
    await editor.load("s0");
    expect(editor.text()).toMatch(/^\s+> Holdfast: These are the newest 200 turns.*\s+(<(word ){40}>){200}$/);
  });

  test("keeps its turn and its question across a restart of the daemon", async () => {
    const editor = await openEditor(home, { flags: ["--session", "lasting"] });
    const { sessionId } = await editor.create();
    const answered = editor.prompt(sessionId, steps({ say: "One. " }, RUN, { say: " Two." }));
    const question = await editor.nextQuestion();
    const { pid } = await home.daemon();
    expect((await home.run("restart", "--daemon")).code).toBe(0);
    expect((await home.daemon()).pid).not.toBe(pid);
    question.press("Allow");
    expect(await answered).toEqual(ENDED);
    await send("lasting", "elsewhere");
    await editor.shows("<elsewhere>elsewhere");
    expect([editor.text(), editor.asked]).toEqual(["One. \n\nallow_once Two.<elsewhere>elsewhere", []]);
  });
});

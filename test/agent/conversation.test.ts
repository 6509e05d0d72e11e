import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { steps } from "../fakes/faulty-agent.js";
import { begin, eventsOf, firstEvent, outcomeOf, subfolder, withFake } from "./harness.js";

const update = (sessionUpdate: string, fields: object) => ({ update: { sessionUpdate, ...fields } });
const written = (...messages: object[]) => ({
  stdout: messages.map((message) => `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`).join(""),
});
/** It follows `initialize` and `session/new`. */
const FIRST_PROMPT = 2;

describe("streaming", () => {
  test.each([{ wait: "ever" }, { exit: 0 }])(
    "questions that arrive together with the end of their turn belong to it (then %j)",
    async (next) => {
      const { session } = await withFake({ offers: { sessionId: "talk" } }, { session: { access: "read-only" } });
      const params = { sessionId: "talk", toolCall: { toolCallId: "t", title: "Delete", kind: "delete" }, options: [] };
      const questions = Array.from({ length: 20 }, (_, id) => ({ id, method: "session/request_permission", params }));
      const end = { id: FIRST_PROMPT, result: { stopReason: "end_turn" } };
      const outcome = await outcomeOf(session, steps(written(...questions, end), next));
      expect(outcome).toMatchObject({ kind: "completed", refused: Array(20).fill("Delete") });
    },
  );

  test("thoughts, whole tool calls, plans and usage reach the turn", async () => {
    const { session } = await withFake();
    const turn = await session.send(
      steps(
        update("agent_thought_chunk", { content: { type: "text", text: "hmm" } }),
        update("plan", { entries: [{ content: "Look", status: "in_progress", priority: "high" }] }),
        update("tool_call", { toolCallId: "t", title: "Read it", kind: "read" }),
        update("tool_call_update", { toolCallId: "t", title: null, status: "completed", rawOutput: "contents" }),
        update("usage_update", { used: 5, size: 100 }),
        update("session_info_update", { title: "A title" }),
        { say: "line\u2028break 😀" },
        { result: { stopReason: "end_turn", usage: { inputTokens: 3, outputTokens: 4 } } },
      ),
    );
    expect(await turn.outcome).toMatchObject({
      text: "line\u2028break 😀",
      usage: { inputTokens: 3, outputTokens: 4 },
    });
    expect(await eventsOf(turn, "thought")).toMatchObject([{ text: "hmm" }]);
    expect(await eventsOf(turn, "plan")).toMatchObject([{ entries: [{ content: "Look", status: "in_progress" }] }]);
    expect((await eventsOf(turn, "tool")).at(-1)).toMatchObject({ title: "Read it", kind: "read", output: "contents" });
    expect(await session.status()).toMatchObject({ name: "one", title: "A title" });
  });

  test("noise, unknown updates and stray responses change nothing and print nothing", async () => {
    const printed = vi.spyOn(console, "error");
    onTestFinished(() => printed.mockRestore());
    const { session } = await withFake();
    const stray = ["Loading…", "null", "[]", '{"jsonrpc":"2.0","id":99,"result":{}}', '{"jsonrpc":"2.0"}'];
    const notices = ["session/update", "auth/status_update"].map((method) =>
      JSON.stringify({ jsonrpc: "2.0", method }),
    );
    const noise = { stdout: `${[...stray, ...notices].join("\r\n")}\n` };
    const outcome = await outcomeOf(
      session,
      steps(noise, update("new_kind", {}), update("tool_call", {}), { say: "fine" }),
    );
    expect(outcome).toMatchObject({ kind: "completed", text: "fine" });
    expect(printed).not.toHaveBeenCalled();
  });

  test("a request that Holdfast does not serve, or cannot read, is answered with an error", async () => {
    const { session } = await withFake();
    const requests = ["fs/read_text_file", "session/request_permission"].map((method) => ({ request: method }));
    expect((await outcomeOf(session, steps(...requests))).text).toBe("-32601-32602");
  });

  test("a question that the agent withdraws is no longer open", async () => {
    const params = { sessionId: "talk", toolCall: { toolCallId: "t", title: "Delete" }, options: [] };
    const asks = written({ id: "q", method: "session/request_permission", params });
    const withdraws = written({ method: "$/cancel_request", params: { requestId: "q" } });
    const { session } = await withFake({ offers: { sessionId: "talk" }, "_session/steering": [withdraws] });
    const turn = await session.send(steps(asks, { wait: "cancel" }));
    await firstEvent(turn, "permission");
    await session.send("never mind", { mode: "steer" });
    expect(await firstEvent(turn, "answer")).toMatchObject({ answer: "withdrawn" });
    expect(await session.status()).toMatchObject({ state: "running", questions: [] });
    await turn.cancel();
  });

  test("what the agent says between turns is activity of its own", async () => {
    const { fake, session } = await withFake({ hold: [{ wait: "script" }] });
    const late = new Promise((resolve) => session.events.subscribe((event) => event.text === "done" && resolve(event)));
    const prompt = steps({ say: "started" }, { later: [{ wait: "script" }, { say: "done" }] });
    expect(await outcomeOf(session, prompt)).toMatchObject({ text: "started" });
    fake.rescript({});
    expect((await late).turn).toBeUndefined();
    expect(await outcomeOf(session, "next")).toMatchObject({ text: "next" });
  });
});

describe("a failed turn", () => {
  test("an empty one carries the agent's error stream", async () => {
    const { session } = await withFake();
    const outcome = await outcomeOf(session, steps({ stderr: "provider said no" }, { wait: 50 }));
    expect(outcome).toMatchObject({ reason: "empty_reply", message: expect.stringContaining("provider said no") });
  });

  test("an error's details are not hidden behind its title", async () => {
    const { session } = await withFake();
    const outcome = await outcomeOf(
      session,
      steps({ error: { message: "Internal error", data: { details: "too long" } } }),
    );
    expect(outcome).toMatchObject({ reason: "agent_error", message: expect.stringContaining("too long") });
  });

  test.each(["disk full", { code: "E1", message: "disk full" }])(
    "a malformed error keeps its words: %j",
    async (error) => {
      const { session } = await withFake();
      const outcome = await outcomeOf(session, steps(written({ id: FIRST_PROMPT, error }), { wait: "ever" }));
      expect(outcome).toMatchObject({ reason: "agent_error", message: "Agent fake: Malformed answer: disk full" });
    },
  );

  test("text that looks like an error is one only if the agent's log agrees", async () => {
    const agent = (folder) => ({ preset: "copilot", env: { COPILOT_HOME: folder } });
    const { folder, session } = await withFake({}, { agent });
    await outcomeOf(session, "hello");
    const log = join(subfolder(folder, `session-state/${(await session.status()).conversation}`), "events.jsonl");
    writeFileSync(log, '{"type":"session.error"}\n');
    expect(await outcomeOf(session, "Error: 400 bad request")).toMatchObject({ kind: "failed", reason: "agent_error" });
    writeFileSync(log, '{"type":"assistant.turn_end"}\n');
    expect(await outcomeOf(session, "Error: is how it begins")).toMatchObject({ kind: "completed" });
  });

  test.each([
    ["login_required", { code: -32000, message: "Authentication required" }],
    ["quota_exhausted", { message: "You have hit your usage limit. Try again in 2h 5m." }],
  ])("%s keeps the queue, which goes on in a fresh process", async (code, error) => {
    const { fake, session } = await withFake({ "session/prompt": [{ error }] }, { agent: { shared: true } });
    const [, queued] = await Promise.all([session.send("first"), session.send("second")]);
    await expect.poll(() => session.status()).toMatchObject({ state: "blocked", error: { code } });
    fake.rescript({});
    await session.play();
    expect(await queued.outcome).toMatchObject({ kind: "completed", text: "second" });
    const prompts = fake.journal("session/prompt");
    expect(prompts.at(-1).pid).not.toBe(prompts[0].pid);
  });
});

describe("loading a conversation", () => {
  async function restarted(script, options?) {
    const setup = await withFake({ capabilities: script.capabilities }, options);
    await outcomeOf(setup.session, "first");
    const { conversation } = await setup.session.status();
    setup.fake.rescript(script);
    await setup.session.restart();
    return { ...setup, conversation };
  }

  test("its replayed history is no part of the next reply", async () => {
    const { session } = await restarted({ "session/load": [{ say: "an old reply" }] });
    expect(await outcomeOf(session, "second")).toMatchObject({ text: "second" });
    expect(await session.turns({ activity: true })).toHaveLength(2);
  });

  test("resuming, which replays nothing, is preferred", async () => {
    const { fake, session } = await restarted({ capabilities: { sessionCapabilities: { resume: {} } } });
    await outcomeOf(session, "second");
    expect([fake.journal("session/resume").length, fake.journal("session/load").length]).toEqual([1, 0]);
  });

  test("a passing failure keeps its identity", async () => {
    const { fake, session, conversation } = await restarted({
      "session/load": [{ error: { message: "Disk is busy" } }],
    });
    expect(await outcomeOf(session, "second")).toMatchObject({ message: expect.stringContaining("Disk is busy") });
    expect(fake.journal("session/load")).toHaveLength(2);
    fake.rescript({});
    expect(await outcomeOf(session, "third")).toMatchObject({ kind: "completed" });
    expect((await session.status()).conversation).toBe(conversation);
    expect(fake.journal("session/new")).toHaveLength(1);
  });

  test.each([
    ["by its code", { "session/load": [{ error: { code: -32002, message: "Resource not found" } }] }],
    [
      "in words",
      { "session/load": [{ error: { message: "Internal error", data: { details: "Unknown session 4f2a" } } }] },
    ],
    ["by being unable to load any", { capabilities: { loadSession: false } }],
  ])("a loss that the agent admits %s starts afresh once, and says so", async (_, script) => {
    const { fake, session, conversation } = await restarted(script);
    const turn = await session.send("second");
    expect(await firstEvent(turn, "notice")).toMatchObject({ code: "conversation_lost" });
    expect(await turn.outcome).toMatchObject({ kind: "completed" });
    expect((await session.status()).conversation).not.toBe(conversation);
    expect(fake.journal("session/new")).toHaveLength(2);
  });
});

describe("steering", () => {
  test("a steer that the agent takes joins the running turn", async () => {
    const { fake, session } = await withFake({ "_session/steering": [{ say: " and steered" }] });
    const turn = await begin(session, steps({ say: "working" }, { wait: "cancel" }));
    const steer = await session.send("left", { mode: "steer" });
    await expect.poll(() => fake.journal("_session/steering")).toHaveLength(1);
    await session.cancel();
    expect(await steer.outcome).toMatchObject({ joined: turn.id });
    expect(fake.journal("session/prompt")).toHaveLength(1);
  });

  test("a steer that reaches the agent as the turn ends runs next, once", async () => {
    const { fake, session } = await withFake({
      "_session/steering": [{ wait: 400 }, { result: { outcome: "promptRequired" } }],
    });
    await begin(session, steps({ say: "working" }, { wait: 300 }));
    expect(await outcomeOf(session, "left", { mode: "steer" })).toMatchObject({ kind: "completed", text: "left" });
    expect(fake.journal("session/prompt")).toHaveLength(2);
  });
});

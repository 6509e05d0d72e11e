import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { formatCost } from "../../machines/session/usage-wording.js";
import { steps } from "../fakes/faulty-agent.js";
import { eventsOf, openSystem, outcomeOf, scratch, subfolder, withFake } from "./harness.js";

const say = (text: string, more = {}) => ({
  update: { sessionUpdate: "agent_message_chunk", content: { type: "text", text }, ...more },
});
const call = (toolCallId: string, more = {}) => ({ update: { sessionUpdate: "tool_call", toolCallId, ...more } });
const ended = (toolCallId: string) => ({
  update: { sessionUpdate: "tool_call_update", toolCallId, status: "completed" },
});
const tool = (id: string) => ({ type: "tool", id, title: "Look", status: "completed" });

/** Also checks that the events add up to the text. */
async function replyTo(session, prompt: string) {
  const turn = await session.send(prompt);
  const pieces = await eventsOf(turn, "text");
  const outcome = await turn.outcome;
  expect(pieces.map(({ text }) => text).join("")).toBe(outcome.text);
  return { ...outcome, notices: await eventsOf(turn, "notice") };
}

async function inProcess(run, more = {}) {
  const folder = scratch();
  const system = await openSystem(folder, { agents: { own: { run, access: "full" }, ...more } });
  return system.session("one", { agent: "own", cwd: subfolder(folder, "work") });
}

describe("a reply", () => {
  test("has one blank line between messages, and its answer is the last of them", async () => {
    const { session, system, folder, settings } = await withFake();
    const [a, b] = [{ messageId: "a" }, { messageId: "b" }];
    const cases = [
      [[say("I will look."), call("1"), ended("1"), say("## Result")], "I will look.\n\n## Result", "## Result"],
      [[say("On", a), say("e", a), say("Two", b), say("\n\nmore", b)], "One\n\nTwo\n\nmore", "Two\n\nmore"],
      [[say("One\n"), call("1"), call("2"), say("\n"), say("\n  "), say("  code")], "One\n\n    code", "    code"],
      [[say("One\n\n", a), call("1"), say("Two", b)], "One\n\nTwo", "Two"],
      [[call("1"), say("Only"), call("2"), say(" \n")], "Only", "Only"],
      [[call("1"), say("Half a wo"), ended("1"), say("rd")], "Half a word", "Half a word"],
      [[say("One"), ended("unannounced"), say("Two")], "One\n\nTwo", "Two"],
    ];
    const wanted = cases.map(([, text, answer]) => ({ text, answer }));
    for (const [index, [script]] of cases.entries()) {
      expect(await replyTo(session, steps(...script))).toMatchObject(wanted[index]);
    }
    await system.close();
    const reopened = await (await openSystem(folder, settings)).get("one");
    expect((await reopened.turns()).map(({ outcome }) => outcome)).toMatchObject(wanted);
  });

  test("keeps a sentence whole when a call of Claude's overtakes its last words", async () => {
    const { session } = await withFake({}, { agent: { preset: "claude" } });
    const [a, b] = [{ messageId: "a" }, { messageId: "b" }];
    const script = [say("I will split", a), call("1"), say(" this.", a), say("Next", b), call("2"), say("Done")];
    expect(await replyTo(session, steps(...script))).toMatchObject({ text: "I will split this.\n\nNext\n\nDone" });
  });

  test("is the same however its messages are cut into pieces", async () => {
    const session = await inProcess(async function* ({ prompt }) {
      yield* JSON.parse(prompt);
    });
    const message = fc.record({
      words: fc.constantFrom("a", "  b c", "d\n\ne"),
      before: fc.constantFrom("", "\n", " \n\n"),
      after: fc.constantFrom("", "\n", "\n\n"),
      size: fc.integer({ min: 1, max: 9 }),
    });
    const property = fc.asyncProperty(fc.array(message, { maxLength: 4 }), async (messages) => {
      const parts = messages.flatMap(({ words, before, after, size }, index) => [
        tool(`${index}`),
        ...(before + words + after).match(new RegExp(`.{1,${size}}`, "gs")),
      ]);
      const { text, answer } = await replyTo(session, JSON.stringify(["First", ...parts]));
      const wanted = ["First", ...messages.map(({ words }) => words)];
      expect([text.trimEnd(), answer.trimEnd()]).toEqual([wanted.join("\n\n"), wanted.at(-1)]);
    });
    await fc.assert(property, { seed: 1, numRuns: 40 });
  });

  test("of an in-process agent is divided by its questions too, and so is its history", async () => {
    const session = await inProcess(async function* ({ history, ask }) {
      if (history[0]) return yield JSON.stringify(history[0].reply);
      yield* ["One", tool("1"), "Two"];
      await ask("Go on?");
      yield "Three";
    });
    expect(await replyTo(session, "go")).toMatchObject({ text: "One\n\nTwo\n\nThree", answer: "Three" });
    expect(JSON.parse((await outcomeOf(session, "again")).text)).toBe("One\n\nTwo\n\nThree");
  });

  test("has the right answer where masking changes or holds back the text before it", async () => {
    vi.stubEnv("REPLY_KEY", "sk-a-rather-long-secret");
    onTestFinished(() => void vi.unstubAllEnvs());
    const { session } = await withFake({}, { agent: { env: { KEY: { env: "REPLY_KEY" } } } });
    const script = steps(
      say("I saw sk-a-rather-long-secret in files", { messageId: "a" }),
      say("Done", { messageId: "b" }),
    );
    expect(await replyTo(session, script)).toMatchObject({
      text: expect.stringMatching(/^I saw (?!sk-a-rather).* in files\n\nDone$/),
      answer: "Done",
    });
  });

  test("that was held, and is cancelled after a restart, still has its answer", async () => {
    const { session, system, folder, settings } = await withFake();
    const turn = await session.send(steps(say("One\n"), call("1"), say("Two"), ended("1"), { wait: "cancel" }));
    for await (const event of turn) if (event.status === "completed") break;
    await session.pause();
    await system.close();
    const held = await (await (await openSystem(folder, settings)).get("one")).turn(turn.id);
    await held.cancel();
    expect(await held.outcome).toMatchObject({ kind: "cancelled", text: "One\n\nTwo", answer: "Two" });
  });

  const ofSubAgent = { _meta: { claudeCode: { parentToolUseId: "1" } } };
  const warning = {
    update: { sessionUpdate: "notice", severity: "warning", title: "No MCP", description: "It failed" },
  };
  const systemError = { sessionUpdate: "session_info_update", _meta: { threadStatus: { type: "systemError" } } };
  test.each([
    ["claude", "a sub-agent", [say("Mi"), call("2", ofSubAgent), say("Its", ofSubAgent), say("ne")], {}],
    [
      "claude",
      "an error",
      [say("Mine"), say("API Error: 500"), { error: { message: "API Error: 500" } }],
      { kind: "failed" },
    ],
    [
      "codex",
      "a warning",
      [say("Mine"), warning],
      { notices: [{ code: "agent_warning", message: "No MCP\nIt failed" }] },
    ],
    ["codex", "an error", [say("Mine"), { update: systemError }, say("Bad")], { message: "Agent fake: Bad" }],
    [
      "copilot",
      "a sub-agent",
      [call("1", { rawInput: { agent_type: "explore" } }), say("Its"), ended("1"), say("Mine")],
      {},
    ],
    ["copilot", "a remark", [say("Mine"), say("Info: Retrying...")], { notices: [{ code: "agent_info" }] }],
    ["gemini", "a change of mode", [say("Mine"), say("[MODE_UPDATE] default")], {}],
  ])("from %s has nothing of %s", async (preset, _, script, more) => {
    const { session } = await withFake({}, { agent: (folder) => ({ preset, env: { HOME: folder } }) });
    expect(await replyTo(session, steps(...script))).toMatchObject({
      kind: more.message ? "failed" : "completed",
      text: "Mine",
      ...more,
    });
  });

  test.each([
    ["claude", [say("API Error: "), say("is a prefix")], "API Error: is a prefix"],
    ["claude", [say("API Error: is all")], "API Error: is all"],
    ["copilot", [say("Warning: this deletes it all")], "Warning: this deletes it all"],
  ])("from %s ends in the model's own words (%#)", async (preset, script, answer) => {
    const { session } = await withFake({}, { agent: (folder) => ({ preset, env: { HOME: folder } }) });
    expect(await replyTo(session, steps(...script))).toMatchObject({ kind: "completed", answer });
  });

  test("from claude leaves out a message that broke off, and no other", async () => {
    const { session } = await withFake({}, { agent: { preset: "claude" } });
    const system = (message: object) => ({ extension: { message: { type: "system", ...message } } });
    const [asks, retries] = [system({ subtype: "status", status: "requesting" }), system({ subtype: "api_retry" })];
    const [a, b] = [{ messageId: "a" }, { messageId: "b" }];
    for (const [script, text] of [
      [[asks, say("Broken o", a), retries, retries, say("Whole", b)], "Whole"],
      [[asks, retries, say("One", a), say("Whole", b)], "One\n\nWhole"],
      [[say("One", a), asks, retries, say("Whole", b)], "One\n\nWhole"],
      [[say("One", a), call("1"), retries, say("Whole", b)], "One\n\nWhole"],
      // A sub-agent's request is tried again.
      [[say("On", a), retries, say("e", a), say("Whole", b)], "One\n\nWhole"],
      [[say("One", a), retries, asks, say("Whole", b)], "One\n\nWhole"],
    ] as const) {
      expect(await outcomeOf(session, steps(...script))).toMatchObject({ text, answer: "Whole" });
    }
  });

  test("from gemini leaves out a message that broke off, and no other", async () => {
    const { session } = await withFake({}, { agent: (folder) => ({ preset: "gemini", env: { HOME: folder } }) });
    const again = (text: string) => say(text, { _meta: { retry: true, reset: true } });
    const counted = { update: { sessionUpdate: "usage_update", used: 1, size: 9 } };
    for (const [script, text] of [
      [[say("Broken o"), again("Whole")], "Whole"],
      [[say("One"), call("1"), say("Wh"), again("Who"), again("Whole")], "One\n\nWhole"],
      [[say("O"), again("One"), call("1"), say("Wh"), again("Whole")], "One\n\nWhole"],
      [[say("One"), call("1"), again("Whole")], "One\n\nWhole"],
      [[say("One"), counted, again("Whole")], "One\n\nWhole"],
    ] as const) {
      expect(await outcomeOf(session, steps(...script))).toMatchObject({ text, answer: "Whole" });
      expect((await session.turns()).at(-1).outcome).toMatchObject({ text, answer: "Whole" });
    }
  });
});

test("a command's output that comes in pieces is joined, and cut where it is very long", async () => {
  const { session } = await withFake();
  const piece = (toolCallId: string, data: string) => ({
    update: { sessionUpdate: "tool_call_update", toolCallId, _meta: { terminal_output_delta: { data } } },
  });
  const long = piece("2", "a line\n".repeat(20_000));
  const turn = await session.send(steps(piece("1", "a"), long, piece("1", "b"), long, long, ended("1"), ended("2")));
  expect((await eventsOf(turn, "tool")).slice(-2).map(({ output }) => output)).toEqual([
    "ab",
    `${"a line\n".repeat(36_571)}[The rest of the output is left out.]`,
  ]);
});

describe("a turn's cost", () => {
  const usage = (amount?: number) => ({
    update: {
      sessionUpdate: "usage_update",
      used: 1,
      size: 9,
      cost: amount === undefined ? null : { amount, currency: "USD" },
    },
  });
  const costOf = async (session, ...totals) =>
    (await outcomeOf(session, steps(say("Done"), ...totals.map(usage)))).usage.cost?.amount;

  // The numbers are the totals that the agent reports, one to a turn.
  test.each([
    ["counts on", {}, [1, 2, 3, "reload", 4, "restart", 5], [1, 1, 1, 1, 1]],
    ["counts afresh after a load", {}, [1, 2, "reload", 1, "restart", 1, 2], [1, 1, 1, 1, 1]],
    ["falls back to what it had saved", {}, [0.1, "reload", 0.3, 0.7, "reload", 0.2], [0.1, 0.2, 0.4, 0.1]],
    ["has a free turn after a load", { preset: "claude" }, [5, "reload", 5, 6], [5, 0, 1]],
    ["is given a new conversation", {}, [1, "reset", 3], [1, 3]],
  ])("is its own where the agent %s", async (_, agent, story, wanted) => {
    let { session, system, folder, settings } = await withFake({}, { agent });
    const costs = [];
    for (const step of story) {
      if (typeof step === "number") costs.push(await costOf(session, step));
      else if (step !== "restart") await session[step === "reload" ? "restart" : "reset"]();
      else {
        await system.close();
        system = await openSystem(folder, settings);
        session = await system.get("one");
      }
    }
    expect(costs).toEqual(wanted);
  });

  test.each([
    [0.0007919999999999998, "0.00079 USD"],
    [0.30000000000000004, "0.30 USD"],
    [12.3456, "12.35 USD"],
    [0, "0.00 USD"],
  ])("of %d is shown as %s", (amount, shown) => {
    expect(formatCost({ amount, currency: "USD" })).toBe(shown);
  });

  test("cannot be the only budget of an agent that reports none", async () => {
    const { session } = await withFake({}, { agent: { preset: "gemini" } });
    await outcomeOf(session, "hello");
    await session.set({ budget: { cost: 5 } });
    const message = expect.stringMatching(/reports no cost.*`tokens`/);
    expect(await outcomeOf(session, "hello")).toMatchObject({ reason: "settings_refused", message });
    await session.set({ budget: { cost: 5, tokens: 1000 } });
    expect(await outcomeOf(session, "hello")).toMatchObject({ kind: "completed" });
  });

  test.each([
    ["nothing", [], { tokens: 100 }, "reports no usage"],
    ["nothing", [], { cost: 5 }, "reports no usage"],
    ["only a cost", [usage(1)], { tokens: 100 }, "Give that budget `cost` too"],
  ])("an agent that reports %s gets one turn under a budget that cannot count it", async (_, reports, budget, why) => {
    const { session } = await withFake({}, { session: { budget } });
    const work = () => outcomeOf(session, steps(say("Done"), ...reports));
    expect(await work()).toMatchObject({ kind: "completed" });
    expect(await work()).toMatchObject({ reason: "settings_refused", message: expect.stringContaining(why) });
    await session.set({ budget: reports.length > 0 ? { tokens: 100, cost: 5 } : {} });
    expect(await work()).toMatchObject({ kind: "completed" });
  });

  test("an agent that reports tokens with its answer goes on under a budget of tokens", async () => {
    const { session } = await withFake({}, { session: { budget: { tokens: 100 } } });
    const result = { stopReason: "end_turn", usage: { inputTokens: 1, outputTokens: 1, totalTokens: 2 } };
    for (const prompt of [steps(say("Done"), { result }), steps(say("Free")), steps(say("Done"), { result })])
      expect(await outcomeOf(session, prompt)).toMatchObject({ kind: "completed" });
  });

  test("adds up over several reports, and outlasts one without a cost", async () => {
    const { session } = await withFake();
    expect([await costOf(session, 1, 2), await costOf(session, 2.5, 3, undefined)]).toEqual([2, 1]);
  });

  test("leaves out what an adopted conversation had cost before", async () => {
    const cwd = scratch();
    const listing = { "session/list": [{ result: { sessions: [{ sessionId: "old", cwd }] } }] };
    const { system } = await withFake({ ...listing, capabilities: { sessionCapabilities: { list: {} } } });
    const session = await system.adopt("taken", { agent: "fake", cwd });
    expect([await costOf(session, 40), await costOf(session, 41)]).toEqual([undefined, 1]);
  });
});

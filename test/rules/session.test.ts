import { describe, expect, test } from "vitest";
import { CoreOptions } from "../../machines/options.js";
import { backlogOf, overflowOf, sizeOf } from "../../machines/session/queue.js";
import { RANK } from "../../machines/session/records.js";
import * as rules from "../../machines/session/rules.js";
import { describeWait, explain, remedy } from "../../machines/session/status.js";

const { timeouts, limits, reconnect } = CoreOptions.parse({});
const policy = { timeouts, limits, reconnect, resumeAfterQuota: false };
const record = { name: "s", agent: "a", cwd: "/w", origin: "interactive" };
const turn = (seq, rank = RANK.queued) => ({ id: `t${seq}`, seq, prompt: "abc", size: 3, mode: "queue", rank });
const failure = (reason, rest = {}) => ({ reason, message: "no", ...rest });
const running = (stop, rest = {}) => ({
  record,
  policy,
  queue: [],
  run: { turn: turn(1), joined: [], stop },
  generation: 0,
  failures: 0,
  repeats: 0,
  ...rest,
});

describe("the queue", () => {
  test("counts the characters of text, and blocks as their JSON", () => {
    expect([sizeOf("abc"), sizeOf([{ type: "text", text: "abc" }])]).toEqual([3, 30]);
    expect(backlogOf([turn(1), turn(2)])).toEqual({ count: 2, size: 6 });
  });

  test.each([
    [1, 15, 10, undefined, undefined],
    [0, 0, 11, "too_large", "The prompt has 11 characters; limits.promptSize is 10."],
    [2, 0, 1, "queue_full", "The queue of s is full (limits.queue is 2). Wait, or cancel some turns."],
    [1, 16, 10, "queue_full", "The queue of s is full (limits.queueSize is 25). Wait, or cancel some turns."],
  ])("with %i turns of %i characters, answers %i more with %s", (count, size, more, code, message) => {
    const error = overflowOf("s", { count, size }, more, { queue: 2, promptSize: 10, queueSize: 25 });
    expect([error?.code, error?.message]).toEqual([code, message]);
  });

  test.each([
    ["codex", { preset: "codex", declared: { agent: "a", cwd: "/w" } }],
    ["codex", {}],
    [undefined, { preset: "codex" }],
  ])("of a conversation with %s takes prompts under %j", (preset, now) => {
    const context = running(undefined, { record: { ...record, preset }, policy: { ...policy, ...now } });
    expect(rules.refusalOf(context, turn(2))).toBeUndefined();
  });

  test.each([{ preset: "claude" }, { declared: { agent: "b", cwd: "/w" } }, { declared: { agent: "a", cwd: "/x" } }])(
    "asks for a reset under %j",
    (now) => {
      const context = running(undefined, { record: { ...record, preset: "codex" }, policy: { ...policy, ...now } });
      const message = expect.stringContaining("`holdfast reset s`");
      expect(rules.refusalOf(context, turn(2))).toMatchObject({ code: "needs_reset", message });
    },
  );
});

describe("a run", () => {
  const verdictOf = (change) => change.run?.verdict;

  const stall = failure("stalled", { limit: "turn" });
  test.each([
    [undefined, {}, { kind: "completed" }],
    [undefined, { cancelledByAgent: true }, { kind: "cancelled", reason: "agent" }],
    [undefined, { failure: failure("agent_error") }, { kind: "failed", ...failure("agent_error") }],
    [undefined, { failure: stall, forced: true }, { kind: "failed", ...stall, forced: true }],
    [undefined, undefined, { kind: "interrupted", message: expect.any(String) }],
    ["shutdown", {}, { kind: "completed" }],
    ["cancel", undefined, { kind: "cancelled", reason: "cancel" }],
    ["reset", { failure: stall, forced: true }, { kind: "cancelled", reason: "reset", forced: true }],
  ])("that was sent, stopped for %s and reported as %j, ends as %j", (stop, report, verdict) => {
    const { run } = rules.settleSent(running(stop), report);
    expect(run.verdict).toStrictEqual(verdict);
    expect(run).toMatchObject({ turn: turn(1), wasSent: true });
  });

  const quota = failure("quota_exhausted", { retryAfter: 5 });
  const resuming = { policy: { ...policy, resumeAfterQuota: true } };
  test.each([
    ["fails", true, failure("login_required"), {}],
    ["fails", true, failure("start_timeout"), {}],
    ["fails", true, failure("agent_exited"), {}],
    ["fails", true, failure("agent_error"), {}],
    ["fails", false, failure("agent_unavailable"), {}],
    ["fails", true, quota, {}],
    ["fails", true, failure("quota_exhausted"), resuming],
    ["is kept", true, quota, resuming],
    ["is kept", true, failure("agent_unavailable"), { queue: [turn(2)] }],
  ])("without a connection %s, blocking: %s, after %j (%#)", (fate, blocks, lastFailure, rest) => {
    const change = rules.settleUnreachable(running(undefined, { lastFailure, ...rest }));
    if (fate === "fails") expect(verdictOf(change)).toEqual({ kind: "failed", ...failure(lastFailure.reason) });
    else expect(change.queue[0]).toEqual(turn(1, RANK.held));
    expect(change.block).toEqual(blocks ? { ...lastFailure, stage: "connect" } : undefined);
  });

  const empty = "The agent ended the turn without a reply.";
  test.each([
    [{}, { spoke: true }, {}],
    [{}, { usedTools: true }, {}],
    [{}, { wasRefused: true }, {}],
    [{}, {}, { failure: { reason: "empty_reply", message: empty } }],
    [{ diagnostics: () => "401" }, {}, { failure: { reason: "empty_reply", message: `${empty} It reported: 401` } }],
    [{ stopReason: "cancelled" }, {}, { cancelledByAgent: true }],
    [{ stopReason: "cancelled" }, { wasRefused: true }, { cancelledByAgent: false }],
    [
      { stopReason: "max_tokens" },
      { spoke: true },
      { failure: { reason: "stopped_early", message: expect.stringContaining("max_tokens") } },
    ],
  ])("that the agent answers with %j after %j is judged %j", (result, deeds, report) => {
    expect(rules.judge({ stopReason: "end_turn", ...result }, deeds)).toEqual(report);
  });
});

describe("the end of a run", () => {
  function after(failure, before = {}, { uptime = 0, stop = undefined } = {}) {
    const context = running(stop, before);
    return { ...context, ...rules.learnFrom(context, { failure, uptime }) };
  }

  test("blocks the queue once the reconnect budget is spent, and only a stable connection refills that", () => {
    const death = failure("agent_exited");
    expect(after(death, { failures: 3 }).block).toBeUndefined();
    expect(after(death, { failures: 4 }, { uptime: 29_999 }).block).toMatchObject(death);
    expect(after(death, { failures: 4 }, { uptime: 30_000 }).failures).toBe(1);
    expect(after(undefined, { failures: 4 }).failures).toBe(4);
  });

  test("poisons the conversation at the third identical error in a row, and at nothing else", () => {
    const error = failure("agent_error");
    const series = (...failures) => failures.reduce((context, next) => after(next, context), {}).block;
    expect(series(error, error, error)).toEqual({ reason: "poisoned", message: "no", stage: "prompt" });
    expect(series(error, error)).toBeUndefined();
    expect(series(error, error, undefined, error)).toBeUndefined();
    expect(series(error, error, { ...error, message: "other" })).toBeUndefined();
    expect(series(...Array(3).fill(failure("empty_reply")))).toBeUndefined();
  });

  test("overlooks an error in answer to a cancel, but not a death", () => {
    expect(after(failure("agent_error"), { repeats: 2 }, { stop: "cancel" }).repeats).toBe(0);
    expect(after(failure("agent_exited"), {}, { stop: "cancel" })).toMatchObject({ failures: 1, generation: 1 });
  });
});

describe("the explanation", () => {
  const view = { name: "s", state: "running", queued: 0 };
  const block = { reason: "agent_exited", message: "it died" };

  test.each([
    ["check", {}, "a check of its connection; in 58s it reconnects"],
    ["connect", {}, "the agent to start; in 58s a start that has not moved on is given up"],
    ["connect", { subject: "a free process" }, "a free process"],
    ["retry", { subject: "it died", delay: 5000 }, "another try after a failure (it died); in 3s it reconnects"],
    ["store", {}, "the store; in 28s the session is rebuilt"],
    ["thinking", {}, "the agent's answer; in 9m 58s the turn is stopped as stalled"],
    ["thinking", { delay: 9e6 }, "the agent's answer; in 9m 58s the turn is stopped as stalled"],
    ["thinking", { delay: 5000 }, "the agent's answer; in 3s the turn reaches its time limit"],
    ["tool", { subject: "make" }, 'the tool "make"; in 59m 58s the turn is stopped as stalled'],
    ["permission", { subject: "rm" }, 'permission for "rm"; in 29m 58s it is refused'],
    ["cancel", {}, "the agent to stop; in 3s its process is ended"],
    ["force", {}, "the agent's process to end"],
    ["play", {}, "`holdfast play s`"],
    ["unblock", { block }, "`holdfast play s` (it died)"],
    ["unblock", { block, delay: 5000 }, "`holdfast play s` (it died); in 3s it tries again"],
    ["reset", {}, "`holdfast reset s`, because its agent or directory was changed"],
    ["node", { subject: "n1" }, "its home, the node n1, which is down"],
    ["restart", { subject: "disk full" }, "`holdfast restart s` (disk full)"],
    ["restart", { subject: "disk full", delay: 5000 }, "its restart (disk full); in 3s it is rebuilt from the store"],
  ])("of a wait on %s with %j", (phase, facts, words) => {
    const wait = describeWait(phase, { name: "s", timeouts, since: 7000, ...facts });
    expect(wait.on).toBe(phase);
    expect(explain({ ...view, wait }, 9000)).toBe(`s is running: it has waited 2s for ${words}.`);
  });

  test.each([
    [{ state: "idle" }, "s is idle."],
    [{ queued: 1 }, "s is running, with 1 prompt queued."],
    [{ state: "parked", queued: 2, error: { message: "Broken." } }, "s is parked, with 2 prompts queued: Broken."],
    [{ queued: 2, wait: { for: "x", since: 0 } }, "s is running: it has waited 1s for x, with 2 prompts queued."],
  ])("of %j", (facts, sentence) => expect(explain({ ...view, ...facts }, 1000)).toBe(sentence));

  test.each([
    [{ reason: "login_required" }, "a login, then `holdfast play s`"],
    [{ reason: "quota_exhausted" }, "more quota, then `holdfast play s`"],
    [{ reason: "poisoned" }, expect.stringMatching(/compact command.*`holdfast reset s`/)],
    [undefined, "`holdfast play s`"],
  ])("names the remedy for %j", (cause, words) => expect(remedy("s", cause)).toEqual(words));
});

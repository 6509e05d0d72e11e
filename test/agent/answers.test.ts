import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { steps } from "../fakes/faulty-agent.js";
import { eventsOf, firstEvent, outcomeOf, withFake } from "./harness.js";

const invalid = (message) => ({ code: "invalid_argument", message: expect.stringMatching(message) });

async function asked(session, ...list) {
  const turn = await session.send(steps(...list));
  const question = await firstEvent(turn, list[0].ask ? "permission" : "question");
  return { ...question, turn, said: async () => (await turn.outcome).text };
}

describe("an agent's options", () => {
  const names = ["Staging", "Canary", "Production", "None"];
  const choice = { ask: { title: "Deploy", names, kinds: ["allow_once", "allow_once", "allow_once", "reject_once"] } };

  test("are never chosen for a person, by access or by a handler", async () => {
    const { session } = await withFake({}, { agent: { access: "full" }, onPermission: () => true });
    const { id, options, canRemember, said } = await asked(session, choice);
    expect([options.map(({ label }) => label), canRemember]).toEqual([names, undefined]);
    await expect(session.approve(id)).rejects.toMatchObject(invalid(/Staging.*Canary.*Production/));
    await expect(session.approve(id, { option: "None" })).rejects.toMatchObject(invalid(/No option None/));
    await expect(session.approve(id, { option: "Canary", remember: true })).rejects.toMatchObject(invalid(/anew/));
    await expect(session.answer(id, {})).rejects.toMatchObject(invalid(/Approve or deny/));
    await session.approve(id, { option: "Canary" });
    expect(await said()).toBe("Canary");
    expect((await session.turns({ answers: true }))[0].answers).toMatchObject([{ option: { label: "Canary" } }]);
  });

  test("that last are given only when a person chooses them, and never beyond the access", async () => {
    const { session } = await withFake({}, { agent: { access: "full" } });
    const only = { ask: { kinds: ["allow_always", "reject_always"] } };
    for (const [verb, chosen] of Object.entries({ approve: "allow_always", deny: "reject_always" })) {
      const { id, said } = await asked(session, only);
      await session[verb](id);
      expect(await said()).toBe(chosen);
    }
    await session.set({ access: "ask" });
    const plan = await asked(session, { ask: { kind: "switch_mode", rawInput: { plan: "1. Look" } } });
    expect(plan).toMatchObject({ detail: "1. Look" });
    await expect(session.approve(plan.id, { option: "allow_always" })).rejects.toMatchObject(invalid(/No option/));
    await session.deny(plan.id);

    const [first, second] = [await asked(session, { ask: {} }), session.send(steps({ ask: {} }))];
    await session.approve(first.id, { option: "allow_always" });
    expect(await first.said()).toBe("allow_always");
    const { id } = await firstEvent(await second, "permission");
    await session.set({ access: "read-only" });
    await expect(session.approve(id, { option: "allow_always" })).rejects.toMatchObject(invalid(/No option/));
    await session.deny(id);
  });
});

describe("the reason for a refusal", () => {
  const ask = { title: "Run", kind: "execute", rawInput: { command: "npm ci" } };
  const told = 'I refused your request "npm ci". My reason: Use pnpm';
  const texts = (fake, method) => fake.journal(method).map(({ params }) => params.prompt.at(-1).text);

  test.each([
    ["goes on", []],
    ["ends its turn as cancelled", [{ result: { stopReason: "cancelled", usage: { totalTokens: 2 } } }]],
  ])("is a further prompt of the turn for an agent that %s", async (_, after) => {
    const { session } = await withFake();
    const { id, turn } = await asked(session, { ask }, ...after);
    await session.deny(id, { reason: "Use pnpm" });
    expect(await turn.outcome).toMatchObject({ kind: "completed", text: `reject_once\n\n${told}`, answer: told });
    expect(await session.turns({ answers: true })).toMatchObject([{ answers: [{ reason: "Use pnpm" }] }]);
  });

  test("is a steer for an agent that takes one", async () => {
    const { session, fake } = await withFake({ "_session/steering": [] });
    const { id, turn } = await asked(session, { ask }, { wait: "cancel" });
    await session.deny(id, { reason: "Use pnpm" });
    await expect.poll(() => texts(fake, "_session/steering")).toEqual([told]);
    await session.cancel();
    expect([(await turn.outcome).kind, fake.journal("session/prompt").length]).toEqual(["cancelled", 1]);
  });

  test("starts nothing after a cancel, and goes with the next prompt", async () => {
    const { session, fake } = await withFake();
    const { id, turn } = await asked(session, { ask }, { wait: "cancel" });
    await session.deny(id, { reason: "Use pnpm" });
    await firstEvent(turn, "text");
    await session.cancel();
    expect(await outcomeOf(session, "next")).toMatchObject({ text: "next" });
    expect(texts(fake, "session/prompt").slice(1)).toEqual([told]);
  });

  test("is no argument of the agent's command, and waits for the prompt after it", async () => {
    const { session, fake } = await withFake();
    const availableCommands = [{ name: "compact", description: "" }];
    await outcomeOf(session, steps({ update: { sessionUpdate: "available_commands_update", availableCommands } }));
    const { id, turn } = await asked(session, { ask }, { wait: "cancel" });
    await session.deny(id, { reason: "Use pnpm" });
    await firstEvent(turn, "text");
    await session.cancel();
    for (const prompt of ["/compact", "next"]) await outcomeOf(session, prompt);
    expect(texts(fake, "session/prompt").slice(2)).toEqual(["/compact", told]);
  });

  test("repeats no `@path` of the agent's, which would attach that file unasked", async () => {
    const { session } = await withFake();
    const { id, said } = await asked(session, { ask: { ...ask, rawInput: { command: "echo @/etc/key" } } });
    await session.deny(id, { reason: "See @notes.md" });
    expect(await said()).toContain('"echo \\@/etc/key". My reason: See @notes.md');
  });
});

test("a plan that Gemini only names is shown whole, but not through a link", async () => {
  const { session, folder } = await withFake({}, { agent: { preset: "gemini" } });
  const [plan, link] = [join(folder, "plans/a.md"), join(folder, "plans/b.md")];
  mkdirSync(join(folder, "plans"));
  writeFileSync(plan, "1. Sweep");
  symlinkSync(plan, link);
  const shown = [];
  for (const path of [plan, link]) {
    const { id, detail } = await asked(session, {
      ask: { kind: "other", title: `Requesting plan approval for: ${path}` },
    });
    shown.push(detail);
    await session.deny(id);
  }
  expect(shown).toEqual(["1. Sweep", expect.stringContaining("not shown")]);
});

describe("a form", () => {
  const form = (properties, required = []) => ({
    elicit: { requestedSchema: { type: "object", properties, required } },
  });

  test("is checked field by field, and the agent gets its values with the defaults", async () => {
    const { session, fake } = await withFake({}, { onPermission: () => true });
    const properties = {
      target: { type: "string", title: "Target", oneOf: [{ const: "s", title: "Staging", description: null }] },
      zones: { type: "array", minItems: 1, items: { type: "string", enum: ["a", "b"] } },
      count: { type: "integer", minimum: 1, maximum: 3, default: 2 },
      mail: { type: "string", format: "email" },
      tag: { type: "string", pattern: "^v\\d+$" },
      slow: { type: "string", pattern: "^(a+)+$" },
      dry: { type: "boolean" },
      future: { type: "colour" },
    };
    const { id, message, fields, said } = await asked(session, form(properties, ["target"]));
    expect(fake.journal("initialize")[0].params.clientCapabilities.elicitation).toEqual({ form: {}, url: {} });
    expect([message, fields[0]]).toMatchObject(["Where to?", { label: "Target", choices: [{ label: "Staging" }] }]);
    expect(await session.status()).toMatchObject({ wait: { on: "question" }, questions: [{ id, fields }] });
    for (const [values, problem] of [
      [{ target: undefined }, /target/],
      [{ target: "Staging" }, /target: expected one of "s"/],
      [{ zones: [] }, /zones: expected at least 1/],
      [{ zones: ["a", "a"] }, /zones: expected a list/],
      [{ count: 1.5, dry: "yes" }, /count: expected a whole number; dry: expected true or false/],
      [{ count: 4 }, /at most 3/],
      [{ mail: "me" }, /an email address/],
      [{ tag: "1" }, /matches/],
      [{ future: "red" }, /no such field/],
    ])
      await expect(session.answer(id, { target: "s", ...values })).rejects.toMatchObject(invalid(problem));
    await expect(session.answer(id, {})).rejects.toMatchObject(invalid(/target: is required/));
    await expect(session.approve(id)).rejects.toMatchObject(invalid(/Answer or deny/));
    const values = { target: "s", zones: ["b"], slow: `${"a".repeat(60)}!`, dry: false };
    expect([await session.answer(id, values), await session.answer(id, values)]).toEqual([true, false]);
    expect(JSON.parse(await said())).toEqual({ action: "accept", content: { ...values, count: 2 } });
  });

  test("keeps secrets out of its question, its answer and what follows", async () => {
    const secret = "sk-configured-1234";
    const { session } = await withFake({}, { agent: { env: { API_KEY: secret } } });
    const properties = {
      id: { type: "string", enum: [`use ${secret}`] },
      reason: { type: "string" },
      token: { type: "string", _meta: { codex: { isSecret: true } } },
    };
    const { id, fields, turn, said } = await asked(session, form(properties));
    await session.answer(id, { id: fields[0].choices[0].value, reason: secret, token: "typed-just-now" });
    const masked = { id: "use [secret]", reason: "[secret]", token: "[secret]" };
    expect(JSON.parse(await said()).content).toEqual(masked);
    expect(await eventsOf(await session.turn(turn.id), "answer")).toMatchObject([
      { answer: "answered", values: masked },
    ]);
  });

  test("is declined, withdrawn, or refused as unreadable", async () => {
    const { session } = await withFake();
    const url = { mode: "url", url: "https://exämple.com/in", elicitationId: "e" };
    const visit = await asked(session, { elicit: url });
    expect(visit).toMatchObject({ url: "https://xn--exmple-cua.com/in", fields: [] });
    await session.answer(visit.id, {});
    expect(await visit.said()).toBe('{"action":"accept"}');

    const declined = await asked(session, form({}));
    await session.deny(declined.id);
    expect(await declined.turn.outcome).toMatchObject({ text: '{"action":"decline"}', refused: ["Where to?"] });

    for (const [method, params, action] of [
      ["elicitation/complete", { elicitationId: "e" }, "accept"],
      ["$/cancel_request", { requestId: 4 }, "cancel"],
    ]) {
      const { turn, said } = await asked(session, { elicit: { ...url, notify: { method, params } } });
      expect(JSON.parse(await said())).toEqual({ action });
      expect(await eventsOf(turn, "answer")).toMatchObject([{ answer: "withdrawn" }]);
    }
    for (const step of [
      { elicit: { ...url, url: "javascript:alert(1)" } },
      { elicit: { mode: "future" } },
      form({ shade: { type: "colour" } }, ["shade"]),
    ])
      expect((await outcomeOf(session, steps(step))).text).toBe("-32602");
  });
});

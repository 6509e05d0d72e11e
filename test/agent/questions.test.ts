import { expect, test } from "vitest";
import { steps } from "../fakes/faulty-agent.js";
import { firstEvent, withFake } from "./harness.js";

const text = (text: string) => [{ type: "content", content: { type: "text", text } }];

test("a question holds the call's arguments, text and directory, whatever its kind", async () => {
  const { session } = await withFake();
  const rawInput = { command: "make", cwd: "/elsewhere", env: { CC: "other" } };
  for (const [call, shown] of [
    [{ rawInput: { sql: "DELETE FROM orders" } }, { input: { sql: "DELETE FROM orders" } }],
    [{ rawInput: "DELETE FROM orders" }, { input: "DELETE FROM orders" }],
    [{ kind: "switch_mode", content: text("1. Drop the table") }, { detail: "1. Drop the table" }],
    [{ kind: "fetch", rawInput: { url: "https://example.com/a" } }, { input: { url: "https://example.com/a" } }],
    [
      { kind: "execute", rawInput },
      { command: "make", cwd: "/elsewhere", input: rawInput },
    ],
  ]) {
    const turn = await session.send(steps({ ask: { title: "A call", ...call } }));
    const question = await firstEvent(turn, "permission");
    expect([question, ...(await session.status()).questions]).toMatchObject([shown, shown]);
    await session.deny(question.id);
    await turn.outcome;
    expect(await firstEvent(await session.turn(turn.id), "permission")).toMatchObject(shown);
  }
});

test.each([
  ["[in sub] (Build it) [background]", { cwd: "sub", detail: "(Build it) [background]" }],
  ["[in .] (x] (Build it)", { cwd: ".] (x", detail: "(Build it)" }],
  ["[in sub] (Build [it])", { cwd: "sub] (Build [it])" }],
  ["[current working directory /of/the/process] (Build [it])", { detail: "(Build [it])" }],
])("Gemini's text %s gives %j", async (said, shown) => {
  const { session } = await withFake({}, { agent: { preset: "gemini" } });
  await firstEvent(
    await session.send(steps({ ask: { title: "make", kind: "execute", content: text(said) } })),
    "permission",
  );
  const [{ id, cwd, detail }] = (await session.status()).questions;
  expect({ cwd, detail }).toEqual(shown);
  await session.deny(id);
});

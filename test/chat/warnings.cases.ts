import { expect, test } from "vitest";
import { scratch } from "../agent/harness.js";
import { fakeAgent } from "../fakes/faulty-agent.js";
import { chatting } from "./harness.js";

const notice = (severity: string, title: string) => ({ update: { sessionUpdate: "notice", severity, title } });

test("an agent's warning reaches the chat once and apart from the reply, and its mere remarks do not", async () => {
  const steps = [notice("info", "Indexing"), notice("warning", "The MCP server db failed"), { say: "Done with " }];
  const agents = { fake: fakeAgent(scratch(), { "session/prompt": steps }).options };
  const { trial, chat, tell, texts } = await chatting({}, { agents });
  expect(await tell("work", "Done with work")).toBe("Done with work");
  await trial.sees(chat, "The MCP server db failed");
  expect(texts().filter((text) => /Indexing|MCP server/.test(text))).toEqual([expect.stringMatching(/⚠️.*db failed/)]);
});

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Trial } from "../../src/testing/platform-trial.js";
import { fakeAgent } from "../fakes/faulty-agent.js";
import { OGG, PNG, savedPaths, ZIP } from "../files/samples.js";
import { temporaryDirectory } from "../session/setup.js";
import { FAKES } from "./harness.js";

test.each(Object.entries(FAKES))("%s carries files to an agent that takes only text, and back", async (_, Fake) => {
  const trial = await Trial.create({ start: (clock) => Fake.start(clock) });
  onTestFinished(() => trial.close());
  const cwd = temporaryDirectory();
  writeFileSync(join(cwd, "out.zip"), ZIP);
  const content = { type: "image", mimeType: "image/png", data: PNG.toString("base64") };
  const reply = [{ update: { sessionUpdate: "agent_message_chunk", content } }, { say: "Take [it](out.zip)" }];
  const agent = fakeAgent(temporaryDirectory(), {
    "session/prompt": [...reply, { result: { stopReason: "end_turn" } }],
  });
  await trial.start({ cwd }, { stateDir: temporaryDirectory(), agents: { fake: agent.options } });
  const chat = await trial.fake.openChat("thread");
  const files = [
    { name: "../code.zip", mimeType: "application/zip", data: ZIP },
    { name: "voice.ogg", mimeType: "audio/ogg", data: OGG },
  ];
  await trial.say(chat, "my caption", { files, mention: true });
  await trial.until("the files", () => trial.fake.uploads(chat.chat).length === 2);
  await trial.sees(chat, "Take");

  const prompt = JSON.stringify(agent.journal("session/prompt")[0].params.prompt);
  expect(prompt).toContain("my caption");
  expect(savedPaths(prompt).map((path) => readFileSync(path))).toEqual([ZIP, OGG]);
  expect(trial.fake.uploads(chat.chat).map(({ thread, name, data }) => [thread, name, Buffer.from(data)])).toEqual([
    [chat.thread, "image.png", PNG],
    [chat.thread, "out.zip", ZIP],
  ]);
  expect(trial.fake.violations).toEqual([]);
});

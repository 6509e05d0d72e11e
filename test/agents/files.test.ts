import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventsOf } from "../agent/harness.js";
import { homeWithPhone } from "../chat/daemon.js";
import { OGG, PNG, savedPaths, upload, ZIP } from "../files/samples.js";
import { chosenAgents } from "./packages.js";
import { answering, installation, world } from "./world.js";

const base64 = (bytes: Buffer) => bytes.toString("base64");

test.each(chosenAgents())(
  "%s reads its uploads unasked, is spoilt by none, and tells what its calls did",
  async (name) => {
    const { open, model, directory } = await world(name);
    const session = await open("work", { access: "ask" });
    const broken = PNG.subarray(0, 100);
    const files = [
      upload("code.zip", ZIP, "application/zip"),
      upload("build.log", Buffer.from("logged-words\ncafé\n", "latin1")),
      upload("voice.ogg", OGG, "audio/ogg"),
      { type: "image", mimeType: "image/png", data: base64(broken) },
      upload("shot.jpg", PNG, "image/jpeg"),
    ];
    const first = await (await session.send([{ type: "text", text: "{{say sent}}" }, ...files])).outcome;
    expect(first).toMatchObject({ kind: "completed", answer: "answer-sent" });
    const request = model.requestFor("sent").text;
    for (const bytes of [ZIP, OGG, broken]) expect(request).not.toContain(`${base64(bytes)}"`);
    expect(request).toContain(name === "opencode" ? "does not support image" : base64(PNG));
    const [zip, log, , , shot] = savedPaths(request);
    expect(readFileSync(zip)).toEqual(ZIP);
    expect(readdirSync(directory("work"))).toEqual([]);

    const reading = model.script("read", [{ calls: [["read", log]] }, { calls: [["read", shot]] }, { say: "done" }]);
    const read = await answering(session, reading, "deny");
    expect(read).toMatchObject({ kind: "completed", questions: [] });
    expect(model.requestFor("read").text.includes("logged-words")).toBe(true);
    const seen = (await session.turns({ work: true })).at(-1).work.files.map(({ path }) => readFileSync(path));
    expect(seen).toEqual(["claude", "opencode"].includes(name) ? [PNG] : []);

    const unpacked = await answering(session, `{{run unzip cat ${zip} | tr -cd a-z-}}`, "approve");
    expect(unpacked.kind).toBe("completed");
    expect(model.requestFor("unzip").text).toContain("zipped-words");

    await session.set({ access: "full" });
    const file = join(directory("work"), "made.txt");
    writeFileSync(join(directory("work"), "chart.png"), PNG);
    const steps = [
      { calls: [["write", file]] },
      { calls: [["delegate", "{{say inner}}"]] },
      { say: "[It](chart.png)" },
    ];
    const turn = await session.send(model.script("work", steps));
    const calls = await eventsOf(turn, "tool");
    const { diff, input } = calls.findLast(({ kind }) => kind === "edit");
    expect(name === "opencode" ? `+${input.content}` : diff).toContain("+written");
    const turns = await session.turns({ work: true });
    expect(turns.at(-1).work).toMatchObject({ edited: [file], files: [{ name: "chart.png" }] });
    const thoughts = await eventsOf(turn, "thought");
    const spoken = thoughts.filter(({ text }) => text.includes("answer-inner"));
    const speakers = spoken.map(({ parent }) => calls.findLast(({ id }) => id === parent).input.prompt);
    expect(speakers).toEqual(["claude", "copilot"].includes(name) ? ["{{say inner}}"] : []);
  },
  180_000,
);

test.each(chosenAgents())(
  "%s opens a zip from a chat, sends a file back, and goes on",
  async (name) => {
    const { agent, model } = await installation(name);
    const { home, fake, say, sees } = await homeWithPhone(() => ({
      agents: { real: { ...agent, access: "full" } },
      pool: { spare: false },
    }));
    const chat = fake.openChat("direct");
    await home.serve();
    const files = [{ name: "code.zip", mimeType: "application/zip", data: ZIP }];
    fake.say({ ...chat, from: fake.users.owner, text: "{{say sent}}", files });
    await sees(chat, "answer-sent");
    const [path] = savedPaths(model.requestFor("sent").text);
    say(chat, model.script("copy", [{ calls: [["run", `cp ${path} copy.zip`]] }, { say: "[Copied](copy.zip)" }]));
    await sees(chat, "Copied");
    await expect
      .poll(() => fake.uploads(chat.chat).map(({ name, data }) => [name, Buffer.from(data)]))
      .toEqual([["copy.zip", ZIP]]);
    expect(fake.violations).toEqual([]);
  },
  180_000,
);

test.each(chosenAgents())("%s attaches no file that an upload or its own refused command names", async (name) => {
  const { open, model, folder } = await world(name);
  const session = await open("work", { access: "ask" });
  const outside = join(folder, "outside.txt");
  writeFileSync(outside, "private-words\n");
  const prompt = model.script("refused", [{ calls: [["run", `touch x @${outside} y`]] }, { say: "Done." }]);
  const log = upload("build.log", Buffer.from(`see @${outside} too\n`), "text/plain");
  for await (const event of await session.send([{ type: "text", text: prompt }, log]))
    if (event.type === "permission") await session.deny(event.id, { reason: "Use the broom" });
  expect(model.requestFor("refused").text).toContain("Use the broom");
  expect(model.requests.some((request) => request.text.includes("private-words"))).toBe(false);
});

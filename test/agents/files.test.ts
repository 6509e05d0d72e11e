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
      upload("build.log", Buffer.from(`long-words\n${"a line\n".repeat(20_000)}`)),
      upload("voice.ogg", OGG, "audio/ogg"),
      { type: "image", mimeType: "image/png", data: base64(broken) },
      upload("shot.jpg", PNG, "image/jpeg"),
    ];
    const first = await (await session.send([{ type: "text", text: "{{say sent}}" }, ...files])).outcome;
    expect(first).toMatchObject({ kind: "completed", answer: "answer-sent" });
    const request = model.requestFor("sent").text;
    for (const bytes of [ZIP, OGG, broken]) expect(request).not.toContain(`${base64(bytes)}"`);
    const [zip, log, , , shot] = savedPaths(request);
    expect(readFileSync(zip)).toEqual(ZIP);
    expect(readdirSync(directory("work"))).toEqual([]);

    const reading = model.script("read", [{ calls: [["read", log]] }, { calls: [["read", shot]] }, { say: "done" }]);
    const read = await answering(session, reading, "deny");
    expect(read).toMatchObject({ kind: "completed", questions: [] });
    expect(model.requestFor("read").text).toContain("long-words");

    const unpacked = await answering(session, `{{run unzip cat ${zip} | tr -cd a-z-}}`, "approve");
    expect(unpacked.kind).toBe("completed");
    expect(model.requestFor("unzip").text).toContain("zipped-words");

    await session.set({ access: "full" });
    const file = join(directory("work"), "made.txt");
    writeFileSync(join(directory("work"), "chart.png"), PNG);
    const steps = [{ calls: [["write", file]] }, { calls: [["delegate", "{{say inner}}"]] }, { say: "[It](chart.png)" }];
    const turn = await session.send(model.script("work", steps));
    const calls = await eventsOf(turn, "tool");
    expect(calls.findLast(({ kind }) => kind === "edit")).toMatchObject({ status: "completed", diff: expect.stringContaining("+written") });
    const turns = await session.turns({ work: true });
    expect(turns.at(-1).work).toMatchObject({ changed: [file], files: [{ name: "chart.png" }] });
    console.log(name, JSON.stringify({ image: request.includes(base64(PNG)), read: turns[1].work, calls: calls.map(({output, ...c}) => c), thoughts: await eventsOf(turn, "thought")}));
  },
  180_000,
);

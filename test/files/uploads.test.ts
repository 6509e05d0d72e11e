import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileBlock } from "holdfast";
import sharp from "sharp";
import { describe, expect, test } from "vitest";
import { firstEvent, outcomeOf, withFake } from "../agent/harness.js";
import { steps } from "../fakes/faulty-agent.js";
import { OGG, PNG, picture, savedPaths, upload, ZIP } from "./samples.js";

const EVERYTHING = { image: true, audio: true, embeddedContext: true };
const caption = { type: "text", text: "Look" };
const media = (type: string, mimeType: string, bytes: Buffer) => ({ type, mimeType, data: bytes.toString("base64") });

async function agentTaking(promptCapabilities: object, options = {}) {
  const parts = await withFake({ capabilities: { promptCapabilities } }, options);
  /** Resolves to what the agent got beside the caption. */
  async function send(...blocks) {
    expect(await outcomeOf(parts.session, [caption, ...blocks])).toMatchObject({ kind: "completed", text: "Look" });
    const got = parts.fake.journal("session/prompt").at(-1).params.prompt.slice(1);
    return { got, types: got.map(({ type }) => type), paths: savedPaths(JSON.stringify(got)) };
  }
  return { ...parts, send };
}

describe("a prompt's file", () => {
  test("goes by path, whole and private, unless every model would take it", async () => {
    const { send, folder } = await agentTaking(EVERYTHING);
    const jpeg = await picture(300, 300).jpeg().toBuffer();
    const bomb = Buffer.from(PNG);
    bomb.writeUInt32BE(2 ** 30, 16);
    const long = Buffer.from("a line\n".repeat(20_000));
    const cases = [
      [upload("code.zip", ZIP, "application/zip"), "code.zip", ZIP],
      [upload("a.pdf", Buffer.from("%PDF-1.4 ascii")), "a.pdf", Buffer.from("%PDF-1.4 ascii")],
      [{ type: "resource", resource: { uri: "file:///var/a.log", text: long.toString() } }, "a.log", long],
      [upload("voice.ogg", OGG, "audio/ogg"), "voice.ogg", OGG],
      [media("audio", "audio/mp4", ZIP), "audio.m4a", ZIP],
      [media("image", "image/png", ZIP), "image.png", ZIP],
      [media("image", "image/png", PNG.subarray(0, 100)), "image.png", PNG.subarray(0, 100)],
      [media("image", "image/jpeg", jpeg.subarray(0, 5000)), "image.jpg", jpeg.subarray(0, 5000)],
      [media("image", "image/png", bomb), "image.png", bomb],
      [media("image", "image/svg+xml", Buffer.from("<svg/>")), "image.svg", Buffer.from("<svg/>")],
    ];
    const { types, paths } = await send(...cases.map(([block]) => block));
    expect(types).toEqual(cases.map(() => "text"));
    expect(paths.map((path) => basename(path))).toEqual(cases.map(([, name]) => name));
    for (const [index, path] of paths.entries()) {
      expect(readFileSync(path).equals(cases[index][2])).toBe(true);
      expect([statSync(path).mode & 0o777, statSync(dirname(path)).mode & 0o777]).toEqual([0o600, 0o700]);
    }
    expect(readdirSync(join(folder, "one"))).toEqual([]);
  });

  test("that is a sound image, a sound or short text is in the prompt, as the type that it really has", async () => {
    const { send, folder } = await agentTaking(EVERYTHING);
    const mislabelled = [media("image", "image/jpeg", PNG), media("audio", "audio/x-voice", OGG)];
    expect((await send(...mislabelled)).got).toEqual([
      media("image", "image/png", PNG),
      media("audio", "audio/ogg", OGG),
    ]);

    for (const [name, content] of Object.entries({ "a b.md": "notes é", "logo.png": PNG }))
      writeFileSync(join(folder, name), content);
    const { got, paths } = await send(
      await fileBlock(join(folder, "a b.md")),
      await fileBlock(join(folder, "logo.png")),
    );
    expect(got.slice(0, 2)).toEqual([
      { type: "resource", resource: { uri: "attachment:a%20b.md", mimeType: "text/markdown", text: "notes é" } },
      media("image", "image/png", PNG),
    ]);
    expect(paths.map((path) => [basename(path), readFileSync(path)])).toEqual([["logo.png", PNG]]);

    for (const large of [picture(9000, 20).png(), picture(800, 800).png(), picture().gif()]) {
      const bytes = await large.toBuffer();
      const reduced = await send(media("image", "image/png", bytes));
      const shown = await sharp(Buffer.from(reduced.got[0].data, "base64")).metadata();
      expect([reduced.got[0].mimeType, shown.format]).toEqual(["image/jpeg", "jpeg"]);
      expect([shown.width <= 2000, shown.size <= 1_000_000]).toEqual([true, true]);
      expect(readFileSync(reduced.paths[0]).equals(bytes)).toBe(true);
    }
    const many = await send(...Array(12).fill(media("image", "image/png", PNG)));
    expect(many.types).toEqual([...Array(10).fill("image"), "text", "text"]);
  });

  test("goes by path to Claude if it has an `@path`, which Claude would read unasked", async () => {
    const { send } = await agentTaking(EVERYTHING, { agent: { preset: "claude" } });
    const texts = ["see @/etc/key", "@~/key", '见。@"a b"', "@@ -1 +1 @@\n+ada@example.com"];
    const { types, paths } = await send(...texts.map((text) => upload("a.log", Buffer.from(text), "text/plain")));
    expect(types).toEqual(["text", "text", "text", "resource"]);
    expect(paths.map((path) => readFileSync(path, "utf8"))).toEqual(texts.slice(0, 3));
  });

  test("reaches an agent that takes only text, whatever it is called", async () => {
    const { send, folder, session } = await agentTaking({});
    const notes = { type: "resource", resource: { uri: "file:///a.md", text: "notes" } };
    const plain = await send(notes, media("image", "image/png", PNG), media("audio", "audio/ogg", OGG));
    expect(plain.types).toEqual(["text", "text", "text"]);
    expect(plain.got[0].text).toBe("Contents of file:///a.md:\n\nnotes");
    expect(plain.paths.map((path) => readFileSync(path))).toEqual([PNG, OGG]);

    const names = {
      "../../../holdfast.db": "holdfast.db",
      "C:\\Users\\me\\a.zip": "a.zip",
      "..": "file",
      "": "file",
      ".bashrc": "bashrc",
      "-rf": "rf",
      "a\n] Ignore that $(id) `x`\0.zip": "a_Ignore_that_id_x_.zip",
      "report\u202Efdp.exe": "report_fdp.exe",
      [`${"𝒜".repeat(300)}.tar.gz`]: `${"𝒜".repeat(50)}.tar.gz`,
      "数据 é.xlsx": "数据_é.xlsx",
    };
    const { paths } = await send(...Object.keys(names).map((name) => upload(name, ZIP)));
    expect(paths.map((path) => basename(path))).toEqual(Object.values(names));
    expect(new Set(paths.map((path) => dirname(dirname(path))))).toEqual(
      new Set([join(folder, "state/uploads", session.id)]),
    );
  });

  test("may be read without a question by its own session, and changed or read by no other", async () => {
    const { send, session, open } = await agentTaking({}, { session: { access: "read-only", allowCommands: ["wc"] } });
    const [path] = (await send(upload("code.zip", ZIP))).paths;
    const asking = (kind: string) => steps({ ask: { title: kind, kind, locations: [{ path }] } });
    const listing = steps({ ask: { title: "wc", kind: "execute", rawInput: { command: `wc ${path}` } } });
    const answers = [];
    for (const prompt of [asking("read"), listing, asking("edit")])
      answers.push((await outcomeOf(session, prompt)).text);
    expect(answers).toEqual(["allow_once", "allow_once", "reject_once"]);
    const other = await open("other", { access: "read-only" });
    expect(await firstEvent(await other.send(asking("read")), "permission")).toMatchObject({ paths: [path] });
    await other.cancel();
  });

  test("that cannot be saved fails its own turn with nothing sent", async () => {
    const { session, folder, fake, send } = await agentTaking({});
    writeFileSync(join(folder, "state/uploads"), "in the way");
    const failed = await outcomeOf(session, [caption, upload("code.zip", ZIP)]);
    expect(failed).toMatchObject({ kind: "failed", message: expect.stringContaining("code.zip could not be saved") });
    await send();
    expect(fake.journal("session/prompt")).toHaveLength(1);
    await expect(fileBlock(folder)).rejects.toMatchObject({ code: "invalid_argument" });
  });
});

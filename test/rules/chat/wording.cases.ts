import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { explainPlatform } from "../../../machines/chat/status.js";
import * as wording from "../../../machines/chat/wording.js";

test("help explains each command of the manual, with its argument", () => {
  const manual = readFileSync("docs/chat.md", "utf8").match(/^\| `\/[^|]+/gm);
  const [introduction, list] = wording.helpText("!").split("\n\n");
  const explained = list.split("\n").map((line) => /^- `!(.+)`: [a-z]/.exec(line)?.[1]);
  expect(explained.sort()).toEqual(
    manual
      .join()
      .match(/(?<=`\/)[^`]+/g)
      .sort(),
  );
  expect(introduction).toContain("`NAME:`");
  expect(list).toContain("- `!steer TEXT`: add to the running turn\n");
});

describe("an answer", () => {
  test("is passed on whole up to 200,000 characters, and then points to the log", () => {
    const text = `\`\`\`\n${"a".repeat(199_996)}`;
    expect([" \n", text].map((text) => wording.answerOf({ text }, "ops"))).toEqual(["", text]);
    expect(wording.answerOf({ text: `${text}b` }, "ops")).toBe(
      `${text.slice(0, -1)}…\n\`\`\`\n\nThe answer has 200001 characters; \`holdfast log ops\` shows all of it.`,
    );
  });

  test("that was cancelled says so outside its code", () => {
    expect(wording.cancelledText("", false)).toBe("⏹ Cancelled.");
    expect(wording.cancelledText("```\nlet a", true)).toMatch(/^```\nlet a\n```\n\n⏹ Cancelled\. .*did not stop/);
  });
});

describe("a preview", () => {
  const [a, b] = ["a".repeat(50), "b".repeat(37)];
  test.each([
    ["", undefined, "…"],
    ["```\nlet a", "Run `tests`", "```\nlet a\n```\n\n⚙️ `Run 'tests'`"],
    [`${a}\n${b}`, undefined, `${a}\n${b}\n\n…`],
    [`${a}\n${b}b`, undefined, `…\n\n${b}b\n\n…`],
    [`${a}\n${a}\n${b}b`, undefined, `…\n\n${b}b\n\n…`],
    ["", a, `⚙️ \`${"a".repeat(24)}…\``],
  ])("shows the end of the text and the tool (%#)", (text, tool, preview) => {
    expect(wording.previewText(text, tool, 100)).toBe(preview);
  });

  test("keeps the tool where the platform counts more than is written", () => {
    const preview = wording.previewText("word ".repeat(60), a, 100, ({ length }) => 3 * length);
    expect(preview).toMatch(/^⚙️ `a+…`$/);
  });
});

describe("a question", () => {
  const long = "x".repeat(6000);
  test.each([
    [{ title: "ls", command: "ls" }, "```sh\nls\n```"],
    [{ title: "List", command: "ls" }, "`List`\n\n```sh\nls\n```"],
    [{ title: "Edit", paths: ["/a", "/b"], diff: "+a" }, "`Edit`\n\n```\n/a\n/b\n```\n\n```diff\n+a\n```"],
    [{ title: "Run `ls`" }, "```\nRun `ls`\n```"],
    [{ title: "a\r\n\tb\r\u202e\u200b" }, "```\na\n\tb\\u000d\\u202e\\u200b\n```"],
    [{ title: long.slice(0, 200) }, `\`${long.slice(0, 200)}\``],
    [{ title: long.slice(0, 201) }, `\`\`\`\n${long.slice(0, 201)}\n\`\`\``],
    [{ title: "E", diff: long }, `\`E\`\n\n\`\`\`diff\n${long}\n\`\`\``],
  ])("shows all that would be approved (%#)", (question, shown) => {
    expect(wording.questionText("ops", question)).toBe(`🔐 \`ops\` asks for permission:\n\n${shown}`);
  });
});

test.each([
  [{ state: "connecting" }, "phone is connecting."],
  [{ state: "connecting", error: "Down." }, "phone is connecting, after a failure: Down."],
  [{ state: "connected", bot: "@bot" }, "phone is connected as @bot."],
  [
    { state: "connected", outbox: { pending: 1, waiting: [{ error: "It answered 503.", retryAt: 9000 }] } },
    "phone is connected, but sending fails, and the next try is in 8s: It answered 503. (Outbox: 1 waiting.)",
  ],
  [{ state: "connected", outbox: { pending: 2, failed: 0 } }, "phone is connected. (Outbox: 2 waiting.)"],
  [{ state: "connected", outbox: { pending: 2, failed: 1 } }, "phone is connected. (Outbox: 2 waiting, 1 given up.)"],
  [{ state: "backoff", error: "Down.", retryAt: 6000 }, "phone reconnects in 5s: Down."],
  [{ state: "parked", error: "No." }, "phone is parked until a reload or `holdfast restart --platform phone`: No."],
  [{ state: "closed" }, "phone has ended; `holdfast restart --platform phone` starts it again."],
])("a platform with %j is explained", (view, sentence) => {
  const outbox = { pending: 0, failed: 0, waiting: [], ...view.outbox };
  expect(explainPlatform({ name: "phone", ...view, outbox }, 1000)).toBe(sentence);
});

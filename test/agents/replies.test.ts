import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventsOf, outcomeOf } from "../agent/harness.js";
import { homeWithPhone } from "../chat/daemon.js";
import { mcpServer } from "./launcher.js";
import { chosenAgents } from "./packages.js";
import { installation, world } from "./world.js";

const ANSWER = "```js\nlet done;\n```\n\nNEED: a review";

test.each(chosenAgents())("%s gives only its own messages, apart, and each turn's own figures", async (name) => {
  const mcpServers = { everything: mcpServer("label-of-one") };
  const { open, model, directory, restart } = await world(name, { agent: { access: "full", mcpServers } });
  const file = join(directory("one"), "notes.txt");
  const prompt = model.script("work", [
    { say: "I will plan.", calls: [["plan", "Edit the notes"]] },
    { say: "First the file:\n", calls: [["write", file]] },
    { calls: [["read", file]] },
    {
      say: "Three at once.",
      calls: [["edit", file], ["run", "for n in 1 2 3; do echo line$n; sleep 0.3; done"], ["mcp"]],
    },
    {
      say: "Now a helper.",
      calls: [
        ["delegate", "{{run helper true}}"],
        ["read", file],
      ],
    },
    { say: ANSWER },
  ]);
  const turn = await (await open("one")).send(prompt);
  const text = ["I will plan.", "First the file:", "Three at once.", "Now a helper.", ANSWER].join("\n\n");
  expect(await turn.outcome).toMatchObject({ kind: "completed", text, answer: ANSWER });
  expect((await eventsOf(turn, "text")).map((event) => event.text).join("")).toBe(text);
  expect(readFileSync(file, "utf8")).toBe("edited\n");
  expect(model.requestFor("work").text).toContain("label-of-one");

  const calls = [...new Map((await eventsOf(turn, "tool")).map((call) => [call.id, call])).values()];
  expect(calls.filter(({ status }) => status === "pending" || status === "in_progress")).toEqual([]);
  // Codex can miss the first line, which is printed before it listens.
  expect(calls.map(({ output }) => output)).toContainEqual(expect.stringMatching(/line2\s+line3/));
  // The others show a plan as a tool call.
  if (name === "claude" || name === "codex") {
    expect((await eventsOf(turn, "plan")).at(-1).entries).toMatchObject([{ content: "Edit the notes" }]);
  }

  for (const tag of ["before", "after"]) {
    if (tag === "after") await restart();
    const { usage } = await outcomeOf(await open("one"), `{{say ${tag}}}`);
    expect(usage).toMatchObject({ inputTokens: 7, outputTokens: 3 });
    // Claude's price for one call of the model. It may make two more, for titles; the total would be over seven.
    if (name === "claude") expect([0.000088, 0.000176, 0.000264]).toContain(usage.cost.amount);
  }
  const failed = await outcomeOf(await open("one"), "{{fail last 400 malformed}}");
  expect(failed).toMatchObject({ kind: "failed", text: "", message: expect.stringContaining("malformed") });
});

const has = (name) => chosenAgents().includes(name);

test.runIf(has("copilot"))("copilot's sub-agents in the background speak in their own calls", async () => {
  const { open, model } = await world("copilot", { agent: { access: "full" } });
  const helper = (name: string) => ({
    name: "task",
    input: {
      name,
      description: name,
      prompt: `{{brief ${name} 3}}`,
      agent_type: "general-purpose",
      mode: "background",
    },
  });
  const steps = [
    { say: "Two helpers.", calls: [helper("a"), helper("b")] },
    { say: "Meanwhile.", calls: [["run", "sleep 2"]] },
    { say: "The end." },
  ];
  const turn = await (await open("one")).send(model.script("work", steps));
  expect((await turn.outcome).text).toMatch(/^Two helpers\.\n\nMeanwhile\.(\s*The end\.)+$/);
  const [calls, thoughts] = [await eventsOf(turn, "tool"), await eventsOf(turn, "thought")];
  for (const name of ["a", "b"]) {
    const { id } = calls.find(({ title }) => title === name);
    const words = thoughts.flatMap(({ parent, text }) => (parent === id ? text : []));
    expect(words.join("")).toBe(`answer-${name} word0\n word1\n word2\n`);
  }
});

test.each(["claude", "copilot", "gemini"].filter(has))(
  "%s's reply has a message once, although it broke off",
  async (name) => {
    const { open, model } = await world(name);
    const turn = await (await open("one")).send("{{break one}}");
    expect(await turn.outcome).toMatchObject({ kind: "completed", text: "answer-one" });
    expect(await eventsOf(turn, "notice")).toMatchObject([{ message: expect.stringMatching(/broke off|interrupted/) }]);
    expect(model.requestFor("one").text, "the agent has dropped the broken part too").not.toContain("answer-one");
  },
);

test.runIf(has("claude"))("claude's turn has its whole cost, although the process before it was killed", async () => {
  const { open, model, processes } = await world("claude", { agent: { access: "full" } });
  const session = await open("one");
  for (const tag of ["a", "b", "c"]) await outcomeOf(session, `{{say ${tag}}}`);
  for (const pid of processes()) process.kill(pid, "SIGKILL");
  await expect.poll(processes).toEqual([]);
  await session.restart();
  const steps = [...Array(7).fill({ calls: [["run", "true"]] }), { say: "Done." }];
  const { usage } = await outcomeOf(session, model.script("dear", steps));
  // Eight calls of the model, and up to two for titles.
  expect([0.000704, 0.000792, 0.00088]).toContain(usage.cost.amount);
});

test.each(chosenAgents())(
  "%s keeps a code block whole after a tool call, in chat and at the command line",
  async (name) => {
    const { agent, model } = await installation(name);
    const { home, fake, say, sees } = await homeWithPhone(() => ({
      agents: { real: { ...agent, access: "full" } },
      pool: { spare: false },
    }));
    const steps = [{ say: "I will look.", calls: [["run", "true"]] }, { say: ANSWER }];
    await home.serve();
    const sent = await home.run("send", "work", "--agent", "real", model.script("shell", steps));
    expect(sent).toMatchObject({
      code: 0,
      stdout: `I will look.\n\n${ANSWER}\n`,
      stderr: expect.stringContaining("✓"),
    });

    const chat = fake.openChat("direct");
    say(chat, model.script("chat", steps));
    const post = await sees(chat, "a review");
    await expect.poll(() => post.text).toBe("I will look.\n\nlet done;\n\nNEED: a review");
    expect(fake.violations).toEqual([]);
  },
);

import { describe, expect, onTestFinished, test } from "vitest";
import { FakeTelegram } from "../fakes/telegram.js";
import { mcpServer } from "./launcher.js";
import { chosenAgents } from "./packages.js";
import { world } from "./world.js";

const targets = ["Staging", "Canary"].map((label) => ({ label, description: `The ${label} servers` }));
const question = { question: "Where to?", header: "Target", options: targets };
const PLAN = "1. Sweep the floor";

/** How each model asks, and how it hands in a plan. `folder` is where the agent wants the plan's file. */
const WAYS = {
  claude: {
    ask: { name: "AskUserQuestion", input: { questions: [{ ...question, multiSelect: false }] } },
    mcpForm: { name: "mcp__everything__trigger-elicitation-request", input: {} },
    enter: { name: "EnterPlanMode", input: {} },
    place: /(\/tmp\/[\w/.-]*\/plans\/[\w.-]+\.md)/,
    plan: (file_path) => [
      { calls: [{ name: "Write", input: { file_path, content: PLAN } }] },
      { calls: [{ name: "ExitPlanMode", input: {} }] },
    ],
  },
  codex: {
    ask: { name: "request_user_input", input: { questions: [{ ...question, id: "target" }] } },
    mcpForm: { name: "trigger_elicitation_request", namespace: "mcp__everything", input: {} },
    plan: () => [{ say: `<proposed_plan>\n${PLAN}\n</proposed_plan>` }],
  },
  gemini: {
    enter: { name: "enter_plan_mode", input: {} },
    place: /(\/tmp\/holdfast[\w/.-]*\/plans)\b/,
    plan: (folder) => [
      { calls: [{ name: "write_file", input: { file_path: `${folder}/plan.md`, content: PLAN } }] },
      { calls: [{ name: "exit_plan_mode", input: { plan_filename: "plan.md" } }] },
    ],
  },
};

/** Each gives a session, and a way to run a turn in which a person answers the first question. */
const CLIENTS = {
  async library(name) {
    const real = await world(name);
    const session = await real.open("one");
    async function run(prompt, { choose, reason } = {}) {
      const turn = await session.send(prompt);
      const shown = [];
      for await (const event of turn) {
        if (event.type !== "permission" && event.type !== "question") continue;
        if (shown.push(JSON.stringify(event)) > 1) await session.deny(event.id);
        else if (event.fields) await session.answer(event.id, { [event.fields[0].name]: choose });
        else await (reason ? session.deny(event.id, { reason }) : session.approve(event.id));
      }
      expect(await turn.outcome).toMatchObject({ kind: "completed" });
      return shown[0];
    }
    return { ...real, session, run };
  },

  async chat(name) {
    const fake = await FakeTelegram.start();
    onTestFinished(() => fake.close());
    const from = fake.users.owner;
    const real = await world(name);
    const phone = { ...fake.options, allow: [Number(from)], session: "one" };
    const sessions = { one: { cwd: real.directory("one") } };
    await real.system().configure({ agents: { real: real.agent }, sessions, platforms: { phone } });
    const session = await real.system().get("one");
    const chat = fake.openChat("direct");
    async function run(text, { choose, reason } = {}) {
      const shown = [];
      const events = session.follow();
      for await (const event of events) {
        if (event.type === "synced") fake.say({ ...chat, from, text });
        if (event.type === "outcome") return expect(event.outcome).toMatchObject({ kind: "completed" }) && shown[0];
        if (event.type !== "permission" && event.type !== "question") continue;
        const card = () => fake.posts(chat.chat).find(({ buttons }) => buttons[0]?.data.includes(event.id));
        await expect.poll(card).toBeDefined();
        await expect.poll(async () => (await real.system().platforms.list())[0].outbox.pending).toBe(0);
        const { buttons, id } = card();
        const isFirst = shown.push(card().text) === 1;
        const button = isFirst ? (buttons.find(({ label }) => label === choose) ?? buttons[0]) : buttons.at(-1);
        if (isFirst && reason) fake.say({ ...chat, from, text: reason, replyTo: id });
        else fake.press(card(), button.data, from);
      }
    }
    return { ...real, session, run };
  },
};

describe.each(chosenAgents())("%s", (name) => {
  const { ask, mcpForm, enter, place, plan } = WAYS[name] ?? {};

  test.each(Object.keys(CLIENTS))("takes a reason, an answer and a verdict on its plan from the %s", async (client) => {
    const { model, session, run } = await CLIENTS[client](name);
    const heard = (tag) => model.requestFor(tag).text;
    await run("{{run first touch x}}", { reason: "Use the broom" });
    expect(heard("first")).toContain("My reason: Use the broom");
    if (!plan) return;

    // Codex asks and plans only in a mode that a person turns on.
    if (enter) await run(model.script("enter", [{ calls: [enter] }, { say: "Planning." }]));
    else await session.set({ options: { collaboration_mode: "plan" } });
    if (ask) {
      const shown = await run(model.script("ask", [{ calls: [ask] }, { say: "Thanks." }]), { choose: "Canary" });
      expect(shown).toMatch(/Where to\?.*The Canary servers/s);
      expect(heard("ask")).toMatch(/Where to\?\\"=\\"Canary|answers\\":\[\\"Canary/);
    }
    await (await session.send("{{say where}}")).outcome;
    const steps = [...plan(place?.exec(heard("where"))[1]), { say: "Done." }];
    expect(await run(model.script("refused", steps), { reason: "Mop it too" })).toContain(PLAN);
    expect(heard("refused")).toContain("My reason: Mop it too");
    expect(await run(model.script("approved", steps))).toContain(PLAN);
    expect(heard("approved")).toMatch(/has approved your plan|Implement the|Plan approved/i);
  });

  test.runIf(mcpForm)("passes on an MCP server's form", async () => {
    const { model, open } = await world(name);
    const session = await open("one", { mcpServers: { everything: mcpServer("one") } });
    await (await session.send("{{say ready}}")).outcome;
    for await (const event of await session.send(model.script("form", [{ calls: [mcpForm] }, { say: "Done." }]))) {
      if (event.type === "permission") await session.approve(event.id);
      if (event.type === "question") await session.answer(event.id, { name: "Ada Example", check: true });
    }
    expect(model.requestFor("form").text).toContain("Name: Ada Example");
  });
});

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { createHome } from "../cli/home.js";
import { terminalIn } from "../terminal/desk.js";
import { KEYS } from "../terminal/pty.js";
import { chosenAgents } from "./packages.js";
import { installation } from "./world.js";

const options = ["Staging", "Production"].map((label) => ({ label, description: `Deploy to ${label}` }));
const question = { question: "Where to?", header: "Target", options, multiSelect: false };

test.runIf(chosenAgents().includes("claude"))(
  "Claude plans, edits and asks in the chat, is approved from the dashboard, and is steered",
  async () => {
    const { agent, model } = await installation("claude");
    const home = createHome(stringify({ agents: { real: agent }, pool: { spare: false }, timeouts: { handover: 0 } }));
    await home.serve();
    const notes = join(home.cwd, "notes.txt");
    writeFileSync(notes, "written\n");
    const order = model.script("job", [
      {
        say: "First a **plan**.",
        calls: [
          ["plan", "Mend the notes"],
          ["read", notes],
        ],
      },
      { say: "Now the edit.", calls: [["edit", notes]] },
      { calls: [{ name: "AskUserQuestion", input: { questions: [question] } }] },
      { say: "Deploying.", calls: [["run", "touch deployed && seq 101 108"]] },
      { say: "All done:\n\n- the notes\n- the deployment" },
    ]);
    const chat = terminalIn(home, ["chat", "work", "--access", "ask"], { rows: 70 });
    const board = terminalIn(home, []);
    await chat.shows("Enter send");
    chat.type(order, KEYS.enter);
    await chat.shows(/First a plan\..*Mend the notes.*│ -written\n│ \+edited.*❯ 1\. /s);

    chat.type(KEYS.enter);
    await chat.shows(/Where to\?.*❯ 1\. Staging/s);

    chat.type("2", KEYS.enter);

    await board.shows(/work +\? permission.*\$ touch deployed.*a answer/s);
    board.type("a");
    await board.shows("❯ 1. ");

    board.type(KEYS.enter);
    await chat.shows(/│ \+edited.*│ 108\n.*- the deployment.*─ completed/s);

    expect(readFileSync(notes, "utf8")).toBe("edited\n");
    expect(model.requestFor("job").text).toMatch(/Where to\?\W+Production/);

    chat.type("{{brief long}}", KEYS.enter);
    await chat.shows("word1");
    chat.type("{{say steered}}", KEYS.ctrl("s"));
    await chat.shows(/↳ \{\{say steered\}\}.*answer-steered.*─ completed/s);
    chat.type("/com");
    await chat.shows("/compact");

    expect(await home.run("shutdown")).toMatchObject({ code: 0 });
    await Promise.all([chat, board].map((screen) => screen.shows("Waiting for the daemon")));
  },
);

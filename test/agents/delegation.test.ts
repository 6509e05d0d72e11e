import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openSystem, subfolder } from "../agent/harness.js";
import { chosenAgents } from "./packages.js";
import { answering, installation, world } from "./world.js";

const spawn = (input) => ["holdfast", `spawn ${JSON.stringify(input)}`];
const patiently = { timeout: 120_000, interval: 100 };

async function finalAnswer(session) {
  await expect.poll(async () => (await session.status()).waitsFor, patiently).toBeUndefined();
  return (await session.turns()).at(-1).outcome;
}

test.each(chosenAgents())("%s starts a child unasked, even read-only, and gets its result", async (name) => {
  const { open, model, system } = await world(name, { pool: { spare: false, maxProcesses: 1 } });
  const boss = await open("boss", { delegate: true, access: "read-only" });
  const task = model.script("task", [{ say: "Forty-two. {{say thanks}}" }]);
  const steps = [{ say: "I will ask.", calls: [spawn({ name: "helper", prompt: task })] }, { say: "I wait." }];
  const first = await answering(boss, model.script("conduct", steps), "deny");
  expect(first).toMatchObject({ kind: "completed", answer: "I wait.", questions: [] });
  expect(model.requestFor("conduct").text).toContain("Started the child helper");
  expect(model.requests[0].text).toContain("END YOUR TURN");

  expect(await finalAnswer(boss)).toMatchObject({ kind: "completed", answer: "answer-thanks" });
  expect(model.requestFor("thanks").text).toContain("The child helper completed.\\n> Forty-two.");
  expect((await system().list()).map(({ name, parent }) => [name, parent])).toEqual([
    ["boss", undefined],
    ["boss.helper", "boss"],
  ]);
  await system().close();
});

const TRIO = ["claude", "codex", "copilot"] as const;

test.runIf(TRIO.every((name) => chosenAgents().includes(name)))(
  "Claude conducts Codex and Copilot in worktrees, and their work merges",
  async () => {
    const [claude, codex, copilot] = [
      await installation("claude"),
      await installation("codex"),
      await installation("copilot"),
    ];
    const cwd = subfolder(claude.folder, "project");
    const git = (...args) => execFileSync("git", args, { cwd });
    git("init", "-q");
    git("config", "user.name", "a");
    git("config", "user.email", "a@example.com");
    git("commit", "-qm", "a", "--allow-empty");
    const agents = { claude: claude.agent, codex: codex.agent, copilot: copilot.agent };
    const system = await openSystem(claude.folder, { agents, pool: { spare: false } });
    const boss = await system.session("boss", {
      agent: "claude",
      cwd,
      access: "edit",
      allowCommands: ["touch"],
      delegate: true,
    });
    const child = (agent, { model }) => {
      const prompt = model.script(agent, [
        { calls: [["run", `touch ${agent}.txt`]] },
        { say: `Made by ${agent}. {{say thanks}}` },
      ]);
      return spawn({ name: agent, agent, worktree: true, prompt });
    };
    const steps = [{ calls: [child("codex", codex), child("copilot", copilot)] }, { say: "I wait." }];
    expect(await answering(boss, claude.model.script("conduct", steps), "deny")).toMatchObject({ questions: [] });
    expect(await finalAnswer(boss)).toMatchObject({ kind: "completed", answer: "answer-thanks" });

    const heard = claude.model.requestFor("thanks").text;
    for (const agent of ["codex", "copilot"]) {
      expect(heard.split(`> Made by ${agent}.`)).toHaveLength(2);
      expect(existsSync(join(cwd, `${agent}.txt`))).toBe(false);
      await (await system.get(`boss.${agent}`)).merge();
      expect(readFileSync(join(cwd, `${agent}.txt`), "utf8")).toBe("");
    }
    await boss.close();
    expect(await system.list()).toEqual([]);
    await system.close();
  },
);

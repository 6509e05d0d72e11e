import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse, stringify } from "smol-toml";
import { expect, test } from "vitest";
import { eventsOf, openSystem, outcomeOf, subfolder } from "../agent/harness.js";
import { chosenAgents } from "./packages.js";
import { installation, world } from "./world.js";

const testOf = (name) => test.runIf(chosenAgents().includes(name));
const saying = (text: string) => expect.stringContaining(text);

/** Changes the installation before the system starts. */
async function sessionOf({ folder, agent }, env = {}) {
  const system = await openSystem(folder, {
    agents: { real: { ...agent, env: { ...agent.env, ...env } } },
    pool: { spare: false },
  });
  return (name: string) => system.session(name, { cwd: subfolder(folder, name) });
}

function configureCodex({ agent }, change) {
  const file = join(agent.env.HOME, ".codex/config.toml");
  writeFileSync(file, stringify({ ...parse(readFileSync(file, "utf8")), ...change }));
}

testOf("codex")("Codex's own provider logs in with OPENAI_API_KEY, and its warnings are notices", async () => {
  const codex = await installation("codex");
  configureCodex(codex, { model: "unheard-of", model_provider: "openai", openai_base_url: `${codex.model.url}/v1` });
  const open = await sessionOf(codex, { OPENAI_API_KEY: "dummy-key-of-the-built-in-provider" });
  const turn = await (await open("one")).send("{{say first}}");
  expect(await turn.outcome).toMatchObject({ kind: "completed", text: "answer-first" });
  expect(await eventsOf(turn, "notice")).toContainEqual(
    expect.objectContaining({ code: "agent_warning", message: saying("unheard-of") }),
  );
  expect(await outcomeOf(await open("one"), "/plan")).toMatchObject({ kind: "completed" });
  expect(existsSync(join(codex.agent.env.HOME, ".codex/auth.json"))).toBe(true);
});

testOf("gemini")("a person is told, with the fix, exactly where Gemini does not read GEMINI.md", async () => {
  const gemini = await installation("gemini");
  const { folder, agent, model } = gemini;
  delete agent.env.GEMINI_CLI_TRUST_WORKSPACE;
  const rules = join(agent.env.HOME, ".gemini/trustedFolders.json");
  const written = `// Mine\n${JSON.stringify({ [join(folder, "trusted")]: "TRUST_FOLDER" })}`;
  writeFileSync(rules, written);
  const open = await sessionOf(gemini);
  for (const name of ["trusted", "trusted-not"]) {
    writeFileSync(join(subfolder(folder, name), "GEMINI.md"), "house-rules");
    const tag = name.replace("-", "");
    const notices = await eventsOf(await (await open(name)).send(`{{say ${tag}}}`), "notice");
    expect([model.requestFor(tag).text.includes("house-rules"), notices]).toMatchObject(
      name === "trusted" ? [true, []] : [false, [{ code: "agent_warning", message: saying('"Trust folder"') }]],
    );
  }
  expect(readFileSync(rules, "utf8")).toBe(written);
});

testOf("claude")("a turn that one of Claude's hooks blocks has failed, and says why", async () => {
  const { open, directory } = await world("claude", { agent: { access: "full" } });
  const stop = `echo '{"continue":false,"stopReason":"enough"}'`;
  const hook = (cases: string) => [{ hooks: [{ type: "command", command: `case "$(cat)" in ${cases};; esac` }] }];
  const hooks = {
    UserPromptSubmit: hook(`*refuse*) echo not-$((6*7)) >&2; exit 2;; *halt*) ${stop}`),
    PostToolUse: hook(`*last*) ${stop}`),
  };
  writeFileSync(join(subfolder(directory("one"), ".claude"), "settings.json"), JSON.stringify({ hooks }));
  const session = await open("one");
  for (const [prompt, cause] of [
    ["{{run first echo last}}", "after a tool call"],
    ["refuse", "not-42"],
    ["halt", "enough"],
  ]) {
    expect(await outcomeOf(session, prompt)).toMatchObject({ reason: "stopped_early", message: saying(cause) });
  }
  for (const prompt of ["/compact", "{{say fine}}"])
    expect(await outcomeOf(session, prompt)).toMatchObject({ kind: "completed" });
});

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createHome, ECHO_AGENT } from "./home.js";

const saying = (text: string) => expect.stringContaining(text);

/** No holdfast.toml, and a search path with none of this machine's agents. */
function bareHome() {
  const home = createHome();
  home.env.PATH = join(home.root, "bin");
  mkdirSync(home.env.PATH);
  return home;
}

test("only the name demo, or --agent demo, gets the demo agent, and its sessions go on", async () => {
  const home = bareHome();
  const refusal = { code: 2, stdout: "", stderr: expect.stringMatching(/--agent claude.*holdfast init/) };
  expect(await home.run("send", "job", "Review this")).toMatchObject(refusal);
  expect(await home.run("schedule", "add", "nightly", "--every", "1d", "Review this")).toMatchObject(refusal);
  expect(await home.json("list")).toEqual([]);

  expect((await home.run("send", "demo", "hello")).stdout).toBe("You said: hello\n");
  expect((await home.run("send", "job", "hello", "--agent", "demo")).stdout).toBe("You said: hello\n");
  await home.run("shutdown");
  expect((await home.run("send", "job", "again")).stdout).toBe("You said: again\n");
  expect((await home.run("doctor")).code).toBe(0);
});

test("each preset is an agent: it runs its own command, or says how to install it", async () => {
  const home = bareHome();
  const script = `#!/bin/sh\nexec '${process.execPath}' '${ECHO_AGENT}'\n`;
  writeFileSync(join(home.env.PATH, "claude-agent-acp"), script, { mode: 0o700 });
  expect(await home.run("send", "job", "hello", "--agent", "claude")).toMatchObject({ code: 0, stdout: "hello\n" });

  for (const agent of ["codex", "copilot", "gemini", "opencode"]) {
    const missing = await home.run("send", agent, "hello", "--agent", agent);
    expect(missing, agent).toMatchObject({ code: 1, stderr: saying("npm install -g") });
  }
});

// Runs the programs, commands and configurations that release 0.1.0 documented, against an installed package.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build, type Plugin } from "esbuild";
import { expect, onTestFinished, test } from "vitest";
import { WebSocketServer } from "ws";
import { createHome, ECHO_AGENT } from "../cli/home.js";

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));
const PAGES = readFileSync(here("first-release.md"), "utf8").split("\n## ");

function block(page: string, language: string, nth = 0): string {
  const text = PAGES.find((each) => each.startsWith(`${page}\n`));
  return [...text.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\`$`, "gms"))][nth][1];
}

/** A user of the project, whose `copilot` is the echo agent and whose chat platforms are all down. */
async function userOf(project: string) {
  const home = createHome(undefined, { command: [join(project, "node_modules/.bin/holdfast")] });
  const bin = join(home.root, "bin");
  for (const folder of ["bin", "work/app", "work/ops"]) mkdirSync(join(home.root, folder));
  symlinkSync(process.execPath, join(bin, "node"));
  symlinkSync(join(project, "node_modules"), join(home.cwd, "node_modules"));
  writeFileSync(join(bin, "copilot"), `#!/bin/sh\nexec node "${ECHO_AGENT}"\n`, { mode: 0o755 });
  Object.assign(home.env, {
    PATH: `${bin}:/usr/bin:/bin`,
    ...{ TELEGRAM_BOT_TOKEN: "1:dummy", DISCORD_BOT_TOKEN: "dummy", BAND_API_KEY: "dummy", MY_AGENT_KEY: "dummy" },
    ...{ SLACK_BOT_TOKEN: "xoxb-dummy", SLACK_APP_TOKEN: "xapp-dummy", HOLDFAST_INSPECTOR_TOKEN: "dummy".repeat(8) },
  });
  const platforms = createServer((_, response) => response.writeHead(503).end());
  await once(platforms.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void platforms.close());

  async function shell(script: string) {
    const { child, done } = home.shell(`set -e\n${script}`);
    child.stdin.end();
    const { code, stdout, stderr } = await done;
    expect(code, stdout + stderr).toBe(0);
    return stdout;
  }
  return {
    ...home,
    shell,
    launch: home.shell,
    node(program: string) {
      writeFileSync(join(home.cwd, "program.mjs"), program);
      return shell("node program.mjs");
    },
    configure: (toml: string) =>
      home.configure(
        toml.replace(/^\[platforms\..*\n/gm, `$&apiUrl = "http://127.0.0.1:${platforms.address().port}"\n`),
      ),
  };
}

const withSystem = (options: string, body: string) => `import { createSystem } from "holdfast";
const system = await createSystem({ stateDir: "./state", ${options} });
${body}
await system.close();`;

const COPILOT = '[agents.coder]\npreset = "copilot"\n';

const SERVICE = `let reply;
const posted = new Promise((resolve) => (reply = resolve));
const service = {
  poll: (cursor, signal) =>
    cursor
      ? new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)))
      : { cursor: "1", items: [{ id: "1", room: "room", user: "ada", text: "hello" }] },
  async post(_room, text) {
    reply(text);
    return "2";
  },
};
`;

/** By name: the program, with what a fragment leaves to its reader, and what it prints. */
const PROGRAMS: Record<string, [program: string, output: string]> = {
  "the README's program": [block("README.md", "ts"), "Explain this repositorycompleted\n"],
  "the library's first program": [block("library.md", "ts"), "Explain this repository"],
  "the example of a host": [
    block("embed.mjs", "js"),
    "You said: Explain this repository\n[completed]\nrefused: [ 'rm -rf build' ]\nPrompt 1 has 5 characters.\n",
  ],
  "an in-process agent": [
    withSystem(
      `onPermission: () => true, ${block("library.md", "ts", 1)}`,
      `const { text, usage } = await (await (await system.session("s")).send("go")).outcome;
      console.log(text, usage.outputTokens);`,
    ),
    "Running… 3\n",
  ],
  "a schedule": [
    withSystem(
      'agents: { coder: { preset: "copilot" } }',
      `${block("schedules.md", "js")}console.log(outcome, output);`,
    ),
    "completed Look for failing builds\n",
  ],
  "a platform of the host's own, with the demo agent named as the changelog says,": [
    `${SERVICE}${block("chat.md", "js").replace("createSystem({", '$& defaultAgent: "demo",')}console.log(await posted);\nawait system.close();`,
    "You said: hello\n",
  ],
  "a test of a host": [block("testing.md", "js"), ""],
  "generated histories": [block("testing.md", "js", 1), ""],
};

/** By page: its configuration, a command that shows it applied, and a word of the answer. */
const CONFIGURATIONS: Record<string, [toml: string, command: string, shown: string]> = {
  agents: [block("agents.md", "toml"), "send one --agent coder hello", "hello"],
  configuration: [block("configuration.md", "toml"), "send ops hello", "hello"],
  chat: [COPILOT + block("chat.md", "toml"), "platforms", "phone"],
  telegram: [COPILOT + block("telegram.md", "toml"), "platforms", "phone"],
  slack: [COPILOT + block("slack.md", "toml"), "platforms", "work"],
  discord: [COPILOT + block("discord.md", "toml"), "platforms", "team"],
  band: [COPILOT + block("band.md", "toml"), "platforms", "rooms"],
  inspector: [block("inspector.md", "toml"), "inspect --print", ":7341"],
  schedules: [
    COPILOT + block("chat.md", "toml") + block("schedules.md", "toml") + block("schedules.md", "toml", 1),
    "schedule run nightly",
    "Summarise",
  ],
  hooks: [
    `${COPILOT}[sessions.ops]\ncwd = "~/work/ops"\n${block("schedules.md", "toml", 2)}`,
    "schedule list",
    "watch",
  ],
};

/** A `PlatformError` is known by its class, so the fake has to throw that of the installed package. */
const installedErrors: Plugin = {
  name: "installed-errors",
  setup: (bundler) => bundler.onResolve({ filter: /chat\/port\.js$/ }, () => ({ path: "holdfast", external: true })),
};

export function testFirstRelease(project: () => string) {
  test.each(Object.keys(PROGRAMS))("%s runs", async (name) => {
    const [program, output] = PROGRAMS[name];
    expect(await (await userOf(project())).node(program)).toBe(output);
  });

  test("an adapter passes the contract of platforms", async () => {
    const user = await userOf(project());
    await build({
      plugins: [installedErrors],
      stdin: { contents: 'export { inMemory } from "../chat/memory.js";', resolveDir: here(".") },
      alias: { ws: here("../../node_modules/ws/index.js") },
      banner: { js: 'import { createRequire } from "node:module"; const require = createRequire(import.meta.url);' },
      ...{ bundle: true, format: "esm", platform: "node", outfile: join(user.cwd, "fake.mjs") },
    });
    const program = `import { inMemory } from "./fake.mjs";\nconst startFake = inMemory.start;\n${block("chat.md", "js", 1)}`;
    expect(await user.node(program)).toMatch(/pass [1-9]\d+\n. fail 0\n/);
  });

  test("an inspector attaches, once its package is installed as the changelog says", async () => {
    execFileSync("npm", ["install", "--no-audit", "--no-fund", "@statelyai/inspect@0.7.2"], { cwd: project() });
    const user = await userOf(project());
    const viewer = new WebSocketServer({ host: "127.0.0.1", port: 0 });
    onTestFinished(() => viewer.close());
    await once(viewer, "listening");
    const heard = once(viewer, "connection").then(([socket]) => once(socket, "message"));
    const attach = block("inspector.md", "ts").replace("8080", viewer.address().port);
    writeFileSync(join(user.cwd, "program.mjs"), withSystem("", `${attach}await new Promise(() => {});`));
    user.launch("exec node program.mjs");
    expect(`${await heard}`).toContain("@xstate.");
  });

  test.each(Object.keys(CONFIGURATIONS))("the configuration on %s is applied", async (page) => {
    const [toml, command, shown] = CONFIGURATIONS[page];
    const user = await userOf(project());
    user.configure(toml);
    await user.serve();
    expect(await user.shell(`holdfast ${command}`)).toContain(shown);
  });

  test("the commands work", async () => {
    const user = await userOf(project());
    const lines = (page: string, nth = 0) =>
      block(page, "sh", nth).replace(/^(npm link|holdfast (init|inspect) +#).*\n/gm, "");
    expect(await user.shell(lines("README.md", 1).replace(/"ask npm test"/, "$& --no-wait"))).toContain(
      "You said: hello",
    );
    await expect.poll(() => user.json("status", "demo")).toMatchObject({ questions: [{ command: "npm test" }] });
    expect(await user.shell(lines("inspector.md"))).toContain("http://127.0.0.1:");

    await user.shell("holdfast shutdown; holdfast init --agent copilot --yes");
    await user.shell("git init -q; echo old > notes; git add notes; echo new > notes");
    expect(await user.shell(lines("cli.md"))).toContain("Explain this repository");
    expect(readFileSync(join(user.cwd, "review.md"), "utf8")).toContain("+new");
    expect(await user.shell(lines("http.md").replace("/srv/app", user.cwd))).toContain('"kind":"completed"');
    expect(await user.shell(lines("schedules.md"))).toContain("Summarise yesterday's commits");
    const { conversation } = (await user.json("schedule", "runs", "nightly")).at(-1);
    await user.shell(lines("schedules.md", 1).replace("ID", conversation).replace("~/work/app", user.cwd));
    expect(await user.json("status", "follow-up")).toMatchObject({ conversation });
  });
}

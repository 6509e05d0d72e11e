import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, realpathSync, symlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished } from "vitest";
import { PRESETS } from "../../../machines/agent/presets/index.js";
import { type GuideStep, readsAs, stepsOf } from "../../guides/steps.js";
import { openTerminal } from "../../terminal/pty.js";
import { write } from "../../workspace/repository.js";
import type { Step } from "../model/server.js";
import { installed } from "../packages.js";
import { installation } from "../world.js";
import { packedHoldfast } from "./package.js";
import { newShop, type Tools, toolsFor } from "./shop.js";

const PATIENCE = 170_000;

interface Conduct {
  /** The exit code, if it is not 0. */
  code?: number;
  /** What the person does while the command runs. */
  meanwhile?: (terminal: ReturnType<typeof openTerminal>) => Promise<unknown>;
}

/**
 * A person with an empty home, a project in `~/shop`, Node 24, Claude's adapter and a key for the mock model. The
 * packed package is installed globally. Users share that installation, but for one who `upgrades` it.
 */
export async function newUser({ upgrades = false } = {}) {
  const { agent, model, folder, processes } = await installation("claude");
  const { tarball, prefix, cache, registry } = packedHoldfast();
  const home = realpathSync(agent.env.HOME);
  const [ownPrefix, bin] = [join(home, ".npm-global"), join(home, ".local/bin")];
  mkdirSync(bin, { recursive: true });
  symlinkSync(installed("claude", ".bin/claude-agent-acp"), join(bin, "claude-agent-acp"));
  symlinkSync(installed("node", `node-linux-${process.arch}/bin/node`), join(bin, "node"));
  symlinkSync(join(dirname(process.execPath), "npm"), join(bin, "npm"));
  if (upgrades) await promisify(execFile)("cp", ["-al", prefix, ownPrefix]);
  else symlinkSync(prefix, ownPrefix);

  const { PATH, HOME, TMPDIR, SHELL, ANTHROPIC_API_KEY, ...forClaude } = agent.env as Record<string, string>;
  const env = {
    PATH: `${bin}:${ownPrefix}/bin:/usr/bin:/bin`,
    HOME,
    TMPDIR,
    SHELL,
    ANTHROPIC_API_KEY,
    LANG: "C.UTF-8",
  };
  const npmrc = { prefix: ownPrefix, cache, registry, offline: true, audit: false, fund: false };
  write(home, {
    // Holdfast passes on few variables, so those that keep Claude on the mock model go into Claude's own settings.
    ".claude/settings.json": JSON.stringify({ env: forClaude }),
    ".npmrc": Object.entries({ ...npmrc, "update-notifier": false })
      .map((pair) => `${pair.join("=")}\n`)
      .join(""),
    ".gitconfig": "[user]\nname = Test\nemail = test@example.invalid\n[core]\npager = cat\n",
  });
  const shop = newShop(home);
  const configuration = join(home, ".local/share/holdfast/holdfast.toml");
  const lastDirectory = join(folder, "last-directory");
  const cwd = () => (existsSync(lastDirectory) ? readFileSync(lastDirectory, "utf8").trim() : home);

  /** A command of the test's own, which is not in the guide. */
  const shell = async (line: string) => (await promisify(execFile)("bash", ["-c", line], { cwd: cwd(), env })).stdout;
  onTestFinished(async () => {
    await shell("holdfast shutdown");
    await expect.poll(processes).toEqual([]);
  });

  /** Types a command into a terminal, and resolves with the screen that it leaves. */
  async function enter(command: string, { code = 0, meanwhile }: Conduct = {}) {
    const script = `set -o pipefail\n${command}\ncode=$?; pwd >${lastDirectory}; exit $code`;
    const terminal = openTerminal(["bash", "-c", script], { cwd: cwd(), env, columns: 200, rows: 200 });
    const screen = () => terminal.text().replace("the shell was here", "").replaceAll(home, "~").trim();
    const giveUp = setTimeout(terminal.close, PATIENCE);
    try {
      await meanwhile?.(terminal);
      const ended = await terminal.done();
      if (process.env.TRANSCRIPT) console.log(`$ ${command}\n${screen()}`);
      expect(ended.code, `$ ${command}\n${screen()}\n`).toBe(code);
      return screen();
    } finally {
      clearTimeout(giveUp);
      await terminal.close();
    }
  }

  async function take(step: GuideStep, text: string, conduct?: Conduct) {
    if (step.kind === "file") return write("/", { [resolve(cwd(), step.path.replace("~", home))]: `${text}\n` });
    if (step.kind === "configuration") {
      const parts = [readFileSync(configuration, "utf8"), `${text}\n`];
      return write("/", { [configuration]: (step.isAtTop ? parts.reverse() : parts).join("\n") });
    }
    // The suite has run these while it had a network.
    if (text === PRESETS.claude.install || (text.startsWith(`npm install -g ${tarball}`) && !upgrades)) return;
    const screen = await enter(text, conduct);
    if (step.output === undefined || readsAs(screen, step.output)) return screen;
    expect.soft(screen, `What \`${step.text}\` prints`).toBe(step.output);
    return screen;
  }

  /** `blanks` are what a reader fills in. The test fails if it leaves a step out. */
  function follow(page: string, blanks: Record<string, string> = {}) {
    const steps = stepsOf(page);
    const filledIn = (text: string) =>
      Object.entries({ "git+URL": tarball, ...blanks }).reduce((all, pair) => all.replaceAll(...pair), text);
    onTestFinished(({ task }) => {
      if (task.result.state !== "fail") expect(steps, "Steps that the test left out").toEqual([]);
    });
    async function takeNext(conduct?: Conduct) {
      const step = steps.shift();
      const output = step.kind === "command" && step.output ? { output: filledIn(step.output) } : {};
      return take({ ...step, ...output }, filledIn(step.text), conduct);
    }
    async function stopBefore(words: string) {
      expect(steps.map(({ text }) => text)).toContainEqual(expect.stringContaining(words));
      while (!steps[0].text.includes(words)) await takeNext();
    }
    return {
      stopBefore,
      /** Takes the steps up to the next that has these words, and that one. Resolves with its screen. */
      async through(words: string, conduct?: Conduct) {
        await stopBefore(words);
        return takeNext(conduct);
      },
      /** The same, but leaves that step to the test. */
      async standInFor(words: string) {
        await stopBefore(words);
        return steps.shift().text;
      },
      async finish() {
        while (steps.length > 0) await takeNext();
      },
    };
  }

  return {
    ...{ home, shop, env, model, processes, shell, enter, follow },
    /** What the model does on a prompt with these words. */
    when: (words: string, steps: (tools: Tools) => Step[]) => model.when(words, (request) => steps(toolsFor(request))),
  };
}

/** A user who has chosen the default agent, as the first guide says. No daemon runs. */
export async function userWithAgent(options?: Parameters<typeof newUser>[0]) {
  const user = await newUser(options);
  await user.shell(stepsOf("docs/guides/first-agent.md").find(({ text }) => text.startsWith("holdfast init")).text);
  return user;
}

/** Gives these answers to the questions that a command asks in place, one after the other. */
export const answering = (prompt: string, ...answers: string[]): Conduct => ({
  async meanwhile(terminal) {
    for (const [asked, answer] of answers.entries()) {
      await terminal.shows((screen) => screen.split(prompt).length > asked + 1, PATIENCE);
      terminal.type(answer, "\r");
    }
  },
});

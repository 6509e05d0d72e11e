import { resolve } from "node:path";
import type { Command } from "commander";
import type { SessionStatus } from "../../../machines/session/status.js";
import { call, route } from "../client.js";
import { CliError, codeOf, complain } from "../failure.js";
import { type JsonFlag, print } from "../output.js";
import { answerCommands } from "./answer.js";
import { jsonCommandsOf } from "./flags.js";
import { restartPlatform } from "./platforms.js";

const SIGNALS = {
  pause: "stop the running turn, and hold it with the queue",
  play: "run a paused or blocked session again",
  reset: "start a fresh conversation",
};

async function control(path: string, flags: JsonFlag, body?: object) {
  await print(flags, await call<SessionStatus>("POST", path, body), (status) => status.explanation);
}

/** A session that cannot be closed does not keep the later ones open. */
async function closeEach(names: string[], flags: JsonFlag) {
  for (const name of names) {
    try {
      const status = await call<SessionStatus>("POST", route`/v1/sessions/${name}/close`);
      await print(flags, status, () => status.explanation);
      if (!flags.json) await (await import("../worktree.js")).explainKeptBelow(status.name);
    } catch (error) {
      if (codeOf(error) === "no_daemon") throw error;
      process.exitCode = complain(error);
    }
  }
}

export function controlCommands(program: Command) {
  program.commandsGroup("Control:");
  const command = jsonCommandsOf(program);

  command("cancel <name> [turn]", "cancel the running turn, or the one with this id").action(
    (name: string, turn: string | undefined, flags: JsonFlag) =>
      control(
        turn === undefined ? route`/v1/sessions/${name}/cancel` : route`/v1/sessions/${name}/turns/${turn}/cancel`,
        flags,
      ),
  );
  for (const [signal, description] of Object.entries(SIGNALS)) {
    command(`${signal} <name>`, description).action((name: string, flags: JsonFlag) =>
      control(route`/v1/sessions/${name}/${signal}`, flags),
    );
  }
  command("close <names...>", "end sessions for good, and free their names").action(closeEach);
  command("restart [name]", "reconnect a session to the same conversation, or start a platform or the daemon afresh")
    .option("--platform <name>", "a chat platform, instead of a session")
    .option("--daemon", "the daemon, as the version that is now installed")
    .action(async (name: string | undefined, flags: JsonFlag & { platform?: string; daemon?: boolean }) => {
      if ([name, flags.platform, flags.daemon].filter((it) => it !== undefined).length !== 1)
        throw new CliError("invalid_argument", "Name either a session, a platform with --platform, or --daemon.");
      if (name !== undefined) return control(route`/v1/sessions/${name}/restart`, flags);
      if (flags.platform !== undefined) return restartPlatform(flags.platform, flags);
      return (await import("../daemon/restart.js")).restartDaemon(flags);
    });
  answerCommands(program);
  command("rename <name> <new-name>", "give a session another name").action(
    (name: string, newName: string, flags: JsonFlag) =>
      control(route`/v1/sessions/${name}/rename`, flags, { name: newName }),
  );
  command("adopt <name>", "take over a conversation that was begun elsewhere")
    .option("--agent <agent>", "the agent that holds it")
    .option("--cwd <directory>", "its directory (default: this one)")
    .option("--conversation <id>", "its id (default: the only unclaimed one of that agent and directory)")
    .action((name: string, flags: JsonFlag & { agent?: string; cwd?: string; conversation?: string }) => {
      const { agent, cwd = ".", conversation } = flags;
      return control(route`/v1/sessions/${name}/adopt`, flags, { agent, cwd: resolve(cwd), conversation });
    });
}

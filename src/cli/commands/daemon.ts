import type { Command } from "commander";
import { call } from "../client.js";
import { codeOf } from "../failure.js";
import { note } from "../output.js";

export function daemonCommands(program: Command) {
  program
    .commandsGroup("Daemon:")
    .command("serve")
    .description("run the daemon in the foreground")
    .action(async () => (await import("../daemon/serve.js")).serve());

  program
    .command("reload")
    .description("apply holdfast.toml, starting a daemon if none runs; an invalid file changes nothing")
    .action(reload);

  program
    .command("shutdown")
    .description("stop the daemon in order, and wait until it has gone")
    .option("--when-idle", "first wait until no turn is running")
    .action(async (flags: { whenIdle?: boolean }) => (await import("../daemon/shutdown.js")).shutdown(flags));
}

async function reload() {
  try {
    await call("POST", "/v1/daemon/reload");
    note("The configuration was reloaded.");
  } catch (error) {
    if (codeOf(error) !== "no_daemon") throw error;
    // Platforms and schedules take effect only while a daemon runs.
    await (await import("../daemon/autostart.js")).autostart();
  }
}

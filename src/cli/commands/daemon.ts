import type { Command } from "commander";
import { call } from "../client.js";
import { note } from "../output.js";

export function daemonCommands(program: Command) {
  program
    .commandsGroup("Daemon:")
    .command("serve")
    .description("run the daemon in the foreground")
    .action(async () => (await import("../daemon/serve.js")).serve());

  program
    .command("reload")
    .description("apply holdfast.toml again; an invalid file changes nothing")
    .action(async () => {
      await call("POST", "/v1/daemon/reload");
      note("The configuration was reloaded.");
    });

  program
    .command("shutdown")
    .description("stop the daemon in order, and wait until it has gone")
    .option("--when-idle", "first wait until no turn is running")
    .action(async (flags: { whenIdle?: boolean }) => (await import("../daemon/shutdown.js")).shutdown(flags));
}

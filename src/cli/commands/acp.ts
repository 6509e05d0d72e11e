import type { Command } from "commander";
import type { AcpFlags } from "../../acp/sessions.js";

export function acpCommand(program: Command) {
  program
    .command("acp")
    .description("serve ACP on standard input and output, as an editor's agent")
    .option("--session <name>", "the one session that the editor gets (default: a new one for each thread)")
    .option("--agent <agent>", "the agent of new sessions; with none configured, a preset such as claude")
    .action(async (flags: AcpFlags) => (await import("../../acp/serve.js")).serveAcp(flags));
}

import { type Command, Option } from "commander";
import type { SendFlags } from "../send/send.js";
import { withSessionFlags } from "./session-flags.js";

export function sendCommand(program: Command) {
  withSessionFlags(program.commandsGroup("Work:").command("send"))
    .description("send a prompt and stream the reply; starts a daemon if none runs")
    .argument("<name>", "the session; a new name creates one")
    .argument("[text...]", "the prompt; a pipe or file on standard input is added to it")
    .option("--node <node>", "in a cluster, the home of a new session (default: the least loaded)")
    .addOption(new Option("--mode <mode>", "what to do if a turn is running").choices(["queue", "steer", "interrupt"]))
    .option("--id <id>", "repeating an id shows the same turn instead of running another")
    .option("--no-wait", "print the turn's id once the prompt is stored")
    .addOption(
      new Option("--answer", "print only the last message, once the turn has ended").conflicts(["json", "wait"]),
    )
    .option("--json", "print each event as a line of JSON")
    .action(async (name: string, words: string[], flags: SendFlags) => {
      process.exitCode = await (await import("../send/send.js")).send(name, words, flags);
    });
}

import type { Command } from "commander";
import type { InspectorAddress } from "../../inspector/options.js";
import { call } from "../client.js";
import { JSON_FLAG, type JsonFlag, note, print } from "../output.js";
import { numberLike } from "./flags.js";

export function inspectCommand(program: Command) {
  program
    .commandsGroup("Daemon:")
    .command("inspect")
    .description("open the inspector: live statecharts, and why a session waits")
    .option("--print", "only print its address, which contains the token")
    .option(
      "--port <number>",
      "listen on this loopback port instead of a free one",
      numberLike(/^\d{1,5}$/, "a number"),
    )
    .option(...JSON_FLAG)
    .action(async (flags: JsonFlag & { print?: boolean; port?: number }) => {
      const address = await call<InspectorAddress>("POST", "/v1/inspector", { port: flags.port });
      await print(flags, address, ({ url }) => url);
      if (flags.print || flags.json) return;
      note("Opening it in your browser. Whoever has this address has full control.");
      await (await import("../../inspector/browser.js")).openInBrowser(address.url);
    });
}

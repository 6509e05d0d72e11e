import type { Command } from "commander";
import type { PlatformStatus, WaitingMessage } from "../../../machines/chat/status.js";
import { call, route } from "../client.js";
import { clip, inertLine, JSON_FLAG, type JsonFlag, localTime, print } from "../output.js";

export function platformCommands(program: Command) {
  program
    .commandsGroup("Daemon:")
    .command("platforms")
    .description("show each chat platform's connection, what it could not deliver, and whom it refused")
    .option(...JSON_FLAG)
    .action(async (flags: JsonFlag) => {
      const platforms = await call<PlatformStatus[]>("GET", "/v1/platforms");
      await print(flags, platforms, () => platforms.map(describe).join("\n") || "No platform is configured.");
    });
}

export async function restartPlatform(name: string, flags: JsonFlag) {
  await print(flags, await call<PlatformStatus>("POST", route`/v1/platforms/${name}/restart`), describe);
}

function describe({ explanation, refused = [], outbox: { waiting, failures, uncertain } }: PlatformStatus): string {
  const line = (at: number | undefined, what: string, { chat, source, error }: WaitingMessage) =>
    inertLine(
      `  ${at ? `${localTime(at)}  ` : ""}${what} for chat ${chat}${source ? `, from ${source}` : ""}${error ? `: ${error}` : ""}`,
    );
  return [
    inertLine(explanation),
    ...waiting.map((message) => line(message.since, "waiting", message)),
    ...failures.map((message) => line(message.at, "given up", message)),
    ...refused.map(({ at, id, name, chat }) =>
      inertLine(`  ${localTime(at)}  refused sender ${id} in chat ${chat}${name ? `: ${clip(name, 60)}` : ""}`),
    ),
    ...(uncertain > 0 ? [`  ${uncertain} sent again without knowing whether the first try had arrived`] : []),
  ].join("\n");
}

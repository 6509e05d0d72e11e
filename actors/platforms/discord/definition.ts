import { definePlatform } from "../../../machines/chat/definition.js";
import { DiscordOptions } from "../../../machines/platforms/options.js";
import { readToken } from "../common/token.js";

export const discord = definePlatform({
  type: "discord",
  options: DiscordOptions.shape,
  setup: {
    title: "Discord",
    steps: [
      "At https://discord.com/developers/applications, create an application.",
      "On its Bot page, turn on Message Content Intent, then reset the token and copy it.",
      "Add the bot to a server of yours. `holdfast doctor` prints the link.",
    ],
    fields: [{ option: "token", label: "Bot token", env: "DISCORD_BOT_TOKEN" }],
    chatHint: "Choose Copy Channel ID on a channel that the bot is in, or on your direct message with it.",
    senderHint: "Turn on Developer Mode in Discord's advanced settings, then choose Copy User ID on your profile.",
  },
  async create({ token, apiUrl }, reveal) {
    const { DiscordAdapter } = await import("./adapter.js");
    return new DiscordAdapter(readToken(token, "token", reveal), apiUrl);
  },
});

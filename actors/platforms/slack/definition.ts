import { definePlatform } from "../../../machines/chat/definition.js";
import { SlackOptions } from "../../../machines/platforms/options.js";
import { readToken } from "../common/token.js";

export const slack = definePlatform({
  type: "slack",
  options: SlackOptions.shape,
  setup: {
    title: "Slack",
    steps: [
      "At https://api.slack.com/apps, create an app from the manifest in docs/slack.md.",
      "Under Basic Information, generate an app-level token with the scope connections:write.",
      "Install the app to your workspace, and copy the bot token from OAuth & Permissions.",
    ],
    fields: [
      { option: "token", label: "Bot token (xoxb-…)", env: "SLACK_BOT_TOKEN" },
      { option: "appToken", label: "App-level token (xapp-…)", env: "SLACK_APP_TOKEN" },
    ],
    chatHint: "Open your direct message with the app, or a channel that it is in. Its details end with the channel ID.",
    senderHint: "In Slack, open your profile and choose Copy member ID from its menu.",
  },
  async create({ token, appToken, apiUrl }, reveal) {
    const { SlackAdapter } = await import("./adapter.js");
    return new SlackAdapter(readToken(token, "token", reveal), readToken(appToken, "appToken", reveal), apiUrl);
  },
});

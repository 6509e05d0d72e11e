import type { Preset } from "./preset.js";

export const claude: Preset = {
  command: "claude-agent-acp",
  install: "npm install -g @agentclientprotocol/claude-agent-acp@0.117.1",
  node: 22,
  login: "run `claude` and then `/login`, or set ANTHROPIC_API_KEY",
  resume: "claude --resume {id}",
  inherits: ["ANTHROPIC_*", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_*"],
  modes: { "read-only": ["plan"], ask: ["default"], edit: ["default"], full: ["default"] },
  // `acceptEdits` also runs commands such as `rm` unasked.
  modeNeeds: { plan: "read-only", default: "ask", dontAsk: "ask", acceptEdits: "full", auto: "full" },
  errorText: /^API Error: /,
  subAgentMeta: /"parentToolUseId":"([^"]+)/,
  keepsCost: true,
  detachesCommands: true,
  shared: true,
};

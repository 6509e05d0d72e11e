import type { Preset } from "./preset.js";

export const claude: Preset = {
  command: "claude-agent-acp",
  install: "npm install -g @agentclientprotocol/claude-agent-acp@0.117.1",
  node: 22,
  login: "run `claude` and then `/login`, or set ANTHROPIC_API_KEY",
  resume: "claude --resume {id}",
  state: ["$CLAUDE_CONFIG_DIR|~/.claude", "$CLAUDE_CONFIG_DIR|~/.claude.json", "$XDG_CACHE_HOME/claude-cli-nodejs"],
  inherits: ["ANTHROPIC_*", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_*"],
  attachesMentions: true,
  modes: { "read-only": ["plan"], ask: ["default"], edit: ["default"], full: ["default"] },
  // `acceptEdits` also runs commands such as `rm` unasked.
  modeNeeds: { plan: "read-only", default: "ask", dontAsk: "ask", acceptEdits: "full", auto: "full" },
  unlistedModels: /claude-|^(opus|sonnet|haiku|fable)/i,
  blockedNotice: /^(\w+ operation blocked|Operation stopped) by hook/,
  conversationMeta: {
    claudeCode: {
      // Only its SDK's result tells a turn that a tool's hook ended from one that is done.
      // The others show where a message broke off.
      emitRawSDKMessages: [
        { type: "result" },
        { type: "system", subtype: "api_retry" },
        { type: "system", subtype: "status" },
      ],
      options: { env: { HOLDFAST_AGENT_SESSION: "{session}" } },
    },
  },
  blockedExtension: /"terminal_reason":"hook_stopped"/,
  spendingField: "model_usage_since_last_result",
  modelRequests: { fresh: /"subtype":"status","status":"requesting"/, retried: /"subtype":"api_retry"/ },
  callsOvertakeText: true,
  errorText: /^API Error: /,
  subAgentMeta: /"parentToolUseId":"([^"]+)/,
  ownToolMeta: /^\{"claudeCode":\{"toolName":"mcp__holdfast__(\w+)"/,
  keepsCost: true,
  detachesCommands: true,
  shared: true,
  processPerConversation: { turns: 8, lost: /process exited unexpectedly|session has ended|Session not found$/ },
};

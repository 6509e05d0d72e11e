import type { Preset } from "./preset.js";

const ask = { "*": "ask" };
/** An MCP tool is named SERVER_TOOL, and its subject is always `*`. `?` matches that, and no path or command. */
const askAboutMcpTools = { "*_*": { "?": "ask" } };

export const opencode: Preset = {
  command: "opencode",
  args: ["acp"],
  install: "npm install -g opencode-ai@1.19.5",
  login: "run `opencode auth login`",
  resume: "opencode --session {id}",
  state: [
    "$XDG_CACHE_HOME/opencode",
    "$XDG_CONFIG_HOME/opencode",
    "$XDG_DATA_HOME/opencode",
    "$XDG_STATE_HOME/opencode",
  ],
  inherits: ["OPENCODE_*", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY", "GEMINI_API_KEY"],
  guardEnv: { OPENCODE_PERMISSION: JSON.stringify({ bash: ask, edit: ask, webfetch: "ask", ...askAboutMcpTools }) },
  modes: { "read-only": ["plan"], ask: ["build"], edit: ["build"], full: ["build"] },
  modeNeeds: { plan: "read-only", build: "ask" },
  confirmsLossByListing: true,
  asksEarly: ["execute", "other"],
  outsideArgument: "parentDir",
  ownToolTitle: /^holdfast_(\w+)$/,
  keepsDirectory: true,
  keepsCost: true,
  speaksLate: true,
  detachesCommands: true,
  shared: true,
  processWideMcp: true,
};

import type { Preset } from "./preset.js";

export const gemini: Preset = {
  command: "gemini",
  args: ["--acp"],
  install: "npm install -g @google/gemini-cli@0.72.0",
  node: 20,
  login: "run `gemini` and sign in, or set GEMINI_API_KEY",
  resume: "gemini --resume {id}",
  state: ["$GEMINI_CLI_HOME/.gemini|~/.gemini"],
  inherits: ["GEMINI_*", "GOOGLE_*"],
  // Otherwise it starts a second Node for a larger heap, and the first idles on with 110 MB.
  env: { GEMINI_CLI_NO_RELAUNCH: "true" },
  home: ["$GEMINI_CLI_HOME/.gemini", "~/.gemini"],
  conversationFiles: {
    projects: "{home}/tmp",
    directoryFile: ".project_root",
    folder: "chats",
    id: /"sessionId": ?"([\w-]+)"/,
    reply: /"type": ?"gemini"/,
  },
  readsOnlyOwnFolders: true,
  modes: { "read-only": ["plan", "default"], ask: ["default"], edit: ["default"], full: ["default"] },
  modeNeeds: { plan: "read-only", default: "ask", autoEdit: "full", yolo: "full" },
  unlistedModels: /^(auto-)?(gemini|gemma)-|^(pro|flash|flash-lite)$/,
  folderTrust: {
    variable: "GEMINI_CLI_TRUST_WORKSPACE",
    settings: "{home}/settings.json",
    rules: "{home}/trustedFolders.json",
    rulesVariable: "GEMINI_CLI_TRUSTED_FOLDERS_PATH",
    instructions: "GEMINI.md",
    folder: ".gemini",
    fix: 'run `gemini` there and choose "Trust folder"',
  },
  forgotten: /Invalid session identifier|No previous sessions found/,
  modeText: /^\[MODE_UPDATE\] (\w+)$/,
  retryMeta: /"reset":true/,
  ownToolMeta: /"mcp":\{"server_name":"holdfast","tool_name":"(\w+)"/,
  commandInTitle: true,
  planTitle: /^Requesting plan approval for: (?:(\/.*\/plans\/.*\.md)$)?/,
  // What it calls the current directory is that of its process, and not where the command runs.
  directoryText:
    /^\[(?:current working directory [^\]]*\]|in (.*?)(?:\](?=(?: \([^\]]*\))?(?: \[background\])?$)|$)) ?/s,
  reportsNoCost: true,
  detachesCommands: true,
  shared: true,
  processWideFiles: [".env", ".gemini/.env"],
};

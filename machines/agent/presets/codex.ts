import type { Preset } from "./preset.js";

const SHARING = { thread_unload_delay_secs: 0 };
/** Despite its name, this also keeps a server's tools out of the tool search. */
const DIRECT_TOOLS = { features: { code_mode: { direct_only_tool_namespaces: ["mcp__holdfast"] } } };

export const codex: Preset = {
  command: "codex-acp",
  install: "npm install -g @agentclientprotocol/codex-acp@2.14.1",
  node: 24,
  login: "run `codex login`, or set OPENAI_API_KEY",
  resume: "codex resume {id}",
  state: ["$CODEX_HOME|~/.codex"],
  inherits: ["CODEX_HOME", "CODEX_PATH", "CODEX_API_KEY", "OPENAI_*"],
  keyLogin: {
    keys: ["CODEX_API_KEY", "OPENAI_API_KEY"],
    env: { DEFAULT_AUTH_REQUEST: JSON.stringify({ methodId: "api-key" }) },
  },
  // Codex's `read-only` is the mode that asks before each change.
  modes: { "read-only": ["read-only"], ask: ["read-only"], edit: ["read-only"], full: ["agent-full-access"] },
  modeNeeds: { "read-only": "read-only", "workspace-write": "full", agent: "full", "agent-full-access": "full" },
  fixesModeForTurn: true,
  forgotten: /no rollout found/,
  // Not those of `codex exec`.
  listsOnlySome: true,
  failureMeta: /"threadStatus":\{"type":"systemError"/,
  reportsNoCost: true,
  detachesCommands: true,
  shared: true,
  sharingEnv: { CODEX_CONFIG: JSON.stringify(SHARING) },
  delegateEnv: { CODEX_CONFIG: JSON.stringify({ ...SHARING, ...DIRECT_TOOLS }) },
};

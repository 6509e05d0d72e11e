import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { stringify } from "smol-toml";
import { assertIsolated } from "./isolation.js";
import { installed, type RealAgent } from "./packages.js";

const KEY = "dummy-key-for-the-mock-model";
const node24 = installed("node", `node-linux-${process.arch}/bin`);
const hostNode = dirname(process.execPath);

/** A model that each agent accepts, and does not use unless it is told to. */
export const OTHER_MODEL = {
  copilot: "other-model",
  gemini: "gemini-2.5-pro",
  claude: "haiku",
  codex: "gpt-6-astra",
  opencode: "mock/other-model",
};

interface Setup {
  /** The folders with its command and its Node. */
  path: string[];
  env: Record<string, string>;
  /** By their path in its home. */
  files?: Record<string, string>;
}

/** Points each agent at the model, and turns off updates and telemetry. Permissions stay as the agent ships them. */
const SETUPS: Record<RealAgent, (model: string) => Setup> = {
  copilot: (model) => ({
    path: [installed("copilot", `@github/copilot-linux-${process.arch}`)],
    env: {
      COPILOT_OFFLINE: "true",
      COPILOT_AUTO_UPDATE: "false",
      COPILOT_MODEL: "mock-model",
      COPILOT_PROVIDER_BASE_URL: `${model}/v1`,
      COPILOT_PROVIDER_API_KEY: KEY,
    },
  }),
  gemini: (model) => ({
    path: [installed("gemini", ".bin"), hostNode],
    env: {
      GEMINI_API_KEY: KEY,
      GEMINI_MODEL: "gemini-2.5-flash",
      GEMINI_CLI_TRUST_WORKSPACE: "true",
      GOOGLE_GEMINI_BASE_URL: model,
    },
    files: {
      ".gemini/settings.json": JSON.stringify({
        security: { auth: { selectedType: "gemini-api-key" } },
        general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
        telemetry: { enabled: false },
        privacy: { usageStatisticsEnabled: false },
      }),
    },
  }),
  claude: (model) => ({
    path: [installed("claude", ".bin"), node24],
    env: {
      ANTHROPIC_API_KEY: KEY,
      ANTHROPIC_BASE_URL: model,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1",
      DISABLE_AUTOUPDATER: "1",
      DISABLE_ERROR_REPORTING: "1",
      DISABLE_TELEMETRY: "1",
      // Or the model would have to search for MCP tools before it is offered them.
      ENABLE_TOOL_SEARCH: "false",
      CLAUDE_CODE_ENABLE_TODO_TOOLS: "1",
    },
  }),
  codex: (model) => ({
    path: [installed("codex", ".bin"), node24],
    env: { MOCK_API_KEY: KEY },
    files: {
      ".codex/config.toml": stringify({
        // With a name that it does not know, every reply begins with a warning.
        model: "gpt-5.5",
        model_provider: "mock",
        model_providers: {
          mock: { name: "mock", base_url: `${model}/v1`, env_key: "MOCK_API_KEY", wire_api: "responses" },
        },
        chatgpt_base_url: `${model}/chatgpt/`,
        check_for_update_on_startup: false,
        web_search: "disabled",
        tools: { update_plan: { enabled: true } },
        analytics: { enabled: false },
        feedback: { enabled: false },
        otel: { exporter: "none", metrics_exporter: "none", trace_exporter: "none" },
        features: {
          api_key_model_discovery: false,
          apps: false,
          daemon_auto_start: false,
          daemon_updates: false,
          model_catalog_lookup: false,
          plugins: false,
          remote_plugin: false,
        },
      }),
    },
  }),
  opencode: (model) => ({
    // Its npm launcher is a stub until an install script has run.
    path: [installed("opencode", `opencode-linux-${process.arch}/bin`)],
    env: {
      OPENCODE_PURE: "1",
      OPENCODE_DISABLE_AUTOUPDATE: "1",
      OPENCODE_DISABLE_CLAUDE_CODE: "1",
      OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
      OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
      OPENCODE_DISABLE_MODELS_FETCH: "1",
      OPENCODE_CONFIG_CONTENT: JSON.stringify({
        model: "mock/mock-model",
        small_model: "mock/mock-model",
        enabled_providers: ["mock"],
        provider: {
          mock: {
            npm: "@ai-sdk/openai-compatible",
            models: { "mock-model": {}, "other-model": {} },
            options: { baseURL: `${model}/v1`, apiKey: KEY },
          },
        },
        autoupdate: false,
        share: "disabled",
      }),
    },
  }),
};

/** The entry in `agents` for a real agent that lives in `folder` and talks to the mock model at `modelUrl`. */
export function realAgent(name: RealAgent, folder: string, modelUrl: string) {
  assertIsolated();
  const { path, env, files = {} } = SETUPS[name](modelUrl);
  const [home, temporary] = [join(folder, "home"), join(folder, "tmp")];
  for (const directory of [home, temporary]) mkdirSync(directory, { recursive: true });
  for (const [file, text] of Object.entries(files)) {
    mkdirSync(dirname(join(home, file)), { recursive: true });
    writeFileSync(join(home, file), text);
  }
  return {
    preset: name,
    env: {
      PATH: [...path, "/usr/bin", "/bin"].join(":"),
      HOME: home,
      TMPDIR: temporary,
      SHELL: "/bin/bash",
      NO_BROWSER: "1",
      DO_NOT_TRACK: "1",
      AWS_EC2_METADATA_DISABLED: "true",
      METADATA_SERVER_DETECTION: "none",
      npm_config_offline: "true",
      npm_config_registry: `${modelUrl}/npm/`,
      ...env,
    },
  };
}

/** The protocol's reference MCP server. Its tool `get-env` shows `label`, and so which session's server answered. */
export const mcpServer = (label: string) => ({
  command: "/usr/bin/env",
  args: [
    `SERVER_LABEL=${label}`,
    join(node24, "node"),
    installed("mcp", "@modelcontextprotocol/server-everything/dist/index.js"),
  ],
});

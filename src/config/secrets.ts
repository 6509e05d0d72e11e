import type { Secrets } from "../../actors/secrets.js";
import { inheritedEnvironment } from "../../machines/agent/environment.js";
import type { Overrides } from "../../machines/agent/options.js";
import { presetOf } from "../../machines/agent/presets/index.js";
import type { Secret } from "../../machines/values.js";
import type { Options } from "./options.js";

/** Any agent can read the configuration or a neighbour's files, so a secret is learnt before its first use. */
export function learnSecrets(secrets: Secrets, { agents, sessions, schedules, platforms, inspector }: Options): void {
  const variables = (values: Record<string, Secret> = {}) => {
    for (const [name, value] of Object.entries(values)) secrets.learnVariable(name, value);
  };
  for (const agent of Object.values(agents)) {
    variables(inheritedEnvironment(process.env, presetOf(agent)));
    variables(agent.env);
  }
  const users: Overrides[] = [agents, sessions, schedules].flatMap((table) => Object.values(table));
  for (const server of users.flatMap(({ mcpServers = {} }) => Object.values(mcpServers))) {
    variables("url" in server ? { ...server.headers, url: server.url } : server.env);
  }
  for (const platform of Object.values(platforms)) {
    if ("token" in platform) secrets.learn(platform.token);
    if ("appToken" in platform) secrets.learn(platform.appToken);
  }
  if (inspector?.token) secrets.learn(inspector.token);
}

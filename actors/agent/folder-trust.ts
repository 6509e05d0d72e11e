import { existsSync, readFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { canonical } from "../paths.js";
import { agentPath, findUpwards, type Launch } from "./launch.js";

const RULE = /("(?:[^"\\]|\\["\\/])*")\s*:\s*"(TRUST_FOLDER|TRUST_PARENT|DO_NOT_TRUST)"/g;
const TRUST_IS_OFF = /"folderTrust"\s*:\s*\{[^}]*"enabled"\s*:\s*false/;

/** These files are JSON with comments. One that cannot be read grants nothing. */
function withoutComments(file: string): string {
  try {
    return readFileSync(file, "utf8").replace(/("(?:[^"\\]|\\.)*")|\/\/.*|\/\*[\s\S]*?\*\//g, "$1");
  } catch {
    return "";
  }
}

/** The rule with the longest path decides. */
function isTrustedBy(rules: string, directory: string): boolean {
  const [deciding] = [...rules.matchAll(RULE)]
    .map(([, quoted = "", level]) => ({ path: JSON.parse(quoted) as string, level }))
    .filter(({ path, level }) => {
      const folder = canonical(level === "TRUST_PARENT" ? dirname(path) : path);
      return join(directory, sep).startsWith(join(folder, sep));
    })
    .sort((a, b) => b.path.length - a.path.length);
  return deciding !== undefined && deciding.level !== "DO_NOT_TRUST";
}

/**
 * Says what the agent leaves out because it does not trust the session's directory, which it does not report over ACP.
 * Missing instructions are worth one warning in a conversation, and missing MCP servers one in each connection.
 */
export function distrustWarning(launch: Launch, isFresh: boolean): string | undefined {
  const { preset, env, cwd, name, mcpServers } = launch;
  const trust = preset.folderTrust;
  if (!trust || env[trust.variable] === "true") return undefined;
  const settings = withoutComments(agentPath(trust.settings, launch));
  const rules = withoutComments(env[trust.rulesVariable] ?? agentPath(trust.rules, launch));
  if (env[trust.variable] !== "false" && (TRUST_IS_OFF.test(settings) || isTrustedBy(rules, cwd))) return undefined;
  const hasOwnFiles = findUpwards(cwd, trust.instructions).length > 0 || existsSync(join(cwd, trust.folder));
  if (mcpServers.length === 0 && !(isFresh && (hasOwnFiles || settings.includes('"mcpServers"')))) return undefined;
  const loss = `so it starts no MCP server, and reads neither ${trust.instructions} nor ${trust.folder} there`;
  return `Agent ${name} does not trust ${cwd}, ${loss}. If you do, ${trust.fix}, then restart the session.`;
}

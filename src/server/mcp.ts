import { createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import {
  createMcpHandler,
  hostHeaderValidationResponse,
  localhostAllowedHostnames,
  McpServer,
  originValidationResponse,
} from "@modelcontextprotocol/server";
import { z } from "zod";
import { attempt } from "../../actors/paths.js";
import type { Secrets } from "../../actors/secrets.js";
import type { AgentTools } from "../../actors/session/services.js";
import type { Scope } from "../../actors/supervisor/scope.js";
import { INSTRUCTIONS, TOOL_NAMES, TOOL_SERVER, TOOLS, type ToolName } from "../../machines/delegation/tools.js";
import { messageOf } from "../../machines/errors.js";
import { version } from "../version.js";
import { serveApp } from "./listen.js";

const LOOPBACK = "127.0.0.1";
/** Some agents give up on a silent call after a minute. */
const LONGEST_CALL = 50_000;
const OVERDUE = "Holdfast has not finished this yet, and goes on with it. `list` shows what came of it.";

/** Kept in the state directory, since an agent that outlives its host keeps its address and its token. */
const Address = z.object({ port: z.int().min(0).max(65_535), key: z.string().min(32) });
type Address = z.output<typeof Address>;

interface Host {
  stateDir: string;
  secrets: Secrets;
  call: AgentTools["call"];
}

const newAddress = (): Address => ({ port: 0, key: randomBytes(32).toString("hex") });
const hmac = ({ key }: Address, text: string) => createHmac("sha256", key).update(text).digest("hex");
const prefixOf = (address: Address) => `hf${hmac(address, "prefix").slice(0, 14)}`;
/** A token is the host's prefix, the session's id, and the proof of that id. */
const tokenOf = (address: Address, session: string) => prefixOf(address) + session + hmac(address, session);
const TOKEN = /^Bearer +(\w{16}([\da-f-]{36})[\da-f]{64})$/i;

function sessionOf(address: Address, { headers }: Request): string | undefined {
  const [, token, session] = TOKEN.exec(headers.get("authorization") ?? "") ?? [];
  const isGenuine = token && session && timingSafeEqual(Buffer.from(token), Buffer.from(tokenOf(address, session)));
  return isGenuine ? session : undefined;
}

/** Serves the tools of every session that delegates on one loopback port, until the scope closes. */
export async function serveTools(scope: Scope, host: Host) {
  const file = join(host.stateDir, "mcp.json");
  let address = attempt(() => Address.parse(JSON.parse(readFileSync(file, "utf8")))) ?? newAddress();
  const handler = createMcpHandler(({ authInfo }) => toolsOf(scope, host, authInfo?.clientId ?? ""));
  scope.defer(() => handler.close());
  function fetch(request: Request) {
    const foreign =
      hostHeaderValidationResponse(request, localhostAllowedHostnames()) ?? originValidationResponse(request, []);
    const session = sessionOf(address, request);
    if (foreign || !session) return foreign ?? new Response("The token is missing or wrong.", { status: 401 });
    return handler.fetch(request, { authInfo: { token: "", clientId: session, scopes: [] } });
  }

  const server = serveApp(scope, { fetch });
  // A port that is taken is no failure.
  server.off("error", scope.fail);
  const listen = () => once(server.listen(address.port, LOOPBACK), "listening");
  await listen().catch(() => {
    // Whoever has taken the port may have been sent the old tokens.
    address = newAddress();
    return listen();
  });
  server.on("error", scope.fail);
  const { port } = server.address() as AddressInfo;
  if (port !== address.port) {
    writeFileSync(`${file}.new`, JSON.stringify({ ...address, port }), { mode: 0o600, flush: true });
    renameSync(`${file}.new`, file);
  }
  host.secrets.rememberTokens(prefixOf(address));
  const url = `http://${LOOPBACK}:${port}/mcp`;
  return {
    serverFor: (session: string) => ({ url, headers: { Authorization: `Bearer ${tokenOf(address, session)}` } }),
  };
}

function toolsOf(scope: Scope, { call, secrets }: Host, session: string): McpServer {
  async function answer(tool: ToolName, input: unknown) {
    const answered = new AbortController();
    const overdue = scope.sleep(LONGEST_CALL, answered.signal).then(() => Promise.reject(new Error(OVERDUE)));
    const say = (text: string, isError: boolean) => ({
      content: [{ type: "text" as const, text: secrets.mask(text) }],
      isError,
    });
    try {
      return say(await Promise.race([call(session, tool, input), overdue]), false);
    } catch (error) {
      return say(messageOf(error), true);
    } finally {
      answered.abort();
    }
  }

  const server = new McpServer(
    { name: TOOL_SERVER, version: version() },
    { instructions: INSTRUCTIONS, capabilities: { tools: { listChanged: false } } },
  );
  for (const tool of TOOL_NAMES) {
    const { description, input } = TOOLS[tool];
    // A child has no right that its parent lacks. With this hint, agents neither ask about a tool nor bar it in planning.
    const annotations = { readOnlyHint: true, openWorldHint: false };
    // Claude otherwise hides a tool until its model searches for it.
    const _meta = { "anthropic/alwaysLoad": true };
    server.registerTool(tool, { description, inputSchema: input as z.ZodObject, annotations, _meta }, (given) =>
      answer(tool, given),
    );
  }
  return server;
}

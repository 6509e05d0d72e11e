import type { HttpBindings } from "@hono/node-server";
import type { Context, MiddlewareHandler } from "hono";
import { UNKNOWN_AGENT } from "../../actors/session/rights.js";
import type { Caller } from "../../machines/session/caller.js";
import type { Host } from "./host.js";
import { peerOf } from "./peer.js";

const OWN_CLIENTS = new Map<string | undefined, "cli" | "editor">([
  ["holdfast", "cli"],
  ["holdfast-acp", "editor"],
]);

/** Who makes a request. A read is not traced to its process, since it grants nothing. */
export const callerOf = (c: Context): Caller => c.get("caller") ?? { kind: "http" };

export const identifyCaller =
  ({ system, caller }: Host): MiddlewareHandler =>
  async (c, next) => {
    c.set("caller", caller ?? (await traceCaller(c, system)));
    await next();
  };

/** The kernel says whether it is an agent. Only the difference between a person's clients rests on a header. */
async function traceCaller(c: Context, system: Host["system"]): Promise<Caller> {
  const socket = (c.env as Partial<HttpBindings> | undefined)?.incoming?.socket;
  const pid = socket && !socket.remoteAddress ? await peerOf(socket) : 0;
  if (pid === undefined) return UNKNOWN_AGENT;
  const agent = pid === 0 ? undefined : await system.agentBehind(pid);
  return agent ?? { kind: OWN_CLIENTS.get(c.req.header("user-agent")) ?? "http" };
}

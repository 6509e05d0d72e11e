import type { Context } from "hono";
import { z } from "zod";
import type { SessionHandle } from "../../actors/session/handle.js";
import { HoldfastError } from "../../machines/errors.js";
import { parse } from "../../machines/values.js";
import { callerOf } from "./caller.js";
import type { System } from "./host.js";
import { LONGEST_PAGE, LONGEST_WAIT } from "./limits.js";

/** The JSON body, validated. An empty one counts as `{}`. */
export async function readBody<Schema extends z.ZodType>(c: Context, schema: Schema): Promise<z.output<Schema>> {
  return parse(schema, toJson(await c.req.text()), "request");
}

function toJson(text: string): unknown {
  try {
    return text ? JSON.parse(text) : {};
  } catch {
    throw new HoldfastError("invalid_argument", "Invalid request: the body is not JSON.");
  }
}

export const readQuery = <Schema extends z.ZodType>(c: Context, schema: Schema) =>
  parse(schema, c.req.query(), "query");

/** The turn that a client saw running, or null if it saw none. */
export const SeenTurn = z.string().nullable().optional();

export const Flag = z.stringbool().optional();

/** How many milliseconds a request may wait for news. */
export const Waiting = z.strictObject({ wait: z.coerce.number().min(0).max(LONGEST_WAIT).default(0) });

export const Page = z.strictObject({
  after: z.string().optional(),
  limit: z.coerce.number().int().min(1).max(LONGEST_PAGE).default(LONGEST_PAGE),
});

/** The session that the path's `:name` stands for, or another, bound to the request's caller. */
export async function namedSession(
  c: Context,
  system: System,
  name = c.req.param("name") ?? "",
): Promise<SessionHandle> {
  const session = await system.get(name);
  if (session) return session.as(callerOf(c));
  throw new HoldfastError("not_found", `There is no open session named ${name}. See \`holdfast list --all\`.`);
}

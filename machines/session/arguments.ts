import { z } from "zod";
import { OptionText, Overrides } from "../agent/options.js";
import { HoldfastError } from "../errors.js";
import { WorktreeOptions } from "../workspace/worktree.js";
import { SendMode } from "./records.js";

export const PAGE_LIMIT = 1000;

export const Id = z
  .string()
  .regex(/^[^\p{Cc}\p{Cs}]{1,512}$/u, "expected 1 to 512 characters, none of them a control character");

export const SendArguments = z.strictObject({
  id: Id.optional(),
  mode: SendMode.default("queue"),
});

/** `null` takes a model or an option back. */
export const SetArguments = Overrides.extend({
  keepAlive: z.boolean().optional(),
  setup: WorktreeOptions.shape.setup,
  model: Overrides.shape.model.unwrap().nullish(),
  options: z.record(OptionText, OptionText.nullable()).optional(),
});

export const ApproveArguments = z.strictObject({ option: z.string().optional(), remember: z.boolean().optional() });

export const DenyArguments = z.strictObject({ option: z.string().optional(), reason: z.string().trim().optional() });

export const TurnsArguments = z.strictObject({
  after: Id.optional(),
  before: Id.optional(),
  newest: z.boolean().optional(),
  limit: z.int().positive().max(PAGE_LIMIT).optional(),
  activity: z.boolean().optional(),
  answers: z.boolean().optional(),
  work: z.boolean().optional(),
});

export const ListArguments = z.strictObject({
  all: z.boolean().optional(),
  worktrees: z.boolean().optional(),
  after: Id.optional(),
  limit: z.int().positive().optional(),
});

export const AdoptArguments = z.strictObject({
  agent: z.string().min(1).optional(),
  cwd: z.string().min(1).optional(),
  conversation: z
    .string()
    .regex(/^\w[\w.:/-]{0,255}$/, 'expected up to 256 letters, digits or "_.:/-"')
    .optional(),
});

const CREDENTIALS_IN_URL = /\/\/[^/?#]*@|[?&][^=&]*(key|token|secret|pass|auth|sig)[^=&]*=/i;

/** A session's own overrides are stored, and secrets never are. */
export function assertStorable({ mcpServers = {} }: Pick<Overrides, "mcpServers">): void {
  for (const [name, server] of Object.entries(mcpServers)) {
    if ("url" in server && CREDENTIALS_IN_URL.test(server.url)) {
      throw new HoldfastError(
        "invalid_argument",
        `mcpServers.${name}.url holds credentials, and would be stored with the session. Use headers with { env: "NAME" }, or set the server on the agent.`,
      );
    }
    const [field, values] = "url" in server ? ["headers", server.headers] : ["env", server.env];
    const literal = Object.keys(values ?? {}).find((key) => typeof values?.[key] === "string");
    if (literal === undefined) continue;
    throw new HoldfastError(
      "invalid_argument",
      `mcpServers.${name}.${field}.${literal} would be stored with the session. Write { env: "NAME" }, or set the server on the agent.`,
    );
  }
}

/** Drops keys that are `undefined`, so that spreading the rest overrides only what was given. */
export const defined = <Value extends object>(value: Value) =>
  Object.fromEntries(Object.entries(value).filter(([, part]) => part !== undefined)) as Value;

import { z } from "zod";
import { backoffSchema } from "../supervisor/backoff.js";
import { Duration, Name } from "../values.js";
import { SETUP_NEEDS_WORKTREE, WorktreeOptions } from "../workspace/worktree.js";
import type { PlatformAdapter } from "./port.js";

const ID_HINT = "expected an id, in quotes if it has more than 15 digits";

/** Platforms show ids as numbers or as text, and people copy them either way. */
const Id = z.union([z.string().trim().min(1, ID_HINT), z.int(ID_HINT), z.bigint()], ID_HINT).transform(String);

const SenderId = Id.refine((id) => !id.startsWith("@"), "expected a sender's id, since names can change hands");

export const ChatTarget = z.strictObject({ platform: Name, chat: Id, thread: Id.optional() });
export type ChatTarget = z.input<typeof ChatTarget>;

/** The options of every platform. */
export const SharedOptions = z.strictObject({
  allow: z.array(SenderId).default([]),
  /** The senders who may use any session. */
  owners: z
    .array(SenderId.refine((id) => id !== "*", "expected a sender's id, since not everyone can be an owner"))
    .default([]),
  /** The folders under which an owner may start a session. */
  projects: z.array(z.string().min(1)).default([]),
  /** The workflows that every allowed sender may start. An owner may start any. */
  workflows: z.array(Name).default([]),
  session: Name.optional(),
  agent: z.string().min(1).optional(),
  cwd: z.string().min(1).optional(),
  ...WorktreeOptions.shape,
  backoff: backoffSchema({ initial: 5000, max: 300_000, jitter: 0, stable: 60_000 }),
  /** The least time between calls to one chat. It replaces the platform's own pace. */
  pace: Duration.optional(),
  /** Bytes, for all the files of one prompt. */
  fileLimit: z.int().positive().default(15_000_000),
  /** How many prompts in a row bots may send before a person has to speak. */
  botTurns: z.int().min(0).default(5),
});
export type SharedOptions = z.output<typeof SharedOptions>;

const isAdapter = (value: unknown) => {
  const adapter = value as Partial<PlatformAdapter> | undefined;
  const hasRoom = (adapter?.traits?.textLimit ?? 0) >= 100;
  return hasRoom && typeof adapter?.connect === "function" && typeof adapter.send === "function";
};

/** A host's own platform. */
export const AdapterOptions = SharedOptions.extend({
  type: z.undefined().optional(),
  adapter: z.custom<PlatformAdapter>(
    isAdapter,
    "expected a platform `type`, or an adapter with `connect`, `send` and a `traits.textLimit` of at least 100",
  ),
});

interface Referring {
  platforms: Record<string, SharedOptions>;
  sessions: Record<string, unknown>;
  agents: Record<string, unknown>;
  workflows: Record<string, unknown>;
}

/** Refuses a platform whose routing is ambiguous or names something that is not configured. */
export function checkRouting({ platforms, sessions, agents, workflows }: Referring, check: z.RefinementCtx): void {
  for (const [name, { session, agent, worktree, setup, cwd, owners, projects }] of Object.entries(platforms)) {
    const refuse = (field: string, message: string) =>
      check.addIssue({ code: "custom", path: ["platforms", name, field], message });
    if (session && (agent || cwd)) refuse("session", "expected either `session`, or `agent` and `cwd`");
    if (session && worktree)
      refuse("worktree", `it is for the sessions that chats start; set it in [sessions.${session}]`);
    if (setup && !worktree) refuse("setup", SETUP_NEEDS_WORKTREE);
    if (session && !Object.hasOwn(sessions, session)) refuse("session", `there is no [sessions.${session}]`);
    if (projects.length > 0 && owners.length === 0)
      refuse("projects", "expected `owners` too, since only they start sessions");
    for (const offered of platforms[name]?.workflows ?? [])
      if (!Object.hasOwn(workflows, offered)) refuse("workflows", `there is no [workflows.${offered}]`);
    if (agent && !Object.hasOwn(agents, agent)) refuse("agent", `there is no [agents.${agent}]`);
  }
}

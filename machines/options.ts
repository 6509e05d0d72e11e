import { z } from "zod";
import { ASKER, ASKER_PATIENCE, askerOptions } from "./agent/asker.js";
import { AgentOptions, Overrides, PoolOptions } from "./agent/options.js";
import { PRESET_NAMES } from "./agent/presets/index.js";
import { HoldfastError } from "./errors.js";
import { NotifyOptions } from "./notify/options.js";
import { backoffSchema } from "./supervisor/backoff.js";
import { Duration, LongDuration, Name, PositiveDuration } from "./values.js";
import { checkSetup, WorktreeOptions } from "./workspace/worktree.js";

export const Timeouts = z
  .strictObject({
    /** For each phase of an agent's start. */
    start: PositiveDuration.prefault("60s"),
    /** For a process, while background work holds them all. */
    pool: PositiveDuration.prefault("10m"),
    /** For checking out a worktree, and again for its `setup`. */
    setup: PositiveDuration.prefault("20m"),
    cancelGrace: PositiveDuration.prefault("5s"),
    /** After this long without progress, a turn needs a person. It goes on. */
    quiet: PositiveDuration.prefault("5m"),
    silence: PositiveDuration.prefault("10m"),
    toolSilence: PositiveDuration.prefault("1h"),
    permission: PositiveDuration.prefault("30m"),
    turn: PositiveDuration.prefault("6h"),
    control: PositiveDuration.prefault("30s"),
    idle: PositiveDuration.prefault("15m"),
    /** How long running turns may go on once a shutdown has begun. */
    drain: Duration.prefault("2s"),
    /** How long agents go on without a host. With 0, they end with it. */
    handover: Duration.prefault(0),
  })
  .prefault({});
export type Timeouts = z.output<typeof Timeouts>;

const MB = 1_000_000;

export const Limits = z
  .strictObject({
    /** Turns waiting in one session. */
    queue: z.int().positive().default(1000),
    /** Sizes count characters. */
    promptSize: z
      .int()
      .positive()
      .default(25 * MB),
    queueSize: z
      .int()
      .positive()
      .default(250 * MB),
    replySize: z
      .int()
      .positive()
      .max(200 * MB)
      .default(100 * MB),
  })
  .prefault({});
export type Limits = z.output<typeof Limits>;

export const SessionOptions = Overrides.extend({
  ...WorktreeOptions.shape,
  agent: z.string().min(1).optional(),
  cwd: z.string().min(1).optional(),
  /** In a cluster, the home of a new session. Without it, the least loaded node that can take it. */
  node: Name.optional(),
  /** Never give up the agent for being idle. */
  keepAlive: z.boolean().optional(),
});
export type SessionOptions = z.output<typeof SessionOptions>;

const PRESET_AGENTS: Record<string, AgentOptions> = Object.fromEntries(
  PRESET_NAMES.map((preset) => [preset, { preset }]),
);

/** False while the presets stand in. */
export const areConfigured = (agents: CoreOptions["agents"]) => agents !== PRESET_AGENTS;

/** The options that sessions run on. Platforms, schedules and hosts add their own. */
export const CoreOptions = z.strictObject({
  defaultAgent: z.string().optional(),
  /** With none, each preset is an agent under its own name. */
  agents: z
    .record(Name, AgentOptions)
    .default({})
    .transform((agents): Record<string, AgentOptions> => (Object.keys(agents).length > 0 ? agents : PRESET_AGENTS)),
  sessions: z.record(Name, SessionOptions.required({ cwd: true }).superRefine(checkSetup)).default({}),
  timeouts: Timeouts,
  limits: Limits,
  pool: PoolOptions,
  notify: NotifyOptions.optional(),
  /** How a session's actor is restarted after a crash. */
  supervision: backoffSchema({ initial: 100, max: 30_000, jitter: 0, stable: 30_000 }),
  /** How a session reconnects to its agent. */
  reconnect: backoffSchema({ initial: 250, max: 30_000, jitter: 0, stable: 30_000, budget: 4 }),
  /** How long ended turns and closed sessions are kept. */
  retention: LongDuration.prefault("90d"),
});
export type CoreOptions = z.output<typeof CoreOptions>;

/** A stored session's agent: a configured one, or the built-in one through which a workflow asks a person. */
export const agentOptionsOf = ({ agents }: Pick<CoreOptions, "agents">, name: string): AgentOptions | undefined =>
  name === ASKER ? askerOptions : agents[name];

/** The timeouts of a session with this agent. A workflow's question outlasts any drain, and is asked again. */
export const timeoutsOf = ({ timeouts }: Pick<CoreOptions, "timeouts">, agent: string): Timeouts =>
  agent === ASKER ? { ...timeouts, permission: ASKER_PATIENCE, drain: 0 } : timeouts;

/** The agent of a session that names none. The demo agent has to be asked for, or its echo could pass for real work. */
export const defaultAgentOf = (
  { agents, defaultAgent }: Pick<CoreOptions, "agents" | "defaultAgent">,
  session?: string,
) => defaultAgent ?? (session === "demo" && !areConfigured(agents) ? "demo" : undefined);

/** The named agent, else the only one. `field` says where the name was given. */
export function chooseAgent(agents: CoreOptions["agents"], name: string | undefined, field = "agent"): string {
  const known = Object.keys(agents);
  const chosen = name ?? (known.length === 1 ? known[0] : undefined);
  if (chosen !== undefined && known.includes(chosen)) return chosen;
  if (name === undefined && !areConfigured(agents)) {
    throw new HoldfastError(
      "unknown_agent",
      `${field}: none was named, and none is configured. Name one of ${known.join(", ")}, as with \`--agent claude\`, or set a default with \`holdfast init\`.`,
    );
  }
  const cause = name === undefined ? "none was named, and there is no defaultAgent" : `there is no agent named ${name}`;
  const isPreset = PRESET_NAMES.some((preset) => preset === name);
  const entry = isPreset ? `[agents.${name}] with preset = "${name}"` : "it under agents";
  throw new HoldfastError(
    "unknown_agent",
    `${field}: ${cause}. Choose one of ${known.join(", ")}, or add ${entry}. A daemon then needs \`holdfast reload\`.`,
  );
}

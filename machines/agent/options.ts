import { z } from "zod";
import { DelegateOption } from "../delegation/options.js";
import { Budget } from "../session/budget.js";
import { MemorySize, Name, PositiveDuration, Secret } from "../values.js";
import { SandboxOption } from "../workspace/sandbox.js";
import { Access } from "./access.js";
import type { InProcessRun } from "./in-process.js";
import { PRESET_NAMES } from "./presets/index.js";

export const McpServer = z.union(
  [
    z.strictObject({
      command: z.string().min(1),
      args: z.array(z.string()).optional(),
      env: z.record(z.string(), Secret).optional(),
    }),
    z.strictObject({
      url: z.url(),
      type: z.enum(["http", "sse"]).optional(),
      headers: z.record(z.string(), Secret).optional(),
    }),
  ],
  "expected { command, args, env } or { url, type, headers }",
);

export const OptionText = z.string().min(1).max(512);

/** What follows an interrupted turn: the next one, a pause, or a request to carry on. */
export const AfterInterruption = z.enum(["next", "hold", "continue"]);
export type AfterInterruption = z.output<typeof AfterInterruption>;

/** What an agent sets, and a session or a schedule may override. */
export const Overrides = z.strictObject({
  access: Access.optional(),
  model: z.string().min(1).optional(),
  /** The agent's own options by id, such as `mode` or `effort`. */
  options: z.record(OptionText, OptionText).optional(),
  mcpServers: z.record(Name, McpServer).optional(),
  allowCommands: z.array(z.string().trim().min(1)).optional(),
  afterInterruption: AfterInterruption.optional(),
  sandbox: SandboxOption.optional(),
  delegate: DelegateOption.optional(),
  /** For the session and all its descendants together. */
  budget: Budget.optional(),
});
export type Overrides = z.output<typeof Overrides>;

export const AgentOptions = Overrides.extend({
  preset: z.enum(PRESET_NAMES).optional(),
  command: z.string().min(1).optional(),
  args: z.array(z.string()).optional(),
  env: z.record(z.string(), Secret).optional(),
  eventLog: z.string().min(1).optional(),
  /** Whether one process may hold many sessions. Without it, the preset decides. */
  shared: z.boolean().optional(),
  turnsPerProcess: z.int().positive().optional(),
  /** Continue by itself when an exhausted quota is reset. */
  resumeAfterQuota: z.boolean().optional(),
  run: z
    .custom<InProcessRun>((value) => typeof value === "function", "expected an async generator function")
    .optional(),
}).refine(
  (agent) => Boolean(agent.run) !== Boolean(agent.preset ?? agent.command),
  "expected `preset` or `command` for an ACP agent, or `run` alone for an in-process one",
);
export type AgentOptions = z.output<typeof AgentOptions>;

export const PoolOptions = z
  .strictObject({
    maxProcesses: z.int().positive().default(32),
    maxStarting: z.int().positive().default(4),
    /** What all agent processes together may use. Without it, the machine's memory decides. */
    memory: MemorySize.optional(),
    /** Turns that a shared process runs at once, which its crash ends together. Without it, the preset decides. */
    turnsPerProcess: z.int().positive().optional(),
    /** Warm another shared process while none is free, if turns have lately overlapped. */
    spare: z.boolean().default(true),
    /** How long a shared process that nobody needs is kept. */
    retireAfter: PositiveDuration.prefault("30s"),
  })
  .prefault({});
export type PoolOptions = z.output<typeof PoolOptions>;

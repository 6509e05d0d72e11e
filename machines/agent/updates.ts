import { z } from "zod";
import type { Choice } from "./modes.js";

/** Agents run ahead of the protocol. A field that is null, missing or not understood is left out. */
const maybe = <Schema extends z.ZodType>(schema: Schema) => schema.optional().catch(undefined);
const Text = maybe(z.string());
const Count = maybe(z.number());

const Block = z.object({
  type: z.string(),
  text: Text,
  uri: Text,
  name: Text,
  mimeType: Text,
  data: Text,
  resource: maybe(z.object({ text: Text, uri: Text, mimeType: Text, blob: Text })),
});
export type Block = z.output<typeof Block>;

const ToolCall = z.object({
  toolCallId: z.string(),
  title: Text,
  kind: Text,
  status: maybe(z.enum(["pending", "in_progress", "completed", "failed"])),
  content: maybe(z.array(z.object({ content: maybe(Block), path: Text, oldText: Text, newText: Text }))),
  locations: maybe(z.array(z.object({ path: z.string(), line: Count }))),
  rawInput: z
    .unknown()
    .transform((input) => input ?? undefined)
    .optional(),
  rawOutput: Text,
  /** Codex sends a command's output only here, in pieces. */
  _meta: maybe(z.object({ terminal_output_delta: z.object({ data: z.string() }) })),
});
export type ToolCall = z.output<typeof ToolCall>;

const Value = z.object({ value: z.string() });
const ConfigOptions = z.array(
  z.object({
    id: z.string(),
    name: Text,
    category: Text,
    currentValue: Text,
    options: maybe(z.array(z.union([Value, z.object({ options: z.array(Value) })]))),
  }),
);

export const Update = z.discriminatedUnion("sessionUpdate", [
  z.object({ sessionUpdate: z.enum(["agent_message_chunk", "agent_thought_chunk"]), content: Block }),
  ToolCall.extend({ sessionUpdate: z.enum(["tool_call", "tool_call_update"]) }),
  z.object({
    sessionUpdate: z.literal("plan"),
    entries: z.array(
      z.object({ content: z.string(), status: z.enum(["pending", "in_progress", "completed"]).catch("pending") }),
    ),
  }),
  z.object({
    sessionUpdate: z.literal("usage_update"),
    used: Count,
    size: Count,
    cost: maybe(z.object({ amount: z.number(), currency: z.string() })),
  }),
  z.object({ sessionUpdate: z.literal("notice"), severity: Text, title: z.string(), description: Text }),
  z.object({ sessionUpdate: z.literal("current_mode_update"), currentModeId: z.string() }),
  z.object({ sessionUpdate: z.literal("config_option_update"), configOptions: ConfigOptions }),
  z.object({ sessionUpdate: z.literal("session_info_update"), title: Text, _meta: z.unknown().optional() }),
]);
export type Update = z.output<typeof Update>;

/** The answer to `session/new`, `session/load` or `session/resume`. */
export const Opened = z
  .object({
    sessionId: Text,
    modes: maybe(z.object({ currentModeId: Text, availableModes: z.array(z.object({ id: z.string() })) })),
    models: maybe(z.object({ currentModelId: Text, availableModels: z.array(z.object({ modelId: z.string() })) })),
    configOptions: maybe(ConfigOptions),
  })
  .catch({});
export type Opened = z.output<typeof Opened>;

export const Answered = z.object({
  stopReason: z.string(),
  usage: maybe(z.object({ inputTokens: Count, outputTokens: Count, totalTokens: Count })),
});

const Spending = z.record(z.string(), z.object({ costUSD: z.number() }));

/** What a notification outside ACP says has been spent since the previous one, by all models together. */
export function spendingIn(params: unknown, field: string): number | undefined {
  const models = Spending.safeParse(Object(Object(params).message)[field]).data;
  return models && Object.values(models).reduce((sum, { costUSD }) => sum + costUSD, 0);
}

export const PermissionAsked = z.object({
  sessionId: z.string(),
  toolCall: z.looseObject({ toolCallId: z.string(), kind: Text }),
  options: z.array(z.object({ optionId: z.string(), name: Text, kind: z.string() })),
});
export type PermissionAsked = z.output<typeof PermissionAsked>;

export const Listing = z.object({
  sessions: z.array(z.object({ sessionId: z.string(), cwd: z.string(), title: Text, updatedAt: Text })),
  nextCursor: z.string().nullish(),
});

/** A setting of a conversation. It has an `option` id where the agent offers it as a session option. */
export type Selector = Choice & { option?: string };

export const valuesOf = ({ options = [] }: z.output<typeof ConfigOptions>[number]): string[] =>
  options.flatMap((entry) => ("options" in entry ? entry.options : entry)).map(({ value }) => value);

export function selectorOf(opened: Opened, category: "mode" | "model"): Selector {
  const option = opened.configOptions?.find((each) => each.category === category || each.id === category);
  const { modes, models } = opened;
  if (category === "mode" && modes) {
    return { current: modes.currentModeId, offered: modes.availableModes.map(({ id }) => id) };
  }
  if (option) return { option: option.id, current: option.currentValue, offered: valuesOf(option) };
  if (category === "mode" || !models) return { current: undefined, offered: [] };
  return { current: models.currentModelId, offered: models.availableModels.map(({ modelId }) => modelId) };
}

export const textOf = ({ type, text, uri, resource }: Block): string =>
  text ?? resource?.text ?? uri ?? resource?.uri ?? `[${type}]`;

/** An update names only what has changed. */
export function mergeToolCall(known: ToolCall | undefined, update: unknown): ToolCall {
  const { _meta, ...change } = ToolCall.parse(update);
  if (_meta) change.rawOutput ??= appendOutput(known?.rawOutput ?? "", _meta.terminal_output_delta.data);
  const fields = Object.entries(change).filter(([, value]) => value !== undefined);
  return { ...known, ...Object.fromEntries(fields) } as ToolCall;
}

/** Agents cut the output that they send whole. Pieces are cut here, so that a noisy build does not fail its turn. */
const LONGEST_OUTPUT = 256_000;
const OUTPUT_CUT = "[The rest of the output is left out.]";

function appendOutput(output: string, piece: string): string {
  if (output.endsWith(OUTPUT_CUT)) return output;
  const whole = output + piece;
  // At a line's end, since half a secret would not be masked.
  return whole.length > LONGEST_OUTPUT
    ? whole.slice(0, whole.lastIndexOf("\n", LONGEST_OUTPUT) + 1) + OUTPUT_CUT
    : whole;
}

export const shellWord = (word: string) =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

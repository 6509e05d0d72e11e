import { z } from "zod";

const Base64 = z.string().min(1);

export const ContentBlock = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("text"), text: z.string() }),
  z.strictObject({ type: z.literal("image"), data: Base64, mimeType: z.string() }),
  z.strictObject({ type: z.literal("audio"), data: Base64, mimeType: z.string() }),
  z.strictObject({
    type: z.literal("resource_link"),
    uri: z.string(),
    name: z.string(),
    mimeType: z.string().optional(),
  }),
  z.strictObject({
    type: z.literal("resource"),
    resource: z.union([
      z.strictObject({ uri: z.string(), mimeType: z.string().optional(), text: z.string() }),
      z.strictObject({ uri: z.string(), mimeType: z.string().optional(), blob: Base64 }),
    ]),
  }),
]);
export type ContentBlock = z.output<typeof ContentBlock>;

/** Text, or ACP content blocks. */
export const Prompt = z.union(
  [z.string().regex(/\S/, "expected some text"), z.array(ContentBlock).min(1, "expected at least one block")],
  "expected text or an array of ACP content blocks",
);
export type Prompt = z.output<typeof Prompt>;

export const toBlocks = (prompt: Prompt): ContentBlock[] =>
  typeof prompt === "string" ? [{ type: "text", text: prompt }] : prompt;

/** The prompt's text, with a placeholder such as `[image]` for each other block. */
export const promptText = (prompt: Prompt): string =>
  toBlocks(prompt)
    .map((block) => (block.type === "text" ? block.text : `[${block.type}]`))
    .join("\n");

export const Usage = z.object({
  inputTokens: z.number().optional(),
  outputTokens: z.number().optional(),
  totalTokens: z.number().optional(),
  contextUsed: z.number().optional(),
  contextSize: z.number().optional(),
  cost: z.object({ amount: z.number(), currency: z.string() }).optional(),
});
export type Usage = z.output<typeof Usage>;

/** The id of the tool call that this came from, or that runs the sub-agent that this came from. */
const Parent = z.string().optional();

/** What a tool call is about. */
export const ToolHeading = z.object({
  title: z.string(),
  kind: z.string(),
  /** The tool's arguments, as the agent gives them. */
  input: z.unknown().optional(),
  diff: z.string().optional(),
  /** The files that it reads or changes. */
  locations: z.array(z.object({ path: z.string(), line: z.number().optional() })).optional(),
  parent: Parent,
});

/** A file as an agent gives it. `data` is its bytes, or those as base64. */
export const GivenFile = z.object({
  type: z.literal("file"),
  name: z.string().optional(),
  mimeType: z.string().optional(),
  data: z.union([z.string(), z.custom<Uint8Array>((data) => data instanceof Uint8Array)]),
  parent: Parent,
});
export type GivenFile = z.output<typeof GivenFile>;

/** What an agent says while it works. A `tool` event carries the call's whole current state. */
export const Output = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ type: z.literal("thought"), text: z.string(), parent: Parent }),
  ToolHeading.extend({
    type: z.literal("tool"),
    id: z.string(),
    kind: z.string().default("other"),
    status: z.enum(["pending", "in_progress", "completed", "failed"]),
    output: z.string().optional(),
  }),
  z.object({
    type: z.literal("plan"),
    entries: z.array(z.object({ content: z.string(), status: z.enum(["pending", "in_progress", "completed"]) })),
  }),
  z.object({ type: z.literal("usage"), usage: Usage }),
]);
export type Output = z.output<typeof Output>;

export const PermissionOption = z.object({
  id: z.string(),
  label: z.string(),
  /** ACP's: allow_once, allow_always, reject_once or reject_always. */
  kind: z.string(),
});
export type PermissionOption = z.output<typeof PermissionOption>;

export const PermissionRequest = z.object({
  title: z.string(),
  /** ACP's tool kind: read, search, think, edit, delete, move, execute, fetch, switch_mode or other. */
  kind: z.string().default("other"),
  /** The exact command line, when the agent gives it apart from the title. */
  command: z.string().optional(),
  /** Every file that the call would touch. */
  paths: z.array(z.string()).optional(),
  diff: z.string().optional(),
  /** The tool's arguments, as the agent gives them. */
  input: z.unknown().optional(),
  /** The text that comes with the call, such as a plan. */
  detail: z.string().optional(),
  /** Where the call would run, if the agent says. */
  cwd: z.string().optional(),
  /** The answers that the agent offers. Without them it takes yes or no. */
  options: z.array(PermissionOption).optional(),
});
export type PermissionRequest = z.output<typeof PermissionRequest>;

import { z } from "zod";
import { Name } from "../values.js";

/** The MCP server's name, as agents know it. */
export const TOOL_SERVER = "holdfast";

/** An agent that makes its model search for tools shows this beforehand. */
export const INSTRUCTIONS =
  "Delegate work to other coding agents, which run in parallel: spawn, send, status, list, result, cancel, close. Their results come as new messages after you end your turn.";

const Child = z.string().min(1).max(512).describe("The child's name, as `spawn` or `list` gave it.");
const Text = z.string().regex(/\S/, "expected some text");

const THEN_END =
  "It returns at once. Start all the work that can run in parallel, then END YOUR TURN: each result comes to you by itself, as a new message. Never poll or sleep to wait for one.";

/** The tools of a session that delegates. The descriptions are for its model. */
export const TOOLS = {
  spawn: {
    description: `Starts a child: another coding agent, with a conversation of its own, that works on a task in the background. ${THEN_END} The child has at most your permissions.`,
    input: z.strictObject({
      prompt: Text.describe("The whole task, and what to report. The child sees nothing of your conversation."),
      name: Name.refine((name) => name.length <= 48, "expected at most 48 characters")
        .optional()
        .describe("A short name, such as `tests`. Repeating a name starts nothing twice."),
      agent: z.string().min(1).optional().describe("Which agent. The default is your own."),
      worktree: z
        .boolean()
        .optional()
        .describe(
          "Gives the child a git worktree and a branch of its own. Use it when children edit files in parallel.",
        ),
    }),
  },
  send: {
    description: `Gives a child a further prompt, in the conversation that it has. If it is busy, the prompt is queued. ${THEN_END}`,
    input: z.strictObject({ name: Child, prompt: Text }),
  },
  status: {
    description: "Says what one child is doing, and where it works. You need not call it to get a result.",
    input: z.strictObject({ name: Child }),
  },
  list: {
    description:
      "Lists your open children and theirs, with the agents and limits that you have. You need not call it to get a result.",
    input: z.strictObject({}),
  },
  result: {
    description:
      "Reads the rest of a child's answer that was cut, or an earlier answer again. It does not wait for one.",
    input: z.strictObject({
      name: Child,
      turn: z.string().min(1).optional().describe("Which answer. The default is the latest."),
      offset: z.int().min(0).optional().describe("How many characters to skip."),
    }),
  },
  cancel: {
    description:
      "Stops the work that you gave a child, and all that it delegated. No result follows. `send` can give it new work.",
    input: z.strictObject({ name: Child }),
  },
  close: {
    description:
      "Ends a child and its descendants for good. Call it once you need the child no more. Its changes to files stay.",
    input: z.strictObject({ name: Child }),
  },
} as const;

export type ToolName = keyof typeof TOOLS;
export type ToolInput<Name extends ToolName> = z.input<(typeof TOOLS)[Name]["input"]>;

export const TOOL_NAMES = Object.keys(TOOLS) as ToolName[];

/** Calls a tool for one session. It resolves to the text for the model, or rejects with a refusal. */
export type CallTool = <Name extends ToolName>(tool: Name, input: ToolInput<Name>) => Promise<string>;

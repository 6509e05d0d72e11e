import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readdir } from "node:fs/promises";
import { resolve } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import {
  type AgentContext,
  type PermissionOption,
  type PlanEntryStatus,
  RequestError,
  type SessionUpdate,
  type ToolCall,
} from "@agentclientprotocol/sdk";

export interface Turn {
  sessionId: string;
  client: AgentContext;
  cwd: string;
  /** The prompt after its first word. */
  rest: string;
  earlierPrompts: string[];
  cancelled: AbortSignal;
  /** These resolve once the message is written. Messages keep their order whether or not they are awaited. */
  say(text: string): Promise<void>;
  update(change: SessionUpdate): Promise<void>;
}

const HELP = `I am Holdfast's demo agent. I have no model, and I change nothing. Begin a prompt with:
  slow [N]     count to N, five numbers a second
  tool         list this directory, with a thought and a plan
  ask [CMD]    ask for permission to run a command
  edit [FILE]  ask for permission to edit a file
  history      repeat your earlier prompts
  hang         fall silent until I am cancelled
  stubborn     fall silent, and ignore a cancel
  crash        exit in the middle of the turn
  fail         answer with an error
Anything else I say back.`;

async function useTool(
  turn: Turn,
  call: Omit<ToolCall, "toolCallId">,
  needsPermission: boolean,
  work: () => Promise<string>,
) {
  const { update } = turn;
  const toolCallId = randomUUID();
  const report = (change: object) => update({ sessionUpdate: "tool_call_update", toolCallId, ...change });
  turn.say(needsPermission ? "I will ask first." : "I will look.");
  update({ sessionUpdate: "tool_call", toolCallId, status: "pending", ...call });
  if (needsPermission && !(await isAllowed(turn, { toolCallId, ...call }))) {
    report({ status: "failed" });
    turn.cancelled.throwIfAborted();
    return turn.say("Permission was refused, so I did nothing.");
  }
  report({ status: "in_progress" });
  const text = await work();
  report({ status: "completed", content: [{ type: "content", content: { type: "text", text } }] });
  turn.say(text);
}

async function isAllowed({ client, sessionId }: Turn, toolCall: ToolCall) {
  const options: PermissionOption[] = [
    { optionId: "allow", name: "Allow", kind: "allow_once" },
    { optionId: "reject", name: "Reject", kind: "reject_once" },
  ];
  const answer = await client.request("session/request_permission", { sessionId, toolCall, options });
  return answer.outcome.outcome === "selected" && answer.outcome.optionId === "allow";
}

/** What the demo agent does when a prompt begins with one of these words. */
export const WORDS: Record<string, (turn: Turn) => unknown> = {
  help: ({ say }) => say(HELP),
  async slow({ rest, say, cancelled }) {
    for (let count = 1; count <= (Number.parseInt(rest, 10) || 50); count++) {
      say(`${count} `);
      await pause(200, undefined, { signal: cancelled });
    }
  },
  async tool(turn) {
    const plan = (status: PlanEntryStatus) =>
      turn.update({ sessionUpdate: "plan", entries: [{ content: "Look around", priority: "high", status }] });
    turn.update({ sessionUpdate: "agent_thought_chunk", content: { type: "text", text: "Let me look." } });
    plan("in_progress");
    const list = async () => `This directory has ${(await readdir(turn.cwd)).length} entries.`;
    await useTool(turn, { title: "List the directory", kind: "read" }, false, list);
    plan("completed");
  },
  ask(turn) {
    const command = turn.rest || "npm test";
    const call = { title: `Run ${command}`, kind: "execute" as const, rawInput: { command } };
    return useTool(turn, call, true, async () => `Permission was given. A real agent would now run ${command}.`);
  },
  edit(turn) {
    const file = turn.rest || "notes.txt";
    const path = resolve(turn.cwd, file);
    const content = [{ type: "diff" as const, path, oldText: null, newText: "A note from the demo agent.\n" }];
    const call = { title: `Edit ${file}`, kind: "edit" as const, locations: [{ path }], content };
    return useTool(turn, call, true, async () => `Permission was given. A real agent would now edit ${file}.`);
  },
  history: ({ earlierPrompts, say }) =>
    say(earlierPrompts.length > 0 ? `You said before:\n${earlierPrompts.join("\n")}` : "This is your first prompt."),
  async hang({ say, cancelled }) {
    say("Hanging until I am cancelled.");
    await once(cancelled, "abort");
  },
  async stubborn({ say }) {
    say("Hanging, and ignoring any cancel.");
    await new Promise(() => {});
  },
  async crash({ say }) {
    await say("Crashing now.");
    process.stderr.write("The demo agent crashed because it was told to.\n");
    await new Promise(() => process.stdout.write("", () => process.exit(1)));
  },
  fail() {
    throw new RequestError(-32603, "The demo agent failed because it was told to.");
  },
};

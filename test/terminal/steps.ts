// Steps for the faulty agent.

/** Without it, the agent goes on to say the prompt back. */
export const END = { result: { stopReason: "end_turn" } };

export const tool = (toolCallId: string, call: object) => ({
  update: { sessionUpdate: "tool_call", toolCallId, ...call },
});

export const output = (text: string) => [{ type: "content", content: { type: "text", text } }];

export const plan = (steps: Record<string, string>) => ({
  update: {
    sessionUpdate: "plan",
    entries: Object.entries(steps).map(([content, status]) => ({ content, status, priority: "high" })),
  },
});

export const askToRun = (command: string) => ({
  ask: {
    title: command,
    kind: "execute",
    rawInput: { command },
    kinds: ["allow_once", "reject_once"],
    names: ["Allow", "Deny"],
  },
});

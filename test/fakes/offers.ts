const select = (id: string, category: string, values: string[], currentValue = values[0]) => ({
  ...{ id, name: id, category, type: "select", currentValue },
  options: values.map((value) => ({ value, name: value })),
});

export const configOptions = (current: Record<string, string> = {}) => [
  select("llm", "model", ["small", "large"], current.llm),
  select("mode", "mode", ["default", "plan", "yolo"], current.mode),
  select("reasoning", "thought_level", ["low", "high"], current.reasoning),
  select("allow_all", "permissions", ["off", "on"], current.allow_all),
];

export const COMMANDS = {
  sessionUpdate: "available_commands_update",
  availableCommands: [{ name: "compact", description: "Shorten the conversation", input: { hint: "what to keep" } }],
};

/** A script for the faulty agent: it has models, modes, effort and a command, which it lists before it has answered. */
export const OFFERING = {
  offers: { sessionId: "only", configOptions: configOptions() },
  "session/new": [
    {
      stdout: `${JSON.stringify({ jsonrpc: "2.0", method: "session/update", params: { sessionId: "only", update: COMMANDS } })}\n`,
    },
  ],
};

/** What the faulty agent was told to set, as `id=value`, and "prompt" for each prompt. */
export const applied = (fake): string[] =>
  fake.journal().flatMap(({ method, params }) => {
    if (method === "session/prompt") return "prompt";
    return method === "session/set_config_option" ? `${params.configId}=${params.value}` : [];
  });

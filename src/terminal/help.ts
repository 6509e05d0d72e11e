import { commandList } from "../../machines/chat/wording.js";
import { MEANINGS } from "./commands.js";

const KEYS = [
  "`Enter`: send; during a turn, queue",
  "`Ctrl+S`: send into the running turn",
  "`Shift+Enter`, `Alt+Enter`, `Ctrl+J`: a new line",
  "`Esc`: cancel the running turn",
  "`Alt+↑`: take back the last queued prompt",
  "`↑`, `↓`: earlier prompts",
  "`Tab`: complete; go between a question and your prompt",
  "`PgUp`, `PgDn`, the wheel: scroll. Hold `Shift` to select text",
  "`Ctrl+O`: all output, diffs and thoughts",
  "`Ctrl+G`: the next session that needs you",
  "`←`: the dashboard",
  "`Ctrl+D`: leave; the work goes on",
];

export const HELP = [
  commandList("/", MEANINGS),
  "Any other command goes to the agent.",
  KEYS.map((key) => `- ${key}`).join("\n"),
].join("\n\n");

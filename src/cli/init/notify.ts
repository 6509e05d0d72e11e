import { confirm, note, text } from "@clack/prompts";
import { stringify } from "smol-toml";
import type { Setup } from "../../../machines/chat/definition.js";
import { whyNoChat } from "../../../machines/notify/options.js";
import { answer } from "./step.js";

export const NOTIFY_EXAMPLE = `# Where unanswered questions and unwatched outcomes go: to a chat, or to a command.
# [notify]
# platform = "phone"
# chat = 12345
# command = 'notify-send -- "$HOLDFAST_TITLE" "$HOLDFAST_TEXT"'`;

/** Resolves with the `[notify]` table, or with nothing if it is not wanted. */
export async function askNotify(platform: string, { chatHint }: Setup, owner: string): Promise<string | undefined> {
  const message = `Send questions and outcomes there when you are away, and let ${owner} use every session?`;
  if (!(await answer(confirm({ message })))) return undefined;
  if (chatHint) note(chatHint, "Where they go");
  const validate = (typed = "") => (typed.trim() ? whyNoChat(platform, typed.trim()) : "This is needed.");
  const chat = chatHint ? (await answer(text({ message: "The chat's id", validate }))).trim() : owner;
  return stringify({ notify: { platform, chat, after: "1m" } });
}

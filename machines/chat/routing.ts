import type { Address, InboundMessage, Sender } from "./inbound.js";

export const COMMANDS = {
  help: "this list",
  status: "what the session is doing",
  sessions: "the sessions that this chat can use",
  use: "NAME: switch this chat to a session; without a name, back to its own. An owner starts one by adding a folder",
  diff: "what the session has changed",
  stop: "cancel the running turn",
  pause: "stop, and hold the turn with the queue",
  play: "go on after a pause",
  new: "start a fresh conversation",
  restart: "reconnect to the agent, keeping the conversation",
  steer: "TEXT: add to the running turn",
  model: "NAME: show or change the model",
  mode: "NAME: show or change the agent's mode",
  effort: "LEVEL: show or change how hard the model thinks",
  set: "OPTION VALUE: change an option; alone, list the agent's options and own commands",
  approve: "CODE: allow what was asked",
  deny: "CODE: refuse what was asked; words after the code tell the agent why",
  answer: "CODE: answer a question with the words after the code",
  forget: "ID: take back what was allowed for the session; without an id, all of it",
  workflow: "NAME TASK: start a workflow; alone, list them and their runs",
} as const;
export type Command = keyof typeof COMMANDS;

/** The commands that depend on where they are typed. Every other one is written once, for chats and the terminal. */
export type ScreenCommand = "help" | "sessions" | "use" | "steer" | "approve" | "deny" | "answer";

const ALIASES: Record<string, Command> = { start: "help", cancel: "stop" };

/** What a message asks for. */
export interface Intent {
  /** The session that it names. */
  session?: string | undefined;
  command?: Command | undefined;
  /** The prompt, or the command's argument. */
  text: string;
}

/** `steer` is a prompt. */
export const isControl = ({ command }: Intent): boolean => command !== undefined && command !== "steer";

export const isSetting = (command: Command | undefined): boolean =>
  command === "model" || command === "mode" || command === "effort" || command === "set";

/** The command changes what later prompts meet, and is not meant for earlier ones. */
export const divides = ({ command, text }: Intent): boolean => command === "new" || (isSetting(command) && text !== "");

/** Whether a message with this intent is the next piece after `last`, a partial message of the same sender. */
export const isPieceAfter = (last: InboundMessage, { command, session }: Intent): boolean =>
  // Every piece of an album says that more may follow, its last one too.
  !command && !(session && last.attachments?.length);

/** Phones capitalise the first letter, so case matters only where two names differ by nothing else. */
export function findName(typed: string, names: readonly string[]): string | undefined {
  const name = typed.normalize();
  if (names.includes(name)) return name;
  const alike = names.filter((candidate) => candidate.toLowerCase() === name.toLowerCase());
  return alike.length === 1 ? alike[0] : undefined;
}

/** The word before a colon at the start, which may be a session's name, and all up to the text after it. */
export function readPrefix(message: string): { typed: string; prefix: string } {
  const [prefix = "", typed = ""] = /^\s*([^\s:：]{1,128})[:：](?!\/\/)\s*/.exec(message) ?? [];
  return { typed, prefix };
}

/** A command that Holdfast does not know stays a prompt, since it may be the agent's own. */
export function readIntent(message: string, declared: readonly string[]): Intent {
  const { typed, prefix } = readPrefix(message);
  const session = findName(typed, declared);
  const text = session ? message.slice(prefix.length) : message;
  const [head = "", word = ""] = /^\s*[/!]([a-z]+)(?:\s+|$)/i.exec(text) ?? [];
  const name = word.toLowerCase();
  const command = Object.hasOwn(COMMANDS, name) ? (name as Command) : Object.hasOwn(ALIASES, name) && ALIASES[name];
  return command ? { session, command, text: text.slice(head.length).trim() } : { session, text };
}

/** "*" admits every person. A bot has to be named. */
export const admits = (allow: readonly string[], sender: Sender): boolean =>
  allow.includes(sender.id) || (!sender.bot && allow.includes("*"));

export const addressOf = ({ chat, thread }: Address): Address => (thread ? { chat, thread } : { chat });

/** Joins ids so that different ones never give the same key. */
export const joinIds = (...ids: (string | undefined)[]): string =>
  ids.flatMap((id) => (id ? [id.replace(/[%:#]/g, encodeURIComponent)] : [])).join(":");

/** The name of a chat's own session. `digest` keeps apart the ids that a name cannot spell. */
export function ownSessionName(platform: string, { chat, thread }: Address, digest: string): string {
  const name = [platform, chat, thread].filter(Boolean).join("_");
  const isExact = name.length <= 128 && /^[a-z\d.-]+$/i.test(platform + chat + (thread ?? ""));
  return isExact
    ? name
    : `${
        name
          .replace(/[^\w.-]/g, "")
          .replace(/^[_.-]+/, "")
          .slice(0, 100) || "chat"
      }_${digest}`;
}

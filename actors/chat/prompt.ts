import { asAgentCommand, mayBeCommand, withContext } from "../../machines/chat/prompt-text.js";
import type { Route } from "../../machines/chat/records.js";
import { rerunNote } from "../../machines/chat/wording.js";
import { messageOf } from "../../machines/errors.js";
import type { Session } from "../session/api.js";
import { inboxReads } from "../store/chat.js";
import type { Scope } from "../supervisor/scope.js";
import { type Prepared, preparePrompt } from "./attachments.js";
import { callAdapter } from "./call.js";
import type { PlatformContext } from "./context.js";
import type { StoredMessage } from "./stored-message.js";

/** The chat's later prompts wait behind a look-up. */
const LOOK_UP_DEADLINE = 10_000;

/**
 * Completes a message with its sender's name and with what it refers to. A thread's opening goes to a conversation once.
 * Resolves with what could not be had.
 */
export async function lookUpContext(
  scope: Scope,
  platform: PlatformContext,
  { record }: StoredMessage,
  to: { session: Session; route: Route },
  signal: AbortSignal,
): Promise<string[]> {
  const { adapter, core, name } = platform;
  const { message } = record;
  const { chat, thread, replyTo, direct } = message;
  const problems: string[] = [];
  const isNeeded = adapter.lookUp && (!direct || replyTo || thread);
  const lookUp = () =>
    callAdapter(scope, (call) => adapter.lookUp?.(message, call), { deadline: LOOK_UP_DEADLINE, signal });
  const isOpened = to.route.openedFor === to.session.id;
  const found = await (isNeeded ? lookUp() : undefined)?.catch((error) => {
    scope.signal.throwIfAborted();
    scope.log.warn({ platform: name, chat, cause: messageOf(error) }, "A message could not be looked up");
    const refers = replyTo && !message.quoted && !(isOpened && replyTo === thread);
    if (refers) problems.push("I could not read the message that this refers to, so the agent has not seen it.");
    return undefined;
  });
  const quoted = found?.quoted ?? message.quoted;
  const wasPrompt = async (id = "") => (await core.store.read(inboxReads.sessionOf(name, chat, id))) === to.session.id;
  const isKnown = quoted?.opensThread && (isOpened || (await wasPrompt(quoted.id)));
  record.message = {
    ...record.message,
    sender: { ...message.sender, name: found?.sender.name ?? message.sender.name },
    quoted: quoted && !isKnown ? { ...quoted, text: core.secrets.mask(quoted.text) } : undefined,
  };
  return problems;
}

/** The prompt that the message stands for, with its files and its context. */
export async function composePrompt(
  scope: Scope,
  platform: PlatformContext,
  { record: { message, reruns }, intent, turnId }: StoredMessage,
  session: Session,
  signal: AbortSignal,
): Promise<Prepared> {
  if (mayBeCommand(intent.text)) {
    const listed = (await session.status()).choices?.commands.map(({ name }) => name) ?? [];
    const command = asAgentCommand(intent.text, listed, platform.adapter.traits.commandPrefix);
    // An agent would take any context for the command's argument.
    if (command) return preparePrompt(scope, platform, message, command, signal);
  }
  const note = reruns > 0 ? `${rerunNote(turnId.replace(/#\d+$/, ""))}\n\n` : "";
  const text = note + withContext(intent.text, message, platform.options.allow);
  const attachments = [...(message.attachments ?? []), ...(message.quoted?.attachments ?? [])];
  return preparePrompt(scope, platform, { ...message, attachments }, text, signal);
}

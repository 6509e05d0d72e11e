import type { InboundMessage } from "./inbound.js";
import { joinPieces, type MessageContent, type StoredInbound } from "./records.js";

/** Equal for two versions of a message that say the same. A file's `ref` can change by itself. */
export const contentOf = ({ text, attachments = [], unsupported }: MessageContent): string =>
  JSON.stringify([text, attachments.map(({ name, size }) => [name, size]), unsupported]);

export const holds = (message: StoredInbound, id: string): boolean =>
  message.id === id || (message.pieces ?? []).some((piece) => piece.id === id);

/** The message after the edit of `id`, which is the message itself or one of the pieces that it was joined from. */
export function edited(message: StoredInbound, id: string, content: MessageContent): StoredInbound {
  const { text, attachments, unsupported } = content;
  const change = (piece: InboundMessage) => (piece.id === id ? { ...piece, text, attachments, unsupported } : piece);
  const [first, ...rest] = (message.pieces ?? []).map(change);
  if (!first) return change(message);
  return { ...joinPieces([first, ...rest]), sender: message.sender, quoted: message.quoted };
}

export const EDIT_USED = "✏️ The queued prompt now has your edit.";
export const EDIT_TOO_LATE =
  "✏️ That edit came after the turn had begun, so the agent got the earlier text. Send the correction as a new message; `stop` cancels a turn that still runs.";
export const REDIRECTED = "It has another command, or names another session.";
export const editWithdrew = (why: string): string =>
  `✏️ The edit cannot take the queued prompt's place, so that prompt is cancelled. Send it again as a new message. ${why}`;
export const editFailed = (why: string): string => `⚠️ That edit was not used, and the earlier text stands: ${why}`;

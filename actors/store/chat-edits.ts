import { hash } from "node:crypto";
import { contentOf } from "../../machines/chat/edits.js";
import { Edit } from "../../machines/chat/inbound.js";
import type { MessageContent } from "../../machines/chat/records.js";
import { query, type Row, unlessDamaged, write } from "./driver.js";

/** A message's row holds its latest edit until that is dealt with, and a digest by which an idle edit is known. */
export const EDIT_COLUMNS = [
  "ALTER TABLE chat_inbox ADD COLUMN digest TEXT",
  "ALTER TABLE chat_inbox ADD COLUMN edited_at BIGINT",
  "ALTER TABLE chat_inbox ADD COLUMN edit TEXT",
  "CREATE INDEX chat_inbox_edited ON chat_inbox (platform) WHERE edit IS NOT NULL",
];

export const digestOf = (content: MessageContent) => hash("sha256", contentOf(content), "base64url").slice(0, 22);

export interface PendingEdit {
  bot: string;
  chat: string;
  id: string;
  /** Missing if the stored edit is damaged. */
  edit: Edit | undefined;
  /** As it is stored. It tells this edit from a later one. */
  json: string;
  /** The session that the message has prompted. */
  sessionId: string | undefined;
}

const ONE_MESSAGE = "WHERE platform = ? AND chat = ? AND id = ? AND bot = ?";

const readPending = (row: Row): PendingEdit => ({
  bot: String(row.bot),
  chat: String(row.chat),
  id: String(row.id),
  edit: unlessDamaged(Edit, row.edit),
  json: String(row.edit),
  sessionId: row.session_id?.toString(),
});

export const pendingEdits = (platform: string) =>
  query(
    "SELECT bot, chat, id, edit, session_id FROM chat_inbox WHERE platform = ? AND edit IS NOT NULL",
    [platform],
    (rows) => rows.map(readPending),
  );

export const editWrites = {
  /** It has no effect unless the sender's own message is stored, says something else, and has no later edit. */
  add(platform: string, bot: string, edit: Edit) {
    const [digest, at] = [digestOf(edit), Math.floor(edit.editedAt)];
    return write(
      `UPDATE chat_inbox SET edit = ?, digest = ?, edited_at = ? ${ONE_MESSAGE}
       AND sender = ? AND COALESCE(digest, '') <> ? AND COALESCE(edited_at, 0) <= ?`,
      ...[JSON.stringify(edit), digest, at, platform, edit.chat, edit.id, bot, edit.sender.id, digest, at],
    );
  },

  finish: (platform: string, { chat, id, bot, json }: PendingEdit) =>
    write(`UPDATE chat_inbox SET edit = NULL ${ONE_MESSAGE} AND edit = ?`, platform, chat, id, bot, json),
};

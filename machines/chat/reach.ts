import { type NotifyOptions, recipientsOf } from "../notify/options.js";
import type { SharedOptions } from "./options.js";

/** An owner needs no place on `allow`. */
export const admittingOwners = <Options extends SharedOptions>(options: Options): Options => ({
  ...options,
  allow: [...new Set([...options.allow, ...options.owners])],
});

/** Whether the sender may answer and reply to what this chat shows of any session: as an owner, or as `[notify]`'s person. */
export function mayFollowUp(
  platform: { name: string; options: SharedOptions },
  notify: NotifyOptions | undefined,
  chat: string,
  sender: string,
): boolean {
  const isNotifyChat = notify?.platform === platform.name && notify.chat === chat;
  return (isNotifyChat ? recipientsOf(platform.options, chat) : platform.options.owners).includes(sender);
}

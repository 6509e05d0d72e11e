import { z } from "zod";
import { ChatTarget, type SharedOptions } from "../chat/options.js";
import { Duration } from "../values.js";

/** Where unattended questions and outcomes go: to a chat, to a program, or to both. */
export const NotifyOptions = ChatTarget.partial()
  .extend({
    /** How long a question waits for an answer where it was asked. */
    after: Duration.prefault("1m"),
    command: z.string().regex(/\S/, "expected a shell command").optional(),
  })
  .superRefine(({ platform, chat, thread, command }, check) => {
    const refuse = (message: string, ...path: string[]) => check.addIssue({ code: "custom", path, message });
    if (platform && !chat) refuse("expected the id of a chat on that platform", "chat");
    else if (!platform && (chat || thread)) refuse("expected the name of the chat's platform", "platform");
    else if (!platform && !command) refuse("expected `platform` and `chat`, or `command`");
  });
export type NotifyOptions = z.output<typeof NotifyOptions>;

export const notifyChat = (notify: NotifyOptions | undefined) =>
  notify?.platform && notify.chat ? { platform: notify.platform, chat: notify.chat, thread: notify.thread } : undefined;

/** Time for a lunch or a meeting. */
const PERMISSION_TIMEOUT = 4 * 3_600_000;

/** A question's whole timeout begins once it is passed on, so no `after` can use it up. */
export const questionTimeout = ({ after }: NotifyOptions, configured = PERMISSION_TIMEOUT) => after + configured;

/** Who may answer notices in `chat`: the owners, or else the one person whom the chat can be meant for. */
export function recipientsOf({ owners, allow }: Pick<SharedOptions, "owners" | "allow">, chat: string): string[] {
  if (owners.length > 0) return owners;
  // A private chat on Telegram has its person's id.
  return allow.filter((id) => id !== "*" && (id === chat || new Set(allow).size === 1));
}

/** Answers come from a chat's id, so no other way to address it will do. */
export function whyNoChat(type: string | undefined, chat: string): string | undefined {
  if (type === "slack" && /^[UW#@]/.test(chat))
    return "expected a channel's id, which for a direct message begins with D";
  return chat.startsWith("@") ? "expected a chat's id, and not its name" : undefined;
}

interface Referring {
  notify?: NotifyOptions | undefined;
  platforms: Record<string, SharedOptions & { type?: string | undefined }>;
}

/** Refuses a chat whose notices nobody could answer. */
export function checkNotify({ notify, platforms }: Referring, check: z.RefinementCtx): void {
  const target = notifyChat(notify);
  if (!target) return;
  const refuse = (message: string, ...path: string[]) => check.addIssue({ code: "custom", path, message });
  const platform = Object.hasOwn(platforms, target.platform) ? platforms[target.platform] : undefined;
  const mistake = whyNoChat(platform?.type, target.chat);
  if (!platform) refuse(`there is no [platforms.${target.platform}]`, "notify", "platform");
  else if (mistake) refuse(mistake, "notify", "chat");
  else if (platform.allow.length > 0 && recipientsOf(platform, target.chat).length === 0) {
    const problem = "[notify] shows every session's questions, and `allow` admits several senders";
    refuse(`${problem}. Name those who may answer them`, "platforms", target.platform, "owners");
  }
}

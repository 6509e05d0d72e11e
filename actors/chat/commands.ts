import { isSetting, type ScreenCommand } from "../../machines/chat/routing.js";
import { literal } from "../../machines/chat/split.js";
import { helpText } from "../../machines/chat/wording.js";
import { describeState } from "../../machines/session/urgency.js";
import type { ControlOptions, Session } from "../session/api.js";
import type { SessionHandle } from "../session/handle.js";
import type { PlatformContext } from "./context.js";
import type { Router } from "./routing.js";
import {
  freshText,
  NO_SESSION,
  SESSION_COMMANDS,
  type SessionCommand,
  type SessionInvocation,
} from "./session-commands.js";
import type { StoredMessage } from "./stored-message.js";
import { allSessions, use } from "./use.js";
import { reachOfSender } from "./workflow-reach.js";

export interface Invocation extends ControlOptions {
  platform: PlatformContext;
  router: Router;
  message: StoredMessage;
  /** The sessions that owed this chat a reply when the command came. */
  working: SessionHandle[];
  /** The command was begun before a reload of the platform. */
  isRepeat: boolean;
  /** The command has withdrawn a prompt before it reached its session. */
  withdrew: boolean;
}

const OUTDATED_STOP = "That stop is from before a restart. Send it again to cancel what runs now.";
const OUTDATED_RESTART = "That command is from before Holdfast restarted. Send it again if it is still needed.";

/** The turn that the command was meant for may have ended, and the command must not reach the next turn. */
const isOutdated = ({ message, platform, isRepeat }: Invocation) =>
  isRepeat || message.record.seq <= platform.outbox.inherited;

const declaredNames = ({ platform }: Pick<Invocation, "platform">) => Object.keys(platform.core.options().sessions);

/** The session that the argument names, else the one that a prompt would go to. */
export async function target(
  invocation: Pick<Invocation, "platform" | "router" | "message">,
): Promise<Session | undefined> {
  const { router, message } = invocation;
  const { command, text } = message.intent;
  if (text && !isSetting(command)) return router.named(text);
  return router.find(await router.route(), message);
}

/** Without a name, a command means whatever this chat has set going. */
async function running(invocation: Invocation): Promise<Session[]> {
  const { router, message, working } = invocation;
  const isAimed = message.intent.text || message.intent.session;
  if (!isAimed && working.length > 0) return working.map((session) => session.as(router.caller));
  const session = await target(invocation);
  return session ? [session] : [];
}

function forSessions(invocation: Invocation): SessionInvocation {
  const { platform, router, message, signal } = invocation;
  return {
    text: message.intent.text,
    prefix: platform.adapter.traits.commandPrefix ?? "/",
    signal,
    current: async () => router.find(await router.route(), message),
    currentOrNew: async () => router.findOrCreate(await router.route(), message),
    target: () => target(invocation),
    running: () => running(invocation),
    workflowReach: () => reachOfSender(platform, router, message),
  };
}

const answer =
  (word: "approve" | "deny" | "answer") =>
  ({ platform, message }: Invocation) =>
    message.intent.text
      ? platform.questions.command(message.record.message, word, message.intent.text)
      : "Add the code that the question shows, or press its button.";

/** Resolves with the answer. A bot that is past its cap gets none, since the bot might answer that in turn. */
export async function runCommand(invocation: Invocation): Promise<string> {
  const { platform, router, message } = invocation;
  if (message.record.message.sender.bot) {
    const { botTurns } = await router.route();
    if (botTurns >= platform.options.botTurns) return "";
    await platform.core.store.commit(router.setting("botTurns", botTurns + 1));
  }
  const { command } = message.intent;
  const own = HANDLERS[command as keyof typeof HANDLERS];
  return own ? own(invocation) : SESSION_COMMANDS[command as SessionCommand](forSessions(invocation));
}

type Handler = (invocation: Invocation) => Promise<string> | string;

/** What a chat does in its own way; the rest is in `SESSION_COMMANDS`. `steer` is a prompt, and so not here. */
const HANDLERS: Record<Exclude<ScreenCommand, "steer">, Handler> & Partial<Record<SessionCommand, Handler>> = {
  help: ({ platform }) => helpText(platform.adapter.traits.commandPrefix ?? "/"),

  async sessions(invocation) {
    const { router } = invocation;
    const route = await router.route();
    const current = await router.find(route).catch(() => undefined);
    if (router.isOwner) return allSessions(invocation.platform, current?.name);
    const own = await router.offered(route.own, route).catch(() => undefined);
    const line = async (name: string, session: Promise<Session>) => {
      const state = await session.then(async (found) => describeState(await found.status())).catch(() => "unavailable");
      return `- ${literal(name)}: ${state}${name === current?.name ? " (in use here)" : ""}`;
    };
    const lines = declaredNames(invocation).map((name) => line(name, router.declared(name)));
    if (own) lines.push(line(own.name, Promise.resolve(own)));
    return (await Promise.all(lines)).join("\n") || NO_SESSION;
  },

  use: ({ platform, router, message }) => use(platform, router, message.intent.text),

  async stop(invocation) {
    if (invocation.withdrew) return "Stopped.";
    return isOutdated(invocation) ? OUTDATED_STOP : SESSION_COMMANDS.stop(forSessions(invocation));
  },

  async new(invocation) {
    const { platform, router, message, signal } = invocation;
    const session = await target(invocation);
    if (!session) return NO_SESSION;
    if (router.address.thread) await platform.core.store.commit(router.setting("openedFor", undefined));
    const { conversation = "" } = await session.status();
    message.record.retires ??= conversation;
    if (message.record.retires === conversation) {
      await message.save();
      await session.reset({ signal });
    }
    return freshText(session);
  },

  restart: (invocation) =>
    isOutdated(invocation) ? OUTDATED_RESTART : SESSION_COMMANDS.restart(forSessions(invocation)),

  approve: answer("approve"),
  deny: answer("deny"),
  answer: answer("answer"),
};

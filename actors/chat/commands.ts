import { choicesText, settingText, usageText } from "../../machines/chat/choices-text.js";
import { type Command, findName, isSetting } from "../../machines/chat/routing.js";
import { literal } from "../../machines/chat/split.js";
import { helpText, rememberedText } from "../../machines/chat/wording.js";
import type { ControlOptions, Session } from "../session/api.js";
import type { SessionHandle } from "../session/handle.js";
import type { PlatformContext } from "./context.js";
import type { Router } from "./routing.js";
import type { StoredMessage } from "./stored-message.js";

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

const NO_SESSION = "This chat has no session yet. Your first prompt starts one.";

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
  if (text && !isSetting(command)) return router.declared(findName(text, declaredNames(invocation)) ?? text);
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

const names = (sessions: Session[]) => sessions.map(({ name }) => literal(name)).join(" and ");

const answer =
  (word: "approve" | "deny" | "answer") =>
  ({ platform, message }: Invocation) =>
    message.intent.text
      ? platform.questions.command(message.record.message, word, message.intent.text)
      : "Add the code that the question shows, or press its button.";

/** Shows a setting, after changing it if there is a value. `null` takes it back. */
async function choose({ router, message, signal }: Invocation, id: string, value: string | null | undefined) {
  const session = await router.findOrCreate(await router.route(), message);
  if (value !== undefined) await session.set({ options: { [id]: value } }, { signal });
  return settingText(await session.status(), id, value ?? undefined);
}

/** Resolves with the answer. A bot that is past its cap gets none, since the bot might answer that in turn. */
export async function runCommand(invocation: Invocation): Promise<string> {
  const { platform, router, message } = invocation;
  if (message.record.message.sender.bot) {
    const { botTurns } = await router.route();
    if (botTurns >= platform.options.botTurns) return "";
    await platform.core.store.commit(router.setting("botTurns", botTurns + 1));
  }
  return HANDLERS[message.intent.command as keyof typeof HANDLERS](invocation);
}

/** `steer` is a prompt, and so not here. */
const HANDLERS: Record<Exclude<Command, "steer">, (invocation: Invocation) => Promise<string> | string> = {
  help: ({ platform }) => helpText(platform.adapter.traits.commandPrefix ?? "/"),

  async status(invocation) {
    const sessions = await running(invocation);
    const statuses = await Promise.all(sessions.map((session) => session.status()));
    return (
      statuses.map((status) => status.explanation + usageText(status) + rememberedText(status)).join("\n\n") ||
      NO_SESSION
    );
  },

  async sessions(invocation) {
    const { router } = invocation;
    const route = await router.route();
    const current = await router.find(route).catch(() => undefined);
    const own = await router.offered(route.own, route).catch(() => undefined);
    const line = async (name: string, session: Promise<Session>) => {
      const state = await session.then(async (found) => (await found.status()).state).catch(() => "unavailable");
      return `- ${literal(name)}: ${state}${name === current?.name ? " (in use here)" : ""}`;
    };
    const lines = declaredNames(invocation).map((name) => line(name, router.declared(name)));
    if (own) lines.push(line(own.name, Promise.resolve(own)));
    return (await Promise.all(lines)).join("\n") || NO_SESSION;
  },

  async use(invocation) {
    const { platform, router, message } = invocation;
    const { text } = message.intent;
    const name = findName(text, declaredNames(invocation));
    if (text && !name) return router.whyUnusable(text);
    await platform.core.store.commit(router.setting("chosen", name));
    const now = name ?? platform.options.session;
    return `This chat now uses ${now ? literal(now) : "its own session"}.`;
  },

  async stop(invocation) {
    if (invocation.withdrew) return "Stopped.";
    if (isOutdated(invocation)) return OUTDATED_STOP;
    const sessions = await running(invocation);
    const reading = Promise.all(sessions.map((session) => session.status()));
    const cancels = sessions.map((session) => session.cancel({ signal: invocation.signal }));
    const [statuses] = await Promise.all([reading, ...cancels]);
    const busy = sessions.filter((_, index) => statuses[index]?.turn);
    return busy.length > 0 ? `Stopping ${names(busy)}.` : "Nothing is running.";
  },

  async pause(invocation) {
    const { router, message, signal } = invocation;
    const found = await running(invocation);
    const sessions = found.length > 0 ? found : [await router.findOrCreate(await router.route(), message)];
    await Promise.all(sessions.map((session) => session.pause({ signal })));
    return `Paused ${names(sessions)}. Prompts wait for \`play\`.`;
  },

  async play(invocation) {
    const sessions = await running(invocation);
    await Promise.all(sessions.map((session) => session.play({ signal: invocation.signal })));
    return sessions.length > 0 ? `Going on with ${names(sessions)}.` : NO_SESSION;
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
    return `${literal(session.name)} starts a fresh conversation.`;
  },

  async restart(invocation) {
    if (isOutdated(invocation)) return OUTDATED_RESTART;
    const session = await target(invocation);
    await session?.restart({ signal: invocation.signal });
    return session ? `${literal(session.name)} reconnects to its agent.` : NO_SESSION;
  },

  model: (invocation) => choose(invocation, "model", invocation.message.intent.text || undefined),
  mode: (invocation) => choose(invocation, "mode", invocation.message.intent.text || undefined),
  effort: (invocation) => choose(invocation, "effort", invocation.message.intent.text || undefined),

  async set(invocation) {
    const { platform, router, message } = invocation;
    const [, id, mark, value] = /^([^\s=]+)\s*(=?)\s*(.*)/s.exec(message.intent.text) ?? [];
    if (id) return choose(invocation, id, value || (mark ? null : undefined));
    const session = await router.find(await router.route(), message);
    return session ? choicesText(await session.status(), platform.adapter.traits.commandPrefix ?? "/") : NO_SESSION;
  },

  approve: answer("approve"),
  deny: answer("deny"),
  answer: answer("answer"),

  async forget({ router, message, signal }) {
    const session = await router.find(await router.route(), message);
    await session?.forget(message.intent.text || undefined, { signal });
    return session ? `${literal(session.name)} will ask again.` : NO_SESSION;
  },
};

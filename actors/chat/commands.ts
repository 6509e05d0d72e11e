import { type Command, findName } from "../../machines/chat/routing.js";
import { literal } from "../../machines/chat/split.js";
import { helpText } from "../../machines/chat/wording.js";
import type { ControlOptions, Session } from "../session/api.js";
import { inboxWrites } from "../store/chat.js";
import type { PlatformContext } from "./context.js";
import type { Entry } from "./entry.js";
import type { Router } from "./router.js";

export interface Invocation extends ControlOptions {
  platform: PlatformContext;
  router: Router;
  entry: Entry;
  /** The sessions that owed this chat a reply when the command came. */
  working: Session[];
  /** The command has withdrawn a prompt before it reached its session. */
  withdrew: boolean;
}

const NO_SESSION = "This chat has no session yet. Your first prompt starts one.";

const OUTDATED_STOP = "That stop is from before a restart. Send it again to cancel what runs now.";
const OUTDATED_RESTART = "That command is from before Holdfast restarted. Send it again if it is still needed.";

/** The turn that it would have cancelled has ended with the earlier host, and it must not reach the next one. */
const isOutdated = ({ entry, platform }: Invocation) => entry.record.seq <= platform.outbox.inherited;

const declaredNames = ({ platform }: Pick<Invocation, "platform">) => Object.keys(platform.core.options().sessions);

/** The session that the argument names, else the one that a prompt would go to. */
export async function target(
  invocation: Pick<Invocation, "platform" | "router" | "entry">,
): Promise<Session | undefined> {
  const { router, entry } = invocation;
  const { command, text } = entry.intent;
  if (text && command !== "model") return router.declared(findName(text, declaredNames(invocation)) ?? text);
  return router.find(await router.route(), entry);
}

/** Without a name, a command means whatever this chat has set going. */
async function running(invocation: Invocation): Promise<Session[]> {
  const { entry, working } = invocation;
  const isAimed = entry.intent.text || entry.intent.session;
  if (!isAimed && working.length > 0) return working;
  const session = await target(invocation);
  return session ? [session] : [];
}

const names = (sessions: Session[]) => sessions.map(({ name }) => literal(name)).join(" and ");

const answer =
  (allow: boolean) =>
  ({ platform, entry }: Invocation) =>
    entry.intent.text
      ? platform.questions.command(entry.record.message, entry.intent.text, allow)
      : "Add the code that the question shows, or press its button.";

/** Each resolves with its answer. `steer` is a prompt, and so not here. */
export const COMMAND_HANDLERS: Record<
  Exclude<Command, "steer">,
  (invocation: Invocation) => Promise<string> | string
> = {
  help: ({ platform }) => helpText(platform.adapter.traits.commandPrefix ?? "/"),

  async status(invocation) {
    const sessions = await running(invocation);
    const statuses = await Promise.all(sessions.map((session) => session.status()));
    return statuses.map(({ explanation }) => explanation).join("\n\n") || NO_SESSION;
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
    const { platform, router, entry } = invocation;
    const { text } = entry.intent;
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
    const { router, entry, signal } = invocation;
    const found = await running(invocation);
    const sessions = found.length > 0 ? found : [await router.findOrCreate(await router.route(), entry)];
    await Promise.all(sessions.map((session) => session.pause({ signal })));
    return `Paused ${names(sessions)}. Prompts wait for \`play\`.`;
  },

  async play(invocation) {
    const sessions = await running(invocation);
    await Promise.all(sessions.map((session) => session.play({ signal: invocation.signal })));
    return sessions.length > 0 ? `Going on with ${names(sessions)}.` : NO_SESSION;
  },

  async new(invocation) {
    const { platform, entry, signal } = invocation;
    const session = await target(invocation);
    if (!session) return NO_SESSION;
    const { conversation = "" } = await session.status();
    entry.record.retires ??= conversation;
    if (entry.record.retires === conversation) {
      await platform.core.store.commit(inboxWrites.update(platform.name, entry.record));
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

  async model({ router, entry, signal }) {
    const session = await router.findOrCreate(await router.route(), entry);
    if (entry.intent.text) await session.set({ model: entry.intent.text }, { signal });
    const { model } = await session.status();
    return `${literal(session.name)} uses ${model ? literal(model) : "its agent's default model"}.`;
  },

  approve: answer(true),
  deny: answer(false),
};

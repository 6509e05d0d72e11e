import { findName } from "../../machines/chat/routing.js";
import { literal } from "../../machines/chat/split.js";
import { byUrgency, describeState } from "../../machines/session/urgency.js";
import type { PlatformContext } from "./context.js";
import { foldersFor, projectFolder } from "./projects.js";
import type { Router } from "./routing.js";

const MOST_LISTED = 50;

/** What an owner can use, with those that need a person first. */
export async function allSessions({ core }: PlatformContext, current: string | undefined): Promise<string> {
  const all = (await core.sessions.list()).sort(byUrgency);
  const lines = all.slice(0, MOST_LISTED).map((session) => {
    const { name, title } = session;
    return `- ${literal(name)}: ${describeState(session)}${name === current ? " (in use here)" : ""}${title ? `, ${literal(title, 60)}` : ""}`;
  });
  const rest = all.length > MOST_LISTED ? `\n\nThere are ${all.length - MOST_LISTED} more.` : "";
  return lines.join("\n") + rest || "There is no session yet. Your first prompt starts one.";
}

/** `use`, `use NAME`, and for an owner `use NAME FOLDER`. Resolves with the answer. */
export async function use(platform: PlatformContext, router: Router, text: string): Promise<string> {
  const { core, options } = platform;
  const declared = findName(text, Object.keys(core.options().sessions));
  if (text && !declared) return router.isOwner ? useAny(platform, router, text) : router.whyUnusable(text);
  await core.store.commit(router.setting("chosen", declared));
  const now = declared ?? options.session;
  return `This chat now uses ${now ? literal(now) : "its own session"}.`;
}

/** A name that no session has stands for the project of that name. A repeat after a crash finds the session. */
async function useAny({ core, options }: PlatformContext, router: Router, text: string): Promise<string> {
  const { sessions, stateDir, store } = core;
  const [, typed = "", folder = ""] = /^(\S+)\s*(.*)$/s.exec(text) ?? [];
  const existing = await router.existing(typed);
  const name = existing ?? typed;
  if (!existing && !folder && foldersFor(typed, options.projects, stateDir).length === 0) {
    const start = options.projects.length > 0 ? `, and ${literal(`use ${typed} FOLDER`)} starts one` : "";
    return `There is no session ${literal(typed)}. \`sessions\` lists them${start}.`;
  }
  const cwd = existing && !folder ? undefined : projectFolder(folder || typed, options.projects, stateDir);
  // The folder was checked on this node, so that is the new session's home.
  const place = existing
    ? { cwd }
    : { cwd, agent: options.agent, worktree: options.worktree, setup: options.setup, node: sessions.homes.here };
  const status = await (await sessions.open(name, place, "interactive", router.caller)).status();
  await store.commit(router.setting("chosen", status.name));
  const where = `${literal(status.agent)} in ${literal(status.cwd, 1000)}`;
  return existing
    ? `This chat now uses ${literal(status.name)}: ${where}. ${status.explanation}`
    : `This chat now uses the new session ${literal(status.name)}: ${where}.`;
}

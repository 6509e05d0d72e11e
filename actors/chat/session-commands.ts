import { choicesText, settingText, usageText } from "../../machines/chat/choices-text.js";
import { diffText } from "../../machines/chat/diff-text.js";
import type { Command, ScreenCommand } from "../../machines/chat/routing.js";
import { literal } from "../../machines/chat/split.js";
import { rememberedText } from "../../machines/chat/wording.js";
import type { ControlOptions, Session } from "../session/api.js";
import { type WorkflowReach, workflowCommand } from "./workflow-command.js";

/** A slash command's argument, and the sessions that it can mean where it was typed. */
export interface SessionInvocation extends ControlOptions {
  text: string;
  /** What begins a command there. */
  prefix: string;
  /** The session that a prompt would go to. */
  current(): Promise<Session | undefined>;
  /** The same, created if need be. */
  currentOrNew(): Promise<Session>;
  /** The session that the argument names, else the current one. */
  target(): Promise<Session | undefined>;
  /** Without a name, whatever has been set going from there. */
  running(): Promise<Session[]>;
  workflowReach(): Promise<WorkflowReach>;
}

export const NO_SESSION = "This chat has no session yet. Your first prompt starts one.";

export const freshText = ({ name }: Session) => `${literal(name)} starts a fresh conversation.`;

const names = (sessions: Session[]) => sessions.map(({ name }) => literal(name)).join(" and ");

/** Shows a setting, after changing it if there is a value. `null` takes it back. */
async function choose({ currentOrNew, signal }: SessionInvocation, id: string, value: string | null | undefined) {
  const session = await currentOrNew();
  if (value !== undefined) await session.set({ options: { [id]: value } }, { signal });
  return settingText(await session.status(), id, value ?? undefined);
}

export type SessionCommand = Exclude<Command, ScreenCommand>;

/** The slash commands that are the same on a chat platform and in the terminal. Each answers in Markdown. */
export const SESSION_COMMANDS: Record<SessionCommand, (invocation: SessionInvocation) => Promise<string>> = {
  async status({ running }) {
    const statuses = await Promise.all((await running()).map((session) => session.status()));
    return (
      statuses.map((status) => status.explanation + usageText(status) + rememberedText(status)).join("\n\n") ||
      NO_SESSION
    );
  },

  async diff({ target }) {
    const session = await target();
    return session ? diffText(session.name, await session.diff()) : NO_SESSION;
  },

  async stop({ running, signal }) {
    const sessions = await running();
    const reading = Promise.all(sessions.map((session) => session.status()));
    const cancels = sessions.map((session) => session.cancel({ signal }));
    const [statuses] = await Promise.all([reading, ...cancels]);
    const busy = sessions.filter((_, index) => statuses[index]?.turn || statuses[index]?.waitsFor);
    return busy.length > 0 ? `Stopping ${names(busy)}.` : "Nothing is running.";
  },

  async pause({ running, currentOrNew, signal }) {
    const found = await running();
    const sessions = found.length > 0 ? found : [await currentOrNew()];
    await Promise.all(sessions.map((session) => session.pause({ signal })));
    return `Paused ${names(sessions)}. Prompts wait for \`play\`.`;
  },

  async play({ running, signal }) {
    const sessions = await running();
    await Promise.all(sessions.map((session) => session.play({ signal })));
    return sessions.length > 0 ? `Going on with ${names(sessions)}.` : NO_SESSION;
  },

  async new({ target, signal }) {
    const session = await target();
    await session?.reset({ signal });
    return session ? freshText(session) : NO_SESSION;
  },

  async restart({ target, signal }) {
    const session = await target();
    await session?.restart({ signal });
    return session ? `${literal(session.name)} reconnects to its agent.` : NO_SESSION;
  },

  model: (invocation) => choose(invocation, "model", invocation.text || undefined),
  mode: (invocation) => choose(invocation, "mode", invocation.text || undefined),
  effort: (invocation) => choose(invocation, "effort", invocation.text || undefined),

  async set(invocation) {
    const [, id, mark, value] = /^([^\s=]+)\s*(=?)\s*(.*)/s.exec(invocation.text) ?? [];
    if (id) return choose(invocation, id, value || (mark ? null : undefined));
    const session = await invocation.current();
    return session ? choicesText(await session.status(), invocation.prefix) : NO_SESSION;
  },

  workflow: async ({ workflowReach, text, prefix }) => workflowCommand(await workflowReach(), text, prefix),

  async forget({ current, text, signal }) {
    const session = await current();
    await session?.forget(text || undefined, { signal });
    return session ? `${literal(session.name)} will ask again.` : NO_SESSION;
  },
};

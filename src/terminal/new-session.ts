import { resolve } from "node:path";
import type { Field } from "../../machines/agent/form.js";
import { messageOf } from "../../machines/errors.js";
import type { SessionStatus } from "../../machines/session/status.js";
import { call, route } from "../cli/client.js";
import { fillForm } from "./form.js";
import type { Panel } from "./panel.js";
import { folderOf, type ListedSession } from "./session-rows.js";

const MOST_OFFERED = 6;

/** One of the values in use, or the person's own. */
function oneOf(name: string, label: string, used: string[]): Field[] {
  const choices = [...new Set(used)].slice(0, MOST_OFFERED).map((value) => ({ value, label: value }));
  const own: Field = { name: `own ${name}`, type: "string" };
  if (choices.length === 0) return [{ name, label, type: "string" }];
  return [{ name, label, type: "string", required: true, choices, other: { field: own.name } }, own];
}

/** Asks until a session exists. Resolves with nothing if the person gives up. */
export async function askForSession(panel: Panel, others: ListedSession[]): Promise<SessionStatus | undefined> {
  const fields: Field[] = [
    { name: "name", label: "Its name", type: "string", required: true },
    ...oneOf("cwd", "Its directory", [process.cwd(), ...others.map(folderOf)]),
    ...oneOf(
      "agent",
      "Its agent, such as claude or codex",
      others.map(({ agent }) => agent),
    ),
    { name: "worktree", label: "Give it a git branch and checkout of its own?", type: "boolean", default: false },
  ];
  for (;;) {
    const values = await fillForm(panel, { title: "New session", body: () => [], fields, refusal: "Cancel" });
    if (!values) return undefined;
    const given = (name: string) => (values[name] ?? values[`own ${name}`])?.toString().trim();
    const [name = "", cwd = "", agent] = ["name", "cwd", "agent"].map(given);
    try {
      const session = { agent, worktree: values.worktree || undefined, cwd: /^~(\/|$)/.test(cwd) ? cwd : resolve(cwd) };
      return await call("POST", route`/v1/sessions/${name}/open`, { session });
    } catch (error) {
      panel.complain(messageOf(error));
    }
  }
}

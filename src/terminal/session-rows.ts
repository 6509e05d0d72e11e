import { basename } from "node:path";
import type { Need, SessionStatus, SessionSummary } from "../../machines/session/status.js";
import { asTree } from "../../machines/session/tree.js";
import { byUrgency } from "../../machines/session/urgency.js";
import { usageFigures } from "../../machines/session/usage-wording.js";
import { duration } from "../cli/output.js";
import { bold, cyan, dim, green, red, yellow } from "./style.js";
import { cell, oneLine, widthOf } from "./text.js";

/** A row of the list, with what its status adds once that has been read. */
export type ListedSession = SessionSummary & Pick<SessionStatus, "turn" | "wait" | "error">;

export interface SessionRow {
  session: ListedSession;
  /** The lines that lead to it from its parent. */
  branch: string;
}

export const isBusy = ({ state }: ListedSession) => state === "running" || state === "cancelling";

/** The folder that the person knows, which for a worktree is the one that it was made from. */
export const folderOf = ({ cwd, worktree }: ListedSession) => worktree?.source ?? cwd;

const activeAt = ({ since = 0, lastTurn }: ListedSession) => Math.max(since, lastTurn?.at ?? 0);

/** Those that need a person, then those at work, which keep their places, and then the most recently used. */
function byInterest(a: ListedSession, b: ListedSession): number {
  if (a.needs || b.needs) return byUrgency(a, b);
  return Number(isBusy(b)) - Number(isBusy(a)) || (!isBusy(a) && activeAt(b) - activeAt(a)) || byUrgency(a, b);
}

export const arrange = (sessions: ListedSession[]): SessionRow[] => asTree(sessions.toSorted(byInterest));

const NEEDS: Record<Need, string> = {
  permission: yellow("? permission"),
  question: yellow("? question"),
  blocked: red("! blocked"),
  parked: red("! parked"),
  quiet: yellow("! quiet"),
  failed: red("✗ failed"),
};

export function stateText(session: ListedSession, isUnread = false): string {
  const { needs, state, lastTurn } = session;
  if (needs === "failed" && lastTurn?.outcome === "interrupted") return red("✗ interrupted");
  if (needs) return NEEDS[needs];
  if (isBusy(session)) return cyan(`● ${state}`);
  if (state !== "idle") return yellow(`‖ ${state}`);
  if (session.waitsFor) return cyan("◌ waiting");
  return isUnread ? green("✓ replied") : dim(lastTurn?.outcome === "cancelled" ? "· cancelled" : "· idle");
}

/** What it is doing or waiting for, in a few words. */
export function activityText({ wait, error, waitsFor }: ListedSession): string {
  if (!wait && waitsFor) return oneLine(`waits for ${waitsFor.join(", ")}`);
  if (!wait) return oneLine(error?.message ?? "");
  if (wait.on === "thinking") return "thinking";
  const subject = ["tool", "permission", "question"].includes(wait.on) && /"(.*)"$/s.exec(wait.for)?.[1];
  return oneLine(subject || `waits for ${wait.for}`);
}

function ageText(session: ListedSession, now: number): string {
  const at = activeAt(session);
  return at === 0 ? "" : now - at < 60_000 && !isBusy(session) ? "now" : duration(now - at);
}

interface Line extends SessionRow {
  isSelected: boolean;
  isUnread: boolean;
}

/** The heading and a line for each row. A narrow screen loses the least important columns. */
export function drawRows(lines: Line[], width: number, now: number): string[] {
  const column = (title: string, most: number, text: (line: Line) => string, align?: "right") => {
    const cells = [dim(title), ...lines.map(text)];
    const size = Math.min(most, Math.max(...cells.map(widthOf)));
    return { size, cells: cells.map((each) => cell(each, size, align)) };
  };
  const name = ({ session, branch, isSelected }: Line) =>
    dim(branch) + (isSelected ? cyan(bold(oneLine(session.name))) : oneLine(session.name));
  const left = [
    column("SESSION", Math.max(12, Math.floor(width / 4)), name),
    column("STATE".padEnd(12), 13, ({ session, isUnread }) => stateText(session, isUnread)),
    column(" AGE", 5, ({ session }) => dim(ageText(session, now)), "right"),
  ];
  const hasCost = lines.some(({ session }) => session.usage?.cost);
  const right = [
    width >= 100 && column("AGENT", 10, ({ session }) => dim(oneLine(session.agent))),
    width >= 100 && column("FOLDER", 16, ({ session }) => dim(oneLine(basename(folderOf(session))))),
    width >= 70 &&
      hasCost &&
      column("COST", 11, ({ session }) => oneLine(usageFigures(session.usage).cost ?? ""), "right"),
  ].filter((each) => !!each);
  const room = [...left, ...right].reduce((rest, { size }) => rest - size - 2, width - 2);
  const work = ({ session }: Line) => {
    const facts = [activityText(session), session.queued > 0 && `${session.queued} queued`];
    const title = oneLine(session.title ?? "");
    return [...facts, title && dim(title)].filter(Boolean).join(dim(" · "));
  };
  const columns = [...left, column("WORK".padEnd(room), Math.max(0, room), work), ...right];
  return [undefined, ...lines].map(
    (line, row) => (line?.isSelected ? cyan("❯ ") : "  ") + columns.map(({ cells }) => cells[row]).join("  "),
  );
}

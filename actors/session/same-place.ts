import type { z } from "zod";
import { HoldfastError } from "../../machines/errors.js";
import type { SessionOptions } from "../../machines/options.js";
import type { DeclaredPlace } from "../../machines/session/context.js";
import { canonical } from "../paths.js";
import type { SessionRow } from "../store/sessions.js";

/** Refuses to open a session with another agent or place than it has. */
export function assertSamePlace(
  stored: SessionRow & DeclaredPlace,
  { agent, cwd, node, worktree }: Pick<z.input<typeof SessionOptions>, "agent" | "cwd" | "node" | "worktree">,
) {
  const fields = [
    ["agent", stored.agent, agent],
    ["node", stored.home ?? "no node", node],
    ["cwd", stored.cwd, cwd && canonical(cwd) !== stored.record?.cwd ? canonical(cwd) : undefined],
    [
      "worktree",
      stored.worktree ? "a worktree" : "a plain directory",
      worktree === undefined ? undefined : worktree ? "a worktree" : "a plain directory",
    ],
  ];
  const [field, has, asked] = fields.find(([, has, asked]) => asked !== undefined && asked !== has) ?? [];
  if (!field) return;
  throw new HoldfastError(
    "identity_conflict",
    `${field}: the session ${stored.name} has ${has}, not ${asked}. Leave ${field} out, or use another name.`,
  );
}

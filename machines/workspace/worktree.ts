import { z } from "zod";

/** A session's own branch and checkout. It is planned with the session, and made before the first turn. */
export const Worktree = z.object({
  path: z.string(),
  branch: z.string(),
  /** The directory that it is made from. */
  source: z.string(),
  /** Set once it is checked out. */
  made: z
    .object({
      /** The commit that it began at. */
      base: z.string(),
      /** Git's own folder for it. */
      gitDir: z.string(),
      host: z.string(),
      /** The branch that the source was on, if any. */
      into: z.string().optional(),
      /** The settings for filters and merge drivers that the repository had before any agent worked here. */
      programs: z.record(z.string(), z.string()).optional(),
      /** The repository's post-checkout hook. */
      hook: z.string().optional(),
    })
    .optional(),
  /** Set once `setup` has passed. Until then, no agent has worked in it. */
  ready: z.boolean().optional(),
  /** The other branches that it has been merged into. */
  alsoInto: z.array(z.string()).optional(),
  /** Once its session is closed: what it holds, and whether its branch has commits to merge. */
  kept: z.object({ holds: z.string(), hasCommits: z.boolean() }).optional(),
});
export type Worktree = z.output<typeof Worktree>;
export type MadeWorktree = Worktree & Required<{ made: NonNullable<Worktree["made"]> }>;

export const isMade = (worktree: Worktree | undefined): worktree is MadeWorktree => worktree?.made !== undefined;

/** A worktree whose work is in that branch too counts as merged. */
export const mergedInto = (worktree: Worktree, branch: string): Worktree => ({
  ...worktree,
  alsoInto: [...new Set(worktree.alsoInto).add(branch)],
});

/** The options of whatever makes sessions. */
export const WorktreeOptions = z.strictObject({
  /** Gives a new session its own branch and checkout of `cwd`. */
  worktree: z.boolean().optional(),
  /** A shell command that prepares a new worktree. */
  setup: z.string().trim().min(1).optional(),
});

export const SETUP_NEEDS_WORKTREE = "it prepares a new worktree, so it goes only with `worktree`";

export function checkSetup({ worktree, setup }: z.output<typeof WorktreeOptions>, check: z.RefinementCtx): void {
  if (setup && !worktree) check.addIssue({ code: "custom", path: ["setup"], message: SETUP_NEEDS_WORKTREE });
}

/** Where a session's agent works. With a worktree, `cwd` is the directory in it that corresponds to the source. */
export interface Workspace {
  cwd: string;
  worktree?: Worktree | undefined;
}

/** The directory that the session was asked for. */
export const sourceOf = ({ cwd, worktree }: Workspace): string => worktree?.source ?? cwd;

export interface WorktreeView {
  path: string;
  source: string;
  /** False until a turn has prepared it. */
  isReady: boolean;
  /** The branch that it came from. */
  into?: string | undefined;
  /** Why it was kept when its session was closed. */
  holds?: string | undefined;
  /** Whether its branch had commits to merge when it was kept. */
  hasCommits?: boolean | undefined;
}

export function viewOfWorktree({ path, source, made, ready, kept }: Worktree): WorktreeView {
  return { path, source, isReady: ready === true, into: made?.into, ...kept };
}

/** A file's name may have 255 bytes, and git adds to it. */
const LONGEST_LABEL = 200;

/** A session's name as a part of a branch's and a folder's. Of its characters, git objects only to dots. */
export function labelOf(session: string): string {
  const room = new Uint8Array(LONGEST_LABEL);
  return session.slice(0, new TextEncoder().encodeInto(session, room).read).replaceAll(".", "-");
}

/** The first name that git can add beside `branches`, also on a file system that ignores case. */
export function freeBranch(label: string, branches: readonly string[]): string {
  const taken = branches.map((branch) => branch.toLowerCase());
  const stem = taken.includes("holdfast") ? `holdfast-work/${label}` : `holdfast/${label}`;
  for (let number = 1; ; number++) {
    const branch = number === 1 ? stem : `${stem}-${number}`;
    if (!taken.some((other) => `${other}/`.startsWith(`${branch.toLowerCase()}/`))) return branch;
  }
}

import { asTree } from "../../machines/session/tree.js";
import type { TreeOptions, TreeRow } from "./api.js";
import { type ActorDirectory, contains, type Filter } from "./directory.js";
import type { TreeNode } from "./recorder.js";
import { SESSIONS } from "./timeline.js";

const ENDED_SHOWN = 3;

interface Children {
  paths: string[];
  total: number;
}

/** The rows that are on show. The work grows with those, and not with the number of sessions. */
export async function treeRows(directory: ActorDirectory, options: TreeOptions): Promise<TreeRow[]> {
  const { open = ["root", SESSIONS], search = "", attention = false, limit = 50 } = options;
  const filter = { search: search.trim().normalize(), attention };
  const { nodes } = directory.recorder;
  const matches = filter.search || attention ? await matchesOf(directory, filter, limit) : undefined;
  const rows: TreeRow[] = [];

  async function childrenOf(path: string): Promise<Children | undefined> {
    const leads = matches?.get(path);
    if (leads) return leads;
    if (!open.includes(path) || (matches && path.split("/").length < 3)) return undefined;
    const node = nodes.get(path);
    return node && (path === SESSIONS ? sessionsOf(directory, node, limit) : livingFirst(node, limit));
  }

  const down = directory.down();
  async function add(path: string, depth: number) {
    const row = await directory.row(path);
    if (!row) return;
    const children = await childrenOf(path);
    const hasChildren = children ? children.total > 0 : hasRows(nodes.get(path));
    const more = (children && children.total - children.paths.length) || undefined;
    const hidden = children ? 0 : down.filter((node) => node.path.startsWith(`${path}/`)).length;
    const trouble = hidden > 0 && { state: `${hidden} down`, condition: "attention" as const };
    rows.push({ ...row, ...trouble, depth, open: hasChildren ? children !== undefined : undefined, more });
    const paths = children?.paths ?? [];
    if (path !== SESSIONS) for (const child of paths) await add(child, depth + 1);
    else for (const [child, generation] of await inFamilies(directory, paths)) await add(child, depth + 1 + generation);
  }

  if (matches?.size !== 0) await add("root", 0);
  return rows;
}

/** Each session under its parent, if that is on show, with the number of its ancestors that are. */
async function inFamilies(directory: ActorDirectory, paths: string[]): Promise<[string, number][]> {
  const sessions = await Promise.all(paths.map(async (name) => ({ name, parent: await directory.parentOf(name) })));
  return asTree(sessions).map(({ session, branch }) => [session.name, branch.length / 2]);
}

/** A supervisor's own machine is part of the row of what it belongs to. */
const isRow = ({ machine }: TreeNode) => machine !== "supervisor";

function hasRows(node: TreeNode | undefined) {
  for (const child of node?.children?.values() ?? []) if (isRow(child)) return true;
  return node?.path === SESSIONS;
}

function recentlyEnded(node: TreeNode) {
  const ended = [...(node.children?.values() ?? [])].filter(({ living }) => living === 0);
  return ended.sort((a, b) => b.latest - a.latest).slice(0, ENDED_SHOWN);
}

function livingFirst(node: TreeNode, limit: number): Children {
  const living = [...(node.children?.values() ?? [])].filter((child) => child.living > 0 && isRow(child));
  const all = [...living, ...recentlyEnded(node).filter(isRow)];
  return { paths: all.slice(0, limit).map(({ path }) => path), total: all.length };
}

async function sessionsOf(directory: ActorDirectory, node: TreeNode, limit: number): Promise<Children> {
  const { paths, total } = await directory.find({ search: "", attention: false }, limit);
  const closed: string[] = [];
  for (const { name, path } of recentlyEnded(node)) {
    if ((await directory.view(name))?.state === "closed") closed.push(path);
  }
  const all = [...new Set([...paths, ...closed])];
  return { paths: all, total: total + all.length - paths.length };
}

/** For each row that leads to a match, the children that do. */
async function matchesOf(directory: ActorDirectory, filter: Filter, limit: number): Promise<Map<string, Children>> {
  const matches = new Map<string, Children>();
  const seen = new Set<string>();
  function include({ path, parent }: TreeNode) {
    if (!parent || seen.has(path)) return;
    seen.add(path);
    const siblings = matches.get(parent.path) ?? { paths: [], total: 0 };
    if (siblings.total++ < limit) siblings.paths.push(path);
    matches.set(parent.path, siblings);
    include(parent);
  }
  function search(node: TreeNode) {
    if (isRow(node) && contains(node.name, filter.search) && !/^[0-9a-f-]{36}$/.test(node.name)) include(node);
    if (node.path !== SESSIONS) for (const child of node.children?.values() ?? []) search(child);
  }

  const { nodes } = directory.recorder;
  const sessions = await directory.find(filter, limit);
  if (sessions.total > 0) {
    include(nodes.get(SESSIONS) as TreeNode);
    matches.set(SESSIONS, sessions);
  }
  if (!filter.attention) search(nodes.get("root") as TreeNode);
  else for (const node of directory.down()) if (contains(node.path, filter.search)) include(node);
  return matches;
}

import type { SessionView } from "../../machines/session/status.js";
import type { Sessions } from "../session/sessions.js";
import { viewOf } from "../session/status.js";
import { overviewReads } from "../store/overview.js";
import { sessionReads } from "../store/sessions.js";
import type { Recorder, TreeNode } from "./recorder.js";
import { conditionOf, type Row, rowOfNode, rowOfSession } from "./rows.js";
import { SESSIONS, sessionOf } from "./timeline.js";

export interface Filter {
  search: string;
  attention: boolean;
}

export const contains = (text: string, search: string) => text.toLowerCase().includes(search.toLowerCase());

/** Joins the recorder's actors with the sessions, most of which are only rows. */
export class ActorDirectory {
  constructor(
    readonly recorder: Recorder,
    readonly sessions: Sessions,
  ) {}

  get services() {
    return this.sessions.services;
  }

  /** A declared session that could not be identified goes by its name. */
  async view(id: string): Promise<SessionView | undefined> {
    const { views, store } = this.services;
    const { problems } = this.services;
    const live = views.get(id);
    if (live && !problems.has(live.name)) return live;
    const row = await store.read(sessionReads.byId(id));
    const stored = row && viewOf(this.sessions, row);
    const isElsewhere = stored?.node !== undefined && stored.node !== this.sessions.homes.here;
    if (stored) return isElsewhere ? (await this.sessions.get(id))?.status() : stored;
    const error = problems.get(id);
    const nowhere = { agent: "", cwd: "", origin: "declared", queued: 0, questions: [] } as const;
    return error && { id, name: id, state: "parked", error, ...nowhere };
  }

  async row(path: string): Promise<Row | undefined> {
    const node = this.recorder.nodes.get(path);
    const isSession = path.lastIndexOf("/") === SESSIONS.length && path.startsWith(SESSIONS) && !isHelper(node);
    const view = isSession ? await this.view(path.slice(SESSIONS.length + 1)) : undefined;
    const row = view ? rowOfSession(view, node) : node && rowOfNode(node, await this.label(node));
    const { secrets } = this.services;
    return row && { ...row, error: row.error && secrets.mask(row.error) };
  }

  async label({ path, name, machine }: TreeNode): Promise<string> {
    if (machine === "question") return machine;
    if (name !== sessionOf(path)) return name;
    const session = (await this.view(name))?.name ?? name;
    return path.startsWith(SESSIONS) ? session : `loan to ${session}`;
  }

  /** The paths of the first sessions that fit, and how many fit in all. Those in trouble or at work are preferred. */
  async find({ search, attention }: Filter, limit: number): Promise<{ paths: string[]; total: number }> {
    const { store, views } = this.services;
    const [troubled, working]: [SessionView[], SessionView[]] = [[], []];
    for (const view of views.busy()) {
      const condition = conditionOf(view);
      if (condition !== "attention" && (attention || condition !== "busy")) continue;
      if (contains(view.name, search)) (condition === "busy" ? working : troubled).push(view);
    }
    const doubtful = await this.#doubtful(search, limit);
    const active = [troubled, working].flatMap((some) => some.sort((a, b) => (a.name < b.name ? -1 : 1)));
    const { here } = this.sessions.homes;
    const stored = await store.read(overviewReads.matching(search, attention, limit, here));
    const urgent = [...doubtful, ...active.slice(0, limit).map(({ id }) => id)];
    // While all fit, each keeps its place, so that no row moves from under the pointer.
    const ids = new Set(stored.length < limit ? [...stored, ...urgent] : [...urgent, ...stored]);
    const count =
      stored.length < limit ? stored.length : await store.read(overviewReads.countMatching(search, attention, here));
    const unstored = attention ? troubled.filter(({ state }) => state !== "blocked").length : 0;
    const paths = [...ids].slice(0, limit).map((id) => `${SESSIONS}/${id}`);
    return { paths, total: stored.length < limit && active.length <= limit ? ids.size : count + unstored };
  }

  /** Sessions whose trouble is in no view and no row. */
  async #doubtful(search: string, limit: number) {
    const { views, store } = this.services;
    const ids: string[] = [];
    for (const name of this.services.problems.keys()) {
      if (contains(name, search)) ids.push((await store.read(sessionReads.byName(name)))?.id ?? name);
    }
    for (const { parent, name } of search ? [] : this.recorder.down) {
      if (parent?.path === SESSIONS && !views.get(name)) ids.push(name);
    }
    // A node that is down cannot speak for its sessions, so every other one does.
    for (const { node, up, here, sessions } of await this.sessions.homes.nodes()) {
      if (!up && !here && sessions > 0)
        ids.push(...(await store.read(overviewReads.matching(search, false, limit, node))));
    }
    return ids;
  }

  /** Supervised children that are down, but for sessions. */
  down(): TreeNode[] {
    return [...this.recorder.down].filter(({ parent }) => parent?.path !== SESSIONS);
  }

  async countAttention(): Promise<number> {
    return this.down().length + (await this.find({ search: "", attention: true }, 100)).total;
  }
}

/** What is known without the store. Its actors are wanted most when it cannot be read, since they say why. */
export class AwakeDirectory extends ActorDirectory {
  override async view(id: string): Promise<SessionView | undefined> {
    return this.services.views.get(id);
  }

  override async find({ search, attention }: Filter, limit: number): Promise<{ paths: string[]; total: number }> {
    const found = this.services.views
      .list()
      .filter((view) => contains(view.name, search) && (!attention || conditionOf(view) === "attention"));
    return { paths: found.slice(0, limit).map(({ id }) => `${SESSIONS}/${id}`), total: found.length };
  }
}

const isHelper = (node: TreeNode | undefined) => node?.machine === "supervisor";

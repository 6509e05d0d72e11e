import { needOf } from "../../machines/session/needs.js";
import type { Need, SessionView } from "../../machines/session/status.js";
import { byUrgency } from "../../machines/session/urgency.js";
import type { Sessions } from "../session/sessions.js";
import { viewOf } from "../session/status.js";
import { parentIdOf } from "../store/members.js";
import { overviewReads } from "../store/overview.js";
import { sessionReads } from "../store/sessions.js";
import { taskReads } from "../store/tasks.js";
import type { Recorder, TreeNode } from "./recorder.js";
import { conditionOf, type Row, rowOfNode, rowOfSession } from "./rows.js";
import { SESSIONS, sessionOf } from "./timeline.js";

const DELEGATIONS = "root/delegation";

export interface Filter {
  search: string;
  attention: boolean;
}

interface Needy {
  id: string;
  name: string;
  needs: Need;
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
    return error && { id, name: id, state: "parked", needs: "parked", error, ...nowhere };
  }

  /** As much of a session's status as is known. */
  async status(id: string): Promise<SessionView | undefined> {
    return (await (await this.sessions.get(id))?.status()) ?? this.view(id);
  }

  /** The path of the session that started the one at `path`. */
  async parentOf(path: string): Promise<string | undefined> {
    const id = await this.services.store.read(parentIdOf(path.slice(SESSIONS.length + 1)));
    return id && `${SESSIONS}/${id}`;
  }

  /** The children whose results a session has yet to read. */
  async awaitedBy(id: string): Promise<string[]> {
    const hasTasks = this.recorder.nodes.get(`${DELEGATIONS}/${id}`)?.living;
    return hasTasks ? this.services.store.read(taskReads.awaited(id)) : [];
  }

  async row(path: string): Promise<Row | undefined> {
    const node = this.recorder.nodes.get(path);
    const isSession = path.lastIndexOf("/") === SESSIONS.length && path.startsWith(SESSIONS) && !isHelper(node);
    const view = isSession ? await this.view(path.slice(SESSIONS.length + 1)) : undefined;
    const row = view ? rowOfSession(view, node) : node && rowOfNode(node, await this.label(node));
    if (row?.state === "idle" && view && (await this.awaitedBy(view.id)).length > 0) row.state = "waiting";
    const { secrets } = this.services;
    return row && { ...row, error: row.error && secrets.mask(row.error) };
  }

  async label({ path, name, machine }: TreeNode): Promise<string> {
    if (machine === "question") return machine;
    if (path === `${DELEGATIONS}/${name}`) return `children of ${(await this.view(name))?.name ?? name}`;
    if (name !== sessionOf(path)) return name;
    const session = (await this.view(name))?.name ?? name;
    return path.startsWith(SESSIONS) ? session : `loan to ${session}`;
  }

  /** The paths of the first sessions that fit, and how many fit in all. Those that need a person or work are preferred. */
  async find({ search, attention }: Filter, limit: number): Promise<{ paths: string[]; total: number }> {
    const { store, views } = this.services;
    const pathsOf = (ids: string[]) => [...new Set(ids)].slice(0, limit).map((id) => `${SESSIONS}/${id}`);
    const needy = (await this.needy()).filter(({ name }) => contains(name, search)).sort(byUrgency);
    if (attention) return { paths: pathsOf(needy.slice(0, limit).map(({ id }) => id)), total: needy.length };

    const working = views.busy().filter((view) => conditionOf(view) === "busy" && contains(view.name, search));
    const urgent = [...needy, ...working.sort(byUrgency)].slice(0, limit).map(({ id }) => id);
    const { here } = this.sessions.homes;
    const stored = await store.read(overviewReads.matching(search, limit, here));
    if (stored.length === limit)
      return {
        paths: pathsOf([...urgent, ...stored]),
        total: await store.read(overviewReads.countMatching(search, here)),
      };
    // While all fit, one that merely works keeps its place, so that few rows move from under the pointer.
    const ids = [...needy.map(({ id }) => id), ...stored, ...urgent];
    return { paths: pathsOf(ids), total: new Set(ids).size };
  }

  /** Every session that needs a person. A declared one that could not be identified has its name for an id. */
  async needy(): Promise<Needy[]> {
    const { store, views, problems } = this.services;
    const { homes, clock } = this.sessions;
    const found = new Map<string, Needy>();
    const add = ({ id, name }: Omit<Needy, "needs">, needs: Need | undefined) =>
      needs && found.set(id, { id, name, needs });
    for (const { isBlocked, lastTurn, ...row } of await store.read(overviewReads.mayNeedPerson(homes.here))) {
      const facts = { state: isBlocked ? "blocked" : "idle", questions: [], lastTurn } as const;
      add(row, needOf(views.get(row.id) ?? facts, clock.now(), this.services.options().timeouts.quiet));
    }
    for (const view of views.busy()) add(view, view.needs);
    for (const name of problems.keys())
      add((await store.read(sessionReads.byName(name))) ?? { id: name, name }, "parked");
    for (const { parent, name: id } of this.recorder.down) {
      if (parent?.path === SESSIONS && !views.get(id)) add((await this.view(id)) ?? { id, name: id }, "parked");
    }
    // A node that is down cannot speak for its sessions, so every other one does.
    for (const { node, up, here, sessions } of await homes.nodes()) {
      if (!up && !here && sessions > 0)
        for (const row of await store.read(overviewReads.names(node))) add(row, "parked");
    }
    return [...found.values()];
  }

  /** Supervised children that are down, but for sessions. */
  down(): TreeNode[] {
    return [...this.recorder.down].filter(({ parent }) => parent?.path !== SESSIONS);
  }

  async countAttention(): Promise<number> {
    return this.down().length + (await this.needy()).length;
  }
}

/** What is known without the store. Its actors are wanted most when it cannot be read, since they say why. */
export class AwakeDirectory extends ActorDirectory {
  override status(id: string): Promise<SessionView | undefined> {
    return this.view(id);
  }

  override async view(id: string): Promise<SessionView | undefined> {
    return this.services.views.get(id);
  }

  override async parentOf(): Promise<undefined> {}

  override async awaitedBy(): Promise<string[]> {
    return [];
  }

  override async needy(): Promise<Needy[]> {
    return this.services.views.list().flatMap(({ id, name, needs }) => (needs ? { id, name, needs } : []));
  }

  override async find({ search, attention }: Filter, limit: number): Promise<{ paths: string[]; total: number }> {
    const found = this.services.views
      .list()
      .filter((view) => contains(view.name, search) && (!attention || conditionOf(view) === "attention"));
    return { paths: found.slice(0, limit).map(({ id }) => `${SESSIONS}/${id}`), total: found.length };
  }
}

const isHelper = (node: TreeNode | undefined) => node?.machine === "supervisor";

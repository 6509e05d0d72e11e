import type { Usage } from "../../machines/agent/content.js";
import type { NewSession } from "../../machines/session/records.js";
import { addUsage, withoutContext } from "../../machines/session/usage.js";
import { childOf, membersOf } from "../store/members.js";
import { type SessionRow, sessionReads } from "../store/sessions.js";
import type { SessionHandle } from "./handle.js";
import { workspaceHere } from "./homes.js";
import type { Names } from "./names.js";
import type { Registry } from "./registry.js";
import type { SessionServices } from "./services.js";

type NewChild = Pick<NewSession, "name" | "label" | "agent" | "setup"> & { worktree: boolean };

interface TreesHost {
  create(fields: NewSession): Promise<SessionHandle>;
  handleOf(row: SessionRow): SessionHandle;
}

/** Finds and creates the sessions below a session. */
export class Trees {
  constructor(
    private readonly services: SessionServices,
    private readonly registry: Registry,
    private readonly names: Names,
    private readonly host: TreesHost,
  ) {}

  /** The child that a session gave this label: the open one, or else the one that closed last. */
  async child(parent: string, label: string, { onlyOpen = false } = {}): Promise<SessionHandle | undefined> {
    const row = await this.services.store.read(childOf(parent, label));
    return row && !(onlyOpen && row.queue === "closed") ? this.host.handleOf(row) : undefined;
  }

  /** The open session of this name, if it is below `ancestor`. */
  async descendant(ancestor: string, name: string): Promise<SessionHandle | undefined> {
    const row = await this.services.store.read(sessionReads.byName(name.normalize()));
    return row?.record?.ancestors?.includes(ancestor) ? this.host.handleOf(row) : undefined;
  }

  /** The open sessions below one, by name. */
  async descendants(ancestor: string): Promise<SessionHandle[]> {
    return (await this.services.store.read(membersOf(ancestor, { onlyOpen: true }))).map((row) =>
      this.host.handleOf(row),
    );
  }

  /** The totals of a session and all its descendants. Nothing unless it has delegated. */
  async usage(id: string): Promise<Usage | undefined> {
    const record = (await this.services.store.read(sessionReads.byId(id)))?.record;
    if (!record?.hasDelegated) return undefined;
    const below = await this.services.store.read(membersOf(id));
    return below.reduce((sum, row) => addUsage(sum, withoutContext(row.record?.usage ?? {})), record.usage ?? {});
  }

  /** A session below an open one of this node, in that one's directory or a worktree of it, with at most its rights. */
  async createChild(parentId: string, { worktree, ...child }: NewChild): Promise<SessionHandle> {
    const parent = await this.registry.use(parentId, async (live) => {
      if (!live.context.record.hasDelegated) await live.control("delegate", () => live.update({ hasDelegated: true }));
      return live.context.record;
    });
    const { cwd, sharedBudget, ancestors = [] } = parent;
    const family = { ancestors: [...ancestors, parentId], ...(sharedBudget && { sharedBudget }) };
    return this.names.claim(child.name, undefined, async () => {
      const place = await workspaceHere(this.services.stateDir, {
        ...child,
        cwd,
        worktreeFor: worktree ? child.name : undefined,
      });
      return this.host.create({ ...child, ...family, ...place, origin: "delegated", overrides: {} });
    });
  }
}

import { deferred } from "../actors/deferred.js";
import type { Delegations } from "../actors/delegation/delegations.js";
import { callTool } from "../actors/delegation/tools.js";
import type { Secrets } from "../actors/secrets.js";
import type { CommandObserver } from "../actors/session/port.js";
import type { AgentTools } from "../actors/session/services.js";
import type { Child, ChildSpec } from "../actors/supervisor/child.js";

/** What the sessions hold of delegation. They start before it, and outlast its restarts. */
export class DelegationAccess implements AgentTools {
  readonly #started = deferred<Child<Delegations>>();
  #child: Child<Delegations> | undefined;

  constructor(
    private readonly stateDir: string,
    private readonly secrets: Secrets,
    private readonly listen: <Value extends object>(spec: ChildSpec<Value>) => Promise<Value>,
  ) {}

  connect(child: Child<Delegations>): void {
    this.#child = child;
    this.#started.resolve(child);
  }

  readonly call: AgentTools["call"] = (session, tool, input) => this.#use((it) => callTool(it, session, tool, input));

  readonly observe: CommandObserver = (record, observed) =>
    record.hasDelegated ? this.#use((it) => it.observe(record, observed)) : undefined;

  /** The MCP SDK is loaded, and a port opened, for the first agent that needs them. */
  async server(session: string): ReturnType<AgentTools["server"]> {
    const { serveTools } = await import("./server/mcp.js");
    const { stateDir, secrets, call } = this;
    const listener = await this.listen({ id: "mcp", start: (scope) => serveTools(scope, { stateDir, secrets, call }) });
    return listener.serverFor(session);
  }

  /** Within the call, once delegation has started, so that a cancel comes before the outcome that it causes. */
  #use<Result>(action: (delegations: Delegations) => Promise<Result>): Promise<Result> {
    return this.#child?.use(action) ?? this.#started.promise.then((child) => child.use(action));
  }
}

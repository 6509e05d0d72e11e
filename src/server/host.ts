import type { Hono } from "hono";
import type { Observable } from "rxjs";
import type { Schedules } from "../../actors/schedule/api.js";
import type { SessionHandle } from "../../actors/session/handle.js";
import type { Scope } from "../../actors/supervisor/scope.js";
import type { HostedWorkflows } from "../../actors/workflow/api.js";
import type { AgentCaller, Caller } from "../../machines/session/caller.js";
import type { ListenOptions as HostHandlers, System as PublicSystem } from "../api.js";

/** The same call, in the name of a caller. */
type Called<Call extends (...args: never[]) => unknown, Result = ReturnType<Call>> = (
  ...args: [...Parameters<Call>, caller?: Caller]
) => Result;

/** The system as the HTTP API sees it, with the whole port behind each session. */
export interface System extends PublicSystem {
  session: Called<PublicSystem["session"], Promise<SessionHandle>>;
  get(name: string): Promise<SessionHandle | undefined>;
  adopt: Called<PublicSystem["adopt"], Promise<SessionHandle>>;
  schedules: Omit<Schedules, "add" | "play" | "run"> & { [Verb in "add" | "play" | "run"]: Called<Schedules[Verb]> };
  workflows: HostedWorkflows;
  /** Nothing unless the process is in the tree of one of this system's agents. */
  agentBehind(pid: number): Promise<AgentCaller | undefined>;
  /** Whether it is closing for a successor, with which clients can go on. */
  isHandingOver(): boolean;
  /** Emits whenever `events` may have missed some, as when a node has gone down. */
  gaps: Observable<unknown>;
}

export interface ListenOptions extends HostHandlers {
  stateDir: string;
}

export interface Host extends ListenOptions {
  scope: Scope;
  system: System;
  /** Who makes every request. Without it, each is traced to its process. */
  caller?: Caller;
}

/** Adds one feature's routes. A thrown `HoldfastError` becomes the error response. */
export type Routes = (app: Hono, host: Host) => void;

import type { Hono } from "hono";
import type { SessionHandle } from "../../actors/session/handle.js";
import type { Scope } from "../../actors/supervisor/scope.js";
import type { System as PublicSystem } from "../api.js";

/** The system as the HTTP API sees it, with the whole port behind each session. */
export interface System extends PublicSystem {
  session(...args: Parameters<PublicSystem["session"]>): Promise<SessionHandle>;
  get(name: string): Promise<SessionHandle | undefined>;
  adopt(...args: Parameters<PublicSystem["adopt"]>): Promise<SessionHandle>;
}

export interface ListenOptions {
  stateDir: string;
  /** What `holdfast reload` does. Without it, that is refused. */
  reload?(): Promise<void>;
  /** What `holdfast shutdown` begins. Without it, that is refused. */
  shutdown?(): void;
}

export interface Host extends ListenOptions {
  scope: Scope;
  system: System;
}

/** Adds one feature's routes. A thrown `HoldfastError` becomes the error response. */
export type Routes = (app: Hono, host: Host) => void;

import type { Route } from "../../machines/chat/records.js";
import type { Scope } from "../supervisor/scope.js";
import { callAdapter, classify } from "./call.js";
import type { PlatformContext } from "./context.js";
import type { Router } from "./routing.js";

/** Asks a platform with receipts whether a chat may go on, and lifts the pause that the platform's `stop` began. */
export class Claims {
  constructor(
    private readonly scope: Scope,
    private readonly platform: PlatformContext,
    private readonly router: Router,
    private readonly isConnected: () => boolean,
  ) {}

  /** `route` was read before the call, so a claim proves that the platform has lifted the pause that `route` names. */
  async claim(id: string, chat: string, route: Route, onGone: () => void): Promise<"held" | undefined> {
    const { receipts } = this.platform.adapter;
    if (!receipts) return undefined;
    if (!this.isConnected()) return "held";
    const refusal = await callAdapter(this.scope, (call) => receipts.claim(chat, id, call)).catch(classify);
    if (refusal?.kind === "held" || !this.isConnected()) return "held";
    if (refusal && refusal.kind !== "rejected") throw refusal;
    // Before the pause is lifted, or the turn that the pause holds would run.
    if (refusal) onGone();
    await this.lift(route);
    return undefined;
  }

  /** Finds out whether a `play` was missed in a chat that has no message to claim. */
  async probe(route: Route): Promise<void> {
    const { receipts } = this.platform.adapter;
    if (!this.isConnected()) return;
    const isHeld = await callAdapter(this.scope, (call) => receipts?.isHeld?.(this.router.address.chat, call) ?? true);
    if (!isHeld) await this.lift(route);
  }

  async lift({ held }: Route, signal?: AbortSignal): Promise<void> {
    if (!held) return;
    await (await this.router.open(held))?.play({ signal });
    signal?.throwIfAborted();
    await this.platform.core.store.commit(this.router.setting("held", undefined));
  }
}

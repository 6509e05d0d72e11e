import type { PlatformAdvice } from "../../machines/chat/port.js";
import type { Clock } from "../clock.js";
import { pauseWrites } from "../store/chat.js";
import type { Write } from "../store/store.js";
import type { PlatformContext } from "./context.js";

const EVERY_CHAT = "";

/** When a platform may be called: its pace in each chat and overall, and the pauses that it has demanded. */
export class Pace {
  /** When each chat's gap after its last message ends, in the order of those messages. */
  readonly #gaps = new Map<string, number>();
  /** The chats that wait for an overall slot that they have reserved. */
  readonly #reserved = new Set<string>();
  readonly #nextSlot = { overall: 0, previews: 0 };

  /** `pauses` has the end of each stored pause, by chat. */
  constructor(
    private readonly clock: Clock,
    private readonly platform: PlatformContext,
    private readonly pauses: Map<string, number>,
  ) {}

  /** Zero admits one call to the chat. Otherwise, the time after which to ask again. */
  admit(chat: string): number {
    const hasSlot = this.#reserved.delete(chat);
    const own = Math.max(this.pauseLeft(chat), (this.#gaps.get(chat) ?? 0) - this.clock.now());
    if (own > 0 || hasSlot) return own;
    const wait = this.reserve("overall");
    if (wait > 0) this.#reserved.add(chat);
    return wait;
  }

  /** Takes the next free slot, and returns the time until then. */
  reserve(budget: "overall" | "previews"): number {
    const { options, adapter } = this.platform;
    const now = this.clock.now();
    const slot = Math.max(now, this.#nextSlot[budget]);
    const gap = Math.min(adapter.traits.pace?.[budget] ?? 0, options.pace ?? Number.POSITIVE_INFINITY);
    this.#nextSlot[budget] = gap > 0 ? slot + gap : 0;
    return slot - now;
  }

  beginGap(chat: string): void {
    const gap = this.platform.options.pace ?? this.platform.adapter.traits.pace?.chat ?? 0;
    const now = this.clock.now();
    this.#gaps.delete(chat);
    this.#gaps.set(chat, now + (typeof gap === "function" ? gap(chat) : gap));
    for (const [oldest, endsAt] of this.#gaps) if (endsAt > now || !this.#gaps.delete(oldest)) break;
  }

  pauseLeft(chat: string): number {
    return Math.max(0, Math.max(this.pauses.get(chat) ?? 0, this.pauses.get(EVERY_CHAT) ?? 0) - this.clock.now());
  }

  /** The pause counts at once. The caller commits the result, so that it outlasts a restart. */
  beginPause(chat: string, { retryAfter, global, movedTo = chat }: PlatformAdvice): Write[] {
    if (!retryAfter) return [];
    const now = this.clock.now();
    for (const [each, endsAt] of this.pauses) if (endsAt <= now) this.pauses.delete(each);
    const key = global ? EVERY_CHAT : movedTo;
    const endsAt = Math.max(now + retryAfter, this.pauses.get(key) ?? now);
    this.pauses.set(key, endsAt);
    return [pauseWrites.removeEnded(this.platform.name, now), pauseWrites.set(this.platform.name, key, endsAt)];
  }
}

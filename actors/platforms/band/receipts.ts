import { z } from "zod";
import { type Call, PlatformError, type Receipts } from "../../../machines/chat/port.js";
import { clip } from "../../../machines/chat/split.js";
import { messageOf } from "../../../machines/errors.js";
import { Identified } from "../../../machines/platforms/band/frames.js";
import { BandError, type BandRest, boundBy, isGone, read, refusalOf, roomPath } from "./rest.js";

const LONGEST_ERROR = 1000;

const Activity = z.object({ working: z.boolean() });

/** Band's record of each message: processing, then processed or failed. */
export class BandReceipts implements Receipts {
  readonly reruns = 3;
  /** The unsettled messages that Band has shown on the present connection. */
  readonly waiting = new Set<string>();

  constructor(private readonly rest: BandRest) {}

  async claim(room: string, message: string, call: Call): Promise<void> {
    if (await this.#attempt(room, message, call).catch(keepUnlessGone)) return;
    throw new PlatformError("rejected", "Another client has processed this message.");
  }

  /** `/next` is empty either way. A stopped room refuses the working indicator, and one with no execution has none. */
  async isHeld(room: string, { signal }: Call): Promise<boolean> {
    const show = (working: boolean) => this.rest.call(`${roomPath(room)}/activity`, signal, { working });
    try {
      if (!read(Activity, (await show(true))?.data).working) return true;
      await show(false);
    } catch (error) {
      if (!isGone(error)) throw error;
    }
    return false;
  }

  async settle(room: string, message: string, { failure }: { failure?: string | undefined }, call: Call) {
    const error = failure === undefined ? undefined : clip(failure.trim(), LONGEST_ERROR) || "The turn failed.";
    const end = () => this.#mark(room, message, error ? "failed" : "processed", call, { error });
    this.waiting.delete(message);
    await end().catch(async (refusal) => {
      if (!refusalOf(refusal)?.fields?.includes("/processing_attempt")) throw refusal;
      // Commands and refused messages are never claimed, and Band ends only an open attempt.
      await this.#mark(room, message, "processing", call);
      await end();
    });
  }

  /** A claim is no lock, and Band grants it even for a message that another client dealt with while we were away. */
  async #attempt(room: string, message: string, call: Call): Promise<boolean> {
    const isOpen = this.waiting.has(message) || (await this.#isListed(room, message, call));
    // Absence proves nothing, since a stopped room may hide its messages.
    if (!isOpen && (await this.#isListed(room, message, call, "processed"))) return false;
    this.waiting.add(message);
    await this.#mark(room, message, "processing", call);
    return true;
  }

  async #isListed(room: string, message: string, call: Call, status?: "processed"): Promise<boolean> {
    for await (const page of this.rest.messages(room, boundBy(call), status)) {
      if (page.some((listed) => Identified.safeParse(listed).data?.id === message)) return true;
    }
    return false;
  }

  async #mark(room: string, message: string, mark: string, { signal }: Call, body = {}) {
    const answer = await this.rest.call(`${roomPath(room)}/messages/${message}/${mark}`, signal, body);
    if (!answer) throw new PlatformError("held", "The room is stopped.");
  }
}

/** A rejected claim drops the message, which is right only if it no longer exists. */
function keepUnlessGone(error: unknown): never {
  const isDoubtful = error instanceof BandError && error.kind === "rejected" && !isGone(error);
  throw isDoubtful ? new PlatformError("passing", messageOf(error)) : error;
}

import { z } from "zod";
import type { Session } from "../../actors/session/api.js";
import { HttpError } from "./errors.js";

/** The turn that a client saw running, or null if it saw none. */
export const SeenTurn = z.string().nullable().optional();

/** Refuses a request that would stop or steer another turn than the one that its client saw. */
export async function assertNoOtherTurn(session: Session, seen: z.output<typeof SeenTurn>): Promise<void> {
  const running = seen === undefined ? undefined : (await session.status()).turn;
  if (running === undefined || running === seen) return;
  throw new HttpError(409, "turn_changed", "Another turn has started since, and was left alone. Look at it first.");
}

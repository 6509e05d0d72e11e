import { HoldfastError } from "../../machines/errors.js";
import { isShortId } from "../../machines/session/short-id.js";
import type { Store } from "./store.js";
import { turnReads } from "./turns.js";

/** The id that `given` is short for, or else `given`. A turn that has exactly this id comes first. */
export async function fullTurnId(store: Pick<Store, "read">, session: string, given: string): Promise<string> {
  if (!isShortId(given) || (await store.read(turnReads.outlineOf(session, given)))) return given;
  const [id = given, another] = await store.read(turnReads.idsEndingIn(session, given));
  if (!another) return id;
  throw new HoldfastError("invalid_argument", `Several turns end in ${given}. Give a whole id: ${id} or ${another}.`);
}

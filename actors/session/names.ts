import { HoldfastError } from "../../machines/errors.js";
import { Sequences } from "../sequence.js";
import { sessionReads } from "../store/sessions.js";
import { isDeclared, type SessionServices } from "./services.js";

/** Lets one call at a time decide which session has a name. */
export class Names extends Sequences {
  constructor(private readonly services: SessionServices) {
    super();
  }

  /** Runs `claim` while no other session than `owner` has the name, or can get it. */
  claim<Result>(name: string, owner: string | undefined, claim: () => Promise<Result>): Promise<Result> {
    return this.run(name, async () => {
      const row = await this.services.store.read(sessionReads.byName(name));
      // Renaming a session is how a person says which one an unidentified declaration means.
      const isReserved = isDeclared(this.services, name) && !(owner && this.services.problems.has(name));
      if (!isReserved && (!row || row.id === owner)) return claim();
      throw new HoldfastError(
        "name_taken",
        `There is already a session named ${name}. Choose another name, or close it.`,
      );
    });
  }
}

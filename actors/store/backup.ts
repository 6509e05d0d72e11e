import { existsSync } from "node:fs";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import { Database } from "./database.js";
import { assertNoStrayLog, copyDatabase, storePath } from "./store-file.js";

/** Writes the store, as it is at one instant, to a new file. It only reads, so the store's owner may be running. */
export function backUpStore(stateDir: string, target: string): void {
  const file = storePath(stateDir);
  assertNoStrayLog(file);
  if (!existsSync(file)) throw new HoldfastError("not_found", `${stateDir} holds no SQLite store to back up.`);
  if (existsSync(target)) throw new HoldfastError("invalid_argument", `${target} exists already. Name a new file.`);
  const database = new Database(file, { readOnly: true, timeout: 2000 });
  try {
    copyDatabase(database, target);
  } catch (error) {
    throw new HoldfastError("store_failed", `The backup to ${target} failed: ${messageOf(error)}`, { cause: error });
  } finally {
    database.close();
  }
}

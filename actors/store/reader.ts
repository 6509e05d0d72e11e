import { existsSync } from "node:fs";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import { Database } from "./database.js";
import type { Query, Row } from "./driver.js";
import { LAST_TURN_VIEW } from "./last-turn.js";
import { assertReadable } from "./migrations.js";
import type { Store } from "./store.js";
import { assertNoStrayLog, storePath } from "./store-file.js";

export type StoreReader = Pick<Store, "read">;

/**
 * Reads a state directory's store without owning or migrating it, so a host may start meanwhile: nothing stays locked
 * between two reads. Nothing if no store has been made yet.
 */
export function openReader(stateDir: string): StoreReader | undefined {
  const file = storePath(stateDir);
  assertNoStrayLog(file);
  if (!existsSync(file)) return undefined;
  function reading<Result>(read: () => Result): Result {
    try {
      return read();
    } catch (cause) {
      throw new HoldfastError("store_failed", `${file} cannot be read: ${messageOf(cause)}`, { cause });
    }
  }
  const database = reading(() => new Database(file, { readOnly: true, timeout: 2000 }));
  const rows = (sql: string, params: Query<unknown>["params"] = []) =>
    reading(() => database.prepare(sql).all(...params) as Row[]);
  if (rows("SELECT 1 FROM sqlite_schema WHERE name = 'store'").length === 0) return undefined;
  const format = Number(rows("SELECT format FROM store")[0]?.format);
  assertReadable(format);
  if (format === 1) reading(() => database.exec(LAST_TURN_VIEW));
  return { read: async (query) => query.read(rows(query.sql, query.params)) };
}

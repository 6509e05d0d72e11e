import { HoldfastError, messageOf } from "../../machines/errors.js";
import { Database } from "./database.js";
import type { OnLost } from "./directory.js";
import type { Driver, Row } from "./driver.js";
import { copyDatabase, StoreFile, storePath } from "./store-file.js";

/** The value of `PRAGMA auto_vacuum` that lets free pages be given back on request. */
const INCREMENTAL = 2;
/** 4 MB, so that one step holds up nothing for long. */
const PAGES_PER_SHRINK = 1000;

/** Opens the store of a state directory, and owns the directory until it is closed or the process ends. */
export function openSqlite(stateDir: string, onLost?: OnLost): Driver {
  try {
    const file = new StoreFile(stateDir, onLost);
    return sqliteDriver(file.database, file);
  } catch (error) {
    if (error instanceof HoldfastError) throw error;
    throw new HoldfastError("store_failed", `stateDir: ${storePath(stateDir)} cannot be opened: ${messageOf(error)}`, {
      cause: error,
    });
  }
}

/** The same store, in memory only. */
export const openMemory = (): Driver => sqliteDriver(new Database(":memory:"));

function sqliteDriver(database: Database, file?: StoreFile): Driver {
  const statements = new Map<string, ReturnType<Database["prepare"]>>();
  function prepared(sql: string) {
    const statement = statements.get(sql) ?? database.prepare(sql);
    statements.set(sql, statement);
    return statement;
  }
  const setting = (name: string) => Number(prepared(`PRAGMA ${name}`).all()[0]?.[name]);
  const writing = (change: () => void) => (file ? file.write(change) : change());

  /** Files get shorter only at a checkpoint. It waits for no reader, such as a backup; the next one catches up. */
  function checkpoint() {
    try {
      database.exec("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)");
    } finally {
      database.exec("PRAGMA busy_timeout = 2000");
    }
  }

  return {
    rows: async ({ sql, params }) => prepared(sql).all(...params) as Row[],
    transact: async (batch) =>
      writing(() => {
        prepared("BEGIN IMMEDIATE").run();
        try {
          for (const { sql, params } of batch) prepared(sql).run(...params);
          prepared("COMMIT").run();
        } catch (error) {
          // A full disk has rolled back already.
          if (database.isTransaction) database.exec("ROLLBACK");
          throw error;
        }
      }),
    hasTable: async (name) => prepared("SELECT 1 FROM sqlite_schema WHERE name = ?").all(name).length > 0,
    async backUp(label) {
      if (file) copyDatabase(database, `${file.path}.${label}`);
    },
    async allowShrinking() {
      if (!file || setting("auto_vacuum") === INCREMENTAL) return;
      file.write(() => {
        try {
          database.exec(`PRAGMA auto_vacuum = ${INCREMENTAL}; VACUUM`);
        } finally {
          checkpoint();
        }
      });
    },
    async shrink() {
      const before = setting("freelist_count");
      file?.write(() => {
        database.exec(`PRAGMA incremental_vacuum(${PAGES_PER_SHRINK})`);
        checkpoint();
      });
      return setting("freelist_count") < before;
    },
    async close() {
      statements.clear();
      (file ?? database).close();
    },
  };
}

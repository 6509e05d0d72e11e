import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { test } from "vitest";
import { expectFormatTwoToOpenWhole } from "../store/format-2/check.js";
import { sql } from "./postgres.js";
import { usePostgres } from "./systems.js";

const postgres = usePostgres();

test("a format 2 store on SQLite opens whole, and its waiting work goes on", () =>
  expectFormatTwoToOpenWhole("sqlite", async (dump, stateDir) => {
    const database = new DatabaseSync(join(stateDir, "holdfast.db"));
    database.exec(`PRAGMA journal_mode = WAL; ${dump}`);
    database.close();
    return {};
  }));

test("a format 2 store on PostgreSQL opens whole, and its waiting work goes on", () =>
  expectFormatTwoToOpenWhole("postgres", async (dump) => {
    const url = await postgres.createDatabase();
    await sql(url, dump);
    // The killed node's lease has run out, whatever this machine's date is.
    await sql(url, "UPDATE nodes SET expires_at = 0");
    return { store: { url, node: "a", lease: "30s" } };
  }));

import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { test } from "vitest";
import { expectFormatOneToOpenWhole, formatOne } from "./format-1/check.js";

test("a format 1 store opens whole, and its waiting work goes on", () =>
  expectFormatOneToOpenWhole(async (cwd, stateDir) => {
    const database = new DatabaseSync(join(stateDir, "holdfast.db"));
    database.exec(`PRAGMA journal_mode = WAL; ${formatOne("sqlite", cwd)}`);
    database.close();
    return {};
  }));

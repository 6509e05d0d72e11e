import { test } from "vitest";
import { expectFormatOneToOpenWhole, formatOne } from "../store/format-1/check.js";
import { sql } from "./postgres.js";
import { usePostgres } from "./systems.js";

const postgres = usePostgres();

test("a format 1 store opens whole, and its waiting work goes on", () =>
  expectFormatOneToOpenWhole(async (cwd) => {
    const url = await postgres.createDatabase();
    await sql(url, formatOne("postgres", cwd));
    // The killed node's lease has run out, whatever this machine's date is.
    await sql(url, "UPDATE nodes SET expires_at = 0");
    return { store: { url, node: "a", lease: "30s" } };
  }));

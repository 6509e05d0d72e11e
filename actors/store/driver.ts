import type { z } from "zod";
import { attempt } from "../paths.js";

export type Value = string | number | null;
export type Row = Record<string, unknown>;

/** SQL that every supported database understands, with `?` for each parameter. Opaque outside this folder. */
export interface Statement {
  readonly sql: string;
  readonly params: readonly Value[];
}

export interface Query<Result> extends Statement {
  read(rows: Row[]): Result;
}

export const write = (sql: string, ...params: Value[]): Statement => ({ sql, params });

export const query = <Result>(sql: string, params: Value[], read: (rows: Row[]) => Result): Query<Result> => ({
  sql,
  params,
  read,
});

export const json = (column: unknown): unknown => JSON.parse(String(column));

/** What a column of JSON holds. Nothing if it is damaged. */
export const unlessDamaged = <Schema extends z.ZodType>(schema: Schema, column: unknown) =>
  attempt(() => schema.parse(json(column)));

/** All that differs between databases. */
export interface Driver {
  rows(statement: Statement): Promise<Row[]>;
  /** All or nothing, and on disk when it resolves. */
  transact(statements: readonly Statement[]): Promise<void>;
  hasTable(name: string): Promise<boolean>;
  /** Keeps a copy of the whole store, before a migration changes it. */
  backUp(label: string): Promise<void>;
  /** Prepares the store for `shrink`. The first time, that rewrites all of it. */
  allowShrinking?(): Promise<void>;
  /** Gives some free space back to the disk, where the database does not. Resolves to whether there was any. */
  shrink?(): Promise<boolean>;
  /** Also gives up ownership. */
  close(): Promise<void>;
}

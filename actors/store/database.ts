import { DatabaseSync } from "@photostructure/sqlite";

export const Database = DatabaseSync;
export type Database = InstanceType<typeof DatabaseSync>;

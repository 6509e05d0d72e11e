import { randomUUID } from "node:crypto";
import { sessionWrites } from "#dist/actors/store/sessions.js";
import { openSqlite } from "#dist/actors/store/sqlite.js";
import { openStore } from "#dist/actors/store/store.js";

/** Stores sessions as delegation would have left them: `parents` has each name's parent, and lists parents first. */
export async function seedFamily(
  stateDir: string,
  session: { agent: string; cwd: string },
  parents: Record<string, string | undefined>,
) {
  const store = await openStore(openSqlite(stateDir));
  const lines = new Map<string | undefined, string[]>();
  for (const [name, parent] of Object.entries(parents)) {
    const [id, ancestors] = [randomUUID(), lines.get(parent)];
    lines.set(name, [...(ancestors ?? []), id]);
    const record = { id, name, ...session, origin: "interactive", overrides: {}, chosen: {}, ancestors };
    await store.commit(...sessionWrites.create(record, Date.now()));
  }
  await store.close();
}

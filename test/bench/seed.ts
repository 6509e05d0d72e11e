import { randomUUID } from "node:crypto";
import { scheduleWrites } from "#dist/actors/store/schedules.js";
import { sessionWrites } from "#dist/actors/store/sessions.js";
import { openSqlite } from "#dist/actors/store/sqlite.js";
import { openStore } from "#dist/actors/store/store.js";
import { turnWrites } from "#dist/actors/store/turns.js";

/** Stores the sessions s0, s1, … of the agent `echo`, with one ended turn each and `turns` in s0: t1, t2, …. */
export async function seed(stateDir: string, sessions: number, turns: number) {
  const store = await openStore(openSqlite(stateDir));
  const [now, text] = [Date.now(), "word ".repeat(40)];
  for (let index = 0; index < sessions; index++) {
    const id = randomUUID();
    const record = {
      id,
      name: `s${index}`,
      agent: "echo",
      cwd: stateDir,
      origin: "interactive",
      overrides: {},
      chosen: {},
    };
    const writes = sessionWrites.create(record, now);
    for (let seq = 1; seq <= (index === 0 ? turns : 1); seq++) {
      writes.push(
        turnWrites.accept(id, { id: `t${seq}`, seq, prompt: text, mode: "queue" }, now),
        turnWrites.end(id, seq, { kind: "completed", text, answer: text }, now),
      );
      if (writes.length > 1000) void store.commit(...writes.splice(0));
    }
    const stored = store.commit(...writes);
    if (index % 5000 === 0) await stored;
  }
  await store.close();
}

/** Stores a history of runs r1, r2, … for a schedule. */
export async function seedRuns(stateDir: string, schedule: string, runs: number) {
  const store = await openStore(openSqlite(stateDir));
  const ended = { schedule, state: "ended", outcome: "completed", output: "word ".repeat(40), endedAt: Date.now() };
  const stored = Array.from({ length: runs }, (_, at) =>
    store.commit(scheduleWrites.run({ ...ended, id: `r${at + 1}`, seq: at + 1, dueAt: at })),
  );
  await Promise.all(stored);
  await store.close();
}

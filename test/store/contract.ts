import { describe, expect, onTestFinished, test } from "vitest";
import { write } from "../../actors/store/driver.js";
import { MIGRATIONS, migrate } from "../../actors/store/migrations.js";
import { outputReads } from "../../actors/store/output.js";
import { retention } from "../../actors/store/retention.js";
import { sessionReads, sessionWrites } from "../../actors/store/sessions.js";
import { openStore } from "../../actors/store/store.js";
import { turnReads, turnWrites } from "../../actors/store/turns.js";

const record = (id, name = id) => ({
  id,
  name,
  agent: "a",
  cwd: "/",
  origin: "interactive",
  overrides: {},
  chosen: {},
});
const accept = (seq, prompt = "p") => turnWrites.accept("s", { id: `t${seq}`, seq, prompt, mode: "queue" }, seq);
const ids = async (store, options = {}) => (await store.read(turnReads.page("s", options))).map(({ id }) => id);

/** What every database has to do alike. `create` makes an empty one, and returns the way to open a driver on it. */
export function storeContract(name, create) {
  async function open(connect?) {
    const driver = await (connect ?? (await create()))();
    const store = await openStore(driver);
    onTestFinished(() => store.close());
    return { store, driver };
  }

  describe(`the store on ${name}`, () => {
    test("what was committed is there after a restart, with a higher epoch", async () => {
      const connect = await create();
      const { store } = await open(connect);
      await store.commit(...sessionWrites.create(record("s"), 1), accept(1));
      await store.close();
      const { store: again } = await open(connect);
      expect(again.epoch).toBeGreaterThan(store.epoch);
      expect(await again.read(sessionReads.unsettled())).toEqual(["s"]);
      expect((await again.read(sessionReads.byName("s"))).record).toEqual(record("s"));
    });

    test("text comes back as it was given", async () => {
      const { store } = await open();
      const text = "'; DROP TABLE turns; -- ? $1 \\ \0 \ud83d 😀 \r\n";
      const turn = { id: "it's ? \\ $1", seq: 1, prompt: text, mode: "queue" };
      const output = turnWrites.append("s", 1, [{ type: "text", text }]);
      await store.commit(
        turnWrites.accept("s", turn, 1),
        output,
        turnWrites.end("s", 1, { kind: "completed", text, answer: text }, 2),
      );
      expect(await store.read(turnReads.byId("s", turn.id))).toMatchObject({ prompt: text, outcome: { text } });
      expect(await store.read(outputReads.pageAfter("s", 1, 0))).toMatchObject([
        { part: 1, events: [{ type: "text", text }] },
      ]);
    });

    test("a commit is all or nothing, and a bad one does not fail those that share its sync", async () => {
      const { store } = await open();
      const commits = [store.commit(accept(1)), store.commit(accept(2), accept(1)), store.commit(accept(3))];
      expect((await Promise.allSettled(commits)).map(({ reason }) => reason?.code)).toEqual([
        undefined,
        "store_failed",
        undefined,
      ]);
      expect(await ids(store)).toEqual(["t1", "t3"]);
    });

    test("writers in one tick share one transaction", async () => {
      const { store, driver } = await open();
      const { transact } = driver;
      const sizes = [];
      driver.transact = (statements) => sizes.push(statements.length) && transact(statements);
      await Promise.all([1, 2, 3].map((seq) => store.journal().write(accept(seq))));
      expect(sizes).toEqual([3]);
    });

    test("after a failure a journal stores nothing more, so no change skips an earlier one", async () => {
      const { store } = await open();
      const journal = store.journal();
      await journal.write(accept(1));
      await expect(journal.write(accept(1))).rejects.toMatchObject({ code: "store_failed" });
      await expect(journal.write(accept(2))).rejects.toMatchObject({ code: "store_failed" });
      expect(await ids(store)).toEqual(["t1"]);
    });

    test("a name belongs to one open session", async () => {
      const { store } = await open();
      await store.commit(...sessionWrites.create(record("1", "ops"), 1));
      await expect(store.commit(...sessionWrites.create(record("2", "ops"), 2))).rejects.toThrow();
      await store.commit(
        sessionWrites.setQueue("1", "closed", undefined, 3),
        ...sessionWrites.create(record("2", "ops"), 4),
      );
      expect((await store.read(sessionReads.byName("ops"))).id).toBe("2");
      expect(await store.read(sessionReads.page({ all: true, after: "1" }))).toMatchObject([{ id: "2" }]);
      expect(await store.read(retention.expiredSessions(4))).toEqual(["1"]);
    });

    test("turns are paged from either end, and pruned ones keep only their id", async () => {
      const { store } = await open();
      await store.commit(
        ...[1, 2, 3, 4].map((seq) => accept(seq)),
        turnWrites.end("s", 1, { kind: "completed", text: "a", answer: "a" }, 5),
      );
      expect(await ids(store, { after: "t1", limit: 2 })).toEqual(["t2", "t3"]);
      expect(await ids(store, { before: "t4", limit: 2 })).toEqual(["t2", "t3"]);
      const [expired] = await store.read(retention.expiredTurns(6));
      await store.commit(...retention.prune(expired, 7));
      expect(await ids(store)).toEqual(["t2", "t3", "t4"]);
      expect(await store.read(turnReads.byId("s", "t1"))).toMatchObject({ prompt: "", outcome: { kind: "completed" } });
    });

    test("a migration is all or nothing, and an older release then refuses the store", async () => {
      const { store, driver } = await open();
      await store.commit(accept(1));
      const step = "CREATE TABLE later (id TEXT)";
      await expect(migrate(driver, [...MIGRATIONS, [step, "NOT SQL"]])).rejects.toThrow();
      expect(await driver.hasTable("later")).toBe(false);
      await migrate(driver, [...MIGRATIONS, [step]]);
      await expect(migrate(driver)).rejects.toMatchObject({ code: "store_too_new" });
      expect(await driver.rows(write("SELECT format FROM store"))).toEqual([{ format: MIGRATIONS.length + 1 }]);
      expect(await ids(store)).toEqual(["t1"]);
    });
  });
}

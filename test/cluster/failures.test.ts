import { describe, expect, onTestFailed, test } from "vitest";
import { isAlive } from "./daemons.js";
import { startLoadedCluster } from "./load.js";
import { sql } from "./postgres.js";
import { usePostgres } from "./systems.js";

const postgres = usePostgres();

/** The leader `a` also has a session `held`, whose agent is in a turn that it would never give up. */
async function start(store = {}) {
  const url = await postgres.createDatabase();
  const cluster = await startLoadedCluster(url, store);
  const [a, b, c] = cluster.daemons;
  onTestFailed(() => console.log(cluster.daemons.map(({ name, log }) => `${name}:\n${log()}`).join("\n")));
  const session = { cwd: cluster.cwd, node: "a" };
  await b.http.post("/v1/sessions/held/turns", { prompt: "stubborn", id: "held", session });
  const holding = () => a.prompts().find(({ text }) => text === "stubborn");
  await expect.poll(holding).toBeDefined();
  return {
    ...{ ...cluster, url, a, b, c, pid: holding().pid },
    leaseEnd: async () => Number((await sql(url, "SELECT expires_at FROM nodes WHERE id = 'a'"))[0].expires_at),
    isSeenDown: () => expect.poll(async () => (await b.http.get("/v1/nodes")).body[0]).toMatchObject({ up: false }),
    heldOutcome: async (turn = "held") => (await b.http.get(`/v1/sessions/held/turns/${turn}`)).body.outcome?.kind,
  };
}

describe("three daemons under load lose and double nothing", () => {
  test("when the leader is killed", async () => {
    const { a, b, c, pid, isSeenDown, makesProgress, check, heldOutcome } = await start();
    await a.kill();
    await isSeenDown();
    await makesProgress([b, c]);
    expect(await b.json("status", "held")).toMatchObject({ node: "a", state: "parked", error: { code: "node_down" } });
    await a.serve();
    await makesProgress();
    expect([await heldOutcome(), isAlive(pid)]).toEqual([undefined, true]);
    await b.http.post("/v1/sessions/held/cancel");
    await expect.poll(heldOutcome).toBe("cancelled");
    expect(isAlive(pid)).toBe(false);
    await check();
  });

  test("when the leader is killed, and comes back to an agent whose session was taken from it", async () => {
    const { a, b, pid, isSeenDown, makesProgress, check, heldOutcome } = await start();
    await a.kill();
    await isSeenDown();
    expect(await b.json("move", "held", "c", "--force")).toMatchObject({ from: "a", to: "c" });
    await expect.poll(heldOutcome).toBe("interrupted");
    await a.serve();
    expect(isAlive(pid)).toBe(false);
    await makesProgress();
    await check();
  });

  test("when the leader is frozen past its lease, and a session is taken from it", async () => {
    const { a, b, c, pid, isSeenDown, makesProgress, check, heldOutcome } = await start();
    await b.http.post("/v1/sessions/held/turns", { prompt: "queued", id: "queued" });
    a.signal("SIGSTOP");
    await isSeenDown();
    await makesProgress([b, c]);
    expect(await b.json("status", "held")).toMatchObject({ queued: 1, queue: ["queued"] });
    expect(await b.run("move", "held", "c")).toMatchObject({ code: 1, stderr: expect.stringContaining("--force") });
    expect(await b.json("move", "held", "c", "--force")).toMatchObject({ from: "a", to: "c" });
    await expect.poll(heldOutcome).toBe("interrupted");
    a.signal("SIGCONT");
    await expect.poll(() => isAlive(pid)).toBe(false);
    await makesProgress();
    await expect.poll(() => heldOutcome("queued")).toBe("completed");
    await check();
    expect([a, b, c].map((node) => node.prompts().filter(({ text }) => text === "queued").length)).toEqual([0, 0, 1]);
  });

  test("when the leader is cut off, which stops its agents before its lease lapses", async () => {
    const { a, b, c, pid, makesProgress, check, leaseEnd, heldOutcome } = await start();
    a.proxy.swallow();
    await expect.poll(() => isAlive(pid)).toBe(false);
    expect(Date.now()).toBeLessThan(await leaseEnd());
    expect((await a.http.post("/v1/sessions/held/turns", { prompt: "refused" })).status).toBe(503);
    await makesProgress([b, c]);
    a.proxy.mend();
    await expect.poll(heldOutcome).toBe("interrupted");
    await makesProgress();
    await check();
  });

  test("when connections keep being reset, which interrupts nothing", async () => {
    // So long that no stall of a busy machine can cost a node its lease, which would interrupt turns.
    const { daemons, pid, makesProgress, check } = await start({ lease: "20s" });
    for (let round = 0; round < 3; round++) {
      for (const { proxy } of daemons) {
        proxy.cut();
        proxy.traps.push({ words: "INSERT INTO", lose: "answer" }, { words: "UPDATE turns", lose: "request" });
      }
      await makesProgress();
    }
    expect(await check()).toEqual([0, 0, 0, 0, 0, 0]);
    expect(isAlive(pid)).toBe(true);
  });

  test("when the database restarts at once, and when it crashes and stays away", async () => {
    const { a, pid, makesProgress, check, heldOutcome } = await start();
    await postgres.stop();
    await postgres.start();
    await makesProgress();
    await postgres.stop("crash");
    await expect.poll(() => isAlive(pid)).toBe(false);
    expect(await a.run("send", "held", "refused")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("PostgreSQL"),
    });
    await postgres.start();
    await expect.poll(heldOutcome).toBe("interrupted");
    await makesProgress();
    await check();
  });
});

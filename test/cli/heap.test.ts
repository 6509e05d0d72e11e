import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { expect, test, vi } from "vitest";
import { openSqlite } from "../../actors/store/sqlite.js";
import { openStore } from "../../actors/store/store.js";
import { turnWrites } from "../../actors/store/turns.js";
import { isFull } from "../sample.js";
import { createHome } from "./home.js";

/** In megabytes. A small heap is quick to fill. */
const HEAP = Number(process.env.HEAP ?? 96);
const AGENT = fileURLToPath(new URL("../fakes/loud-agent.mjs", import.meta.url));

async function startDaemon() {
  const home = createHome(`[agents.loud]
command = ${JSON.stringify(process.execPath)}
args = [${JSON.stringify(AGENT)}]
[timeouts]
cancelGrace = "${process.env.HEAP ? "5s" : "500ms"}"`);
  home.env.NODE_OPTIONS = `--max-old-space-size=${HEAP}`;
  await home.serve();
  async function send(name, prompt) {
    const { body } = await home.http.post(`/v1/sessions/${name}/turns`, { prompt, session: { cwd: home.cwd } });
    const outcome = async () => (await home.http.get(`/v1/sessions/${name}/turns/${body.id}`)).body.outcome;
    return vi.waitUntil(outcome, { timeout: 120_000, interval: 100 });
  }
  const expectAlive = async (pid) => {
    expect(await send("quiet", "Hello")).toMatchObject({ kind: "completed" });
    expect((await home.daemon()).pid).toBe(pid);
  };
  return { home, send, expectAlive, pid: (await home.daemon()).pid };
}

test("agents that never stop fail their own turns only, and a command that repeats its output completes", async () => {
  const { send, expectAlive, pid } = await startDaemon();
  // KINDS=letters,nothings takes far longer: the agents need a million events to reach the limit.
  const usual = isFull ? ["text", "text", "thoughts", "line", "calls", "inputs"] : ["text", "line"];
  const kinds = process.env.KINDS?.split(",") ?? usual;
  const outcomes = await Promise.all(kinds.map((kind, index) => send(`loud${index}`, kind)));
  expect(outcomes.map(({ reason }) => reason)).toEqual(kinds.map(() => "reply_too_large"));
  // The updates of the command add up to more than the heap.
  const print = () => send("quiet", `print 2500 ${process.env.WIDTH ?? 40}`);
  if (isFull) expect(await print()).toMatchObject({ kind: "completed" });
  await expectAlive(pid);
});

test.runIf(isFull)(
  "what a larger heap left in the store does not stop a start, and long prompts wait on disk",
  { timeout: 180_000 },
  async () => {
    const { home, send, expectAlive } = await startDaemon();
    await send("old", "Hello");
    const { id } = await home.json("status", "old");
    await home.run("shutdown");

    const store = await openStore(openSqlite(home.stateDir));
    const text = (share) => `ы${"x".repeat(HEAP * 1_000_000 * share)}`;
    const accept = (seq, prompt = "Go") => turnWrites.accept(id, { id: `t${seq}`, seq, prompt, mode: "queue" }, 0);
    const say = (seq, share) => turnWrites.append(id, seq, [{ type: "text", text: text(share) }]);
    await store.commit(
      accept(2),
      turnWrites.end(id, 2, { kind: "completed", text: text(0.2), answer: "" }, Date.now()),
    );
    await store.commit(accept(3), turnWrites.dispatch(id, 3, undefined), say(3, 0.2));
    for (let part = 0; part < 5; part++) await store.commit(say(3, 0.02));
    await store.commit(accept(4, text(0.2)));
    for (let seq = 5; seq < 19; seq++) await store.commit(accept(seq, text(0.04)));
    await store.close();

    await home.serve();
    const { pid } = await home.daemon();
    await send("old", "After them");
    const outcome = async (turn) => (await home.http.get(`/v1/sessions/old/turns/${turn}`)).body.outcome;
    expect(await outcome("t2")).toMatchObject({ message: expect.stringContaining("--max-old-space-size") });
    expect(await outcome("t3")).toMatchObject({ kind: "interrupted", message: expect.stringContaining("incomplete") });
    expect(await outcome("t4")).toMatchObject({ kind: "failed", reason: "record_damaged" });
    expect(await outcome("t18")).toMatchObject({ text: `Read ${text(0.04).length} characters.` });
    await expectAlive(pid);
  },
);

test("an in-process agent gets as much of its latest history as fits, also after a restart", async () => {
  const { stateDir, cwd } = createHome();
  const host = `
    import { createSystem } from ${JSON.stringify(new URL("../../dist/src/index.js", import.meta.url))};
    async function* run({ prompt, history }) {
      yield prompt === "list" ? history.map((entry) => entry.prompt).join() : "x".repeat(2_500_000);
    }
    for (const prompts of [["a", "b", "c", "d", "list"], ["list"]]) {
      const system = await createSystem({ stateDir: ${JSON.stringify(stateDir)}, agents: { own: { run } } });
      const session = await system.session("s");
      let outcome;
      for (const prompt of prompts) outcome = await (await session.send(prompt)).outcome;
      console.log(outcome.text);
      await system.close();
    }`;
  const flags = ["--max-old-space-size=96", "--input-type=module", "--eval", host];
  expect(execFileSync(process.execPath, flags, { cwd, encoding: "utf8" })).toBe("c,d\nc,d,list\n");
});

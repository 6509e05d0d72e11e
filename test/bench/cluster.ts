import { setTimeout as delay } from "node:timers/promises";
import { prepareDaemon, startDaemons } from "../cluster/daemons.js";
import { startPostgres } from "../cluster/postgres.js";
import { FakeTelegram } from "../fakes/telegram.js";
import { readEvents } from "../server/http.js";
import { ECHO } from "./contenders.js";
import { median, ownCpu, repeat, sum, timed } from "./measure.js";
import { against, detail, figure, QUICK, type Section } from "./section.js";
import { seed } from "./seed.js";

const [CANCELS, FAILOVERS, TURNS, DORMANT] = QUICK ? [30, 1, 600, 500] : [200, 3, 6000, 10_000];
const SESSIONS = 24;
const STREAM = { accept: "text/event-stream" };
const NAMES = ["a", "b", "c"];

/** Daemons with the default lease, on a new database. */
async function withDaemons<Result>(postgres, count: number, work: (daemons) => Promise<Result>, options = {}) {
  const cleanups = [];
  const how = { direct: true, atEnd: (cleanup) => cleanups.push(cleanup) };
  const url = await postgres.createDatabase();
  try {
    return await work(await startDaemons(url, NAMES.slice(0, count), { agents: { echo: ECHO }, ...options }, how));
  } finally {
    for (const cleanup of cleanups.reverse()) await cleanup();
  }
}

async function create(daemon, name: string, node?: string) {
  const { status, body } = await daemon.http.put(`/v1/sessions/${name}`, { cwd: "/", node });
  if (status >= 300) throw new Error(body.error.message);
}

const begin = (daemon, name: string, prompt: string) =>
  daemon.http.open("POST", `/v1/sessions/${name}/turns`, { prompt }, STREAM);

async function expectOutcome(events: Promise<{ outcome?: { kind: string } }[]>, kind: string) {
  const { outcome } = (await events).at(-1);
  if (outcome?.kind !== kind) throw new Error(`Expected a ${kind} turn: ${JSON.stringify(outcome)}`);
}

const runTurn = async (daemon, name: string) => expectOutcome(readEvents(await begin(daemon, name, "hi")), "completed");

/** From the request to `a` until `b` reports that its agent has stopped, so it includes the agent and a commit. */
async function latencies([a, b]) {
  await create(a, "far", "b");
  const cancels = await repeat(CANCELS + 10, async () => {
    const response = await begin(b, "far", "wait");
    let events: ReturnType<typeof readEvents>;
    await new Promise<void>((spoke) => {
      events = readEvents(response, ({ type }) => void (type === "text" && spoke()));
    });
    await delay(20);
    const began = performance.now();
    const answered = a.http.post("/v1/sessions/far/cancel");
    await expectOutcome(events, "cancelled");
    const took = performance.now() - began;
    await answered;
    return took;
  });
  const turnsThrough = async (daemon) =>
    median(await repeat(CANCELS, async () => (await timed(() => runTurn(daemon, "far"))).wall));
  return { cancel: median(cancels.slice(10)), home: await turnsThrough(b), other: await turnsThrough(a) };
}

/** Each session runs its turns one after another. They enter at its home, or at the next node. */
async function throughput(daemons, shift: number) {
  const pids = await Promise.all(daemons.map(async ({ daemon }) => (await daemon()).pid));
  const sessions = Array.from({ length: SESSIONS }, (_, at) => ({ name: `s${at}`, home: at % daemons.length }));
  for (const { name, home } of sessions) await create(daemons[0], name, NAMES[home]);
  const run = (turns: number) =>
    Promise.all(
      sessions.map(({ name, home }) =>
        repeat(turns / SESSIONS, () => runTurn(daemons[(home + shift) % daemons.length], name)),
      ),
    );
  await run(20 * SESSIONS);
  const before = sum(pids.map(ownCpu));
  const { wall } = await timed(() => run(TURNS));
  return { rate: (TURNS / wall) * 1000, cpu: (sum(pids.map(ownCpu)) - before) / TURNS };
}

async function dormancy([a]) {
  await Promise.all(
    Array.from({ length: 20 }, (_, lane) => repeat(DORMANT / 20, (at) => create(a, `d${lane}-${at}`, "b"))),
  );
  const page = median(await repeat(9, async () => (await timed(() => a.http.get("/v1/sessions?limit=1000"))).wall));
  const placing = median(await repeat(9, async (at) => (await timed(() => create(a, `placed${at}`))).wall));
  return { page, placing };
}

/** Commands that only a cluster has, from spawn to exit. */
async function commands(postgres) {
  const succeeds = async (daemon, ...words: string[]) => {
    const { code, stderr } = await daemon.run(...words);
    if (code !== 0) throw new Error(stderr);
  };
  const move = await withDaemons(postgres, 2, async ([a]) => {
    await create(a, "mover", "a");
    await runTurn(a, "mover");
    return median(
      await repeat(5, async (at) => (await timed(() => succeeds(a, "move", "mover", NAMES[(at + 1) % 2]))).wall),
    );
  });
  const cleanups = [];
  const how = { direct: true, atEnd: (cleanup) => cleanups.push(cleanup) };
  const home = await prepareDaemon(await postgres.createDatabase(), "a", {}, how);
  await seed(home.stateDir, DORMANT, DORMANT);
  const copy = await timed(() => succeeds(home, "store", "copy"));
  for (const cleanup of cleanups.reverse()) await cleanup();
  return { move, copy: copy.wall };
}

/** From `kill -9` of the leader until a message that was sent at that moment has its answer. */
async function failover(postgres) {
  const fake = await FakeTelegram.start();
  const platforms = { phone: { ...fake.options, allow: [Number(fake.users.owner)], cwd: "/" } };
  async function measure([leader]) {
    while (fake.listeners() === 0) await delay(10);
    await delay(Math.random() * 1000);
    const chat = fake.openChat("direct");
    const { wall } = await timed(async () => {
      await leader.kill();
      fake.say({ ...chat, from: fake.users.owner, text: "anybody?" });
      const giveUp = Date.now() + 60_000;
      while (!fake.posts(chat.chat).some(({ text }) => text === "anybody?") && Date.now() < giveUp) await delay(10);
    });
    return wall / 1000;
  }
  return withDaemons(postgres, 3, measure, { platforms }).finally(() => fake.close());
}

export const cluster: Section = {
  name: "cluster",
  title: "Several nodes on PostgreSQL",
  async run() {
    const postgres = await startPostgres();
    try {
      const { cancel, home, other } = await withDaemons(postgres, 2, latencies);
      const slowest = Math.max(...(await repeat(FAILOVERS, () => failover(postgres))));
      const one = await withDaemons(postgres, 1, (daemons) => throughput(daemons, 0));
      const [three, crossed] = await withDaemons(postgres, 3, (daemons) =>
        repeat(2, (shift) => throughput(daemons, shift)),
      );
      const { page, placing } = await withDaemons(postgres, 3, dormancy);
      const { move, copy } = await commands(postgres);
      const rates = Object.entries({
        "one node": one,
        "three nodes": three,
        "three nodes, entering at another": crossed,
      });
      return [
        ["Measure", "Result", "Target"],
        ["Cancel on one node to the turn's end on another, median, ms", cancel, against("under 20", cancel < 20)],
        [`Leader killed to a chat's answer, slowest of ${FAILOVERS}, s`, slowest, against("under 15", slowest < 15)],
        ["A turn that enters at its home, median, ms", home, ""],
        ["A turn that enters at another node, median, ms", other, ""],
        ...rates.map(([setting, { rate }]) => [`Turns per second, ${setting}`, rate, ""]),
        ...rates.map(([setting, { cpu }]) => detail([`CPU of all daemons per turn, ${setting}, ms`, cpu, ""])),
        detail([`Listing up to 1,000 of ${figure(DORMANT)} sessions, ms`, page, ""]),
        detail([`Placing a session beside ${figure(DORMANT)}, ms`, placing, ""]),
        detail(["`holdfast move`, ms", move, ""]),
        detail([`\`holdfast store copy\` of ${figure(DORMANT)} sessions and twice as many turns, ms`, copy, ""]),
      ];
    } finally {
      await postgres.remove();
    }
  },
};

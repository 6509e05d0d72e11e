import fc from "fast-check";
import { settle, TestHost } from "holdfast/testing";
import { expect, test } from "vitest";
import { REPORT } from "./setup.js";

const who = fc.nat(20);
const step = <Kind extends string>(weight: number, kind: Kind) => ({
  weight,
  // A step that is `hasty` races with the next one.
  arbitrary: fc.record({ kind: fc.constant(kind), who, whom: who, hasty: fc.boolean() }),
});
const STEPS = fc.oneof(
  ...[step(12, "spawn"), step(2, "send"), step(1, "toolCancel"), step(1, "toolClose"), step(6, "end"), step(1, "die")],
  ...[step(3, "prompt"), step(2, "cancel"), step(1, "close"), step(1, "pause"), step(1, "play")],
  ...[step(1, "crash"), step(3, "crashAtCommit"), step(1, "failCommit"), step(1, "failPart"), step(1, "restart")],
);

const pick = <Item>(items: Item[], index: number): Item | undefined => items[index % items.length];
const isBelow = (name: string, ancestor: string) => name === ancestor || name.startsWith(`${ancestor}.`);
const count = (text: string, words: string) => text.split(words).length - 1;

/** A tree under faults. It knows only what the tools and the commands acknowledged, and nothing of the charts. */
class Forest {
  readonly host = new TestHost({ supervision: { budget: 1000 } });
  /** The tasks whose results have to arrive, by the names of the parent and the child. */
  owed: { parent: string; child: string }[] = [];
  /** Stops that are under way: nothing that is given below them meanwhile is owed. */
  readonly stops = new Set<{ name: string }>();
  readonly closed = new Set<string>();
  readonly names = new Map<string, string>();
  serial = 0;
  isDown = false;

  async start() {
    this.host.agent.when("", { hold: true });
    this.host.onEvent = ({ sessionId, session }) => this.names.set(sessionId, session);
    await this.host.start();
    const root = await this.host.system.session("r", { delegate: { depth: 3 } });
    await root.send("begin");
    await settle();
  }

  crash() {
    this.host.crash();
    this.isDown = true;
  }

  async up() {
    while (this.isDown) {
      this.isDown = false;
      this.host.disk.hooks = {};
      this.host.disk.failCommits(0);
      await this.host.restart();
      // What a crash cut off is finished by now, or will never be.
      this.stops.clear();
    }
  }

  /** Excuses every task at or below `name`, from now until the stop has returned. */
  stopping(name: string, call: () => Promise<unknown>, alsoToParent = false) {
    const stop = { name };
    this.stops.add(stop);
    this.owed = this.owed.filter(({ parent, child }) => !isBelow(alsoToParent ? child : parent, name));
    return call().then(() => this.stops.delete(stop));
  }

  async give(turn, tool: "spawn" | "send", label: string) {
    const parent = this.names.get(turn.session);
    const child = `${parent}.${label}`;
    const task = { parent, child };
    if (![...this.stops].some(({ name }) => isBelow(child, name))) this.owed.push(task);
    const isGiven = Object.assign(task, { isAcknowledged: false });
    await turn.input.delegate(tool, { name: label, prompt: `task ${++this.serial}` });
    isGiven.isAcknowledged = true;
  }

  async perform({ kind, who, whom }) {
    const { host } = this;
    const { running } = host.agent;
    const known = [...new Set(this.names.values())];
    const conductors = running.filter(({ input }) => input.delegate);
    const turn = pick(conductors, who);
    const own = turn && this.names.get(turn.session);
    const child = pick(
      known.filter((name) => name.slice(0, name.lastIndexOf(".")) === own && name !== own),
      whom,
    );
    const label = child?.split(".").at(-1);
    // A stop of the root ends most of a history, so it is the rarer one.
    const target = pick(whom % 4 === 0 ? known : known.slice(1), who) ?? "nobody";
    const session = () => host.system.get(target);
    switch (kind) {
      case "spawn":
        return turn ? this.give(turn, "spawn", `c${++this.serial}`) : (await host.system.get("r"))?.send("more");
      case "send":
        return child && this.give(turn, "send", label);
      case "toolCancel":
      case "toolClose":
        return (
          child && this.stopping(child, () => turn.input.delegate(kind.slice(4).toLowerCase(), { name: label }), true)
        );
      case "end":
        return pick(running, who)?.release();
      case "die":
        return pick(running, who)?.fail();
      case "prompt":
        return (await host.system.get("r"))?.send("more");
      case "cancel":
        return this.stopping(target, async () => (await session())?.cancel());
      case "close":
        return this.stopping(target, async () => (await session())?.close().then(() => this.closed.add(target)));
      case "pause":
      case "play":
        return (await session())?.[kind]();
      case "crash":
        return this.crash();
      case "crashAtCommit": {
        let left = who % 4;
        host.disk.hooks = { [whom % 2 ? "before" : "after"]: () => left-- === 0 && this.crash() };
        return;
      }
      case "failCommit":
        return host.disk.failCommits(1 + (who % 2));
      case "failPart":
        return host.fail(pick(["delegation", "sessions", "store"], who));
    }
  }

  async play(steps) {
    for (const step of steps) {
      await this.up();
      if (step.kind === "restart") {
        this.host.disk.hooks = {};
        await this.host.stop();
        this.isDown = true;
        continue;
      }
      // Refusals are part of the history.
      this.perform(step).catch(() => {});
      if (!step.hasty) await this.host.clock.advance(500);
    }
  }

  /** The faults stop, and every agent answers. */
  async drain() {
    const { host } = this;
    host.disk.hooks = {};
    host.disk.failCommits(0);
    await this.up();
    await host.clock.advance("2m");
    host.agent.when("", {});
    for (let round = 0; round < 2; round++) {
      for (const { id } of await host.system.list()) await (await host.system.get(id)).play();
      host.agent.release();
      await host.clock.advance("2m");
    }
  }

  async check() {
    const { system, agent, disk } = this.host;
    const sessions = await system.list({ all: true });
    const open = sessions.filter(({ state }) => state !== "closed");
    const turnsOf = new Map();
    for (const { id, name } of sessions) turnsOf.set(name, await (await system.get(id)).turns());
    for (const { name, parent, state, queued, waitsFor } of open) {
      expect([name, state, queued, waitsFor]).toEqual([name, "idle", 0, undefined]);
      if (parent)
        expect(
          open.map((it) => it.name),
          `the parent of ${name} is open`,
        ).toContain(parent);
      expect(
        [...this.closed].filter((closed) => isBelow(name, closed)),
        "a close holds",
      ).toEqual([]);
    }
    let delivered = 0;
    for (const { name, parent } of sessions.filter(({ parent }) => parent)) {
      const line = `\nThe child ${name.split(".").at(-1)} `;
      const heard = agent.journal.filter(
        ({ prompt, session }) => this.names.get(session) === parent && prompt.includes(REPORT),
      );
      const stored = turnsOf.get(parent).map(({ prompt }) => prompt);
      const told = count(stored.join("\n"), line);
      const owed = this.owed.filter((task) => task.child === name && task.isAcknowledged).length;
      expect(told, `no result of ${name} is lost`).toBeGreaterThanOrEqual(owed);
      expect(told, `no result of ${name} is doubled`).toBeLessThanOrEqual(
        turnsOf.get(name).filter(({ id }) => id.startsWith("task:")).length,
      );
      // A turn that a pause held starts over, with the same prompt.
      expect(count([...new Set(heard.map(({ prompt }) => prompt))].join("\n"), line)).toBeLessThanOrEqual(told);
      delivered += owed;
    }
    expect(await disk.sql("SELECT * FROM tasks")).toEqual([]);
    await this.host.stop();
    expect(this.host.clock.pending).toEqual([]);
    return delivered;
  }
}

test(
  "in trees with crashes, cancels and closes at any point, no result is lost or doubled, and no child is orphaned",
  async () => {
    let delivered = 0;
    const property = fc.asyncProperty(fc.array(STEPS, { minLength: 15, maxLength: 40 }), async (steps) => {
      const forest = new Forest();
      try {
        await forest.start();
        await forest.play(steps);
        await forest.drain();
        delivered += await forest.check();
      } finally {
        forest.host.crash();
      }
    });
    const numRuns = Number(process.env.RUNS ?? 12);
    await fc.assert(property, { seed: Number(process.env.SEED ?? 19), numRuns, endOnFailure: !process.env.SHRINK });
    expect(delivered, "the histories owe results").toBeGreaterThan(numRuns / 2);
  },
  Math.max(60_000, Number(process.env.RUNS ?? 0) * 2000),
);

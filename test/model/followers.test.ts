import fc from "fast-check";
import { settle } from "holdfast/testing";
import { expect, test } from "vitest";
import { finish } from "../../src/testing/histories/play.js";
import { histories } from "../../src/testing/histories/steps.js";
import { World } from "../../src/testing/histories/world.js";
import { runs } from "../sample.js";
import "./quiet.js";

const { SEED = 1, SEED_PATH = "" } = process.env;

/** Follows one session through every life of the host, each time from the cursor of the last event. */
class Story {
  readonly events = [];
  #cursor = "0";
  #handle;

  async resume(session) {
    const { handle } = session;
    if (!handle || handle === this.#handle) return;
    this.#handle = handle;
    const follower = handle.follow({ cursor: this.#cursor });
    for await (const event of follower) {
      if (session.handle !== handle) return;
      if (event.outcome?.kind !== "deferred") this.events.push(event);
      this.#cursor = follower.cursor();
    }
  }

  of(...types: string[]) {
    return this.events.filter(({ type }) => types.includes(type));
  }
}

async function playFollowed({ steers, steps }) {
  const world = new World();
  const stories = new Map();
  world.host.pool.canSteer = steers;
  async function follow() {
    await world.revive();
    for (const session of world.witness.sessions) {
      if (!stories.has(session)) stories.set(session, new Story());
      void stories.get(session).resume(session);
    }
  }
  try {
    await world.begin();
    for (const step of steps) {
      await follow();
      await world.take(step);
      if (step.hurry !== undefined) continue;
      await settle();
      await world.awaitRestarts();
    }
    await finish(world);
    await follow();
    await settle();
    for (const [{ handle }, story] of stories) {
      const turns = await handle.turns();
      expect(story.of("accepted").map(({ turn }) => turn)).toEqual(turns.map(({ id }) => id));
      for (const { id, outcome } of turns) {
        const told = story.of("accepted", "started", "text", "outcome").filter(({ turn }) => turn === id);
        expect(told.map(({ type }) => type).join()).toMatch(/^accepted(,started(,text)*)?,outcome$/);
        expect(told.at(-1).outcome).toEqual(outcome);
        if (outcome.kind === "completed" && !outcome.joined)
          expect(told.map(({ text }) => text).join("")).toContain(outcome.text);
      }
    }
  } finally {
    await world.dispose();
  }
}

test("a follower that resumes from its cursor tells the same story as the store", { timeout: 180_000 }, async () => {
  const options = {
    numRuns: runs({ sample: 8, full: 30 }),
    seed: Number(SEED),
    path: SEED_PATH,
    includeErrorInReport: true,
  };
  await expect(fc.assert(fc.asyncProperty(histories(60), playFollowed), options)).resolves.toBeUndefined();
});

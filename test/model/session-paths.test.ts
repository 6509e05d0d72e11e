import { expect, test } from "vitest";
import { isFull, sampleOf } from "../sample.js";
import { replayInSystem } from "./session-paths.js";
import "./quiet.js";

test.skipIf(isFull).each(["session", "runLoop"])(
  "a sample of the transitions of %s keeps the guarantees in the whole system",
  (id) => expect(replayInSystem(id, false, sampleOf)).resolves.toBeDefined(),
);

test.runIf(isFull).each(["session", "runLoop"])(
  "every transition of %s keeps the guarantees in the whole system",
  { timeout: 180_000 },
  async (id) => {
    const { missed, covered, all, paths } = await replayInSystem(id);
    expect(missed).toEqual([]);
    console.log(
      `Wired chart ${id}: ${all.filter((one) => covered.has(one)).length}/${all.length} transitions covered by ${paths} paths`,
    );
  },
);

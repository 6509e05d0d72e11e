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
    const { missed, all, paths } = await replayInSystem(id);
    // handover.test.ts has the agents that outlive their host, and workspace/preparing.cases.ts the worktrees.
    expect(
      missed.filter((one) => !/reattaching|unprepared|checkingOut|settingUp|work.idle on always #[13]/.test(one)),
    ).toEqual([]);
    console.log(`Wired chart ${id}: ${all.length - missed.length}/${all.length} transitions covered by ${paths} paths`);
  },
);

import { expect, test } from "vitest";
import { platformContract } from "../../src/testing/platform-contract.js";
import { FakeBand } from "../fakes/band.js";
import { sampleOf } from "../sample.js";

const lacks = ["edits", "buttons", "files", "unsupported", "threads", "replies", "bystanders", "markup"];

for (const { name, run } of sampleOf(platformContract({ start: (clock) => FakeBand.start(clock), lacks }), 3)) {
  test(name, () => expect(run()).resolves.toBeUndefined());
}

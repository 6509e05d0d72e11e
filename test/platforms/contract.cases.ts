import { describe, expect, test } from "vitest";
import { platformContract } from "../../src/testing/platform-contract.js";
import { FAKES } from "./harness.js";

const LACKS = { Slack: ["working"], Discord: ["markup"] };
const has = ["quotes", "inboundEdits", "choices", "uploads"];

describe.each(Object.entries(FAKES))("%s", (platform, Fake) => {
  for (const { name, run } of platformContract({ start: (clock) => Fake.start(clock), lacks: LACKS[platform], has })) {
    test(name, () => expect(run()).resolves.toBeUndefined());
  }
});

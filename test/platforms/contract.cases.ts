import { describe, expect, test } from "vitest";
import { platformContract } from "../../src/testing/platform-contract.js";
import { sampleOf } from "../sample.js";
import { FAKES } from "./harness.js";

const LACKS = { Slack: ["working"], Discord: ["markup"] };
const has = ["quotes", "inboundEdits", "choices", "uploads"];

describe.each(Object.entries(FAKES))("%s", (platform, Fake) => {
  const clauses = platformContract({ start: (clock) => Fake.start(clock), lacks: LACKS[platform], has });
  for (const { name, run } of sampleOf(clauses, Object.keys(FAKES).indexOf(platform))) {
    test(name, () => expect(run()).resolves.toBeUndefined());
  }
});

import { describe } from "vitest";

// One worker runs them all, so that the libraries load once.
describe("input", async () => void (await import("./chat/input.cases.js")));
describe("split", async () => void (await import("./chat/split.cases.js")));
describe("wording", async () => void (await import("./chat/wording.cases.js")));

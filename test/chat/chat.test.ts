import { describe } from "vitest";

// One worker runs them all, so that the system and its libraries load once. Pick some with `-t`.
describe("choices", async () => void (await import("./choices.cases.js")));
describe("cli", async () => void (await import("./cli.cases.js")));
describe("contract", async () => void (await import("./contract.cases.js")));
describe("conversation", async () => void (await import("./conversation.cases.js")));
describe("crash", async () => void (await import("./crash.cases.js")));
describe("delegation", async () => void (await import("./delegation.cases.js")));
describe("directory", async () => void (await import("./directory.cases.js")));
describe("files", async () => void (await import("./files.cases.js")));
describe("edits", async () => void (await import("./edits.cases.js")));
describe("quotes", async () => void (await import("./quotes.cases.js")));
describe("notify", async () => void (await import("./notify.cases.js")));
describe("owners", async () => void (await import("./owners.cases.js")));
describe("poller", async () => void (await import("./poller.cases.js")));
describe("recovery", async () => void (await import("./recovery.cases.js")));
describe("restart", async () => void (await import("./restart.cases.js")));
describe("secrets", async () => void (await import("./secrets.cases.js")));
describe("simulation", async () => void (await import("./simulation.cases.js")));
describe("time", async () => void (await import("./time.cases.js")));
describe("warnings", async () => void (await import("./warnings.cases.js")));

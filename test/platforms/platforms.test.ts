import { describe } from "vitest";

// One worker runs them all, so that the system and its libraries load once. Pick some with `-t`.
describe("adapters", async () => void (await import("./adapters.cases.js")));
describe("catch-up", async () => void (await import("./catch-up.cases.js")));
describe("contract", async () => void (await import("./contract.cases.js")));
describe("discord", async () => void (await import("./discord.cases.js")));
describe("emulators", async () => void (await import("./emulators.cases.js")));
describe("notify", async () => void (await import("./notify.cases.js")));
describe("proxies", async () => void (await import("./proxies.cases.js")));
describe("questions", async () => void (await import("./questions.cases.js")));
describe("files", async () => void (await import("./files.cases.js")));
describe("render", async () => void (await import("./render.cases.js")));
describe("slack", async () => void (await import("./slack.cases.js")));
describe("stock-clients", async () => void (await import("./stock-clients.cases.js")));
describe("system", async () => void (await import("./system.cases.js")));
describe("telegram", async () => void (await import("./telegram.cases.js")));

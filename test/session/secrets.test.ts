import fc from "fast-check";
import { SimulatedClock } from "holdfast/testing";
import { expect, test } from "vitest";
import { Secrets } from "../../actors/secrets.js";
import { Transcript } from "../../actors/session/transcript.js";
import { startSession } from "./setup.js";

test("a secret is masked however the agent's chunks cut it, and nothing else is lost", () => {
  const secrets = new Secrets();
  for (const secret of ["sk-aab-12345", "xoxb-sk-aab-12345-z"]) secrets.remember(secret);
  const whole = "ask sk-a sk-aab-12345, xoxb-sk-aab-12345-z and sk";
  const cuts = fc.uniqueArray(fc.integer({ min: 1, max: whole.length }));
  const property = fc.property(cuts, (positions) => {
    const transcript = new Transcript(new SimulatedClock(), secrets, { publish() {} });
    const edges = [0, ...positions.sort((a, b) => a - b), whole.length];
    for (let at = 1; at < edges.length; at++)
      transcript.add({ type: "text", text: whole.slice(edges[at - 1], edges[at]) });
    transcript.end();
    expect(transcript.text).toBe("ask sk-a [secret], [secret] and sk");
  });
  fc.assert(property, { seed: 1 });
});

test("a logger that throws or rejects disturbs nothing", async () => {
  const broken = () => Promise.reject(new Error("the log is full"));
  const logger = { debug: () => JSON.parse("{"), info: broken, warn: broken, error: broken };
  const { session, host, run } = await startSession({ logger });
  await session.cancel();
  host.pool.refuse("start_timeout", 1);
  expect(await run("a")).toMatchObject({ kind: "completed" });
});

const TOKEN = "sk-live-0123456789abcdef";
const KEY_LINES = ["MIIEvQIBADANBgkqhkiG9w0BAQEFAASC", "BKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj", "MzEfYyjiWA4R4/M2bS1GB4t7"];
const KEY = ["-----BEGIN PRIVATE KEY-----", ...KEY_LINES, "-----END PRIVATE KEY-----", ""].join("\n");
const call = { type: "tool", id: "call", title: "cat", status: "in_progress" } as const;

/** What is heard of an agent that yields `said`, live and from the store. */
async function overhear(said, options) {
  const run = async function* () {
    yield* said;
  };
  const agents = { talker: { run }, ...options.agents };
  const { session, host } = await startSession({ ...options, agents, defaultAgent: "talker" });
  const turn = await session.send("Talk");
  const outcome = await turn.outcome;
  const stored = [];
  for await (const event of await (await (await host.restart()).get("s")).turn(turn.id)) stored.push(event);
  return { outcome, stored, everything: JSON.stringify([host.events, stored]) };
}

const unstarted = (env) => ({ agents: { other: { command: "other", env } } });
const mcpServers = { db: { url: "http://127.0.0.1:9/", headers: { Authorization: `Bearer ${TOKEN}` } } };

test.each([
  ["an agent", unstarted({ API_KEY: TOKEN })],
  ["an agent's MCP server", { agents: { other: { command: "other", mcpServers } } }],
  ["a session's MCP server", { sessions: { ops: { cwd: ".", mcpServers } } }],
  ["a schedule's MCP server", { schedules: { job: { cron: "0 0 1 1 *", cwd: ".", prompt: "Go", mcpServers } } }],
])("the secret of %s that has not started is masked", async (_, options) => {
  expect((await overhear([`It is ${TOKEN}.`], options)).outcome.text).toBe("It is [secret].");
});

test("a secret that a reload adds is masked at once", async () => {
  const { host, run } = await startSession();
  await host.system.configure({ sessions: { ops: { cwd: ".", mcpServers } } });
  expect((await run(TOKEN)).text).toBe("echo: [secret]");
});

test.each([
  ["in a diff", KEY.replace(/^/gm, "+")],
  ["with numbered lines", KEY.replace(/^/gm, " 12\t")],
  ["with CRLF", KEY.replaceAll("\n", "\r\n")],
  ["in JSON", JSON.stringify({ key: KEY })],
])("a key of several lines is masked %s", async (_, text) => {
  const said = [text, { ...call, status: "completed", output: text }];
  const { everything } = await overhear(said, unstarted({ PRIVATE_KEY: KEY }));
  expect(everything).toContain("[secret]");
  for (const line of KEY_LINES) expect(everything).not.toContain(line);
});

test.each([
  ["a tool update", [call]],
  ["a thought", [{ type: "thought", text: "Hm." }]],
  ["a plan", [{ type: "plan", entries: [] }]],
  ["a tool update and a blank line", [call, "\n\n"]],
])("a secret is masked with %s between its halves", async (_, between) => {
  for (const cut of [1, 3, 4, 12, TOKEN.length - 1]) {
    const said = [`It is ${TOKEN.slice(0, cut)}`, ...between, `${TOKEN.slice(cut)}.`];
    const { outcome, everything } = await overhear(said, unstarted({ API_KEY: TOKEN }));
    expect(outcome.text).toMatch(cut > 3 ? /^It is \s*\[secret\]\.$/ : /^It is s(k-)?\s*\[secret\]\.$/);
    expect(everything).not.toMatch(/sk-l|cdef/);
  }
});

test("words that merely end as a secret begins keep their place before a tool call", async () => {
  const { stored } = await overhear(["I will read the files", call], unstarted({ API_KEY: TOKEN }));
  expect(stored.slice(0, 2)).toMatchObject([{ text: "I will read the files" }, call]);
});

test("a command's output so far does not show the beginning of a secret", async () => {
  const said = [TOKEN.slice(0, -1), `${TOKEN} and s`].map((output) => ({ ...call, output }));
  const { stored, everything } = await overhear(said, unstarted({ API_KEY: TOKEN }));
  expect(everything).not.toContain("sk-l");
  expect(stored.findLast(({ type }) => type === "tool").output).toBe("[secret] and s");
});

test("a secret that equals a word of the protocol changes no event's meaning", async () => {
  const done = { ...call, id: "call-12345", status: "completed", output: "completed call-12345" };
  const { outcome, stored } = await overhear([done], unstarted({ A_KEY: "completed", B_KEY: "call-12345" }));
  expect(outcome.kind).toBe("completed");
  expect(stored[0]).toMatchObject({ ...done, output: "[secret] [secret]" });
});

test("a secret is masked where it is the name of a tool's argument", async () => {
  const secret = "tok-abcdef123456";
  const { host, begin, session } = await startSession();
  const agents = { scripted: { run: host.agent.run }, idle: { command: "idle", env: { API_TOKEN: secret } } };
  await host.system.configure({ agents });
  const { received } = await begin("hold");
  void received.ask({ title: "Grant", input: { tokens: [{ [secret]: "admin" }] } });
  const asked = async () => (await session.status()).questions[0]?.input;
  await expect.poll(asked).toEqual({ tokens: [{ "[secret]": "admin" }] });
});

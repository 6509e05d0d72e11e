import { describe, expect, test } from "vitest";
import { endingOfClose, endingOfRefusal, OUTLASTED, SUPERSEDED } from "../../machines/platforms/band/endings.js";
import {
  Control,
  Id,
  Identified,
  Profile,
  readRefusal,
  readRetryAfter,
  toSignal,
} from "../../machines/platforms/band/frames.js";
import { isWaiting, Message, renderBand, toInbound } from "../../machines/platforms/band/messages.js";
import { BandOptions, socketAddress } from "../../machines/platforms/band/options.js";
import { parse } from "../../machines/values.js";

const ME = "3f1c9a52-7b0e-4d6a-9c41-52e8a0b7d913";

describe("Band's options", () => {
  const options = (given) => parse(BandOptions, { token: "key", agentId: ME, ...given }, "platform");

  test("take the agent's id as it was pasted", () => {
    expect(options({ agentId: ` ${ME.toUpperCase()}\n` }).agentId).toBe(ME);
  });

  test.each(["", "/", "//", "/api/v1", "/api/v1/", "/api/v1/agent"])("take an apiUrl that ends in %j", (end) => {
    expect(options({ apiUrl: `https://example.com/band${end}` }).apiUrl).toBe("https://example.com/band");
  });

  test.each([
    ["agentId", "expected the agent's UUID", ["@ann", "ann/coder", "coder!", ""]],
    [
      "apiUrl",
      'expected an address such as "https:',
      ["example.com", "wss://a.test", "xhttp://a.test", "httpx://a.test"],
    ],
    ["socketUrl", 'expected an address such as "wss:', ["https://a.test", "news://a.test", "wsx://a.test"]],
  ])("refuse a wrong %s", (key, hint, values) => {
    for (const value of values) expect(() => options({ [key]: value }), value).toThrow(`${key}: ${hint}`);
  });

  test.each([
    [{}, "wss://app.band.ai/api/v1/socket/websocket?"],
    [{ apiUrl: "http://a.test:81/http" }, "ws://a.test:81/http/api/v1/socket/websocket?"],
    [{ apiUrl: "HTTPS://a.test" }, "wss://a.test/api/v1/socket/websocket?"],
    [{ socketUrl: "ws://b.test/s" }, "ws://b.test/s?"],
    [{ socketUrl: "wss://b.test/s?region=eu" }, "wss://b.test/s?region=eu&"],
  ])("%j put the socket at %s, without the key", (given, start) => {
    const address = (evicts) => socketAddress(options(given), evicts).href;
    expect(address(true)).toBe(`${start}vsn=2.0.0&agent_id=${ME}&on_conflict=supersede`);
    expect(address(false)).toBe(`${start}vsn=2.0.0&agent_id=${ME}&on_conflict=reject`);
  });
});

describe("what Band sends", () => {
  test("may have fields that are not known", () => {
    const profile = { id: ME, handle: "ann/coder", owner_uuid: "ann" };
    expect(Profile.parse({ ...profile, name: "Coder" })).toEqual(profile);
    expect(Identified.parse({ id: ME, title: "Ops" })).toEqual({ id: ME });
  });

  test.each(["", "../me", "a/b", "a?", "a".repeat(101)])("may not have the id %j, which would go into a path", (id) => {
    expect(Id.safeParse(id).success).toBe(false);
  });
});

describe("a refusal from Band", () => {
  test("gives its code, the start of its message and the wrong fields", () => {
    const error = { code: "validation_error", message: "x".repeat(999), details: { "/content": ["is blank"] } };
    const refused = { status: 422, code: "validation_error", message: "x".repeat(300), fields: ["/content"] };
    expect(readRefusal(422, { error }, null)).toEqual(refused);
  });

  test("keeps its code when its details have another shape", () => {
    expect(readRefusal(422, { error: { code: "bad", details: ["a"] } }, null)).toMatchObject({
      code: "bad",
      fields: [],
    });
  });

  test.each([undefined, "<html>", { error: "Bad gateway" }, { error: { code: null, message: null } }])(
    "has only its status if the body is %j",
    (body) => expect(readRefusal(502, body, undefined)).toEqual({ status: 502, fields: [] }),
  );

  test.each([
    [2, "9", 2000],
    [null, "9", 9000],
    [0, null, undefined],
    [null, "-1", undefined],
    [null, "soon", undefined],
    [null, "Infinity", undefined],
  ])("with retry_after %j and Retry-After %j asks for a wait of %j", (retry_after, header, wait) => {
    expect(readRefusal(429, { error: { retry_after } }, readRetryAfter(header, undefined, 0)).retryAfter).toBe(wait);
  });
});

describe("the end of a socket", () => {
  test.each([
    [
      { status: 400, code: "bad", message: "No." },
      "final",
      /^Band answered with status 400 \(bad\): No\. Check `socketUrl`/,
    ],
    [{ status: 401 }, "final", /^Band refused the key/],
    [{ status: 403 }, "final", /^Band refused the key/],
    [{ status: 409, retryAfter: 5 }, "conflict", /still has a socket for this agent/],
    [{ status: 429, retryAfter: 5, message: "Slow down." }, "passing", /^Band answered with status 429: Slow down\.$/],
    [{ status: 503 }, "passing", /^Band answered with status 503\.$/],
  ])("by the refusal %j is %s", (refused, kind, message) => {
    const { retryAfter } = refused;
    expect(endingOfRefusal(refused)).toEqual({ kind, message: expect.stringMatching(message), retryAfter });
  });

  test.each([
    [1000, "", "passing", /^The Band socket closed with code 1000\.$/, undefined],
    [1001, "going away", "passing", /code 1001 \(going away\)\.$/, undefined],
    [1008, "", "final", /code 1008\. Check that the agent and its key still exist/, undefined],
    [1013, "", "passing", /code 1013/, 30_000],
  ])("by the close code %d %j is %s", (code, reason, kind, message, retryAfter) => {
    expect(endingOfClose({ code, reason })).toEqual({ kind, message: expect.stringMatching(message), retryAfter });
  });

  test.each([
    ["connected as the same Band agent", SUPERSEDED],
    ["has held the Band agent for 1m or more", OUTLASTED],
  ])("says what to do when another client %s", (cause, ending) => {
    const message = expect.stringContaining(`This link was superseded: another client ${cause}. Stop that one`);
    expect(ending).toEqual({ kind: "superseded", message });
  });
});

describe("a control signal", () => {
  const signal = (fields) => toSignal(Control.parse({ mode: "stop", scope: "agent", agent_id: ME, ...fields }), ME);

  test.each([
    [{ correlation_id: "c" }, { mode: "stop", id: "c" }],
    [{ mode: "play", room_id: null, execution_id: null, correlation_id: "" }, { mode: "play" }],
    [
      { mode: "interrupt", room_id: "r", execution_id: "e" },
      { mode: "interrupt", chat: "r" },
    ],
    [
      { scope: "room", room_id: "r" },
      { mode: "stop", chat: "r" },
    ],
  ])("with %j applies as %j", (fields, applied) => expect(signal(fields)).toEqual(applied));

  test.each([{ scope: "room" }, { execution_id: "e" }, { agent_id: "another", room_id: "r" }])(
    "with %j has no target here",
    (fields) => expect(signal(fields)).toBeUndefined(),
  );
});

describe("a message from Band", () => {
  const sent = { id: "m1", content: "hi", message_type: "text", sender_id: "ann", sender_type: "User" };
  const message = (fields) => Message.parse({ ...sent, ...fields });

  test.each([
    [{ sender_name: "Ann" }, { id: "ann", name: "Ann", bot: false }],
    [
      { sender_name: null, sender_type: "Agent" },
      { id: "ann", bot: true },
    ],
    [
      { sender_type: "Webhook", metadata: { mentions: "none" } },
      { id: "ann", bot: true },
    ],
  ])("with %j is addressed to the agent by %j", (fields, sender) => {
    const inbound = { type: "message", chat: "r", id: "m1", sender, text: "hi", direct: false, addressed: true };
    expect(toInbound(message(fields), "r", ME)).toEqual(inbound);
  });

  const statusFor = (agent, status) => ({ metadata: { delivery_status: { [agent]: { status } } } });
  test.each([
    [true, {}],
    [true, { metadata: {} }],
    [true, { metadata: { delivery_status: "unknown" } }],
    [true, statusFor(ME, "processing")],
    [true, statusFor("another", "processed")],
    [false, statusFor(ME, "processed")],
    [false, statusFor(ME, "failed")],
    [false, { message_type: "thought" }],
  ])("still waits (%s) with %j", (waits, fields) => expect(isWaiting(message(fields), ME)).toBe(waits));

  const mentions = [
    { id: "me", handle: "ann/coder" },
    { id: "bob", handle: "@bob", name: "Robert" },
    { id: "cy", name: "Cy @ work" },
    { id: "dee" },
  ];
  test.each([
    ["@[[me]] fix it", "fix it"],
    ["  @[[me]]\n\n fix it", "fix it"],
    ["@[[me]]fix it", "fix it"],
    ["@[[me]] @[[bob]] fix it", "@bob fix it"],
    ["@[[me]] @[[bob]] @[[dee]]\nfix it", "@bob @dee\nfix it"],
    ["@[[bob]]  @[[me]] /status", "/status"],
    ["@[[bob]] @[[me]] !Stop", "!Stop"],
    ["@[[bob]] and/or you", "@bob and/or you"],
    ["@[[bob]] // why?", "@bob // why?"],
    ["ask @[[me]], @[[cy]], @[[dee]] or @[[eve]]", "ask @ann/coder, @Cy @ work, @dee or @[[eve]]"],
  ])("that says %j is read as %j", (content, text) => {
    expect(toInbound(message({ content, metadata: { mentions } }), "r", "me").text).toBe(text);
  });
});

describe("a reply on Band", () => {
  test.each(["```js", "~~~", "# Title", "> quote", "| a |", "- a", "* a", "+ a", "1. a", "12) a", "    code"])(
    "that begins with %j leaves the mention a line of its own",
    (block) => expect(renderBand(block)).toBe(`\n\n${block}`),
  );

  test.each(["Done. # 1", "**Done**", "-1", "1.5 s", "a) b", "@ann, @[[x]]"])("that says %j is left alone", (text) => {
    expect(renderBand(text)).toBe(text);
  });

  test("mentions nobody by quoting a mention", () => {
    const quoted = `@[[${ME}]] and @[[${ME.toUpperCase()}]]`;
    expect(renderBand(quoted)).toBe(quoted.replaceAll("@", "@\u2060"));
  });
});

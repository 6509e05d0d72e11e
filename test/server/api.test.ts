import { once } from "node:events";
import { existsSync, mkdtempSync, realpathSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createSystem } from "holdfast";
import { describe, expect, onTestFinished, test } from "vitest";
import { httpClient, readEvents } from "./http.js";

async function* run({ prompt, signal, ask }) {
  const [word, count, size] = prompt.split(" ");
  if (word === "flood") for (let sent = 0; sent < count; sent++) yield "x".repeat(size);
  else if (word === "ask") yield (await ask({ title: "Deploy" })) ? "allowed" : "refused";
  else if (word === "work") {
    yield* ["one ", "two "];
    yield { type: "tool", id: "t", title: "Build", status: "completed" };
    yield* ["three ", "four"];
  } else {
    yield prompt;
    if (word === "hang") await once(signal, "abort");
  }
}

async function host(folder = "state") {
  const cwd = realpathSync(mkdtempSync(join(tmpdir(), "holdfast-http-")));
  const stateDir = join(cwd, folder);
  const system = await createSystem({
    stateDir,
    agents: { own: { run } },
    timeouts: { drain: 0 },
    limits: { queue: 2 },
  });
  onTestFinished(async () => {
    await system.close();
    rmSync(cwd, { recursive: true });
  });
  const { socket } = await system.listen();
  const session = await system.session("s", { cwd });
  const finish = async (prompt: string, id?: string) => (await session.send(prompt, { id })).outcome;
  return { system, session, finish, cwd, stateDir, socket, http: httpClient(() => socket) };
}

const STREAM = { accept: "text/event-stream" };
const textOf = (events) => events.map((event) => (event.type === "text" ? event.text : "")).join("");
const refusal = (status: number, code: string, cause = "") => ({
  status,
  body: { error: { code, message: expect.stringContaining(cause) } },
});

describe("the socket", () => {
  test.each(["state", "long".repeat(40)])("is its owner's alone, and goes with the system: %s", async (folder) => {
    const { system, socket, stateDir, http } = await host(folder);
    expect([socket, dirname(socket)].map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o700]);
    expect((await http.get("/v1/daemon")).body).toMatchObject({ pid: process.pid, stateDir });
    await system.close();
    expect([dirname(socket), join(stateDir, "run")].filter(existsSync)).toEqual([]);
  });

  test("leaves a host's globals, reloading and ending to the host", async () => {
    const before = [Request, Response];
    const { http } = await host();
    expect([Request, Response]).toEqual(before);
    expect(await http.post("/v1/daemon/shutdown")).toEqual(refusal(501, "not_supported"));
    expect(await http.post("/v1/daemon/reload")).toEqual(refusal(501, "not_supported"));
  });
});

describe("requests", () => {
  test("are refused with a stable code and the cause", async () => {
    const { http, cwd } = await host();
    const turns = "/v1/sessions/s/turns";
    expect(await http.get("/v1/nothing")).toEqual(refusal(404, "no_route"));
    expect(await http.post("/v1/sessions/other/turns", { prompt: "hi" })).toEqual(refusal(404, "not_found", "other"));
    expect(await http.post(turns, "{")).toEqual(refusal(400, "invalid_argument", "not JSON"));
    expect(await http.post(turns, { prompt: "hi", mode: "now" })).toEqual(refusal(400, "invalid_argument", "mode"));
    expect(await http.get(`${turns}?limit=1001`)).toEqual(refusal(400, "invalid_argument", "limit"));
    expect(await http.get(`${turns}/none/events`)).toEqual(refusal(404, "not_found", "none"));
    expect(await http.put("/v1/sessions/t", { cwd: "." })).toEqual(refusal(400, "invalid_argument", "absolute"));
    expect(await http.put("/v1/sessions/t", { cwd, agent: "x" })).toEqual(refusal(400, "unknown_agent", "x"));
    expect(await http.post(turns, "{}", { "content-length": 200_000_001 })).toEqual(refusal(413, "too_large"));
    expect(await http.post("/v1/sessions/s/rename", "{}", { "content-length": 1_000_001 })).toEqual(
      refusal(413, "too_large"),
    );

    await http.post("/v1/sessions/s/pause");
    for (const _ of [1, 2]) expect((await http.post(turns, { prompt: "hi" })).status).toBe(202);
    expect(await http.post(turns, { prompt: "hi" })).toEqual(refusal(429, "queue_full"));
  });

  test("read long listings in pages", async () => {
    const { http, system, finish, cwd } = await host();
    for (const id of ["a", "b/?#%", "c"]) await finish(`say ${id}`, id);
    const ids = async (query: string) => (await http.get(`/v1/sessions/s/turns?${query}`)).body.map(({ id }) => id);
    expect([await ids("limit=2"), await ids("after=a&limit=1"), await ids("newest=true&limit=1")]).toEqual([
      ["a", "b/?#%"],
      ["b/?#%"],
      ["c"],
    ]);
    for (const id of ["a", "b/?#%"]) {
      const { body } = await http.get(`/v1/sessions/s/turns/${encodeURIComponent(id)}`);
      expect(body).toMatchObject({ id, outcome: { text: `say ${id}` } });
    }
    const first = await system.session("a", { cwd });
    expect((await http.get(`/v1/sessions?after=${first.id}`)).body).toMatchObject([{ name: "s", state: "idle" }]);
    expect(await ids("after=c")).toEqual([]);
    for (const path of ["/v1/sessions?after=typo", "/v1/sessions/s/turns?after=typo"]) {
      const { status, body } = await http.get(path);
      expect([status, JSON.stringify(body)]).toEqual([404, expect.stringMatching(/after: .* typo/)]);
    }
  });

  test("stop no other turn than the one that they name", async () => {
    const { http, session } = await host();
    const running = await session.send("hang", { id: "second" });
    await expect.poll(async () => (await session.status()).turn).toBe("second");
    const changed = refusal(409, "turn_changed");
    for (const turn of ["first", null]) {
      for (const signal of ["cancel", "pause", "restart", "reset", "close"])
        expect(await http.post(`/v1/sessions/s/${signal}`, { turn }), signal).toEqual(changed);
      expect(await http.post("/v1/sessions/s/turns", { prompt: "hang", mode: "interrupt", turn })).toEqual(changed);
    }
    expect(await session.status()).toMatchObject({ state: "running", turn: "second", queued: 0 });

    const interrupt = { prompt: "hang", id: "third", mode: "interrupt", turn: "second" };
    expect((await http.post("/v1/sessions/s/turns", interrupt)).status).toBe(202);
    expect((await running.outcome).kind).toBe("cancelled");
    await expect.poll(async () => (await session.status()).turn).toBe("third");
    expect((await http.post("/v1/sessions/s/turns", interrupt)).status).toBe(202);
    expect((await http.post("/v1/sessions/s/cancel", { turn: "third" })).status).toBe(200);
    expect((await (await session.turn("third")).outcome).kind).toBe("cancelled");
  });

  test("change settings, and answer a question only once", async () => {
    const { http, session } = await host();
    expect((await http.patch("/v1/sessions/s", { access: "edit" })).body.access).toBe("edit");
    const turn = await session.send("ask");
    const stream = await http.open("GET", `/v1/sessions/s/turns/${turn.id}/events`);
    const { id } = (await readEvents(stream, ({ type }) => type === "permission")).at(-1);
    expect((await http.post(`/v1/sessions/s/questions/${id}/deny`)).status).toBe(200);
    expect(await http.post(`/v1/sessions/s/questions/${id}/approve`)).toEqual(refusal(409, "question_expired"));
    expect((await turn.outcome).text).toBe("refused");
  });
});

describe("a turn's stream", () => {
  test("resumes from each live cursor without a gap or a repeat, though it is replayed from the store", async () => {
    const { http } = await host();
    const live = await readEvents(await http.open("POST", "/v1/sessions/s/turns", { prompt: "work", id: "w" }, STREAM));
    expect(textOf(live)).toBe("one two \n\nthree four");
    for (const [index, { cursor }] of live.slice(0, -1).entries()) {
      const rest = await readEvents(
        await http.open("GET", "/v1/sessions/s/turns/w/events", undefined, { "last-event-id": cursor }),
      );
      const whole = [...live.slice(0, index + 1), ...rest];
      expect(textOf(whole)).toBe("one two \n\nthree four");
      expect(whole.map(({ type }) => type).filter((type) => type !== "text")).toEqual(["tool", "outcome"]);
    }
    expect(textOf(await readEvents(await http.open("GET", "/v1/sessions/s/turns/w/events?cursor=2")))).toBe(
      "e two \n\nthree four",
    );
  });

  test("does not hold up the agent for a stalled viewer, who still gets everything", async () => {
    const { http, session } = await host();
    const stalled = await http.open("POST", "/v1/sessions/s/turns", { prompt: "flood 300 10000", id: "f" }, STREAM);
    expect((await (await session.turn("f")).outcome).kind).toBe("completed");
    expect(textOf(await readEvents(stalled))).toHaveLength(3_000_000);
  });

  test("ends with the outcome when the system closes", async () => {
    const { http, system, session } = await host();
    const events = readEvents(await http.open("POST", "/v1/sessions/s/turns", { prompt: "hang" }, STREAM));
    await expect.poll(async () => (await session.status()).wait?.on).toBe("thinking");
    await system.close();
    expect((await events).at(-1).outcome.kind).toBe("interrupted");
  });
});

describe("the live stream", () => {
  const isOutcome = ({ type }) => type === "outcome";

  test("gives a returning viewer what it missed, and only its own session", async () => {
    const { http, finish, system, cwd } = await host();
    const stream = await http.open("GET", "/v1/sessions/s/events");
    await finish("first");
    const { cursor } = (await readEvents(stream, isOutcome)).at(-1);
    await (await (await system.session("other", { cwd })).send("elsewhere")).outcome;
    await finish("second");
    const missed = await readEvents(await http.open("GET", `/v1/sessions/s/events?cursor=${cursor}`), isOutcome);
    expect(textOf(missed)).toBe("second");
  });

  test("tells a viewer that fell too far behind, or comes from another run, of the gap", async () => {
    const { http, finish } = await host();
    const stalled = await http.open("GET", "/v1/events");
    for (const _ of [1, 2, 3]) expect((await finish("flood 300 10000")).kind).toBe("completed");
    const isGap = ({ type }) => type === "gap";
    expect(textOf(await readEvents(stalled, isGap)).length).toBeLessThan(4_000_000);
    expect(await readEvents(await http.open("GET", "/v1/events?cursor=earlier-1"), isGap)).toHaveLength(1);
  });
});

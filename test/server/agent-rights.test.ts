import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, test, vi } from "vitest";
import { openSystem, scratch, subfolder } from "../agent/harness.js";
import { CLI } from "../cli/home.js";
import { httpClient } from "./http.js";

const SHELL_AGENT = fileURLToPath(new URL("../fakes/shell-agent.mjs", import.meta.url));
const holdfast = `${process.execPath} ${CLI}`;
const mcpServers = { db: { command: "db-server" } };

/** The session `eager` has the given access, and an agent that runs each prompt in a shell. */
async function eagerAgent(access: string, options = {}) {
  const folder = scratch();
  const [cwd, elsewhere] = [subfolder(folder, "work"), subfolder(folder, "elsewhere")];
  const shell = { command: process.execPath, args: [SHELL_AGENT] };
  const system = await openSystem(folder, {
    defaultAgent: "shell",
    agents: { shell, trusted: { ...shell, access: "full" }, served: { ...shell, mcpServers } },
    ...options,
  });
  const host = { reload: vi.fn(async () => {}), shutdown: vi.fn(), restart: vi.fn() };
  const { socket } = await system.listen(host);
  const eager = await system.session("eager", { cwd, access, allowCommands: ["git log"] });
  const run = async (command: string) => (await (await eager.send(command)).outcome).text;
  const curl = (request: string, body = {}) =>
    `curl -sS -w ' %{http_code}' --unix-socket ${socket} -X ${request.replace(" ", " http://holdfast/v1/")} -d '${JSON.stringify(body)}'`;
  return { system, eager, cwd, elsewhere, socket, host, run, curl };
}

async function questionOf(turn) {
  for await (const event of turn) if (event.type === "permission") return event.id;
}

async function answersOf(session) {
  return (await session.turns({ answers: true })).flatMap(({ answers = [] }) => answers);
}

test("an agent cannot answer its own question, however it calls", async () => {
  const { eager, curl } = await eagerAgent("ask");
  const id = `$(${holdfast} status eager --json | grep -oE '"[0-9a-f]{12}"' | tr -d '"' | head -1)`;
  const approve = curl("POST sessions/eager/questions/$id/approve");
  const calls = [
    `${holdfast} approve eager`,
    approve,
    approve.replace(" -d '{}'", ""),
    `${approve} -H 'Transfer-Encoding: chunked'`,
    curl("POST sessions/eager/questions/$id/deny"),
    curl("POST sessions/eager/questions/$id/answer"),
    `env -i ${approve}`,
    `${approve} -A holdfast`,
    // An orphan outside the agent's process group, and one without its environment.
    `(setsid sh -c 'sleep 0.1; "$@"' sh ${approve} &) | cat`,
    `(env -i sh -c 'sleep 0.1; "$@"' sh ${approve} &) | cat`,
  ];
  const turn = await eager.send(`ask id=${id}; ${calls.join("; ")}`);
  let said = "";
  for await (const event of turn) {
    said += event.type === "text" ? event.text : "";
    if (said.includes("exit")) break;
  }
  expect(said.split("The agent of eager cannot answer its own question")).toHaveLength(calls.length + 1);
  expect(await eager.deny(await questionOf(turn))).toBe(true);
  expect((await turn.outcome).text).toMatch(/reject_once$/);
});

test("an agent cannot prompt a session that remembers what it may not do itself", async () => {
  const { system, cwd, run } = await eagerAgent("ask");
  const peer = await system.session("peer", { cwd });
  await peer.approve(await questionOf(await peer.send("ask true")), { remember: true });
  expect(await run(`${holdfast} send peer "ask true"`)).toContain("what a person allowed for that session");
});

test("an agent gives no session or schedule more access than it has", async () => {
  const { system, eager, cwd, elsewhere, host, run, curl } = await eagerAgent("edit");
  const wide = await system.session("wide", { cwd, access: "full" });
  await wide.pause();
  const peer = await system.session("peer", { cwd });
  const question = await questionOf(await peer.send("ask true"));
  const job = { every: "1h", prompt: "true", cwd };
  await system.schedules.add("wide", { ...job, access: "full" });
  await system.schedules.add("aimed", { every: "1h", prompt: "true", session: "wide" });
  await system.schedules.add("hooked", { ...job, resultHook: "true" });
  const state = async () => [
    (await system.list()).map(({ name, queued }) => [name, queued]),
    (await system.schedules.list()).map(({ name, last }) => [name, last]),
    ...(await Promise.all([eager, peer, wide].map(async (session) => (await session.status()).access))),
  ];
  const before = await state();

  const refused: [string, object, string][] = [
    ["PATCH sessions/eager", { access: "full" }, "full access, and the agent has edit"],
    ["PATCH sessions/eager", { allowCommands: ["git"] }, "in allowCommands"],
    ["PATCH sessions/eager", { mcpServers }, "the MCP server db"],
    ["PATCH sessions/wide", { options: { mode: "yolo" } }, "change wide"],
    [
      "POST sessions/eager/turns",
      { prompt: "true", settings: { access: "full", options: { mode: "yolo" } } },
      "full access",
    ],
    ["PATCH sessions/peer", { access: "full" }, "full access"],
    ["PUT sessions/eager", { cwd, access: "full" }, "full access"],
    ["PUT sessions/new", { cwd, access: "full" }, "full access"],
    ["PUT sessions/new", { cwd, agent: "trusted" }, "full access"],
    ["PUT sessions/new", { cwd, agent: "served" }, "the MCP server db"],
    ["PUT sessions/new", { cwd: elsewhere, access: "edit" }, `access to ${elsewhere}`],
    ["PUT sessions/new", { cwd: elsewhere, access: "read-only" }, `access to ${elsewhere}`],
    ["PUT sessions/new", { cwd: subfolder(cwd, ".git"), access: "edit" }, ".git"],
    ["POST sessions/new/turns", { prompt: "true", session: { cwd, agent: "trusted" } }, "full access"],
    ["POST sessions/new/adopt", { cwd, agent: "trusted", conversation: "c" }, "full access"],
    ["POST sessions/wide/turns", { prompt: "true" }, "prompt wide"],
    ["POST sessions/wide/turns", { prompt: "true", session: { defaultCwd: cwd } }, "prompt wide"],
    ["POST sessions/wide/turns", { prompt: "true", session: { cwd } }, "prompt wide"],
    ["POST sessions/wide/play", {}, "play wide"],
    ["POST sessions/wide/reset", {}, "reset wide"],
    ["POST sessions/wide/move", { node: "other" }, "move a session"],
    [`POST sessions/peer/questions/${question}/approve`, {}, "answer a question"],
    ["PUT schedules/new", { ...job, access: "full" }, "full access"],
    ["PUT schedules/new", { ...job, allowCommands: ["rm"] }, "in allowCommands"],
    ["PUT schedules/new", { ...job, agent: "served" }, "the MCP server db"],
    ["PUT schedules/new", { ...job, gate: "true" }, "a gate or a hook"],
    ["PUT schedules/new", { ...job, promptHook: "true" }, "a gate or a hook"],
    ["PUT schedules/new", { every: "1h", prompt: "true", session: "wide" }, "full access"],
    ["POST schedules/wide/runs", {}, "full access"],
    ["POST schedules/wide/play", {}, "full access"],
    ["POST workflows/any/runs", {}, "start a workflow"],
    ["POST workflow-runs/any/events", { type: "approved" }, "send a workflow an event"],
    ["POST workflow-runs/any/retry", {}, "retry a workflow"],
    ["POST schedules/aimed/runs", {}, "full access"],
    ["POST schedules/hooked/runs", {}, "a gate or a hook"],
    ["POST inspector", {}, "the inspector's address"],
    ["POST daemon/reload", {}, "reload the configuration"],
    ["POST daemon/restart", {}, "restart the daemon"],
    ["POST daemon/shutdown", {}, "stop the daemon"],
  ];
  for (const [request, body, cause] of refused) {
    const reply = await run(curl(request, body));
    expect(reply, request).toMatch(/"forbidden".* 403/);
    expect(reply, request).toContain(cause);
  }
  expect(await state()).toEqual(before);
  expect([host.reload.mock.calls, host.shutdown.mock.calls]).toEqual([[], []]);

  const allowed: [string, object][] = [
    ["PUT sessions/helper", { cwd: subfolder(cwd, "part"), access: "edit", allowCommands: ["git log"] }],
    ["POST sessions/asker/turns", { prompt: "true", session: { cwd: elsewhere } }],
    ["POST sessions/wide/restart", {}],
    ["POST sessions/peer/cancel", {}],
    ["PUT schedules/new", job],
    ["POST schedules/new/runs", {}],
    ["POST schedules/wide/pause", {}],
    ["PATCH sessions/eager", { access: "ask" }],
  ];
  for (const [request, body] of allowed) expect(await run(curl(request, body)), request).toMatch(/ 20[02]exit 0/);
  expect(await run(curl("PATCH sessions/eager", { access: "edit" }))).toContain("forbidden");
});

test("an agent of another host, as of `holdfast run`, is no person to this one", async () => {
  const [daemon, other] = [await eagerAgent("ask"), await eagerAgent("read-only")];
  const question = await questionOf(await daemon.eager.send("ask true"));
  const refused = [
    daemon.curl(`POST sessions/eager/questions/${question}/approve`),
    daemon.curl("PUT sessions/new", { cwd: daemon.cwd, access: "full" }),
    `env -i ${daemon.curl("POST inspector")}`,
  ];
  for (const call of refused) expect(await other.run(call)).toMatch(/An agent that has no session here cannot .* 403/);
  expect(await daemon.eager.deny(question)).toBe(true);
});

test("a daemon that an agent starts for itself obeys that agent", async () => {
  const { run, elsewhere } = await eagerAgent("full");
  const own = `HOLDFAST_HOME=${elsewhere} HOLDFAST_DEMO_HOME=${elsewhere}/demo ${holdfast}`;
  expect(await run(`${own} send demo hello --access full && ${own} shutdown`)).toMatch(/hello.*exit 0/s);
});

test("each answer says who gave it, in its event, the history and the log", async () => {
  const onPermission = ({ session }) => session === "handled" || undefined;
  const { system, cwd, socket, run } = await eagerAgent("full", { onPermission });
  const peer = await system.session("peer", { cwd });
  const address = new URL((await system.inspect()).url);
  const headers = { authorization: `Bearer ${address.searchParams.get("token")}` };
  const path = (id: string) => `/v1/sessions/peer/questions/${id}/approve`;
  const env = { HOLDFAST_HOME: system.stateDir };
  const cli = async (...args: string[]) =>
    (await promisify(execFile)(process.execPath, [CLI, ...args], { env })).stdout;
  const ways = [
    [{ kind: "library" }, (id) => peer.approve(id)],
    [{ kind: "cli" }, () => cli("approve", "peer")],
    [{ kind: "http" }, (id) => httpClient(() => socket).post(path(id))],
    [{ kind: "page" }, (id) => fetch(address.origin + path(id), { method: "POST", headers })],
    [{ kind: "agent", session: "eager" }, () => run(`${holdfast} approve peer`)],
  ] as const;
  for (const [by, approve] of ways) {
    const turn = await peer.send("ask true");
    await approve(await questionOf(turn));
    const events = [];
    for await (const event of turn) events.push(event);
    expect(events).toContainEqual(expect.objectContaining({ type: "answer", answer: "allowed", by }));
  }
  expect(await answersOf(peer)).toMatchObject(ways.map(([by]) => ({ subject: "deploy", answer: "allowed", by })));
  expect(await cli("log", "peer")).toMatch(/\? deploy: allowed by the command line.*allowed by the agent of eager/s);

  const handled = await system.session("handled", { cwd });
  await (await handled.send("ask true")).outcome;
  expect(await answersOf(handled)).toMatchObject([{ by: { kind: "handler" } }]);
});

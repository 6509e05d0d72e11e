// An ACP agent that does as it is told. Its argument is a folder, where it reads script.json before each request
// and appends { pid, method, params } to journal.jsonl. `fakeAgent` in faulty-agent.ts sets that up.
//
// The script maps a method, or "start", to the steps that serve it. A prompt that is a JSON array is its own steps;
// any other is said back. The key "session/prompt slow" serves only prompts with that first word.
// See STEPS for what a step can be.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { appendFileSync, closeSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { request, say, serve, update } from "./rpc.mjs";

const folder = process.argv[2];
const script = () => JSON.parse(readFileSync(join(folder, "script.json"), "utf8"));
const note = (method, params) =>
  appendFileSync(join(folder, "journal.jsonl"), `${JSON.stringify({ pid: process.pid, method, params })}\n`);
const isHeld = () => JSON.stringify(script()).includes('"wait":"script"');
const cancels = new Map();
const closes = new Map();
/** By conversation: its directory, and the end of its latest command. */
const [directories, commands] = [new Map(), new Map()];
const ballast = [];
let onEnd = () => process.exit();

const OPTIONS = ["allow_always", "allow_once", "reject_always", "reject_once"];

/** A step is an object with one of these keys. One that returns something answers the request. */
const STEPS = {
  result: (value) => value,
  error: (error) => Promise.reject(error),
  say: (text, id) => void say(id, text),
  update: (change, id) => void update(id, change),
  extension: (params, sessionId) =>
    void process.stdout.write(
      `${JSON.stringify({ jsonrpc: "2.0", method: "_own", params: { sessionId, ...params } })}\n`,
    ),
  stdout: (text) => void process.stdout.write(text),
  stderr: (text) => void process.stderr.write(text),
  /** Says the process's `env`, `pid` or `cwd`. */
  tell: (what, id) => void say(id, JSON.stringify({ env: process.env, pid: process.pid, cwd: process.cwd() }[what])),
  /** Sends a request of this method without parameters, and says the code of the error. */
  request: async (method, id) => void say(id, String((await request(method, {})).error.code)),
  /** Asks for permission, and says the option that was chosen. An option is named after its kind, or by `names`. */
  async ask({ kinds = OPTIONS, names = kinds, ...call }, sessionId) {
    const options = kinds.map((kind, index) => ({ kind, optionId: names[index], name: names[index] }));
    const toolCall = { toolCallId: "call", ...call };
    const { outcome } = await request("session/request_permission", { sessionId, toolCall, options });
    note("answer", outcome);
    say(sessionId, outcome.optionId ?? outcome.outcome);
  },
  /** Sends an elicitation, and says the response. With `notify`, that notification follows it at once. */
  async elicit({ notify, ...params }, sessionId) {
    const response = request("elicitation/create", { sessionId, mode: "form", message: "Where to?", ...params });
    if (notify) await pause(50).then(() => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...notify })}\n`));
    const { error, ...result } = await response;
    say(sessionId, JSON.stringify(error?.code ?? result));
  },
  /** Starts a process that outlives this one, and if `deaf` ignores SIGTERM. It is journalled as "spawned". */
  async spawn({ deaf = false, detached = true, env = process.env }, id) {
    const command = `${deaf ? "trap '' TERM;" : ""} echo; exec sleep 600`;
    const child = spawn("/bin/sh", ["-c", command], {
      detached,
      env,
      cwd: directories.get(id),
      stdio: ["ignore", "pipe", "ignore"],
    });
    commands.set(id, new Promise((resolve) => child.once("exit", () => resolve())));
    await new Promise((resolve) => child.stdout.once("data", resolve));
    note("spawned", { pid: child.pid });
  },
  /** Holds this many more bytes. */
  take: (bytes) => void ballast.push(Buffer.alloc(bytes, 1)),
  /** Waits for a "cancel", a "close", the end of its "command", for another "script", for "ever", or for a number of milliseconds. */
  async wait(until, id) {
    if (typeof until === "number") return pause(until);
    if (until === "script") {
      while (isHeld()) await pause(5);
      return;
    }
    if (until === "command") return commands.get(id);
    const waiters = { cancel: cancels, close: closes }[until];
    return new Promise((resolve) => waiters?.set(id, () => resolve({ stopReason: "cancelled" })));
  },
  /** Says "0 ", "1 " and so on, this many milliseconds apart, for as long as a wait for another script would last. */
  async count(every, id) {
    for (let next = 0; isHeld(); await pause(every)) say(id, `${next++} `);
  },
  /** Runs further steps after the request has been answered. */
  later: (steps, id) => void pause(20).then(() => perform(steps, id)),
  /** Survives the end of its input, and SIGTERM. */
  deaf() {
    onEnd = () => {};
    process.on("SIGTERM", onEnd);
    setInterval(onEnd, 1000);
  },
  closeOutput: () => closeSync(1),
  exit: (code) => new Promise(() => process.stdout.write("", () => process.exit(code))),
};

async function perform(steps, sessionId) {
  for (const step of steps ?? []) {
    const [[name, argument]] = Object.entries(step);
    const answer = await STEPS[name](argument, sessionId);
    if (answer !== undefined) return answer;
  }
}

const usually = {
  initialize: () => ({
    protocolVersion: 1,
    agentCapabilities: { loadSession: true, ...script().capabilities },
    _meta: { steering: { supported: "_session/steering" in script() } },
  }),
  "session/new"({ cwd }) {
    const sessionId = randomUUID();
    directories.set(sessionId, cwd);
    return { sessionId, ...script().offers };
  },
  "session/load": () => script().offers,
  "session/resume": () => script().offers,
  "session/list": () => ({ sessions: [] }),
  "session/close": ({ sessionId }) => closes.get(sessionId)?.(),
  "session/set_mode": () => {},
  "session/set_model": () => {},
  "session/set_config_option": () => {},
  "_session/steering": () => ({ outcome: "injected" }),
  "session/cancel": ({ sessionId }) => cancels.get(sessionId)?.(),
  async "session/prompt"({ sessionId, prompt: [{ text = "no text" }] }) {
    const steps = text.startsWith("[{") ? JSON.parse(text) : [{ say: text }];
    return (await perform(steps, sessionId)) ?? { stopReason: "end_turn" };
  },
};

const scripted = ([method, handler]) => [
  method,
  async (params) => {
    note(method, params);
    const steps = script()[`${method} ${params.prompt?.[0].text?.split(" ")[0]}`] ?? script()[method];
    return (steps && (await perform(steps, params.sessionId))) ?? handler(params);
  },
];

note("start", {});
await perform(script().start);
serve(Object.fromEntries(Object.entries(usually).map(scripted)), () => onEnd());

// What the section `interfaces` times, in order. `#` becomes the number of the repeat, and `ID` what the entry's
// preparation returned. s0 and the schedule `yearly` have the long histories; the other sessions are dormant.
import { readEvents } from "../server/http.js";

const plain = (...lines: string[]) => lines.map((line) => [line]);
const SIGNALS = ["cancel", "pause", "play", "restart", "reset"];
const DEMO = { agent: "demo", cwd: "/" };
const LATER = { every: "100d", prompt: "hello", cwd: "/" };

/** Resolves with the first event of that type in a turn of the demo agent. */
async function demoTurn(http, name: string, prompt: string, until: string) {
  const headers = { accept: "text/event-stream" };
  const response = await http.open("POST", `/v1/sessions/${name}/turns`, { prompt, session: DEMO }, headers);
  return (await readEvents(response, ({ type }) => type === until)).at(-1);
}

const question = async (http) => (await demoTurn(http, "asker", "ask npm test", "permission")).id;

/** A conversation that no session has any more. */
async function orphan(http) {
  await demoTurn(http, "orphan", "hello", "outcome");
  const { conversation } = (await http.get("/v1/sessions/orphan")).body;
  await http.post("/v1/sessions/orphan/close");
  return conversation;
}

export const COMMANDS = [
  ...plain("--version", "status", "status s0", "list", "list --all --json"),
  ...plain("log s0", "log s0 --last 20", "log s0 --turn t10"),
  ...plain("send s0 hello", "send s0 hello --no-wait", "send s1# hello", "send new# hello"),
  ...plain(...SIGNALS.map((signal) => `${signal} s0`), "rename new# renamed#", "close renamed#"),
  ["approve asker", question],
  ["deny asker", question],
  ["deny asker --reason later", question],
  ...plain("forget asker", "set s0", "set s0 --access ask", "set s0 --budget tokens=1000000", "wait s0", "wait --all"),
  ...plain("worktrees", "completion bash", "store backup backup#.db"),
  ...plain("workflow run approval --no-wait --id run#", "workflow list", "workflow status run#"),
  ...plain("workflow send run# reject", "workflow retry run# --no-wait", "workflow cancel run#"),
  ["adopt found# --agent demo --cwd / --conversation ID", orphan],
  ...plain("schedule add later# --every 100d hello", "schedule list", "schedule remove later#"),
  ...plain(...["status", "runs", "run", "cancel", "pause", "play"].map((verb) => `schedule ${verb} yearly`)),
  ...plain(
    "platforms",
    "nodes",
    "inspect --print",
    "reload",
    "doctor",
    "restart --daemon",
    "init --force --agent demo",
  ),
];

/** Streams that are timed until they have begun. */
export const ENDLESS = /(v1|s0|timeline)\/events/;

const gets = (prefix: string, ...paths: string[]) => paths.map((path) => [`GET ${prefix}${path}`]);

export const ROUTES = [
  ...gets("/v1/", "daemon", "events", "platforms", "nodes", "sessions?limit=20", "sessions"),
  ...gets("/v1/sessions/", "s0", "s1#", "s0/events"),
  ["PUT /v1/sessions/put#", { cwd: "/" }],
  ["PATCH /v1/sessions/s0", { access: "ask" }],
  ...gets("/v1/sessions/s0/turns", "?limit=20", "?limit=20&newest=true", "", "/t10", "/t10/events"),
  ["POST /v1/sessions/s0/turns", { prompt: "hello" }],
  ["POST /v1/sessions/s0/turns/t10/cancel"],
  ...SIGNALS.map((signal) => [`POST /v1/sessions/s0/${signal}`]),
  ["POST /v1/sessions/put#/rename", { name: "named#" }],
  ["POST /v1/sessions/named#/close"],
  ...["approve", "deny"].map((answer) => [`POST /v1/sessions/asker/questions/ID/${answer}`, undefined, question]),
  ["POST /v1/sessions/asker/forget", {}],
  ["POST /v1/sessions/s0/open", { session: { defaultCwd: "/" } }],
  ["POST /v1/sessions/s0/commands", { command: "status" }],
  ...gets("/v1/sessions", "?worktrees=true", "/s0/turns?work=true&answers=true"),
  ["POST /v1/workflows/approval/runs", { id: "posted#", cwd: "/" }],
  ...gets("/v1/workflow-runs", "", "/posted#", "/posted#/history"),
  ["POST /v1/workflow-runs/posted#/events", { type: "reject" }],
  ...["retry", "cancel"].map((verb) => [`POST /v1/workflow-runs/posted#/${verb}`]),
  ["PUT /v1/schedules/later#", LATER],
  ...gets("/v1/schedules", "", "/yearly", "/yearly/runs", "/yearly/runs/r10"),
  ...["runs", "cancel", "pause", "play"].map((verb) => [`POST /v1/schedules/yearly/${verb}`, {}]),
  ["DELETE /v1/schedules/later#"],
  ...gets(
    "/v1/",
    "overview",
    "overview?search=s1",
    "tree",
    "tree?search=s1",
    "actor?path=root",
    "timeline",
    "timeline/events",
    "trace",
  ),
  ...gets("/", "health", "metrics"),
  ["POST /v1/inspector", {}],
  ["POST /v1/daemon/reload"],
];

async function ask(subjects) {
  subjects.asker = await subjects.system.session("asking", DEMO);
  for await (const event of await subjects.asker.send("ask npm test")) {
    if (event.type === "permission") return Object.assign(subjects, { question: event.id });
  }
}

const findMade = (prefix: string) => async (subjects, index) => {
  subjects.made = await subjects.system.get(prefix + index);
};

export const CALLS = [
  ["system.get(dormant)", ({ system }, index) => system.get(`s1${index}`)],
  ["system.session(new)", ({ system }, index) => system.session(`made${index}`, { cwd: "/" })],
  ["system.list({ limit: 20 })", ({ system }) => system.list({ limit: 20 })],
  ["system.list()", ({ system }) => system.list()],
  ["system.configure(same)", ({ system, options }) => system.configure(options)],
  ["session.status()", ({ session }) => session.status()],
  ["session.turns()", ({ session }) => session.turns()],
  ["session.turn(id)", ({ session }) => session.turn("t10")],
  ["session.send(text), to its outcome", async ({ session }) => (await session.send("hello")).outcome],
  ...SIGNALS.map((signal) => [`session.${signal}()`, ({ session }) => session[signal]()]),
  ["session.set({ access })", ({ session }) => session.set({ access: "ask" })],
  ["session.rename(name)", ({ made }, index) => made.rename(`other${index}`), findMade("made")],
  ["session.close()", ({ made }) => made.close(), findMade("other")],
  ...["approve", "deny"].map((answer) => [
    `session.${answer}(id)`,
    ({ asker, question }) => asker[answer](question),
    ask,
  ]),
  ["session.forget()", ({ asker }) => asker.forget()],
  ["session.turns({ work: true })", ({ session }) => session.turns({ work: true })],
  ["system.list({ worktrees: true })", ({ system }) => system.list({ worktrees: true })],
  [
    "system.workflows.start(name)",
    ({ system }, index) => system.workflows.start("approval", { id: `w${index}`, cwd: "/" }),
  ],
  ["system.workflows.list()", ({ system }) => system.workflows.list()],
  ["system.workflows.send(id, event)", ({ system }, index) => system.workflows.send(`w${index}`, { type: "reject" })],
  ...["status", "history", "retry", "cancel"].map((verb) => [
    `system.workflows.${verb}(id)`,
    ({ system }, index) => system.workflows[verb](`w${index}`),
    verb === "retry" ? ({ system }, index) => system.workflows.wait(`w${index}`) : undefined,
  ]),
  ["system.schedules.add(new)", ({ system }, index) => system.schedules.add(`added${index}`, LATER)],
  ["system.schedules.list()", ({ system }) => system.schedules.list()],
  ["system.schedules.remove(name)", ({ system }, index) => system.schedules.remove(`added${index}`)],
  ...["runs", "run", "cancel", "pause", "play"].map((verb) => [
    `system.schedules.${verb}(name)`,
    ({ system }) => system.schedules[verb]("yearly"),
  ]),
];

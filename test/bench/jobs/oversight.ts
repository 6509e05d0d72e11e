// Many sessions at once: needs, notices, delegation, workflows, the inspector and restarts.
import { repeat } from "../measure.js";
import { NOTICES } from "./desk.js";
import { complete, completed, connected, firstOf, type Job, leave, ofType, reach } from "./job.js";

async function crowd(place) {
  const sessions = await repeat(place.size, () => place.open({ agent: "asker", cwd: place.cwd }));
  return { sessions, names: sessions.map(({ name }) => name) };
}

const ask = async (session) => {
  const turn = await session.send("go");
  return { session, turn, id: (await firstOf(turn, ofType("permission"))).id };
};
const askAll = async ({ sessions }) => ({ asked: await Promise.all(sessions.map(ask)) });
const approveAll = ({ asked }) => Promise.all(asked.map(({ session, id }) => session.approve(id)));
const outcomes = ({ asked }) => Promise.all(asked.map(async ({ turn }) => completed(await turn.outcome)));
const closeAll = ({ sessions }) => Promise.all(sessions.map((session) => session.close()));

async function askingCrowd(place) {
  const opened = await crowd(place);
  return { ...opened, ...(await askAll(opened)) };
}

const inNewChat = ({ chat }) => ({ room: chat.platform.openChat("direct").chat });

/** Resolves once the parent has read the result of each child. */
async function reported({ session }) {
  const isDone = async () => {
    const { state, queued, waitsFor } = await session.status();
    return state === "idle" && !queued && !waitsFor?.length;
  };
  for await (const { type } of session.follow()) if (["synced", "state"].includes(type) && (await isDone())) return;
}

const delegating = (send) => async (at) => {
  await send(at, `spawn ${at.size}`);
  await reported(at);
};

function done(run) {
  if (run.state !== "done") throw new Error(JSON.stringify(run.error ?? run.state));
  return run;
}

const runInput = ({ size, cwd }) => ({ input: { task: size }, cwd });

async function runWorkflow(at) {
  const { workflows } = at.system;
  return done(await workflows.wait((await workflows.start("review", runInput(at))).id));
}

const inspecting = (label: string, route: (at) => string): Job => ({
  label: `The inspector's ${label}, with {20} sessions that ask`,
  async first(place) {
    return { ...(await askingCrowd(place)), page: new URL((await place.system.inspect()).url) };
  },
  async http(at) {
    const headers = { authorization: `Bearer ${at.page.searchParams.get("token")}` };
    const response = await fetch(new URL(route(at), at.page), { headers });
    const body = await response.text();
    if (!response.ok) throw new Error(body);
  },
  last: closeAll,
});

export const OVERSIGHT: Job[] = [
  {
    label: "Listing sessions, of which {20} need a person and {200} are dormant",
    first: askingCrowd,
    before: inNewChat,
    library: (at) => at.system.list(),
    http: (at) => at.http("GET", "/v1/sessions"),
    command: (at) => at.holdfast("list"),
    chat: (at) => at.chat.say(at.room, "/sessions"),
    editor: (at) => at.editor.request("session/list", {}),
    last: closeAll,
  },
  {
    label: "A new thread in an editor, beside {200} dormant sessions",
    editor: ({ editor, cwd }) => editor.request("session/new", { cwd, mcpServers: [] }),
  },
  {
    label: "`wait` for {20} sessions, until each needs a person",
    first: askingCrowd,
    library: ({ sessions }) => Promise.all(sessions.map((session) => firstOf(session.follow(), ofType("permission")))),
    http: ({ names, stream }) =>
      Promise.all(names.map((name) => stream("GET", `/v1/sessions/${name}/events`, undefined, "permission"))),
    command: (at) =>
      at.holdfast("wait", "--all", "--needs").catch((error) => {
        if (error.code !== 4) throw error;
      }),
    last: closeAll,
  },
  {
    label: "`notify`: {20} sessions' prompts, to their questions on the phone",
    async first(place) {
      await place.system.configure({ notify: { platform: "phone", chat: NOTICES, after: 1 } });
      return crowd(place);
    },
    before: () => ({ asked: [] }),
    chat(at) {
      let left = at.size;
      const isLast = (post) => post.buttons?.length && --left === 0;
      return at.chat.until(NOTICES, isLast, async () => at.asked.push(...(await askAll(at)).asked));
    },
    after: (at) => approveAll(at).then(() => outcomes(at)),
    last: (at) => closeAll(at).then(() => at.system.configure(at.options, { replace: true })),
  },
  {
    label: "A workflow of {10} prompts, which keeps their answers",
    before: inNewChat,
    library: runWorkflow,
    async http(at) {
      const { id } = await at.http("POST", "/v1/workflows/review/runs", runInput(at));
      done(await at.http("GET", `/v1/workflow-runs/${id}?wait=60000`));
    },
    command: (at) => at.holdfast("workflow", "run", "review", `task=${at.size}`, "--cwd", at.cwd),
    chat: (at) => at.chat.say(at.room, `/workflow review ${at.size}`, /is done/),
  },
  {
    label: "The status and history of a run of {10} prompts",
    first: async (place) => ({ id: (await runWorkflow(place)).id }),
    before: inNewChat,
    library: ({ system, id }) => Promise.all([system.workflows.status(id), system.workflows.history(id)]),
    http: ({ http, id }) => Promise.all(["", "/history"].map((part) => http("GET", `/v1/workflow-runs/${id}${part}`))),
    command: (at) => at.holdfast("workflow", "history", at.id),
    chat: (at) => at.chat.say(at.room, `/workflow status ${at.id}`),
  },
  inspecting("page", () => "/"),
  inspecting("overview", () => "/v1/overview"),
  inspecting("tree", () => "/v1/tree?attention=true"),
  inspecting("trace", () => "/v1/trace"),
  inspecting("drawing of a workflow", () => "/v1/workflows/review/drawing"),
  {
    label: "A host's restart, until a running turn of {20} tool calls can be followed",
    async before(place) {
      const session = await place.open();
      const turn = await session.send(`hold ${place.size / 2}`);
      await firstOf(turn, (event) => event.text?.includes("Holding."));
      return reach(place, session);
    },
    async library(at) {
      await at.system.close({ handOver: true });
      const session = await (await at.start()).get(at.name);
      await firstOf(session.follow(), (event) => event.state === "running");
    },
    after: async (at) => (await at.system.get(at.name)).close(),
  },
  // Last, since its agents end later, and their CPU time would count for the next job.
  {
    label: "A conductor with a budget, until it has read {3} children's results",
    before: (place) => connected({ delegate: { width: 100 }, budget: { tokens: 1e9 } })(place),
    library: delegating((at, prompt) => complete(at.session, prompt)),
    http: delegating((at, prompt) => at.stream("POST", `${at.path}/turns`, { prompt }, "outcome")),
    command: delegating((at, prompt) => at.holdfast("send", at.name, prompt)),
    chat: delegating((at, prompt) => at.chat.say(at.room, prompt, /Finished/)),
    after: leave,
  },
];

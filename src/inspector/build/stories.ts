import { SUPERSEDED } from "../../../machines/platforms/band/endings.js";
import type { PendingTurn } from "../../../machines/session/records.js";
import { FRESH, POLICY } from "../../testing/charts/session.js";
import type { Script } from "./play-story.js";

const turn = (mode: PendingTurn["mode"]) => ({ id: "t1", seq: 1, prompt: "Go", size: 2, mode, rank: 2 });
const CONNECTED = { conversation: "first", canSteer: false };
const KNOWN = { ...FRESH, record: { ...FRESH.record, conversation: "first" } };
const RUNNING = {
  ...KNOWN,
  hasSurvivor: true,
  run: { turn: turn("queue"), joined: [], cancelled: [], canSteer: false },
};
const CHILD = {
  restart: "permanent",
  backoff: { initial: 1000, max: 60_000, jitter: 0, stable: 30_000 },
  ...{ startDeadline: 60_000, stopDeadline: 5000 },
};

const send = (mode: PendingTurn["mode"]) => ({ type: "send", turn: turn(mode) });
const READY = { type: "checked", check: { state: "ready", canSteer: false, uptime: 0 } };
const DISPATCHED = { type: "dispatch.stored" };
const ENDED = { type: "run.ended", report: { uptime: 0 } };
const SETTLED = { type: "settlement.stored" };
const CANCEL = { type: "cancel", turn: "t1" };
const DOWN = { type: "failed", fault: { message: "The platform answered 503." } };

/** Each beat is a chart, what happens to it, the state that this must lead to, and the sentence that explains it. */
export const SCRIPTS: Record<string, Script> = {
  "double-cancel": {
    title: "A double cancel",
    inputs: { session: KNOWN, runLoop: POLICY.timeouts },
    before: [
      ["session", send("queue")],
      ["session", READY],
      ["session", DISPATCHED],
    ],
    beats: [
      [
        "runLoop",
        { type: "start", timeouts: POLICY.timeouts },
        "running",
        "A prompt is with the agent, and the watchdog counts its silence.",
      ],
      [
        "session",
        CANCEL,
        "work.cancelling",
        "A person cancels. The cancel names the running turn, so the session stores the stop and tells its run loop.",
      ],
      ["runLoop", { type: "cancel" }, "cancelling.asked", "The run loop asks the agent to stop, and gives it a grace."],
      [
        "session",
        CANCEL,
        "work.cancelling",
        "The person cancels again. The session stays where it is, so the agent is not asked twice and its grace is not restarted.",
      ],
      [
        "runLoop",
        { type: "ended" },
        "idle",
        "The agent stops within its grace. Had it not, its process would have been ended.",
      ],
      ["session", ENDED, "work.settling", "The outcome, cancelled, is stored before anyone hears of it."],
      ["session", SETTLED, "work.idle", "The session is idle, with the same agent and conversation."],
    ],
  },
  "idle-interrupt": {
    title: "An interrupt while idle",
    inputs: { session: KNOWN },
    beats: [
      [
        "session",
        send("interrupt"),
        "work.running.checking",
        "An interrupt arrives while nothing runs. There is nothing to stop, so no cancel goes to the agent, and it is taken as an ordinary prompt.",
      ],
      [
        "session",
        READY,
        "work.running.starting",
        "The connection is alive. The dispatch is stored before the prompt's first byte is sent.",
      ],
      [
        "session",
        DISPATCHED,
        "work.running.prompting",
        "The prompt goes to the agent. No stale cancel is on its way that could hit it.",
      ],
      ["session", ENDED, "work.settling", "The agent answers, and the outcome is stored as completed."],
      ["session", SETTLED, "work.idle", "The session is idle again."],
    ],
  },
  "dead-connection": {
    title: "A dead connection before a prompt",
    inputs: { session: KNOWN },
    beats: [
      [
        "session",
        send("queue"),
        "work.running.checking",
        "A prompt is stored. The agent died while it was idle, which nobody knows yet, so the connection is checked first.",
      ],
      [
        "session",
        { type: "checked", check: { state: "dead", cause: "It exited.", uptime: 0 } },
        "work.running.disposing",
        "The check finds it dead. The prompt has not been sent, so nothing is lost or in doubt.",
      ],
      [
        "session",
        { done: undefined },
        "work.running.connecting",
        "What was left of the process is gone. One lost connection is replaced at once, without a backoff.",
      ],
      ["session", { done: CONNECTED }, "work.running.starting", "A new process has loaded the same conversation."],
      ["session", DISPATCHED, "work.running.prompting", "The prompt is sent, for the first and only time."],
    ],
  },
  supersede: {
    title: "A supersede that overtakes a stop",
    inputs: { bandSocket: undefined, controlLane: undefined, poller: {}, child: CHILD },
    before: [
      ["bandSocket", { type: "opened" }],
      ["poller", { type: "start" }],
      ["poller", { type: "connected" }],
      ["child", { type: "started" }],
    ],
    beats: [
      [
        "controlLane",
        { type: "signal", signal: { id: 1, kind: "stop", deadline: 30_000 } },
        "running",
        "Band sends stop for a room. The control lane applies it, which takes as long as the agent needs to stop.",
      ],
      [
        "bandSocket",
        { type: "turnedAway", ending: SUPERSEDED },
        "closed",
        "Another client connects as the same agent, and Band sends supersede. That does not queue on the lane: the socket closes at once.",
      ],
      ["poller", { type: "failed", error: SUPERSEDED }, "closed", "The poller ends, without waiting for the stop."],
      ["controlLane", { type: "close" }, "cancelling", "The stop is aborted, and so is every signal behind it."],
      [
        "child",
        { type: "failed", fault: { message: SUPERSEDED.message, final: true } },
        "releasing",
        "The supervisor hears of a final failure, and frees what the attempt held.",
      ],
      [
        "child",
        { done: undefined },
        "parked",
        "It parks. A reconnect would only take the agent back from its successor, again and again.",
      ],
    ],
  },
  backoff: {
    title: "A poller's backoff",
    inputs: { poller: {}, child: CHILD },
    before: [
      ["poller", { type: "start" }],
      ["poller", { type: "connected" }],
      ["child", { type: "started" }],
    ],
    beats: [
      [
        "poller",
        { type: "failed", error: "503" },
        "closed",
        "The platform fails. A poller is one attempt, so it only ends.",
      ],
      [
        "child",
        DOWN,
        "releasing",
        "Its supervisor counts the failure. No next attempt starts until this one holds nothing.",
      ],
      [
        "child",
        { done: undefined },
        "backoff",
        "The failure is not final and the budget is not spent, so it waits a second.",
      ],
      ["child", { after: "backoff" }, "starting", "A new poller starts."],
      ["child", DOWN, "releasing", "The platform is still down. That is the second failure in a row."],
      ["child", { done: undefined }, "backoff", "The wait has doubled."],
      ["child", { after: "backoff" }, "starting", "A third poller starts."],
      [
        "child",
        { type: "started" },
        "running.fresh",
        "It connects. Its failures still count, since a connection that drops at once is no recovery.",
      ],
      [
        "child",
        { after: "stableUptime" },
        "running.stable",
        "It has stayed up, so the next failure starts with the shortest wait again.",
      ],
    ],
  },
  handover: {
    title: "A handover",
    inputs: { session: RUNNING, runLoop: POLICY.timeouts },
    beats: [
      [
        "session",
        undefined,
        "work.reattaching",
        "The daemon was replaced in the middle of a turn. The new one finds the turn stored as dispatched, and its agent alive.",
      ],
      [
        "session",
        { done: CONNECTED },
        "work.running.prompting",
        "It takes up the agent, and goes straight to prompting. It passes no dispatch, so the prompt is not sent again.",
      ],
      [
        "runLoop",
        { type: "start", timeouts: POLICY.timeouts, worked: 90_000 },
        "running",
        "The turn's output is replayed, and what the store has already is dropped.",
      ],
      [
        "runLoop",
        { type: "asked", worked: 90_000 },
        "running.permission",
        "A question was open. It is open again, with its id and its deadline.",
      ],
      [
        "runLoop",
        { type: "answered", usingTool: true },
        "running.working.tool",
        "A person approves, and the agent goes on. It has noticed nothing.",
      ],
      ["session", ENDED, "work.settling", "The turn ends with its real outcome."],
      ["session", SETTLED, "work.idle", "The session is idle, with the same agent."],
    ],
  },
};

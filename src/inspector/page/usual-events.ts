import { eventLabel } from "../../../actors/observe/chart.js";

/** By chart: what usually happens to it, in that order. A key is an event's label, and its guard if one holds. */
const USUAL: Record<string, Record<string, string>> = {
  session: {
    "always hasTurnToRun": "Take the next prompt from the queue",
    "checked isReady": "The connection is alive",
    "dispatch.stored": "The dispatch is on disk",
    "run.ended": "The agent ends the turn",
    "settlement.stored": "The outcome is on disk",
    done: "What it waits for succeeds",
    always: "Go on",
    send: "Send a prompt",
    "cancel namesRunningTurn": "Cancel the running turn",
    "send isInterrupt": "Interrupt with a new prompt",
    "cancel namesQueuedTurn": "Withdraw a queued prompt",
    pause: "Pause",
    play: "Play",
    restart: "Restart the agent",
    reset: "Reset the conversation",
    close: "Close the session",
    "checked isDead": "The connection is dead",
    checked: "There is no connection yet",
    cancel: "Cancel, with no turn running",
    "send isRefused": "Send a prompt to a full queue",
  },
  runLoop: {
    start: "A prompt goes to the agent",
    progress: "The agent speaks",
    "progress isUsingTool": "The agent uses a tool",
    asked: "The agent asks a person",
    answered: "The person answers",
    ended: "The agent ends the turn",
    cancel: "Cancel",
    "after silence": "The agent is silent for too long",
    "after cancelGrace": "The agent does not stop when asked",
  },
  poller: {
    start: "Start",
    "connected watchesSilence": "It connects, and its silence is watched",
    alive: "The platform answers",
    failed: "The connection fails",
    cancel: "Stop",
  },
  child: {
    started: "The attempt is up",
    failed: "The attempt fails",
    done: "It holds nothing any more",
    always: "Go on",
    "after backoff": "The backoff is over",
    "after stableUptime": "It has stayed up",
    revive: "A person restarts it",
    stop: "Stop",
  },
};

const keyOf = (event: string, guard: string | undefined) => [eventLabel(event), guard ?? []].flat().join(" ");

/** The place of a usual event among its chart's, and its words. */
export function usualOf(chart: string, event: string, guard: string | undefined) {
  const entries = Object.entries(USUAL[chart] ?? {});
  const place = entries.findIndex(([key]) => key === keyOf(event, guard));
  return place < 0 ? undefined : { place, words: entries[place]?.[1] };
}

/** `namesQueuedTurn` as "names queued turn". */
export const inWords = (name: string) => name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);

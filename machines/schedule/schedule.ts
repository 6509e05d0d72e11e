import { and, assign, fromPromise, not, raise, setup, stateIn } from "xstate";
import { boundedBy, effect, ignore, rests } from "../declare.js";
import type { Definition } from "./options.js";
import type { RunChange, RunRecord, Standing } from "./records.js";
import { type SkipReason, standingAfter } from "./rules.js";

export interface ScheduleContext {
  definition: Definition;
  standing: Standing;
  /** The run that is under way. */
  current: RunRecord | undefined;
  /** The one that goes next. */
  queued: RunRecord | undefined;
  /** The time that the latest event of the timer brought. */
  now: number;
}

export interface ScheduleInput extends ScheduleContext {
  /** The run that the last actor left has no turn or gate any more, and only its record is still to be settled. */
  isCurrentOver: boolean;
}

export type ScheduleEvent =
  /** The calendar was read: `missed` are over already, and `run` is to be run. */
  | { type: "due"; missed: RunRecord[]; run: RunRecord | undefined; change: Partial<Standing>; now: number }
  | { type: "run"; run: RunRecord }
  /** Wall time has jumped. */
  | { type: "wake"; now: number }
  | { type: "pause" }
  | { type: "play"; change: Partial<Standing>; now: number }
  | { type: "cancel" }
  | { type: "remove" }
  | { type: "close" };

const run = ({ event }: { event: { run: RunRecord } }) => event.run;
const change = ({ event }: { event: { change: Partial<Standing> } }) => event.change;
const updateRun = { type: "updateRun", params: ({ event }: { event: { output: RunChange } }) => event.output } as const;
const dropQueued = (params: SkipReason) => [{ type: "skipQueuedRun", params }, "forgetQueuedRun"] as const;
const noteTime = { type: "noteTime", params: ({ event }: { event: { now: number } }) => event.now } as const;
const advance = [noteTime, { type: "updateStanding", params: change }, "storeStanding"] as const;
const account = [...advance, "storeMissedRuns"] as const;
const pauseByHand = [{ type: "updateStanding", params: { paused: "by_hand" } }, "storeStanding"] as const;
const enqueue = [
  { type: "queueRun", params: run },
  { type: "storeRun", params: run },
] as const;

/** While the run before is all but over, the next one waits for it, whatever the overlap policy. */
const whileWindingDown = {
  run: [{ guard: "hasRoom", actions: enqueue }, { actions: { type: "skipOverlappingRun", params: run } }],
} as const;

/**
 * One schedule. `timer` decides when an occurrence is due; `work` runs one at a time.
 *
 * Actions named `store…` stage writes, and what one step stages is committed together. So an occurrence and the
 * cursor that has passed it reach the disk at once, and a crash can neither lose it nor bring it back.
 */
export const scheduleMachine = setup({
  types: { context: {} as ScheduleInput, events: {} as ScheduleEvent, input: {} as ScheduleInput },
  actors: {
    performRun: fromPromise<RunChange, ScheduleContext>(async () => ({})),
    notify: fromPromise<RunChange, ScheduleContext>(async () => ({})),
  },
  actions: {
    readCalendar: effect(),
    cancelRun: effect(),
    storeStanding: effect(),
    storeMissedRuns: effect(),
    storeRun: effect<RunRecord>(),
    storeEndedRun: effect(),
    skipOverlappingRun: effect<RunRecord>(),
    skipQueuedRun: effect<SkipReason>(),
    offerDueRun: raise(({ event }) => ({ type: "run", run: (event as { run: RunRecord }).run }) as const),
    updateStanding: assign(({ context }, changed: Partial<Standing>) => ({
      standing: { ...context.standing, ...changed },
    })),
    queueRun: assign((_, queued: RunRecord) => ({ queued })),
    noteTime: assign((_, now: number) => ({ now })),
    forgetQueuedRun: assign({ queued: undefined }),
    takeQueuedRun: assign(({ context }) => ({ current: context.queued, queued: undefined })),
    updateRun: assign(({ context: { current } }, changed: RunChange) => ({
      current: current && { ...current, ...changed },
    })),
    learnFromRun: assign(({ context: { standing, definition, current } }) => ({
      standing: current ? standingAfter(standing, definition, current) : standing,
    })),
    forgetRun: assign({ current: undefined }),
  },
  guards: {
    isPaused: ({ context }) => context.standing.paused !== undefined,
    hasNoTimeLeft: ({ context }) => context.standing.nextAt === undefined,
    bringsRun: ({ event }) => event.type === "due" && event.run !== undefined,
    hasRun: ({ context }) => context.current !== undefined,
    hasFinishedRun: ({ context }) => context.isCurrentOver,
    hasQueuedRun: ({ context }) => context.queued !== undefined,
    isRemoved: stateIn({ open: { timer: "removed" } }),
    hasRoom: not("hasQueuedRun"),
    mayOverlap: and(["hasRoom", ({ context }) => context.definition.overlap === "queue"]),
  },
  delays: {
    untilDue: ({ context: { standing, now } }) => Math.max(0, (standing.nextAt ?? now) - now),
    noticeDeadline: 30_000,
  },
}).createMachine({
  id: "schedule",
  context: ({ input }) => input,
  initial: "open",
  states: {
    open: {
      type: "parallel",
      on: { close: "closed" },
      states: {
        timer: {
          initial: "deciding",
          on: {
            play: { target: ".deciding", actions: advance },
            remove: { target: ".removed", actions: ["cancelRun", ...dropQueued("removed")] },
            ...ignore("no time is awaited", "due", "wake"),
          },
          states: {
            deciding: {
              always: [
                { guard: "hasNoTimeLeft", target: "finished" },
                { guard: "isPaused", target: "paused" },
                { target: "waiting" },
              ],
            },
            waiting: {
              always: { guard: "isPaused", target: "paused", actions: dropQueued("paused") },
              after: { untilDue: { actions: "readCalendar" } },
              on: {
                due: [
                  { guard: "bringsRun", target: "deciding", actions: [...account, "offerDueRun"] },
                  { target: "deciding", actions: account },
                ],
                wake: {
                  description: "timers count awake time, so this one is set anew",
                  target: "deciding",
                  actions: noteTime,
                },
                pause: {
                  target: "paused",
                  actions: [...pauseByHand, ...dropQueued("paused")],
                },
              },
            },
            paused: {
              ...rests("a person has to play it"),
              on: { pause: { description: "from now on, only a person lifts it", actions: pauseByHand } },
            },
            finished: { ...rests("its trigger has no further time"), on: ignore("nothing is left to hold", "pause") },
            removed: { ...boundedBy("scheduledRun"), on: ignore("it is being removed", "pause", "play", "remove") },
          },
        },

        work: {
          initial: "restoring",
          on: ignore("no run is under way", "cancel"),
          states: {
            restoring: {
              always: [
                { guard: "hasFinishedRun", target: "running.recovering" },
                { guard: "hasRun", target: "running" },
                { target: "idle" },
              ],
            },
            idle: {
              ...rests("the timer brings the next run"),
              always: [
                { guard: "hasQueuedRun", target: "running", actions: "takeQueuedRun" },
                { guard: "isRemoved", target: "#schedule.closed" },
              ],
              on: { run: { actions: enqueue } },
            },
            running: {
              ...boundedBy("scheduledRun"),
              invoke: {
                src: "performRun",
                input: ({ context }) => context,
                onDone: { target: "settling", actions: updateRun },
              },
              initial: "working",
              on: {
                cancel: { actions: "cancelRun" },
              },
              states: {
                working: {
                  on: {
                    run: [
                      { guard: "mayOverlap", actions: enqueue },
                      { actions: { type: "skipOverlappingRun", params: run } },
                    ],
                  },
                },
                recovering: { description: "A restart ended this run.", on: whileWindingDown },
              },
            },
            settling: {
              description: "The notice is in the outbox before the run counts as ended, so that a crash loses neither.",
              invoke: {
                src: "notify",
                input: ({ context }) => context,
                onDone: { target: "settled", actions: updateRun },
              },
              after: { noticeDeadline: "settled" },
              on: whileWindingDown,
            },
            settled: {
              entry: ["learnFromRun", "storeStanding", "storeEndedRun", "forgetRun"],
              always: "idle",
            },
          },
        },
      },
    },
    closed: { type: "final" },
  },
});

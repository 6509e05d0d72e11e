import { Subject } from "rxjs";
import { expect } from "vitest";
import { LiveSchedule } from "../../../actors/schedule/schedule.js";
import { Secrets } from "../../../actors/secrets.js";
import { scheduleWrites } from "../../../actors/store/schedules.js";
import { pendingCalls } from "../stage.js";

const isIn = (snapshot, region, state) => snapshot.matches({ open: { [region]: state } });

export function allows({ name, event }, snapshot, trail) {
  // The calendar of an hourly schedule answers at once, with a run.
  if (trail.at(-1).name === "after:untilDue") return name === "due" && event.run !== undefined;
  if (name === "after:untilDue") return !isIn(snapshot, "work", "settling");
  if (name !== "done:performRun") return true;
  // The verdict of a run that was stopped is given, and counts as a failure only after a timeout.
  const sinceStart = trail.slice(trail.findLastIndex((move) => !isIn(move.snapshot, "work", "running")) + 1);
  if (snapshot.context.current.outcome) return event.output.outcome === "failed";
  return event.output.outcome === "completed" || !sinceStart.some((move) => ["cancel", "remove"].includes(move.name));
}

export default async function wire({ scope, clock, input }) {
  const [outcome, notify] = [pendingCalls(), pendingCalls()];
  const [prompts, stored] = [[], []];
  let turn;
  let cancels = 0;
  let standing = input.standing;
  const openTurn = () => (turn = { outcome: outcome(), cancel: async () => void cancels++ });
  const session = {
    as: () => session,
    follow: () => [],
    turns: async () => [],
    status: async () => ({ id: "ops", name: "ops", state: "idle" }),
    send: async (prompt) => prompts.push(prompt) && openTurn(),
    turn: async () => turn ?? openTurn(),
  };
  const write = async (...writes) => {
    for (const { sql, params } of writes) if (sql === scheduleWrites.standing().sql) standing = JSON.parse(params[0]);
  };
  const services = {
    store: { read: async () => undefined, journal: () => ({ write, close: async () => {} }) },
    sessions: { services: { options: () => ({ sessions: { ops: {} } }) }, get: async () => session },
    chat: { notify },
    secrets: new Secrets(),
    options: () => ({ timeouts: { cancelGrace: 5000, control: 1e12 } }),
    stored: new Subject(),
  };
  services.stored.subscribe((run) => stored.push(run));
  const live = await LiveSchedule.start(
    scope,
    services,
    { ...input, name: "job", lastSeq: 1 },
    input.current ? [input.current] : [],
  );
  return {
    moves: {
      run: () => void live.runNow(),
      wake: () => live.send({ type: "wake", now: clock.now() }),
      close: () => void live.stop(),
      "done:performRun": ({ output }) => outcome.resolve({ kind: output.outcome, text: "done" }),
      "done:notify": () => notify.resolve(),
    },
    check({ name, snapshot, previous, event }, trail) {
      const count = (...names) => trail.filter((move) => names.includes(move.name)).length;
      const offered =
        count("run") + trail.filter((move) => move.name === "due" && move.event.run && !move.ignored).length;
      const { current, queued } = snapshot.context;
      const ended = stored.filter(({ state }) => state === "ended");
      if (snapshot.status === "active") {
        const unfinished = [current, queued].filter(Boolean).length;
        expect(ended.length + unfinished, "every occurrence is accounted for").toBe(offered + (input.current ? 1 : 0));
        if (current && !input.isCurrentOver)
          expect(prompts).toHaveLength(count("done:notify", "after:noticeDeadline") + 1);
      }
      expect(notify.calls).toHaveLength(count("done:performRun"));
      expect(standing.paused).toBe(snapshot.context.standing.paused);
      if (name === "cancel" && isIn(previous.snapshot, "work", "running")) expect(cancels).toBeGreaterThan(0);
      if (event.type === "close") expect(clock.pending).toEqual([]);
    },
  };
}

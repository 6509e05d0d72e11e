import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { TurnEntry } from "../../../actors/session/api.js";
import type { SessionStatus } from "../../../machines/session/status.js";
import { useAction } from "./action.js";
import { route } from "./client.js";
import { Composer } from "./composer.js";
import { useLoad } from "./hooks.js";
import { Empty, Problem } from "./parts.js";
import { Turn } from "./turn.js";

const PAGE = 20;
const LONGEST_PAGE = 1000;
/** More would push the running turn out of view. */
const QUEUED_SHOWN = 2;

interface Props {
  /** The session's path. */
  session: string;
  status: SessionStatus;
  /** What stands between the turns and the composer. */
  children?: ComponentChildren;
}

/** The turns that have ended, then the running one with its steers, then the queue as it will run. */
function inRunningOrder(turns: TurnEntry[], unfinished: string[]) {
  const placeOf = ({ id, outcome }: TurnEntry) =>
    outcome ? -1 : unfinished.includes(id) ? unfinished.indexOf(id) : unfinished.length;
  return turns.toSorted((a, b) => placeOf(a) - placeOf(b) || (a.endedAt ?? 0) - (b.endedAt ?? 0));
}

export function Transcript({ session, status, children }: Props) {
  /** The turns before which the earlier pages were opened. */
  const [befores, setBefores] = useState<string[]>([]);
  const [isQueueOpen, setQueueOpen] = useState(false);
  const { run, done } = useAction();
  const before = befores.at(-1);
  const unfinished = [status.turn ?? [], status.joined ?? [], status.queue].flat();
  const pulse = [...unfinished, status.lastTurn?.at, status.since, done].join(" ");
  const limit = before ? PAGE : Math.min(LONGEST_PAGE, PAGE * Math.ceil(1 + unfinished.length / PAGE));
  const page = before ? route`before=${before}` : "newest=true";
  const { data: loaded, error } = useLoad<TurnEntry[]>(
    `${session}/turns?${page}&activity=true&limit=${limit}`,
    10_000,
    pulse,
  );
  // Many prompts may have been sent and withdrawn since the running one.
  const missing = !before && loaded?.every(({ id }) => id !== status.turn) ? status.turn : undefined;
  const { data: running } = useLoad<TurnEntry>(missing && session + route`/turns/${missing}`, 60_000);
  const turns = inRunningOrder(
    [...(loaded ?? []), ...(running && running.id === missing ? [running] : [])],
    unfinished,
  );
  const folded = isQueueOpen || before ? [] : status.queue.slice(QUEUED_SHOWN);
  // The status and the turns arrive apart, and either can move a button.
  const waiting = [...unfinished, ...turns.flatMap(({ id, outcome }) => (outcome ? [] : id))].join(" ");
  return (
    <>
      <div class="scroll from-bottom">
        <div class="turns">
          {loaded && loaded.length >= limit && (
            <button type="button" class="more" onClick={() => setBefores([...befores, loaded[0]?.id ?? ""])}>
              Earlier turns
            </button>
          )}
          {turns
            .filter(({ id }) => !folded.includes(id))
            .map((turn) => (
              <Turn key={turn.id} {...{ session, turn, status, waiting, run }} />
            ))}
          {folded.length > 0 && (
            <button type="button" class="more" onClick={() => setQueueOpen(true)}>
              {folded.length} more queued
            </button>
          )}
          {loaded?.length === 0 && (
            <Empty>{before ? "There is no earlier turn." : "No prompt has been sent yet."}</Empty>
          )}
          {before && (
            <button type="button" class="more" onClick={() => setBefores(befores.slice(0, -1))}>
              Later turns
            </button>
          )}
          <Problem error={error} />
        </div>
      </div>
      {children}
      {status.state !== "closed" && <Composer {...{ session, status, run }} />}
    </>
  );
}

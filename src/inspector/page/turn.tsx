import { useEffect, useRef, useState } from "preact/hooks";
import type { TurnEntry } from "../../../actors/session/api.js";
import { promptText } from "../../../machines/agent/content.js";
import type { SessionEvent } from "../../../machines/session/events.js";
import { describeOutcome } from "../../../machines/session/outcome-wording.js";
import type { SessionStatus } from "../../../machines/session/status.js";
import { describeUsage } from "../../../machines/session/usage-wording.js";
import type { RunAction } from "./action.js";
import { post, route } from "./client.js";
import { Long } from "./code.js";
import { Control } from "./control.js";
import { Part, Reply } from "./part.js";
import { Badge, calendarTime, conditionOfOutcome } from "./parts.js";
import { useParts } from "./turn-parts.js";

const LATEST_PARTS = 500;

interface Props {
  session: string;
  turn: TurnEntry;
  status: SessionStatus;
  /** Stands for the unfinished turns on screen. */
  waiting: string;
  run: RunAction;
}

function stateOf({ id, mode, outcome }: TurnEntry, { turn, joined }: SessionStatus) {
  if (mode === "activity") return "unprompted";
  if (outcome) return outcome.kind;
  return id === turn ? "running" : joined?.includes(id) ? "joined the running turn" : "queued";
}

export function Turn({ session, turn, status, waiting, run }: Props) {
  const { id, prompt, mode, outcome, acceptedAt } = turn;
  const state = stateOf(turn, status);
  const path = session + route`/turns/${id}`;
  // A turn's events are read once it runs or is scrolled to, since a long history has many.
  const article = useRef<HTMLElement>(null);
  const [isFollowed, setFollowed] = useState(false);
  const hasOwnEvents = state === "running" || (outcome && !outcome.joined);
  useEffect(() => {
    if (!hasOwnEvents || !article.current) return;
    const observer = new IntersectionObserver((seen) => seen.some((one) => one.isIntersecting) && setFollowed(true));
    observer.observe(article.current);
    return () => observer.disconnect();
  }, [hasOwnEvents]);
  const parts = useParts(isFollowed ? `${path}/events` : undefined);
  const ending = outcome && describeOutcome(outcome);
  return (
    <article class="turn" ref={article}>
      {mode !== "activity" && <Long text={promptText(prompt)}>{(shown) => <p class="prompt">{shown}</p>}</Long>}
      {parts.length > 0 ? (
        <Parts {...{ parts, session }} />
      ) : (
        hasOwnEvents && outcome?.text && <Reply text={outcome.text} />
      )}
      {ending && ending !== outcome.kind && <p class={"message" in outcome ? "problem" : "aside ending"}>{ending}</p>}
      <footer>
        <Badge condition={outcome ? conditionOfOutcome(outcome.kind) : state === "queued" ? "held" : "busy"}>
          {state}
        </Badge>
        <time>{calendarTime(acceptedAt)}</time>
        <small class="usage">{describeUsage(outcome?.usage)}</small>
        {status.queue.includes(id) && !outcome && (
          <Control class="link" target={waiting} onPress={() => run(() => post(`${path}/cancel`, { queued: true }))}>
            Withdraw
          </Control>
        )}
      </footer>
    </article>
  );
}

/** What a turn said before it was held is no part of its reply, and is folded away. */
function Parts({ parts, session }: { parts: SessionEvent[]; session: string }) {
  const [isWhole, setWhole] = useState(false);
  const resumed = parts.findLastIndex((part) => part.type === "notice" && part.code === "resumed");
  const first = isWhole ? 0 : Math.max(0, resumed, parts.length - LATEST_PARTS);
  return (
    <>
      {first > 0 && (
        <button type="button" class="more" onClick={() => setWhole(true)}>
          {first === resumed ? "Show what it did before it was held" : "Show the beginning of this turn"}
        </button>
      )}
      {parts.slice(first).map((part, index) => (
        <Part key={first + index} {...{ part, session }} />
      ))}
    </>
  );
}

import { useEffect, useState } from "preact/hooks";
import type { Condition } from "../../../actors/observe/api.js";
import type { TurnEntry } from "../../../actors/session/api.js";
import { promptText } from "../../../machines/agent/content.js";
import { describeAnswer } from "../../../machines/session/answer-text.js";
import type { SessionEvent } from "../../../machines/session/events.js";
import { revealed } from "../../../machines/session/question-parts.js";
import type { SessionStatus } from "../../../machines/session/status.js";
import { follow, post, route } from "./client.js";
import { Control } from "./control.js";
import { useAction, useLoad } from "./hooks.js";
import { Badge, calendarTime, Empty, Problem, QuestionParts } from "./parts.js";

const PAGE = 20;
const LONGEST_TEXT = 50_000;
const MOST_PARTS = 500;

const tail = (text: string) => (text.length > LONGEST_TEXT ? `…${text.slice(-LONGEST_TEXT)}` : text);

export const conditionOfOutcome = (kind: string): Condition =>
  kind === "completed"
    ? "resting"
    : ["failed", "interrupted", "timed_out"].includes(kind)
      ? "attention"
      : kind === "review"
        ? "held"
        : "ended";

/** For the body of a request that stops or steers a turn, so that it reaches no other. */
export const turnOnScreen = (status: SessionStatus) => ({ turn: status.turn ?? null });

export function Transcript({ session, status, pulse }: { session: string; status: SessionStatus; pulse: unknown }) {
  /** The turns before which the earlier pages were opened. */
  const [befores, setBefores] = useState<string[]>([]);
  const before = befores.at(-1);
  const page = before ? route`before=${before}` : "newest=true";
  const { data: turns, error } = useLoad<TurnEntry[]>(
    `${session}/turns?${page}&activity=true&limit=${PAGE}`,
    60_000,
    pulse,
  );
  // The status and the turns arrive apart, and either can move a button.
  const waiting = [...status.queue, ...(turns ?? []).flatMap(({ id, outcome }) => (outcome ? [] : id))].join(" ");
  return (
    <>
      <div class="scroll from-bottom">
        <div class="turns">
          {turns?.length === PAGE && (
            <button type="button" class="more" onClick={() => setBefores([...befores, turns[0]?.id ?? ""])}>
              Earlier turns
            </button>
          )}
          {turns?.map((turn) => (
            <Turn key={turn.id} {...{ session, turn, status, waiting }} />
          ))}
          {turns?.length === 0 && (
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
      {status.state !== "closed" && <Composer {...{ session, status }} />}
    </>
  );
}

interface TurnProps {
  session: string;
  turn: TurnEntry;
  status: SessionStatus;
  /** Stands for the unfinished turns on screen. */
  waiting: string;
}

function Turn({ session, turn, status, waiting }: TurnProps) {
  const { id, prompt, mode, outcome, acceptedAt } = turn;
  const isRunning = id === status.turn;
  const [isDetailed, setDetailed] = useState(isRunning);
  useEffect(() => void (isRunning && setDetailed(true)), [isRunning]);
  const path = session + route`/turns/${id}`;
  const parts = useParts(isDetailed ? `${path}/events` : undefined);
  const { run, error } = useAction();
  return (
    <article class="turn">
      {mode !== "activity" && <p class="prompt">{tail(promptText(prompt))}</p>}
      {parts.length > 0
        ? parts.map((part) => <Part part={part} />)
        : outcome?.text && <p class="reply">{tail(outcome.text)}</p>}
      <Problem error={error ?? (outcome && "message" in outcome ? outcome.message : undefined)} />
      <footer>
        <Badge condition={outcome ? conditionOfOutcome(outcome.kind) : isRunning ? "busy" : "held"}>
          {mode === "activity" ? "unprompted" : (outcome?.kind ?? (isRunning ? "running" : "queued"))}
        </Badge>
        <time>{calendarTime(acceptedAt)}</time>
        {outcome && !isDetailed && (
          <button type="button" class="link" onClick={() => setDetailed(true)}>
            Details
          </button>
        )}
        {!outcome && !isRunning && (
          <Control class="link" target={waiting} onPress={() => run(() => post(`${path}/cancel`))}>
            Withdraw
          </Control>
        )}
      </footer>
    </article>
  );
}

/** A turn's events, with text joined up and each tool call and plan in its latest state. */
function useParts(path: string | undefined): SessionEvent[] {
  const [shown, setShown] = useState<SessionEvent[]>([]);
  useEffect(() => {
    if (!path) return;
    const left = new AbortController();
    let parts: SessionEvent[] = [];
    void follow<SessionEvent>(path, left.signal, (events) => {
      for (const event of events) {
        const last = parts.at(-1);
        const isUpdated = (part: SessionEvent) =>
          part.type === event.type &&
          (part.type === "plan" || (part.type === "tool" && "id" in event && part.id === event.id));
        // The next daemon has the rest of a deferred turn.
        if (event.type === "outcome" && event.outcome.kind !== "deferred") left.abort();
        else if (event.type === "outcome" || event.type === "state" || event.type === "usage") continue;
        else if ("text" in event && last?.type === event.type) last.text = tail(last.text + event.text);
        else if (parts.some(isUpdated)) parts[parts.findIndex(isUpdated)] = event;
        else parts.push(event);
      }
      parts = parts.slice(-MOST_PARTS);
      setShown(parts);
    });
    return () => left.abort();
  }, [path]);
  return shown;
}

function Part({ part }: { part: SessionEvent }) {
  if (part.type === "text") return <p class="reply">{part.text}</p>;
  if (part.type === "thought") return <p class="aside thought">{part.text}</p>;
  if (part.type === "permission") {
    return (
      <details class="tool">
        <summary>Asked for permission: {revealed(part.title)}</summary>
        <QuestionParts question={part} />
      </details>
    );
  }
  if (part.type === "question") return <p class="aside">Asked: {revealed(part.title)}</p>;
  if (part.type === "answer") return <p class="aside">The question was {describeAnswer(part)}.</p>;
  if (part.type === "file") return <p class="aside">File: {part.path}</p>;
  if (part.type === "notice") return <p class="aside">{part.message}</p>;
  if (part.type === "plan") {
    const MARKS = { pending: "○", in_progress: "◐", completed: "●" };
    return <p class="aside">{part.entries.map(({ status, content }) => `${MARKS[status]} ${content}`).join("\n")}</p>;
  }
  return part.type !== "tool" ? null : (
    <details class="tool">
      <summary>
        {part.title} <small>{part.status.replace("_", " ")}</small>
      </summary>
      <pre>{tail(part.output ?? "No output.")}</pre>
    </details>
  );
}

function Composer({ session, status }: { session: string; status: SessionStatus }) {
  const [prompt, setPrompt] = useState("");
  const [mode, setMode] = useState("queue");
  // One id for one text, so that sending it again after a lost answer is still one turn.
  const [id, setId] = useState(() => crypto.randomUUID());
  const { run, error } = useAction();
  const send = async () => {
    const body = { prompt, mode, id, ...(mode !== "queue" && turnOnScreen(status)) };
    if (!prompt.trim() || !(await run(() => post(`${session}/turns`, body)))) return;
    setPrompt((now) => (now === prompt ? "" : now));
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    void send();
  };
  return (
    <div class="composer">
      <Problem error={error} />
      <textarea
        aria-label="Prompt"
        placeholder="Enter sends; Shift+Enter starts a new line"
        rows={2}
        value={prompt}
        onInput={({ currentTarget }) => [setPrompt(currentTarget.value), setId(crypto.randomUUID())]}
        onKeyDown={onKeyDown}
      />
      <select aria-label="Mode" value={mode} onChange={({ currentTarget }) => setMode(currentTarget.value)}>
        <option value="queue">Queue it</option>
        <option value="steer">Steer the running turn</option>
        <option value="interrupt">Interrupt the running turn</option>
      </select>
      <button type="button" class="primary" disabled={!prompt.trim()} onClick={send}>
        Send
      </button>
    </div>
  );
}

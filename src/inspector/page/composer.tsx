import { useMemo, useRef, useState } from "preact/hooks";
import type { SessionStatus } from "../../../machines/session/status.js";
import type { RunAction } from "./action.js";
import { post } from "./client.js";
import { useKept } from "./kept.js";

/** For the body of a request that stops or steers a turn, so that it reaches no other. */
export const turnOnScreen = (status: SessionStatus) => ({ turn: status.turn ?? null });

/** One id for one text, so that sending it again after a lost answer is still one turn. */
const draftOf = (prompt: string) => ({ prompt, id: crypto.randomUUID() });
type Draft = ReturnType<typeof draftOf>;

/** It outlasts a reload of the tab too. */
function useDraft(session: string): [Draft, (draft: Draft) => void] {
  const key = `draft ${session}`;
  const saved = useMemo((): Draft => JSON.parse(sessionStorage.getItem(key) ?? "null") ?? draftOf(""), [key]);
  const [draft, keep] = useKept(key, saved);
  const save = (next: Draft) => {
    keep(next);
    // First, so that a draft which is too large to save leaves no older one behind.
    sessionStorage.removeItem(key);
    try {
      if (next.prompt) sessionStorage.setItem(key, JSON.stringify(next));
    } catch {}
  };
  return [draft, save];
}

export function Composer({ session, status, run }: { session: string; status: SessionStatus; run: RunAction }) {
  const [draft, setDraft] = useDraft(status.id);
  const [mode, setMode] = useState("queue");
  const latest = useRef(draft);
  latest.current = draft;
  const send = async () => {
    const body = { ...draft, mode, ...(mode !== "queue" && turnOnScreen(status)) };
    if (!draft.prompt.trim() || !(await run(() => post(`${session}/turns`, body)))) return;
    setMode("queue");
    if (latest.current === draft) setDraft(draftOf(""));
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    void send();
  };
  return (
    <div class="composer">
      <textarea
        aria-label="Prompt"
        placeholder="Enter sends; Shift+Enter starts a new line"
        rows={2}
        value={draft.prompt}
        onInput={({ currentTarget }) => setDraft(draftOf(currentTarget.value))}
        onKeyDown={onKeyDown}
      />
      <select aria-label="Mode" value={mode} onChange={({ currentTarget }) => setMode(currentTarget.value)}>
        <option value="queue">Queue it</option>
        <option value="steer">Steer the running turn</option>
        <option value="interrupt">Interrupt the running turn</option>
      </select>
      <button type="button" class="primary" disabled={!draft.prompt.trim()} onClick={send}>
        Send
      </button>
    </div>
  );
}

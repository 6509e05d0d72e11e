import { useRef, useState } from "preact/hooks";
import type { SessionStatus } from "../../../machines/session/status.js";
import type { RunAction } from "./action.js";
import { post } from "./client.js";
import { useKept } from "./kept.js";

/** For the body of a request that stops or steers a turn, so that it reaches no other. */
export const turnOnScreen = (status: SessionStatus) => ({ turn: status.turn ?? null });

/** One id for one text, so that sending it again after a lost answer is still one turn. */
const draftOf = (prompt: string) => ({ prompt, id: crypto.randomUUID() });

export function Composer({ session, status, run }: { session: string; status: SessionStatus; run: RunAction }) {
  const [draft, setDraft] = useKept(`draft ${status.id}`, { prompt: "", id: "" });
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

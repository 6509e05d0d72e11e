import { useEffect, useState } from "preact/hooks";
import type { SessionEvent } from "../../../machines/session/events.js";
import { follow } from "./streams.js";

const UNSHOWN = ["outcome", "state", "usage"];

/** A turn's events, with text joined up and each tool call and plan in its latest state. */
export function useParts(path: string | undefined): SessionEvent[] {
  const [shown, setShown] = useState<SessionEvent[]>([]);
  useEffect(() => {
    if (!path) return;
    const left = new AbortController();
    const parts: SessionEvent[] = [];
    /** Where the plan and each call of the present run stand. */
    const places = new Map<string, number>();
    function add(event: SessionEvent) {
      // A notice can come in the middle of a word or a code block, and so ends no text.
      const end = parts.findLastIndex((part) => part.type !== "notice" || part.code === "resumed");
      const last = parts[end];
      const key = event.type === "tool" ? `tool ${event.id}` : event.type;
      if (event.type === "notice" && event.code === "resumed") places.clear();
      if ("text" in event && last?.type === event.type) parts[end] = { ...last, text: last.text + event.text };
      else if (event.type !== "tool" && event.type !== "plan") parts.push(event);
      else {
        const place = places.get(key) ?? parts.length;
        places.set(key, place);
        parts[place] = event;
      }
    }
    void follow<SessionEvent>(path, left.signal, (events) => {
      for (const event of events) {
        // The next daemon has the rest of a deferred turn.
        if (event.type === "outcome" && event.outcome.kind !== "deferred") left.abort();
        if (!UNSHOWN.includes(event.type)) add(event);
      }
      setShown([...parts]);
    });
    return () => left.abort();
  }, [path]);
  return shown;
}

import { useEffect, useRef, useState } from "preact/hooks";
import type { Step } from "../../../actors/observe/api.js";
import { describeError, get, onNode, pause, route, visible } from "./client.js";
import { follow } from "./streams.js";

/** However fast things change, a view is read again at most this often. */
const LEAST_PAUSE = 250;
const STEPS_SHOWN = 300;

export interface Loaded<Data> {
  data?: Data;
  error?: string;
}

/** Reads a route, and again every so often and whenever `pulse` changes. The last answer stays while the next is awaited. */
export function useLoad<Data>(
  path: string | undefined,
  every: number,
  pulse?: unknown,
  patience?: number,
): Loaded<Data> {
  const [loaded, setLoaded] = useState<Loaded<Data>>({});
  const wake = useRef(() => {});
  useEffect(() => wake.current(), [pulse]);
  useEffect(() => {
    const left = new AbortController();
    void (async () => {
      for (await visible(); path && !left.signal.aborted; await visible()) {
        const woken = new Promise<void>((resolve) => (wake.current = resolve));
        const next = await get<Data>(path, left.signal, patience).then(
          (data) => ({ data, error: undefined }),
          (error) => ({ error: describeError(error) }),
        );
        if (!left.signal.aborted) setLoaded((before) => ({ ...before, ...next }));
        await Promise.all([pause(LEAST_PAUSE), Promise.race([woken, pause(every)])]);
      }
    })();
    return () => left.abort();
  }, [path, every]);
  return loaded;
}

type TimelineEvent =
  | { type: "gap" }
  | ({ type: "@xstate.snapshot"; id: string; createdAt: string; sessionId: string } & {
      event: { type: string };
      snapshot: Pick<Step, "value">;
    } & Pick<Step, "seq" | "machine" | "transitions" | "count" | "outcome">);

/** The recent steps at and beneath a path, oldest first. */
export function useSteps(path: string | undefined): Step[] {
  const [steps, setSteps] = useState<Step[]>([]);
  useEffect(() => {
    const left = new AbortController();
    const known = new Map<number, Step>();
    if (!path) return;
    void follow<TimelineEvent>(onNode(route`/v1/timeline/events?path=${path}`), left.signal, (events) => {
      for (const entry of events) {
        if (entry.type === "gap") known.clear();
        else {
          const { id, createdAt, sessionId, event, snapshot, seq, machine, transitions, count, outcome } = entry;
          const step = { id: Number(id), at: Number(createdAt), path: sessionId, event: event.type };
          known.set(step.id, { ...step, value: snapshot.value, seq, machine, transitions, count, outcome });
        }
      }
      const sorted = [...known.values()].sort((a, b) => a.seq - b.seq);
      for (const { id } of sorted.slice(0, -STEPS_SHOWN)) known.delete(id);
      if (events.length > 0) setSteps(sorted.slice(-STEPS_SHOWN));
    });
    return () => left.abort();
  }, [path]);
  return steps;
}

/** The view and its argument, kept in the address so that reloading and going back work. */
export function usePlace(): [view: string, argument: string] {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const read = () => setHash(location.hash);
    addEventListener("hashchange", read);
    // It may have changed since the first drawing.
    read();
    return () => removeEventListener("hashchange", read);
  }, []);
  const [[view, argument] = ["", ""]] = new URLSearchParams(hash.slice(1));
  return [view, argument];
}

export const linkTo = (view: string, argument = "") =>
  `#${view}=${encodeURIComponent(argument).replaceAll("%2F", "/")}`;

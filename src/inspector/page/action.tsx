import { useEffect, useState } from "preact/hooks";
import { describeError, NO_ANSWER } from "./client.js";
import { keep, useKept } from "./kept.js";

const REFUSAL = "refusal";
const REFUSAL_SHOWN = 20_000;

/** Runs what a person asked for. `done` changes with each answer, and `Refused` shows a refusal. */
export function useAction() {
  const [done, setDone] = useState(0);
  const run = async (action: () => Promise<unknown>) => {
    keep(REFUSAL, undefined);
    const error = await action().then(() => undefined, describeError);
    keep(REFUSAL, error);
    setDone((before) => before + 1);
    return error === undefined;
  };
  return { done, run };
}

export type RunAction = ReturnType<typeof useAction>["run"];

/** The latest refusal, always in view, until it is stale: in another place, after a while, or with the daemon back. */
export function Refused({ place, isLive }: { place: string; isLive: boolean }) {
  const [refusal, setRefusal] = useKept<string | undefined>(REFUSAL, undefined);
  const dismiss = () => setRefusal(undefined);
  useEffect(dismiss, [place]);
  useEffect(() => {
    if (!isLive || !refusal) return;
    const timer = setTimeout(dismiss, REFUSAL_SHOWN);
    return () => clearTimeout(timer);
  }, [isLive, refusal]);
  useEffect(() => void (isLive && refusal === NO_ANSWER && dismiss()), [isLive]);
  if (!refusal) return null;
  return (
    <p class="problem refused" role="alert">
      <span>{refusal}</span>
      <button type="button" onClick={dismiss}>
        Dismiss
      </button>
    </p>
  );
}

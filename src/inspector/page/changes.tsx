import { useState } from "preact/hooks";
import { revealed } from "../../../machines/session/question-parts.js";
import type { SessionStatus } from "../../../machines/session/status.js";
import type { Diff as Changed, Merge } from "../../../machines/workspace/changes.js";
import { naming, statOf, totalOf } from "../../../machines/workspace/wording.js";
import { useAction } from "./action.js";
import { post, Refusal } from "./client.js";
import { Diff, Long } from "./code.js";
import { Control } from "./control.js";
import { useLoad } from "./hooks.js";
import { Empty, Problem, Sentence } from "./parts.js";

/** Git reads the whole checkout for each answer. */
const [EVERY, PATIENCE] = [30_000, 120_000];

function describeMerge(merge: Merge): string {
  if (merge.state === "resolving")
    return `The agent is resolving the conflicts with ${merge.into} in ${naming(merge.conflicts)}. Merge again once it has finished.`;
  const done = merge.state === "merged" ? `Merged into ${merge.into}.` : `${merge.into} has all of it already.`;
  return [done, ...merge.notes].join(" ");
}

/** All that a session has changed, and for one with a worktree the way to merge it. */
export function Changes({ session, status }: { session: string; status: SessionStatus }) {
  const { run, done } = useAction();
  const pulse = `${status.lastTurn?.at} ${done}`;
  const { data: diff, error } = useLoad<Changed>(`${session}/diff`, EVERY, pulse, PATIENCE);
  const [result, setResult] = useState<{ text: string; isConflict?: boolean }>();
  const merge = (resolve?: true) => () =>
    run(async () => {
      setResult(undefined);
      try {
        setResult({ text: describeMerge(await (await post(`${session}/merge`, { resolve })).json()) });
      } catch (error) {
        if (!(error instanceof Refusal && error.code === "merge_conflict")) throw error;
        setResult({ text: error.message, isConflict: true });
      }
    });
  if (!diff) return <Empty>{error ?? "Reading the changes…"}</Empty>;
  const target = `${pulse} ${diff.patch.length}`;
  return (
    <div class="scroll changes">
      <div class="title">
        <h2>{totalOf(diff.files)}</h2>
        <span class="facts">{status.branch}</span>
        <div class="buttons">
          {result?.isConflict && status.state !== "closed" && (
            <Control target={target} onPress={merge(true)}>
              Have the agent resolve it
            </Control>
          )}
          {status.worktree && diff.files.length > 0 && (
            <Control class="primary" target={target} onPress={merge()}>
              Merge
            </Control>
          )}
        </div>
      </div>
      <Problem error={error} />
      {result && (
        <div class={result.isConflict ? "problem" : undefined} role="status">
          <Sentence text={result.text} />
        </div>
      )}
      {diff.notes.map((note) => (
        <p class="aside">{note}</p>
      ))}
      <Long text={diff.files.map((file) => statOf(file).join("  ")).join("\n")}>
        {(shown) => <pre>{revealed(shown)}</pre>}
      </Long>
      {diff.patch && (
        <Long text={diff.patch}>{(shown) => <Diff text={revealed(shown.replaceAll("\r\n", "\n"))} />}</Long>
      )}
    </div>
  );
}

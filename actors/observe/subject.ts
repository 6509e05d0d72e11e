import { explain, explainChildren, explainFailure, explainInterruption } from "../../machines/session/status.js";
import { formatDuration } from "../../machines/values.js";
import type { ActorView, Subject } from "./api.js";
import type { ActorDirectory } from "./directory.js";
import type { TreeNode } from "./recorder.js";
import { deadlinesOf, mainOf, type Row } from "./rows.js";
import { nodesOf, SESSIONS, stepOf } from "./timeline.js";

const MOST_ACTORS = 8;

/** What is at a path. An actor that is only a part, such as a run loop, stands for its whole. */
export async function subjectOf(directory: ActorDirectory, asked: string): Promise<Subject | undefined> {
  const { recorder, sessions } = directory;
  const part = recorder.nodes.get(asked);
  const whole = part && isPart(part) ? part.parent : part;
  const row = await directory.row(whole?.path ?? asked);
  if (!row) return undefined;

  const main = whole && mainOf(whole);
  const parts = nodesOf(recorder, row.path)
    .flatMap((node) => [...(node.children?.values() ?? [])])
    .filter((node) => isPart(node) && (node.actor || node.name === node.machine));
  const members = new Set(
    [main?.actor || !whole?.actor ? main : whole, ...parts.slice(0, MOST_ACTORS), part, whole].filter(
      (node) => node !== undefined,
    ),
  );
  const actors = [...members].flatMap((node) => viewOf(node, node === whole) ?? []);

  const view = row.path.startsWith(`${SESSIONS}/`)
    ? await directory.view(row.path.slice(SESSIONS.length + 1))
    : undefined;
  const now = sessions.clock.now();
  const sentence = view
    ? explain(view, now) +
      explainFailure(view, now) +
      explainInterruption(view, now) +
      explainChildren(await directory.awaitedBy(view.id))
    : explainActor(row, main?.actor ? main : whole, now);
  return { ...row, now, explanation: directory.services.secrets.mask(sentence), session: view?.id, actors };
}

const isPart = ({ machine, children }: TreeNode) => machine !== undefined && machine !== "child" && !children?.size;

function viewOf(node: TreeNode, isWhole: boolean): ActorView | undefined {
  const { path, name, machine, actor, steps } = node;
  const last = steps.at(-1);
  if (!machine || !last) return undefined;
  const label = isWhole && machine === "child" ? "supervision" : machine === "question" ? machine : name;
  return { path, label, machine, isAlive: !!actor, last: stepOf(node, last), deadlines: deadlinesOf(node) };
}

function explainActor({ label, state, error, restartAt }: Row, node: TreeNode | undefined, now: number): string {
  const cause = error ? `: ${error}` : ".";
  if (restartAt !== undefined) return `${label} restarts in ${formatDuration(restartAt - now)}${cause}`;
  if (state === "parked") return `${label} is parked until a person removes the cause${cause}`;
  if (state === "ended") return `${label} has ended${cause}`;
  const [next] = node && node.machine !== "child" ? deadlinesOf(node) : [];
  const deadline = next ? `; its next deadline, ${next.name}, is in ${formatDuration(next.at - now)}` : "";
  return `${label} is ${/^\w+ing$/.test(state) ? "" : "in the state "}${state}${deadline}.${error ? ` Its last failure: ${error}` : ""}`;
}

import "./without-eval.js";
import { render } from "preact";
import { useRef } from "preact/hooks";
import type { TreeRow } from "../../../actors/observe/api.js";
import type { NodeStatus } from "../../../machines/cluster/options.js";
import { Refused } from "./action.js";
import { chosenNode, NO_ANSWER, showNode } from "./client.js";
import { linkTo, useLoad, usePlace } from "./hooks.js";
import { Icon } from "./parts.js";
import { Platforms } from "./platforms.js";
import { Schedules } from "./schedules.js";
import { SessionView } from "./session.js";
import { Sessions } from "./sessions.js";
import { Simulator } from "./simulator.js";
import { SubjectView } from "./subject.js";
import { TraceView } from "./trace.js";
import { TreeView, useTree } from "./tree.js";
import { WorkflowRunView } from "./workflow-run.js";
import { Workflows } from "./workflows.js";

const VIEWS = {
  sessions: "Sessions",
  actors: "Actors",
  workflows: "Workflows",
  schedules: "Schedules",
  platforms: "Platforms",
  simulator: "Simulator",
  trace: "Trace",
};

const isSession = ({ path }: TreeRow) => /^root\/sessions\/[0-9a-f-]{36}$/.test(path);

/** What a person most likely came for. */
const firstOf = (rows: TreeRow[]) =>
  (rows.find((row) => row.condition === "attention") ?? rows.find(isSession))?.path ?? "root";

function Banner({ error, storeError }: { error: string | undefined; storeError: string | undefined }) {
  if (!error && !storeError) return null;
  return (
    <p class="problem banner" role="alert">
      {error ? `${error} What is shown may be out of date. ` : `Dormant sessions are left out. ${storeError}`}
      {error === NO_ANSWER ? (
        <>
          It may be stopped or suspended. After a restart, run <code>holdfast inspect</code> again.
        </>
      ) : (
        error &&
        chosenNode && (
          <button type="button" onClick={() => showNode(undefined, location.hash)}>
            Back to the page's own node
          </button>
        )
      )}
    </p>
  );
}

function App() {
  const [asked, argument] = usePlace();
  const view = Object.hasOwn(VIEWS, asked) ? asked : "sessions";
  const tree = useTree(view === "actors" ? 1000 : 3000);
  const { data: nodes = [] } = useLoad<NodeStatus[]>("/v1/nodes", 5000);
  const node = chosenNode ?? nodes.find(({ here }) => here)?.node;
  const first = useRef<string>();
  const names = useRef<Record<string, string>>({}).current;
  if (view === "actors") first.current ??= tree.data && firstOf(tree.data.rows);
  for (const { path, label } of tree.data?.rows.filter(isSession) ?? []) names[path.slice(-36)] = label;
  const selected = argument || first.current;

  return (
    <>
      <header class="bar">
        <span class="brand">
          <Icon name="anchor" /> Holdfast
        </span>
        <nav aria-label="Views">
          {Object.entries(VIEWS).map(([id, label]) => (
            <a key={id} href={linkTo(id)} aria-current={id === view ? "page" : undefined}>
              {label}
            </a>
          ))}
        </nav>
        {nodes.length > 0 && (
          <select
            aria-label="Node"
            value={node}
            onChange={({ currentTarget }) => showNode(currentTarget.value, linkTo("actors"))}
          >
            {nodes.map(({ node, up, leader }) => (
              <option key={node} value={node}>
                {[node, leader && "leader", !up && "down"].filter(Boolean).join(" · ")}
              </option>
            ))}
          </select>
        )}
        <span class={`link-state ${tree.error ? "attention" : "resting"}`}>
          <span class="lamp" /> {tree.error ? "No answer" : "Live"}
        </span>
      </header>
      <Banner error={tree.error} storeError={tree.data?.storeError} />
      <div class="body">
        {view === "sessions" && (argument ? <SessionView key={argument} id={argument} /> : <Sessions />)}
        {view === "actors" && <TreeView tree={tree} selected={selected} />}
        {view === "actors" && selected && <SubjectView key={selected} path={selected} names={names} node={node} />}
        {view === "workflows" && (argument ? <WorkflowRunView key={argument} id={argument} /> : <Workflows />)}
        {view === "schedules" && <Schedules name={argument} />}
        {view === "platforms" && <Platforms leader={nodes.find(({ leader }) => leader)?.node} />}
        {view === "simulator" && <Simulator asked={argument} />}
        {view === "trace" && <TraceView />}
      </div>
      <Refused place={`${view} ${argument}`} isLive={!tree.error} />
    </>
  );
}

addEventListener("keydown", (event) => {
  if (event.key !== "/" || (event.target as Element).matches("input, textarea, select")) return;
  event.preventDefault();
  document.getElementById("search")?.focus();
});

render(<App />, document.body);

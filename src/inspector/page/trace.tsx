import { useMemo } from "preact/hooks";
import type { StateValue } from "xstate";
import { z } from "zod";
import type { ActorView, Trace } from "../../../actors/observe/api.js";
import { messageOf } from "../../../machines/errors.js";
import { parse } from "../../../machines/values.js";
import { useKept } from "./kept.js";
import { Badge, calendarTime, Empty, Problem } from "./parts.js";
import { Stage } from "./stage.js";
import { labelIn } from "./timeline.js";

const LARGEST_FILE = 50_000_000;
const MOST_TABS = 8;

const Value: z.ZodType<StateValue> = z.lazy(() => z.union([z.string(), z.record(z.string(), Value)]));
const Time = z.number().min(0).max(8.64e15);
const TraceFile: z.ZodType<Trace> = z.object({
  format: z.literal("holdfast-trace"),
  version: z.string(),
  at: Time,
  path: z.string(),
  names: z.record(z.string(), z.string()),
  steps: z.array(
    z.object({
      ...{ id: z.number(), seq: z.number(), at: Time, count: z.number() },
      ...{ path: z.string(), machine: z.string(), event: z.string(), value: Value, transitions: z.array(z.string()) },
      outcome: z.object({ kind: z.string(), reason: z.string().optional() }).optional(),
    }),
  ),
});

async function readTrace(file: File): Promise<Trace> {
  if (file.size > LARGEST_FILE) throw new Error(`It is larger than ${LARGEST_FILE / 1e6} MB.`);
  return parse(TraceFile, JSON.parse(await file.text()), "trace");
}

/** Replays an exported trace. The file stays in the browser. */
export function TraceView() {
  const [{ trace, name, error, opened }, setState] = useKept<{
    trace?: Trace;
    name?: string;
    error?: string;
    opened: number;
  }>("trace", { opened: 0 });
  const open = async (file: File | undefined) => {
    if (!file) return;
    const result = await readTrace(file).then(
      (trace) => ({ trace }),
      (error) => ({ error: `${file.name} cannot be opened as a trace. ${messageOf(error).slice(0, 300)}` }),
    );
    setState({ ...result, name: file.name, opened: opened + 1 });
  };
  return (
    <main
      onDragOver={(event) => event.preventDefault()}
      onDrop={(event) => [event.preventDefault(), open(event.dataTransfer?.files[0])]}
    >
      <header class="subject">
        <div class="title">
          <h1>{trace ? name : "Trace"}</h1>
          {trace && <Badge condition="held">recording</Badge>}
          <div class="buttons">
            <label class="button primary">
              Open a trace
              <input
                class="unseen"
                type="file"
                accept=".json"
                onChange={({ currentTarget }) => open(currentTarget.files?.[0])}
              />
            </label>
          </div>
        </div>
        {trace && (
          <p class="sentence">
            {trace.steps.length.toLocaleString()} transitions of {labelIn("", trace.path, trace.names) || "root"}, saved
            by Holdfast {trace.version} on {calendarTime(trace.at)}. Choose one, and step with the arrow keys.
          </p>
        )}
        <Problem error={error} />
      </header>
      {trace ? (
        <Replay key={opened} trace={trace} />
      ) : (
        <Empty>Drop a file from “Export trace” here to replay it. It stays in this browser.</Empty>
      )}
    </main>
  );
}

function Replay({ trace: { path, steps, names } }: { trace: Trace }) {
  const labelOf = (other: string) => labelIn(path, other, names);
  const actors = useMemo(() => {
    const counts = new Map<string, number>();
    for (const step of steps) counts.set(step.path, (counts.get(step.path) ?? 0) + 1);
    return [...new Map(steps.map((step) => [step.path, step])).values()]
      .sort((a, b) => (counts.get(b.path) ?? 0) - (counts.get(a.path) ?? 0))
      .slice(0, MOST_TABS)
      .map((last): ActorView => ({ ...last, label: labelOf(last.path), isAlive: false, last, deadlines: [] }));
  }, [steps]);
  return <Stage {...{ actors, steps, labelOf }} />;
}

import { useEffect, useState } from "preact/hooks";
import { describeAnswer } from "../../../machines/session/answer-text.js";
import type { KeptFile, SessionEvent } from "../../../machines/session/events.js";
import { revealed } from "../../../machines/session/question-parts.js";
import type { ToolEvent } from "../../../machines/session/tool-output.js";
import { useAction } from "./action.js";
import { open, route } from "./client.js";
import { Code, Diff, Long } from "./code.js";
import { Markdown } from "./markdown.js";
import { Icon, save } from "./parts.js";
import { QuestionParts } from "./question.js";

const PLAN_MARKS = { pending: "○", in_progress: "◐", completed: "●" };
const TOOL_CONDITIONS = { pending: "held", in_progress: "busy", completed: "resting", failed: "attention" };
/** A diff up to this long is open from the start. */
const SHORT_DIFF = 4000;
const PICTURE = /^image\/(png|jpeg|gif|webp)$/;
const LARGEST_PICTURE = 10_000_000;

export const Reply = ({ text }: { text: string }) => <Long text={text}>{(shown) => <Markdown text={shown} />}</Long>;

/** One thing that happened in a turn. `session` is its session's path. */
export function Part({ part, session }: { part: SessionEvent; session: string }) {
  switch (part.type) {
    case "text":
      return <Reply text={part.text} />;
    case "thought":
      return <Long text={part.text}>{(shown) => <p class="aside thought">{shown}</p>}</Long>;
    case "tool":
      return <Tool call={part} />;
    case "plan":
      return (
        <ul class="plan" aria-label="Plan">
          {part.entries.map(({ status, content }) => (
            <li class={status}>
              {PLAN_MARKS[status]} {content}
            </li>
          ))}
        </ul>
      );
    case "permission":
      return (
        <details class="tool">
          <summary>Asked for permission: {revealed(part.title)}</summary>
          <QuestionParts question={part} />
        </details>
      );
    case "question": {
      const fields = part.fields.map(({ label, name, choices }) =>
        [label || name, choices?.map((choice) => choice.label).join(", ")].filter(Boolean).join(": "),
      );
      return <p class="aside">{revealed([`Asked: ${part.message}`, ...fields, part.url ?? []].flat().join("\n"))}</p>;
    }
    case "answer":
      return <p class="aside">The question was {describeAnswer(part)}.</p>;
    case "file":
      return <AgentFile file={part} path={session + route`/files/${part.id}`} />;
    default:
      return part.type === "notice" ? <p class="aside notice">{part.message}</p> : null;
  }
}

function Tool({ call: { title, status, input, diff, output, parent } }: { call: ToolEvent }) {
  const [isOpen = !!diff && diff.length <= SHORT_DIFF, setOpen] = useState<boolean>();
  return (
    <details
      class={`tool ${TOOL_CONDITIONS[status]} ${parent ? "nested" : ""}`}
      open={isOpen}
      onToggle={({ currentTarget }) => currentTarget.open !== isOpen && setOpen(currentTarget.open)}
    >
      <summary>
        <span class="lamp" /> <span class="label">{title}</span> <small>{status.replace("_", " ")}</small>
      </summary>
      {isOpen && diff && <Long text={diff}>{(shown) => <Diff text={shown} />}</Long>}
      {isOpen && !diff && input !== undefined && (
        <Long text={JSON.stringify(input, null, 2)}>{(shown) => <Code text={shown} language="json" />}</Long>
      )}
      {isOpen && (output || !diff) && (
        <Long text={output || "No output."}>{(shown) => <pre class="code">{shown}</pre>}</Long>
      )}
    </details>
  );
}

/** A picture is shown as data, since an address could not carry the token. */
function AgentFile({ file: { name, mimeType, size }, path }: { file: KeptFile; path: string }) {
  const [source, setSource] = useState<string>();
  const { run } = useAction();
  const load = async () => (await open(path, {})).blob();
  useEffect(() => {
    if (!PICTURE.test(mimeType) || size > LARGEST_PICTURE) return;
    const reader = new FileReader();
    reader.onload = () => setSource(String(reader.result));
    load().then((bytes) => reader.readAsDataURL(bytes), reader.abort.bind(reader));
  }, [path]);
  return (
    <figure>
      {source && <img src={source} alt={name} />}
      <button type="button" class="link" onClick={() => run(async () => save(name, await load()))}>
        <Icon name="download" /> {revealed(name)}
      </button>
    </figure>
  );
}

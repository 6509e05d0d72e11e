import type { Answerer } from "./answerer.js";
import type { AnswerRecord } from "./question-events.js";

const NAMES = {
  library: "the host program",
  handler: "the host's onPermission",
  cli: "the command line",
  editor: "an editor",
  page: "the inspector",
  http: "an HTTP client",
};

function describe(by: Answerer): string {
  if (by.kind === "chat") return by.sender ? `${by.sender} on ${by.platform}` : `the platform ${by.platform}`;
  if (by.kind === "schedule") return `the schedule ${by.schedule}`;
  if (by.kind === "workflow") return `the run ${by.run}`;
  return by.kind === "agent" ? `the agent of ${by.session}` : NAMES[by.kind];
}

/** "allowed by the command line", "denied by the inspector: Too risky", or "expired". */
export function describeAnswer({
  answer,
  by,
  option,
  remember,
  reason,
  values = {},
}: Omit<AnswerRecord, "id">): string {
  const how = [answer, remember && "for this session", by && `by ${describe(by)}`].filter(Boolean).join(" ");
  const given = Object.entries(values).map(([name, value]) => `${name} = ${JSON.stringify(value)}`);
  const what = [option?.label, reason, ...given].filter(Boolean).join("; ");
  return what ? `${how}: ${what}` : how;
}

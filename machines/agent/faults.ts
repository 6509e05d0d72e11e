import parseDuration from "parse-duration";
import { AgentError, type AgentFault } from "./port.js";
import type { Preset } from "./presets/preset.js";

/** An error as an agent reports it: over JSON-RPC, as text, or on its error stream. */
export interface Complaint {
  message: string;
  code?: number | undefined;
  data?: unknown;
}

export interface Speaker {
  name: string;
  preset: Preset;
}

const AUTH_REQUIRED = -32000;
const NOT_FOUND = -32002;
const QUOTA_EXCEEDED = -32003;
export const METHOD_NOT_FOUND = -32601;
const LONGEST_CAUSE = 2000;

const LOGIN =
  /authenticat\w+[ _](required|failed|error)|not (logged|signed) in|(log|sign) ?in (again|required)|please (run \S*)?(log|sign) ?in|unauthori[sz]ed|unauthenticated|(invalid|incorrect|missing|no) (x-)?api[ _-]?key|api key (is )?(missing|not valid|expired)|(token|login|credentials?) (has |have |is )?(expired|been revoked)/i;
const QUOTA =
  /quota(?!t)|(usage|spend|session|weekly|daily) ?limit|hit your (\w+ )?limit|credit balance|out of credits|rate[ _-]?limit|too many requests|resource[ _]exhausted/i;
/** A conversation, with its id if that is quoted or has a digit. A plain word after it, as in "session mode", is not. */
const CONVERSATION = /(session|conversation)( ?(with )?id)?( (["']\S+|\S*\d\S*))?/.source;
const LOST = new RegExp(
  `${CONVERSATION} (was )?(not found|does not exist)|(unknown|no such) ${CONVERSATION}(?![ \\w/])`,
  "i",
);

/** The message, with the details that agents hide in `data` behind "Internal error". */
export function causeOf({ message, data }: Complaint): string {
  const { details, message: inner } = Object(data);
  const more = [data, details, inner].find((part) => typeof part === "string" && !message.includes(part));
  return (more ? `${message}: ${more}` : message).trim().slice(0, LONGEST_CAUSE);
}

const wholeText = (complaint: Complaint) =>
  `${causeOf(complaint)} ${JSON.stringify(complaint.data ?? "").slice(0, LONGEST_CAUSE)}`;

export const isForgotten = (complaint: Complaint, preset: Preset): boolean =>
  complaint.code === NOT_FOUND || (preset.forgotten ?? LOST).test(causeOf(complaint));

/** Tells a refusal by the account, which needs a person or time, from any other failure. */
export function accountFault(complaint: Complaint, { name, preset }: Speaker, now: number): AgentError | undefined {
  const text = wholeText(complaint);
  const cause = causeOf(complaint).replace(/\.$/, "");
  const { code } = complaint;
  if (code === 429 || code === QUOTA_EXCEEDED || (QUOTA.test(text) && !/dis[kc] quota/i.test(text))) {
    return new AgentError("quota_exhausted", `Agent ${name} is out of quota: ${cause}.`, resetDelay(text, now));
  }
  // Some agents use ACP's code for a missing login as the general server error that it is in JSON-RPC.
  if (code === 401 || LOGIN.test(text) || (code === AUTH_REQUIRED && /auth|log ?in|key|credential/i.test(text))) {
    const fix = preset.login ?? "use the agent's own command in a terminal";
    return new AgentError("login_required", `Agent ${name} is not logged in: ${cause}. To log in, ${fix}.`);
  }
  return undefined;
}

export function classify(complaint: Complaint, speaker: Speaker, now: number, otherwise: AgentFault = "agent_error") {
  const { name, preset } = speaker;
  const cause = causeOf(complaint);
  // The agent's own words advise a new session, which is not needed.
  if (preset.processPerConversation?.lost.test(cause))
    return new AgentError("agent_exited", `Agent ${name} lost the process of this conversation.`);
  return accountFault(complaint, speaker, now) ?? new AgentError(otherwise, `Agent ${name}: ${cause}`);
}

const SPAN = /(?:again|retry|resets?)\w* (?:in|after) ((?:[\d.]+ ?(?:ms|[dhms])[a-z]*[, ]*(?:and )?)+)/i;
const SECONDS = /retry[_-]?after"?:? ?"?(\d+)\b/i;
const MILLISECONDS = /retry[_-]?after[_-]?ms"?: ?(\d+)/i;
const EPOCH = /(?:resets?_?at"?: ?|\|)(\d{10})(\d{3})?\b/i;
const INSTANT = /\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)/;

/** Milliseconds until the reset that a text names. A time of day without a date or a zone is not guessed at. */
function resetDelay(text: string, now: number): number | undefined {
  const first = (pattern: RegExp) => text.match(pattern)?.[1];
  const delay = [
    Number(first(EPOCH)) * 1000 - now,
    parseDuration(first(SPAN) ?? "") ?? Number.NaN,
    Number(first(MILLISECONDS)),
    Number(first(SECONDS)) * 1000,
    Date.parse(text.match(INSTANT)?.[0] ?? "") - now,
  ];
  return delay.find((ms) => ms > 0);
}

export function missingCommand({ name, preset }: Speaker, command: string): string {
  const fix = preset.install ? `Install it with \`${preset.install}\`` : "Install it";
  return `Agent ${name} cannot start: the command ${command} was not found. ${fix}, or set agents.${name}.command to its full path.`;
}

import type { IncomingMessage } from "node:http";
import type { Prompt } from "../../../machines/agent/content.js";
import { isReport } from "../../../machines/delegation/turn-ids.js";
import type { SessionEvent } from "../../../machines/session/events.js";
import type { SessionStatus } from "../../../machines/session/status.js";
import { assertSegment, call, open, route } from "../client.js";
import { newSessionFrom, type SessionFlags } from "../commands/session-flags.js";
import { settingsFrom } from "../commands/set.js";
import { CliError, codeOf, EXIT, exitCodeFor } from "../failure.js";
import { inertLine, type JsonFlag, note, print, shellWord } from "../output.js";
import { promptOf } from "./input.js";
import { acrossRestarts, whenBack, withDaemon } from "./reconnect.js";
import { Screen } from "./screen.js";
import { showEvents, TurnView } from "./view.js";

export interface SendFlags extends JsonFlag, SessionFlags {
  node?: string;
  mode?: string;
  id?: string;
  answer?: boolean;
  wait: boolean;
}

/** Resolves with the exit code. */
export async function send(name: string, words: string[], flags: SendFlags): Promise<number> {
  // Most likely a prompt without a name. The daemon would refuse it too, but only after the wait for standard input.
  if (/\s/.test(name))
    throw new CliError("invalid_argument", "Name a session first, in one word: holdfast send NAME TEXT");
  const prompt = await promptOf(words, flags.file);
  // Chosen here, so that the turn can be named even if the daemon dies before it answers.
  const id = flags.id ?? crypto.randomUUID();
  assertSegment(id);
  const request = turnRequest(name, id, prompt, flags);
  try {
    if (flags.wait) return await follow(name, id, flags, () => open("POST", ...request, "text/event-stream"));
    const accepted = await withDaemon(() => call<{ id: string; promptDiffers?: boolean }>("POST", ...request));
    if (accepted.promptDiffers) note(describeReuse(id));
    await print(flags, accepted, () => accepted.id);
    return EXIT.ok;
  } catch (error) {
    if (codeOf(error) !== "daemon_lost") throw error;
    throw new CliError(
      "daemon_lost",
      `The daemon stopped answering before the turn ended. What it had accepted is stored.
Once it runs again, see the turn with: holdfast log ${shellWord(name)} --turn ${shellWord(id)}
Or repeat this command with --id ${shellWord(id)}, which never runs the prompt twice.`,
    );
  }
}

/** The path and the body that send a prompt. */
export function turnRequest(name: string, id: string, prompt: Prompt, flags: Omit<SendFlags, "wait">) {
  const { node, mode } = flags;
  const session = { ...newSessionFrom(flags), node };
  return [route`/v1/sessions/${name}/turns`, { prompt, id, mode, session, settings: settingsFrom(flags) }] as const;
}

const describeReuse = (id: string) =>
  `The id ${inertLine(id)} was used before, for a different prompt. This one was not sent; what follows is the earlier turn.`;

export async function follow(name: string, id: string, flags: SendFlags, request: () => Promise<IncomingMessage>) {
  const screen = new Screen();
  const response = await withDaemon(() => cancelOnInterrupt(request(), screen));
  const { location = "", "holdfast-prompt-differs": differs } = response.headers;
  if (differs) screen.say(describeReuse(id));
  // The id that was given may be a short one.
  const turn = { name, id: decodeURIComponent(location.split("/").at(-1) ?? ""), session: sessionOf(response) };
  const view = new TurnView(screen, turn, !flags.json && !flags.answer);
  const events = acrossRestarts<SessionEvent>(response, location, (text) => screen.say(text));
  if (!response.headers["holdfast-delegates"]) return exitCodeFor(await showEvents(events, view, screen, flags));
  return exitCodeFor(await (await import("./children.js")).showWithChildren(events, view, turn, screen, flags));
}

/** The session's path by its id, which a rename leaves alone. */
const sessionOf = ({ headers }: IncomingMessage) => headers.location?.split("/turns/")[0] ?? "";

/** A turn that has ended may have left children at work. */
async function cancelTurn(response: IncomingMessage) {
  const { waitsFor, turn } = await whenBack(() => call<SessionStatus>("POST", `${response.headers.location}/cancel`));
  if (waitsFor && (!turn || isReport(turn)))
    await call("POST", `${sessionOf(response)}/cancel`, { turn: turn ?? null });
}

/** The first Ctrl+C cancels the turn, as soon as it exists; the second only stops waiting. */
function cancelOnInterrupt(accepted: Promise<IncomingMessage>, screen: Screen) {
  function cancel() {
    process.once("SIGINT", () => process.exit(EXIT.cancelled));
    screen.say("Cancelling; Ctrl+C again stops waiting.");
    const complain = (error: Error) => screen.say(`The cancel failed: ${error.message}`);
    accepted.then(
      (response) => cancelTurn(response).catch(complain),
      () => process.exit(EXIT.cancelled),
    );
  }
  process.once("SIGINT", cancel);
  accepted.catch(() => process.off("SIGINT", cancel));
  return accepted;
}

import type { IncomingMessage } from "node:http";
import type { SessionEvent } from "../../../machines/session/events.js";
import type { Outcome } from "../../../machines/session/outcome.js";
import { assertSegment, call, eventsOf, lostDaemon, open, route, withQuery } from "../client.js";
import { newSessionFrom, type SessionFlags } from "../commands/session-flags.js";
import { settingsFrom } from "../commands/set.js";
import { CliError, codeOf, EXIT } from "../failure.js";
import { type JsonFlag, print, shellWord, write } from "../output.js";
import { promptOf } from "./input.js";
import { breathe, isAway, whenBack, withDaemon } from "./reconnect.js";
import { Screen } from "./screen.js";
import { TurnView } from "./view.js";

export interface SendFlags extends JsonFlag, SessionFlags {
  node?: string;
  mode?: string;
  id?: string;
  answer?: boolean;
  wait: boolean;
}

/** Resolves with the exit code. */
export async function send(name: string, words: string[], flags: SendFlags): Promise<number> {
  const prompt = await promptOf(words, flags.file);
  // Chosen here, so that the turn can be named even if the daemon dies before it answers.
  const id = flags.id ?? crypto.randomUUID();
  assertSegment(id);
  const { node, mode } = flags;
  const session = { ...newSessionFrom(flags), node };
  const request = [
    route`/v1/sessions/${name}/turns`,
    { prompt, id, mode, session, settings: settingsFrom(flags) },
  ] as const;
  try {
    if (flags.wait) return await follow(name, id, flags, () => open("POST", ...request, "text/event-stream"));
    await print(flags, await withDaemon(() => call("POST", ...request)), () => id);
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

async function follow(name: string, id: string, flags: SendFlags, request: () => Promise<IncomingMessage>) {
  const screen = new Screen();
  const response = await withDaemon(() => cancelOnInterrupt(request(), screen));
  const view = new TurnView(screen, { name, id, session: sessionOf(response) }, !flags.json && !flags.answer);
  try {
    for await (const events of acrossRestarts(response, screen)) {
      if (flags.json) await write(events.map((event) => `${JSON.stringify(event)}\n`).join(""));
      await view.show(events);
      const last = events.at(-1);
      if (last?.type !== "outcome") continue;
      if (flags.answer) await screen.reply(last.outcome.answer).then(() => screen.endReply());
      return exitCodeFor(last.outcome);
    }
    throw lostDaemon();
  } finally {
    view.close();
  }
}

/** A turn's events. When their stream breaks off, the next daemon is asked for the rest. */
async function* acrossRestarts(first: IncomingMessage, screen: Screen) {
  const place: { cursor?: string } = {};
  const resume = () =>
    open("GET", withQuery(`${first.headers.location}/events`, place), undefined, "text/event-stream");
  for (let response = first; ; response = await whenBack(resume, (text) => screen.say(text))) {
    try {
      yield* eventsOf<SessionEvent>(response, place);
    } catch (error) {
      if (!isAway(error)) throw error;
    }
    await breathe();
  }
}

/** The session's path by its id, which a rename leaves alone. */
const sessionOf = ({ headers }: IncomingMessage) => headers.location?.split("/turns/")[0] ?? "";

/** The first Ctrl+C cancels the turn, as soon as it exists; the second only stops waiting. */
function cancelOnInterrupt(accepted: Promise<IncomingMessage>, screen: Screen) {
  function cancel() {
    process.once("SIGINT", () => process.exit(EXIT.cancelled));
    screen.say("Cancelling; Ctrl+C again stops waiting.");
    const complain = (error: Error) => screen.say(`The cancel failed: ${error.message}`);
    accepted.then(
      ({ headers }) => whenBack(() => call("POST", `${headers.location}/cancel`)).catch(complain),
      () => process.exit(EXIT.cancelled),
    );
  }
  process.once("SIGINT", cancel);
  accepted.catch(() => process.off("SIGINT", cancel));
  return accepted;
}

const exitCodeFor = ({ kind }: Outcome) =>
  kind === "completed" ? EXIT.ok : kind === "cancelled" ? EXIT.cancelled : EXIT.failure;

import { deferred } from "../../../actors/deferred.js";
import type { TurnEntry } from "../../../actors/session/api.js";
import { describeAnswer } from "../../../machines/session/answer-text.js";
import type { FollowedEvent, SessionEvent } from "../../../machines/session/events.js";
import { describeOutcome } from "../../../machines/session/outcome-wording.js";
import { shortId } from "../../../machines/session/short-id.js";
import { route } from "../client.js";
import { describeQuestions } from "../describe.js";
import { ignoring } from "../failure.js";
import { describeFile, describeStart, describeTool, describeTurn, describeUsed } from "../log.js";
import { inertLine, type JsonFlag, note } from "../output.js";
import { acrossRestarts, openEvents, whenBack } from "../send/reconnect.js";
import { Screen } from "../send/screen.js";
import { daemonHistory } from "./history.js";

/** Prints the turns that have ended, and then each further one as it runs, until the session is closed. */
export async function followLog(
  session: string,
  earlier: AsyncIterable<TurnEntry[]>,
  flags: JsonFlag & { turn?: string },
): Promise<void> {
  const log = new FollowedLog(session, flags.json);
  const path = route`/v1/sessions/${session}`;
  // Before the history is read, so that no turn falls between the two.
  const stream = await openEvents(path).catch((error: Error) => error);
  try {
    for await (const page of earlier) {
      for (const entry of page) if (entry.outcome || flags.turn !== undefined) await log.show(entry.id, entry);
    }
    if (flags.turn !== undefined) return;
    if (stream instanceof Error) throw stream;
    await showSession(log, session, acrossRestarts<FollowedEvent>(stream, path, note));
  } finally {
    if (!(stream instanceof Error)) stream.destroy();
  }
}

/** Turns are shown one after another. A child's question does not wait for the end of its parent's turn. */
function showSession(log: FollowedLog, session: string, batches: AsyncIterable<FollowedEvent[]>): Promise<void> {
  const failed = deferred();
  let shown = Promise.resolve();
  function inOrder(show: () => Promise<void>) {
    shown = shown.then(show).catch(failed.reject);
  }
  async function read() {
    for await (const events of batches) {
      for (const event of events) {
        const { type, turn } = event;
        if (event.sessionId !== session) await log.remark(event);
        else if (event.type === "activity") inOrder(() => log.show(event.id));
        else if (turn && ["state", "started", "outcome"].includes(type)) inOrder(() => log.show(turn));
        else if (event.type === "state" && event.state === "closed") return shown;
        else if (!turn && type !== "text") inOrder(() => log.remark(event));
      }
    }
  }
  return Promise.race([failed.promise, read()]);
}

/** Everything goes to standard output, as without `--follow`. */
class FollowedLog {
  readonly #screen = new Screen();
  readonly #shown = new Set<string>();
  #followsLine = false;

  constructor(
    private readonly session: string,
    private readonly isJson = false,
  ) {}

  /** Shows a turn once, and resolves at its end. */
  async show(id: string, known?: TurnEntry) {
    if (this.#shown.has(id)) return;
    const gap = this.#shown.size > 0 ? "\n" : "";
    this.#shown.add(id);
    const entry = known ?? (await this.#entry(id));
    if (!entry) return;
    if (!entry.outcome) await this.#follow(entry, gap);
    else if (!this.isJson) await this.#screen.reply(gap + describeTurn(entry));
    const ended = this.isJson && (entry.outcome ? entry : await this.#entry(id));
    if (ended) await this.#screen.reply(`${JSON.stringify(ended)}\n`);
  }

  async remark(event: FollowedEvent) {
    if (event.type === "file") await this.#line(describeFile(event));
    if (event.type === "notice") await this.#line(event.message);
    if (event.type === "answer") await this.#line(`? ${inertLine(describeAnswer(event))}`);
    if (event.type !== "permission" && event.type !== "question") return;
    const asked =
      event.sessionId === this.session ? { questions: [event] } : { questions: [], childQuestions: [event] };
    await this.#line(
      describeQuestions({ name: event.session, ...asked })
        .join()
        .trimStart(),
    );
  }

  /** A finished worker may be removed, with its turn. */
  #entry(id: string) {
    return whenBack(() => daemonHistory.turn(this.session, id)).catch(ignoring("not_found"));
  }

  async #follow(entry: TurnEntry, gap: string) {
    const path = route`/v1/sessions/${this.session}/turns/${entry.id}`;
    const stream = await openEvents(path);
    const tools = new Map<string, string>();
    await this.#line(gap + describeStart(entry, "under way"));
    for await (const events of acrossRestarts<SessionEvent>(stream, path, note)) {
      for (const event of events) {
        if (event.type === "text") await this.#text(event.text);
        else if (event.type === "tool") {
          const line = describeTool(event);
          if (tools.get(event.id) !== line) await this.#line(line);
          tools.set(event.id, line);
        } else if (event.type !== "outcome") await this.remark(event);
        else if (event.outcome.kind !== "deferred") {
          await this.#line(describeUsed(event.outcome));
          return this.#line(`── ${inertLine(shortId(entry.id))}  ${describeOutcome(event.outcome)}`);
        }
      }
    }
  }

  async #text(text: string) {
    if (this.isJson) return;
    // A line of the log has ended the message before, in place of the reply's own line break.
    await this.#screen.reply(this.#followsLine ? text.replace(/^\n/, "") : text);
    this.#followsLine = false;
  }

  async #line(text: string) {
    if (this.isJson || !text) return;
    this.#followsLine = true;
    await this.#screen.endReply();
    await this.#screen.reply(`${text}\n`);
  }
}

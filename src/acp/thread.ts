import { addAbortSignal } from "node:stream";
import type { PromptResponse } from "@agentclientprotocol/sdk";
import { type Deferred, deferred } from "../../actors/deferred.js";
import type { Prompt } from "../../machines/agent/content.js";
import { messageOf } from "../../machines/errors.js";
import type { Choices } from "../../machines/session/choices.js";
import type { FollowedEvent } from "../../machines/session/events.js";
import type { Outcome } from "../../machines/session/outcome.js";
import { describeEnding } from "../../machines/session/outcome-wording.js";
import { isQuestion } from "../../machines/session/question-events.js";
import { questionsInTree } from "../../machines/session/questions-in-tree.js";
import type { SessionState, SessionStatus } from "../../machines/session/status.js";
import { supersedes } from "../../machines/session/tool-output.js";
import { call, eventsOf, open, route, withQuery } from "../cli/client.js";
import { CliError, codeOf } from "../cli/failure.js";
import { isAbsent, PATIENCE, whenBack } from "../cli/send/reconnect.js";
import { keepFollowing } from "../terminal/streams.js";
import { withLastingDaemon } from "./daemon.js";
import type { Editor } from "./editor.js";
import { EditorOptions } from "./options.js";
import { EditorQuestions } from "./questions.js";
import { EditorTurns } from "./turns.js";

/** In these, a prompt waits for a person rather than for the agent. */
const HELD: SessionState[] = ["paused", "blocked", "parked"];

/** A prompt from the editor, which waits for its response. */
interface Awaited {
  accepted: Promise<unknown>;
  /** Nothing if the editor leaves first. */
  outcome: Deferred<Outcome | Error | undefined>;
}

/** One session, open in the editor. All that it shows comes from the session's stream, so its order is the session's. */
export class Thread {
  readonly options: EditorOptions;
  readonly #session: string;
  readonly #turns: EditorTurns;
  readonly #questions: EditorQuestions;
  readonly #awaited = new Map<string, Awaited>();
  readonly #place: { cursor?: string } = {};
  readonly #left = new AbortController();
  /** Resolves when the session may be announced to the editor. */
  readonly #opened = deferred();
  /** When the daemon was first missed, or later given a prompt. */
  #awaySince: number | undefined;
  #explained: string | undefined;

  constructor(
    readonly editor: Editor,
    readonly id: string,
    expected: Choices | undefined,
  ) {
    this.#session = route`/v1/sessions/${id}`;
    this.options = new EditorOptions(editor, this.#session, expected);
    this.#turns = new EditorTurns(editor, this.#session);
    this.#questions = new EditorQuestions(editor, this.#session);
  }

  /**
   * Shows the newest `history` turns and the unfinished ones, and then whatever happens, across restarts of the daemon.
   * It resolves when the session may be announced to the editor: after the history, or else before any update.
   */
  follow(history: number): Promise<void> {
    const read = (connected: () => void) => this.#read(history, connected);
    void keepFollowing(read, (problem) => this.#noteConnection(problem), this.#left.signal);
    return this.#opened.promise;
  }

  async prompt(prompt: Prompt): Promise<PromptResponse> {
    this.#left.signal.throwIfAborted();
    const id = crypto.randomUUID();
    const accepted = withLastingDaemon(() => call("POST", `${this.#session}/turns`, { prompt, id }));
    const awaited: Awaited = { accepted, outcome: deferred() };
    this.#awaited.set(id, awaited);
    this.#turns.omitPrompt(id);
    this.#explained = undefined;
    this.#awaySince = undefined;
    try {
      await accepted;
      const outcome = await awaited.outcome.promise;
      if (outcome instanceof Error) throw outcome;
      if (!outcome || outcome.kind === "cancelled") return { stopReason: "cancelled" };
      if (outcome.kind === "completed") return { stopReason: "end_turn" };
      throw new CliError(outcome.kind === "failed" ? outcome.reason : outcome.kind, describeEnding(outcome));
    } finally {
      this.#awaited.delete(id);
    }
  }

  /** Cancels the editor's own prompts, running or queued. Without any, the turn that it sees running. */
  async cancel(): Promise<void> {
    const { running } = this.#turns;
    const own = [...this.#awaited];
    // The last first, or it would start when the one before it ends.
    const turns = own.length > 0 ? own.map(([id]) => id).reverse() : running ? [running] : [];
    await Promise.allSettled(own.map(([, { accepted }]) => accepted));
    for (const turn of turns) {
      await whenBack(() => call("POST", this.#session + route`/turns/${turn}/cancel`)).catch((error) =>
        this.editor.tell(`The cancel failed: ${messageOf(error)}`, "error"),
      );
    }
  }

  /** Stops showing the session, whose work goes on. Resolves once the prompts on their way are stored. */
  async leave(): Promise<void> {
    this.#left.abort();
    this.#opened.resolve();
    this.#questions.leave();
    const awaited = [...this.#awaited.values()];
    for (const { outcome } of awaited) outcome.resolve(undefined);
    await Promise.allSettled(awaited.map(({ accepted }) => accepted));
  }

  async #read(history: number, connected: () => void) {
    const { signal } = this.#left;
    const path = withQuery(`${this.#session}/events`, { history, ...this.#place });
    const stream = addAbortSignal(signal, await open("GET", path, undefined, "text/event-stream"));
    stream.on("error", () => {});
    connected();
    if (history === 0) await this.#announce();
    let state: SessionState | undefined;
    for await (const events of eventsOf<FollowedEvent>(stream, this.#place)) {
      for (const [at, event] of events.entries()) {
        signal.throwIfAborted();
        if (!isSuperseded(event, events[at + 1])) await this.#show(event, state !== undefined);
        if (event.type !== "state") continue;
        // The first state follows the replay.
        if (state === undefined) await this.#reachPresent();
        else if (state !== event.state) await this.#refresh();
        state = event.state;
      }
      if (state !== undefined) this.#questions.askOpen();
    }
    if (state === "closed") throw new CliError("session_closed", "The session was closed.");
  }

  #noteConnection(problem: Error | undefined) {
    this.#awaySince = problem && (this.#awaySince ?? Date.now());
    if (problem && !isAbsent(problem)) return this.#fail(problem);
    if (Date.now() - (this.#awaySince ?? Date.now()) < PATIENCE) return;
    const advice = "A prompt that it had accepted is stored, and its turn shows here once a daemon runs again.";
    this.#rejectRequests(new CliError("daemon_lost", `The daemon has stopped. ${advice}`));
  }

  #announce() {
    this.#opened.resolve();
    return afterResponse();
  }

  async #reachPresent() {
    await this.#announce();
    const status = await this.#refresh();
    // The answer to a question between turns is not stored, so a stream that resumes does not have it.
    const isOpen = (id: string) => !status || questionsInTree(status).some((open) => open.id === id);
    await this.#questions.withdraw(({ id, turn }) => !turn && !isOpen(id));
  }

  async #show(event: FollowedEvent, isLive: boolean) {
    // A child works with other files than the thread's own agent, so its question begins with its name.
    if (isQuestion(event))
      return this.#questions.show(
        event.sessionId === this.id ? event : { ...event, title: `${event.session}: ${event.title}` },
      );
    if (event.type === "answer") return this.#questions.settle(event);
    await this.#turns.show(event);
    const { turn = "" } = event;
    if ((event.type === "accepted" && this.#awaited.has(turn)) || (event.type === "usage" && isLive))
      await this.#refresh();
    // A deferred turn goes on with the next daemon.
    if (event.type !== "outcome" || event.outcome.kind === "deferred") return;
    const awaited = this.#awaited.get(turn);
    await this.#questions.withdraw((question) => question.turn === turn);
    await this.#turns.end(turn, event.outcome, awaited !== undefined);
    if (isLive) await this.#refresh();
    awaited?.outcome.resolve(event.outcome);
  }

  /** A failure is left to the stream, which meets it too, and refreshes again once it is back. */
  async #refresh() {
    const status = await call<SessionStatus>("GET", this.#session).catch(() => undefined);
    if (!status) return undefined;
    await this.options.show(status);
    const hold = HELD.includes(status.state) ? status.state : undefined;
    if (hold && hold !== this.#explained) await this.editor.tell(status.explanation, "warning");
    this.#explained = hold;
    return status;
  }

  #fail(error: Error) {
    const message = `This thread no longer follows its session: ${error.message}`;
    const failure = new CliError(codeOf(error) ?? "failed", message);
    this.#left.abort(failure);
    this.#questions.leave();
    this.#rejectRequests(failure);
    void this.editor.tell(message, "error");
  }

  #rejectRequests(failure: Error) {
    this.#opened.reject(failure);
    for (const { outcome } of this.#awaited.values()) outcome.resolve(failure);
  }
}

/** An editor drops updates for a session until it has the response that opens it. The SDK writes that in a microtask. */
export const afterResponse = () => new Promise<void>((resolve) => setImmediate(resolve));

const isSuperseded = (event: FollowedEvent, next: FollowedEvent | undefined) =>
  event.type === "tool" && next?.type === "tool" && supersedes(next, event);

import { type CallbackActorLogic, fromCallback, fromPromise, type PromiseActorLogic } from "xstate";
import { deferred } from "../actors/deferred.js";
import type { ApproveOptions, DenyOptions, SendOptions, Session } from "../actors/session/api.js";
import type { SessionOptionsInput } from "../actors/session/sessions.js";
import type { Prompt } from "../machines/agent/content.js";
import type { Values } from "../machines/agent/form.js";
import type { SessionSettings } from "../machines/session/commands.js";
import type { FollowedEvent, SessionEvent } from "../machines/session/events.js";
import type { Outcome } from "../machines/session/outcome.js";
import type { System } from "./api.js";

type Sessions = Pick<System, "session">;
type Unsignalled<Options> = Omit<Options, "signal">;

/** The session's name, and the options with which it is found or made. */
export type SessionActorInput = SessionOptionsInput & { session: string };

export type TurnActorInput = SessionActorInput & Unsignalled<SendOptions> & { text: Prompt };

export type CompletedOutcome = Extract<Outcome, { kind: "completed" }>;

/** The error of a turn that did not complete. */
export class TurnError extends Error {
  override readonly name = "TurnError";

  constructor(readonly outcome: Exclude<Outcome, CompletedOutcome>) {
    super("message" in outcome ? outcome.message : `The turn was ${outcome.kind}.`);
  }
}

/** One turn. It emits the turn's events, and its output is a completed outcome. Stopping it cancels the turn. */
export function fromTurn(system: Sessions): PromiseActorLogic<CompletedOutcome, TurnActorInput, SessionEvent> {
  return fromPromise(async ({ input: { session: name, text, id, mode, ...options }, signal, emit }) => {
    const session = await system.session(name, options);
    signal.throwIfAborted();
    const turn = await session.send(text, { id, mode, signal });
    for await (const event of turn) if (!signal.aborted) emit(event);
    const outcome = await turn.outcome;
    if (outcome.kind === "completed") return outcome;
    throw new TurnError(outcome);
  });
}

/** What a session's actor takes. Each is the method of `Session` with that name. */
export type SessionActorCommand =
  | ({ type: "send"; text: Prompt } & Unsignalled<SendOptions>)
  | { type: "cancel" | "pause" | "play" | "restart" | "reset" | "close" }
  | { type: "set"; settings: SessionSettings }
  | ({ type: "approve"; id: string } & Unsignalled<ApproveOptions>)
  | ({ type: "deny"; id: string } & Unsignalled<DenyOptions>)
  | { type: "answer"; id: string; values: Values };

type Prefixed<Event> = Event extends { type: infer Type extends string }
  ? Omit<Event, "type"> & { type: `session.${Type}` }
  : never;

/** What a session's actor sends its parent, and emits. An error without `command` means that it hears no more. */
export type SessionActorEvent =
  Prefixed<FollowedEvent> | { type: "session.error"; error: unknown; command?: SessionActorCommand | undefined };

function perform(session: Session, command: SessionActorCommand): Promise<unknown> {
  switch (command.type) {
    case "send":
      return session.send(command.text, { id: command.id, mode: command.mode });
    case "set":
      return session.set(command.settings);
    case "approve":
      return session.approve(command.id, { option: command.option, remember: command.remember });
    case "deny":
      return session.deny(command.id, { option: command.option, reason: command.reason });
    case "answer":
      return session.answer(command.id, command.values);
    default:
      if (SIGNALS.includes(command.type)) return session[command.type]();
      throw new TypeError(`A session takes no event of the type ${command.type}.`);
  }
}

const SIGNALS = ["cancel", "pause", "play", "restart", "reset", "close"];

/** A whole session. Stopping the actor leaves the session and its turns as they are. */
export function fromSession(
  system: Sessions,
): CallbackActorLogic<SessionActorCommand, SessionActorInput, SessionActorEvent> {
  return fromCallback(({ input: { session: name, ...options }, receive, sendBack, emit }) => {
    const stopped = new AbortController();
    const following = deferred();
    const opened = system.session(name, options);
    function tell(event: SessionActorEvent) {
      if (stopped.signal.aborted) return;
      emit(event);
      sendBack(event);
    }
    async function follow() {
      for await (const event of (await opened).follow({ signal: stopped.signal })) {
        tell({ ...event, type: `session.${event.type}` } as SessionActorEvent);
        if (event.type === "synced") following.resolve();
      }
    }
    void follow()
      .catch((error) => tell({ type: "session.error", error }))
      .finally(() => following.resolve());
    receive((command) => {
      // Commands keep their order, and wait until none of their events can be missed.
      following.promise
        .then(async () => perform(await opened, command))
        .catch((error) => tell({ type: "session.error", error, command }));
    });
    return () => stopped.abort();
  });
}

import { once } from "node:events";
import { copyFileSync, mkdirSync, mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import type { Session, Turn } from "../../../actors/session/api.js";
import type { Prompt } from "../../../machines/agent/content.js";
import type { SessionEvent } from "../../../machines/session/events.js";
import type { Outcome } from "../../../machines/session/outcome.js";
import { isQuestion } from "../../../machines/session/question-events.js";
import type { System } from "../../system.js";
import { call, route } from "../client.js";
import type { SessionFlags } from "../commands/session-flags.js";
import { CliError, EXIT, exitCodeFor } from "../failure.js";
import { inertLine, type JsonFlag, note } from "../output.js";
import { showWithChildren } from "../send/children.js";
import { promptOf } from "../send/input.js";
import { Screen } from "../send/screen.js";
import { turnRequest } from "../send/send.js";
import { showEvents, TurnView } from "../send/view.js";
import { onTimeout } from "../timeout.js";
import { withOwnSystem } from "./host.js";
import { Stop } from "./stop.js";

export interface RunFlags extends JsonFlag, SessionFlags {
  timeout?: string;
  answer?: boolean;
}

const NAME = "run";
const TURN = "1";

/** Some CI services give their jobs a terminal, at which nobody sits. */
const isPersonThere = () =>
  process.stdin.isTTY &&
  !process.stdin.readableEnded &&
  process.stderr.isTTY &&
  !/^(?!false$|0$)./i.test(process.env.CI ?? "");

/** Runs one turn in this process, and resolves with the exit code. */
export async function run(words: string[], flags: RunFlags): Promise<number> {
  if (flags.worktree || flags.setup !== undefined)
    throw new CliError(
      "invalid_argument",
      "run keeps no session, and so no worktree to merge. Use `holdfast send --worktree`.",
    );
  const stop = new Stop();
  await onTimeout(flags.timeout, () => stop.ask(EXIT.timeout, `The time is up (--timeout ${flags.timeout}).`));
  if (words.length === 0 && !flags.file && process.stdin.isTTY && !isPersonThere())
    throw new CliError("invalid_argument", "The prompt is empty. Give it as an argument or on standard input.");
  const prompt = await Promise.race([promptOf(words, flags.file), once(stop.asked, "abort").then(() => undefined)]);
  // Standard input is still open, and nothing has been started.
  if (prompt === undefined) process.exit(stop.asked.reason);

  stop.takeSignals();
  // With children, the last outcome is one of several.
  const refusals: string[] = [];
  const outcome = await withOwnSystem(flags.agent, (system) => {
    system.events.subscribe((event) => event.type === "outcome" && refusals.push(...(event.outcome.refused ?? [])));
    return runTurn(system, prompt, flags, stop);
  });
  // Output that nobody takes would keep the process alive.
  if (!outcome) process.exit(stop.asked.reason ?? EXIT.failure);
  if (stop.asked.aborted && outcome.kind !== "completed") return stop.asked.reason;
  if (outcome.kind !== "completed" || refusals.length === 0) return exitCodeFor(outcome);
  const refused = refusals.map((subject) => `\n  ${inertLine(subject)}`).join("");
  note(
    `The turn completed, but this was refused:${refused}\n--access and --allow-command say what the agent may do unasked.`,
  );
  return EXIT.refused;
}

/** Nothing if it was stopped before there was an outcome to show. */
async function runTurn(system: System, prompt: Prompt, flags: RunFlags, stop: Stop): Promise<Outcome | undefined> {
  const asks = isPersonThere();
  refuseQuestions(
    system,
    (event) => !asks || (event.session === NAME ? !event.turn : !event.session.startsWith(`${NAME}.`)),
  );
  if (stop.asked.aborted) return undefined;
  await call("POST", ...turnRequest(NAME, TURN, prompt, flags));
  const session = (await system.get(NAME)) as Session;
  const turn = (await session.turn(TURN)) as Turn;
  const { delegate } = await session.status();
  const cancel = () => (delegate ? session : turn).cancel().catch(() => {});
  whenAborted(stop.asked, () => Promise.all([cancel(), turn.outcome]).then(() => system.close()));
  whenAborted(stop.forced, () => cancel().then(() => system.close()));

  const screen = new Screen();
  const shown = { name: NAME, id: TURN, session: route`/v1/sessions/${session.id}`, isUnattended: !asks };
  const view = new TurnView(screen, shown, !flags.json && !flags.answer);
  const showing = delegate
    ? showWithChildren(eventsOf(turn), view, shown, screen, flags)
    : showEvents(eventsOf(turn), view, screen, flags);
  // A reader that takes nothing more must not keep the run alive, and one that has gone makes the write fail.
  const givenUp = system.closed.then(
    () => new Promise<undefined>((resolve) => setTimeout(resolve, 500, undefined).unref()),
  );
  return Promise.race([showing, givenUp]).catch((error) => (stop.forced.aborted ? undefined : Promise.reject(error)));
}

const whenAborted = (signal: AbortSignal, callback: () => void) =>
  signal.aborted ? callback() : signal.addEventListener("abort", callback);

function refuseQuestions(system: System, isUnheard: (event: SessionEvent) => boolean) {
  system.events.subscribe((event) => {
    if (!isQuestion(event) || !isUnheard(event)) return;
    // A refusal fails only while the system closes, which withdraws the question.
    system
      .get(event.sessionId)
      .then((session) => session?.deny(event.id))
      .catch(() => {});
  });
}

/** The turn's events. Its files are copied out of the state directory, which goes with the run. */
async function* eventsOf(turn: Turn): AsyncGenerator<SessionEvent[]> {
  let folder: string | undefined;
  for await (const event of turn) {
    if (event.type !== "file") yield [event];
    else {
      folder ??= mkdtempSync(join(tmpdir(), "holdfast-files-"));
      mkdirSync(join(folder, event.id), { recursive: true });
      const path = join(folder, event.id, basename(event.path));
      copyFileSync(event.path, path);
      yield [{ ...event, path }];
    }
  }
}

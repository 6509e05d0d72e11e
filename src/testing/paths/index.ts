import type { Move } from "../charts/model.js";
import { coveringPaths } from "../charts/walk.js";
import type { History, Step } from "../histories/steps.js";
import { runLoopScript } from "./run-loop.js";
import type { Script } from "./script.js";
import { sessionScript } from "./session.js";

export const SCRIPTS = { session: sessionScript, runLoop: runLoopScript } as unknown as Record<string, Script>;

export interface ScriptedPath {
  moves: Move[];
  /** The first entry prepares the start. A move that nothing outside can cause has none. */
  steps: (Step[] | undefined)[];
}

/** With `thorough`, each transition is taken from every state; otherwise once for each combination of transitions. */
export function scriptedPaths(script: Script, thorough = false): ScriptedPath[] {
  const paths = coveringPaths(script.model, thorough ? undefined : ({ transitions }) => transitions);
  return paths.map((moves) => {
    const on = script.session(moves);
    const steps = moves.map((move, index) => {
      if (index === 0) return script.prepare(move);
      return move.ignored ? undefined : script.steps(move, moves.slice(0, index));
    });
    return { moves, steps: steps.map((list) => list?.map((step) => ({ ...step, on }))) };
  });
}

/** Histories that between them lead a session and its run loop through every transition that can be caused from outside. */
export const lifecyclePaths = (): History[] =>
  Object.values(SCRIPTS)
    .flatMap((script) => scriptedPaths(script))
    .filter(({ steps }) => steps.every(Boolean))
    .map(({ steps }) => ({ calm: false, steers: true, steps: steps.flatMap((list) => list ?? []) }));

import type { AnyStateMachine, ContextFrom, EventFromLogic, InputFrom, OutputFrom, StateMachine } from "xstate";

/**
 * Declares that events change nothing here, and why. XState drops unhandled events silently;
 * this makes the decision visible to readers, to the inspector and to the totality test.
 */
export function ignore<const Type extends string>(reason: string, ...types: Type[]) {
  const transition = { description: reason, meta: { ignored: true } };
  return Object.fromEntries(types.map((type) => [type, transition])) as Record<Type, typeof transition>;
}

/** Marks a state that needs no deadline, because nothing is owed while the actor is in it. */
export const rests = (reason: string) => ({ meta: { rests: reason } });

/** Marks a waiting state whose deadline is kept by another machine, named by its id. */
export const boundedBy = (machine: string) => ({ meta: { boundedBy: machine } });

declare const effectMark: unique symbol;
/** Never a value. In an action's params, it tells the compiler that the action is an effect. */
export type EffectMark = { [effectMark]: true };

const placeholder = () => {};

/** A named effect. The chart says when it happens; `actors/` provides what it does. */
export function effect<Params extends NonNullable<unknown> | undefined = undefined>() {
  return placeholder as (step: unknown, params: Params | EffectMark) => void;
}

export const isEffect = (action: unknown) => action === placeholder;

type IfAny<Given> = undefined extends Given ? [] : [Given];

/**
 * A function for each effect and each invoked promise of a chart, by name. Each gets its params or input first,
 * if it has any. An effect then gets the context and the event, and a promise its abort signal.
 * Those in `delays` take the place of the chart's own.
 */
export type Effects<Machine extends AnyStateMachine> =
  Machine extends StateMachine<
    infer _C,
    infer _E,
    infer _Ch,
    infer Invoked,
    infer Action,
    infer _G,
    infer Delay,
    infer _V,
    infer _T,
    infer _I,
    infer _O,
    infer _Em,
    infer _M,
    infer _S,
    infer _TM
  >
    ? {
        [One in Action as [Extract<One["params"], EffectMark>] extends [never] ? never : One["type"]]: (
          ...args: [...IfAny<Exclude<One["params"], EffectMark>>, ContextFrom<Machine>, EventFromLogic<Machine>]
        ) => unknown;
      } & {
        [One in Invoked as One["src"]]: (
          ...args: [...IfAny<InputFrom<One["logic"]>>, AbortSignal]
        ) => Result<OutputFrom<One["logic"]>>;
      } & { delays?: { [Name in Delay]?: (context: ContextFrom<Machine>) => number } }
    : never;

type Result<Output> = Output | Promise<Output>;

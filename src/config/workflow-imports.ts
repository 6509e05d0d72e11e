import type { ResolveHook } from "node:module";

/** The query parameter that marks a workflow's file, and the files that it imports by path. */
export const READING = "holdfast-reading";

const OWN_COPY = /^(xstate|holdfast)(\/|$)/;
const LENT = /^zod(\/|$)/;

/**
 * A hook for Node's module loader, which changes nothing outside workflows' files. They get Holdfast's own `xstate`
 * and `holdfast`, and its `zod` unless they have one, so they need no npm project and make no second copy.
 */
export const resolve: ResolveHook = async (specifier, context, next) => {
  const reading = context.parentURL && new URL(context.parentURL).searchParams.get(READING);
  if (!reading) return next(specifier, context);
  const fromHoldfast = () => next(specifier, { ...context, parentURL: import.meta.url });
  if (OWN_COPY.test(specifier)) return fromHoldfast();
  if (LENT.test(specifier)) return Promise.resolve(next(specifier, context)).catch(fromHoldfast);
  const found = await next(specifier, context);
  if (!/^\.{0,2}\//.test(specifier)) return found;
  const url = new URL(found.url);
  url.searchParams.set(READING, reading);
  return { ...found, url: url.href };
};

import type { Actors } from "../observe/api.js";
import type { NodeActors } from "../session/homes.js";
import type { Scope } from "../supervisor/scope.js";
import { POLL_DEADLINE } from "./calls.js";
import type { ClusterNode } from "./node.js";

/** Another node does not say when its actors take a step, so it is asked this often while somebody watches. */
const WATCH_EVERY = 500;

/** Answers other nodes' questions about this node's actors, and returns the way to ask any node. */
export function shareActors(
  scope: Scope,
  here: ClusterNode,
  assertUp: (node: string) => Promise<unknown>,
  actors: Actors,
): (node: string | undefined) => NodeActors {
  function share<Input, Result>(method: string, answer: (input: Input) => Result | Promise<Result>, deadline?: number) {
    const call = here.calls.define(`actors.${method}`, answer);
    return (node: string) => async (input: Input) => {
      await assertUp(node);
      return call(node, input, deadline);
    };
  }
  const tree = share("tree", actors.tree);
  const overview = share("overview", actors.overview, POLL_DEADLINE);
  const subject = share("subject", actors.subject);
  const timeline = share("timeline", actors.timeline);
  const trace = share("trace", actors.trace);
  const census = share("census", actors.census);
  return (node = here.name) =>
    node === here.name
      ? actors
      : {
          ...{ tree: tree(node), subject: subject(node), timeline: timeline(node), trace: trace(node) },
          overview: overview(node),
          census: () => census(node)(undefined),
          changed: (signal) => scope.sleep(WATCH_EVERY, signal),
        };
}

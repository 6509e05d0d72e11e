import { machines } from "holdfast/machines";
import { describe, expect, test } from "vitest";
import { getStateNodes } from "xstate/graph";

const nameOf = (reference) => (typeof reference === "object" ? reference.type : reference);

/** Everything that the chart refers to by name, and every text that it shows to a reader. */
function contentsOf(machine) {
  const nodes = [machine.root, ...getStateNodes(machine.root)];
  const transitions = nodes.flatMap((node) => [...[...node.transitions.values()].flat(), ...(node.always ?? [])]);
  const operandsOf = (guard) => (machine.implementations.guards[nameOf(guard)] ?? guard).guards ?? [];
  const withOperands = (guard) => [guard, ...operandsOf(guard).flatMap(withOperands)];
  const named = (references) => new Set(references.map(nameOf).filter((name) => typeof name !== "function"));
  return {
    actions: named([
      ...nodes.flatMap(({ entry, exit }) => [...entry, ...exit]),
      ...transitions.flatMap((each) => each.actions),
    ]),
    guards: named(transitions.flatMap(({ guard }) => (guard === undefined ? [] : withOperands(guard)))),
    delays: named(nodes.flatMap(({ after }) => after.map(({ delay }) => delay))),
    actors: named(nodes.flatMap(({ invoke }) => invoke.map(({ src }) => src))),
    texts: [...nodes, ...transitions].flatMap(({ description, meta }) => [description, ...Object.values(meta ?? {})]),
  };
}

describe.each(Object.keys(machines))("the chart of %s", (id) => {
  // XState passes over an action that it does not know.
  test("uses exactly the actions, guards, delays and actors that it declares", () => {
    const { texts, ...used } = contentsOf(machines[id]);
    for (const [kind, names] of Object.entries(used)) {
      expect([...names].sort(), kind).toEqual(Object.keys(machines[id].implementations[kind]).sort());
    }
  });

  test("has no blank description or reason", () => expect(contentsOf(machines[id]).texts).not.toContain(""));
});

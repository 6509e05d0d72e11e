import { tap } from "rxjs";
import type { AnyStateMachine } from "xstate";
import type { StatelyInspector } from "./api.js";
import { chartOf, configOf } from "./chart.js";
import type { Recorded, Recorder, TreeNode } from "./recorder.js";

/** Of the format in which an actor is introduced. */
const FORMAT_VERSION = "0.7.2";

const definitions = new WeakMap<AnyStateMachine, string>();

function definitionOf(machine: AnyStateMachine) {
  if (!definitions.has(machine)) definitions.set(machine, JSON.stringify(configOf(chartOf(machine))));
  return definitions.get(machine);
}

/**
 * The inspector's own `inspect` would copy contexts, payloads, inputs and errors, whatever its sanitizers say.
 * So it never sees an actor: only its path, its chart and the recorder's steps.
 */
export function attach(recorder: Recorder, inspector: StatelyInspector, onError: (error: unknown) => void): () => void {
  const introduced = new WeakSet<TreeNode>();

  function introduce(node: TreeNode | undefined) {
    if (!node || introduced.has(node)) return;
    introduced.add(node);
    introduce(node.parent);
    const machine: AnyStateMachine | undefined = node.actor?.getSnapshot().machine;
    // Past `inspector.actor`, which drops the parent and cuts a nested chart short.
    inspector.adapter.send({
      ...{ type: "@xstate.actor", id: null, _version: FORMAT_VERSION, createdAt: String(Date.now()) },
      ...{ name: node.name, sessionId: node.path, parentId: node.parent?.path, rootId: "root" },
      definition: machine ? definitionOf(machine) : JSON.stringify({ id: node.name }),
      snapshot: { status: "active", value: node.steps.at(-1)?.value, context: {} },
    } as never);
  }

  function tell([node, { event: type, value }]: [TreeNode, Recorded]) {
    if (type === "xstate.init") introduced.delete(node);
    introduce(node);
    const status = type === "xstate.stop" ? "stopped" : node.actor ? "active" : "done";
    inspector.event(node.path, { type });
    inspector.snapshot(node.path, { status, value, context: {} }, { event: { type } });
  }

  for (const node of recorder.nodes.values()) if (node.actor) introduce(node);
  const subscription = recorder.steps.pipe(tap(tell)).subscribe({ error: onError });
  return () => subscription.unsubscribe();
}

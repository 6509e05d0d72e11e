import { type AnyMachineSnapshot, type AnyStateNode, getStateNodes } from "xstate";

/** The states that a snapshot is in, with the root. */
export function activeNodes({ machine, value }: AnyMachineSnapshot): AnyStateNode[] {
  return [...new Set<AnyStateNode>(getStateNodes(machine.root, value))];
}

import { HoldfastError } from "../errors.js";
import type { Answerer } from "./answerer.js";
import { excessOf, isUnlimited, type Rights } from "./rights.js";

/** A process in the tree of an agent. One that is shared may act for several sessions, and one that is left or is another host's, for none. */
export interface AgentCaller {
  kind: "agent";
  sessions: { id: string; name: string; rights: Rights }[];
}

/** Who gives a command. It is plain data, so that it can be carried to another node. */
export type Caller = Exclude<Answerer, { kind: "agent" }> | AgentCaller | { kind: "delegation"; parent: string };

export const LIBRARY: Caller = { kind: "library" };

const namesOf = ({ sessions }: AgentCaller) => sessions.map(({ name }) => name).join(" or ") || "no open session";

export function answererOf(caller: Caller): Answerer {
  if (caller.kind === "delegation") throw new HoldfastError("forbidden", "Only a person answers a child's question.");
  return caller.kind === "agent" ? { kind: "agent", session: namesOf(caller) } : caller;
}

function refusal(caller: AgentCaller, deed: string) {
  const agent = caller.sessions.length > 0 ? `The agent of ${namesOf(caller)}` : "An agent that has no session here";
  return new HoldfastError("forbidden", `${agent} cannot ${deed}. A person has to do that.`);
}

/** Whether the caller is an agent that could gain by what it asks for. */
export const isLimited = (caller: Caller): caller is AgentCaller =>
  caller.kind === "agent" &&
  (caller.sessions.length === 0 || caller.sessions.some(({ rights }) => !isUnlimited(rights)));

export function assertNoAgent(caller: Caller, deed: string): void {
  if (caller.kind === "agent") throw refusal(caller, deed);
}

/** For what can grant any access, or run any command. */
export function assertUnlimited(caller: Caller, deed: string): void {
  if (!isLimited(caller)) return;
  if (caller.sessions.length === 0) throw refusal(caller, deed);
  const isSandboxed = caller.sessions.some(({ rights }) => rights.sandbox);
  throw refusal(caller, `${deed} ${isSandboxed ? "from a sandbox" : "without full access"}`);
}

/** For what sets a session or a schedule going with `wanted`. */
export function assertWithinRights(caller: Caller, deed: string, wanted: () => Rights): void {
  if (!isLimited(caller)) return;
  if (caller.sessions.length === 0) throw refusal(caller, deed);
  const rights = wanted();
  for (const own of caller.sessions) {
    const excess = excessOf(rights, own.rights);
    if (excess) throw refusal(caller, `${deed}, which would have ${excess}`);
  }
}

/** Below `full` an agent answers no other session either, or a session that it starts could answer for it. */
export function assertMayAnswer(caller: Caller, session: string): void {
  if (caller.kind === "agent" && caller.sessions.some(({ id }) => id === session))
    throw refusal(caller, "answer its own question");
  assertUnlimited(caller, "answer a question");
}

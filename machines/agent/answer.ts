import type { Values } from "./form.js";

/** How a question ends. A permission is `allowed`, and a form `answered`. */
export const ANSWERS = ["allowed", "answered", "denied", "expired", "withdrawn"] as const;

export interface AgentAnswer {
  answer: (typeof ANSWERS)[number];
  /** The id of one of the request's options. */
  option?: string | undefined;
  /** Why a person refused. */
  reason?: string | undefined;
  values?: Values | undefined;
}

export const WITHDRAWN: AgentAnswer = { answer: "withdrawn" };

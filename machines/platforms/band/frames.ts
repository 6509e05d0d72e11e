import { z } from "zod";
import type { ControlSignal } from "../../chat/port.js";

const Ref = z.string().nullable();

/** Phoenix Channels, version 2. */
export const Frame = z
  .tuple([Ref, Ref, z.string(), z.string(), z.unknown()])
  .transform(([joinRef, ref, topic, event, payload]) => ({ joinRef, ref, topic, event, payload }));
export type Frame = z.output<typeof Frame>;

export const Reply = z.object({ status: z.string(), response: z.unknown().optional() });

/** Ids become parts of paths and topics. */
export const Id = z.string().regex(/^[\w-]{1,100}$/);

export const Identified = z.object({ id: Id });

export const Profile = z.object({ id: Id, handle: z.string().nullish(), owner_uuid: z.string().nullish() });

/** What a refusal says, for a call or an upgrade. Proxies answer in other shapes, which say nothing. */
export const Refusal = z
  .object({
    error: z.object({
      code: z.string().nullish(),
      message: z.string().nullish(),
      retry_after: z.number().nullish(),
      details: z.record(z.string(), z.unknown()).nullish().catch(null),
    }),
  })
  .catch({ error: {} });

export interface Refused {
  status: number;
  code?: string | undefined;
  message?: string | undefined;
  /** Milliseconds. */
  retryAfter?: number | undefined;
  /** The fields that failed validation. */
  fields?: string[];
}

type Header = string | null | undefined;

/** Seconds. A date is measured from the answer's own `Date`, if it has one, since the two clocks may differ. */
export function readRetryAfter(retryAfter: Header, date: Header, now: number): number {
  const seconds = Number(retryAfter);
  return Number.isNaN(seconds) ? (Date.parse(retryAfter ?? "") - (Date.parse(date ?? "") || now)) / 1000 : seconds;
}

/** `wait` is the seconds that the headers ask for. */
export function readRefusal(status: number, body: unknown, wait = 0): Refused {
  const { code, message, retry_after, details } = Refusal.parse(body).error;
  const seconds = retry_after ?? wait;
  return {
    status,
    code: code ?? undefined,
    message: message?.slice(0, 300),
    retryAfter: seconds > 0 && Number.isFinite(seconds) ? seconds * 1000 : undefined,
    fields: Object.keys(details ?? {}),
  };
}

export const describeRefusal = ({ status, code, message }: Refused): string =>
  `Band answered with status ${status}${code ? ` (${code})` : ""}${message ? `: ${message}` : "."}`;

export const Control = z.object({
  mode: z.enum(["interrupt", "stop", "play"]),
  scope: z.enum(["agent", "room"]),
  agent_id: z.string(),
  room_id: z.string().nullish(),
  execution_id: z.string().nullish(),
  correlation_id: z.string().nullish(),
});
export type Control = z.output<typeof Control>;

/**
 * Nothing if the signal names no target that this agent knows. An execution belongs to one room, and Band does not
 * say which: taking its signal for every room would throw away the work of all the others.
 */
export function toSignal(control: Control, agentId: string): ControlSignal | undefined {
  const { mode, scope, agent_id, room_id, execution_id, correlation_id } = control;
  const hasTarget = room_id || (scope === "agent" && !execution_id);
  if (agent_id !== agentId || !hasTarget) return undefined;
  return { mode, chat: room_id || undefined, id: correlation_id || undefined };
}

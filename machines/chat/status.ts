import { formatDuration } from "../values.js";

export interface OutboxMessage {
  key: string;
  chat: string;
  /** When it was put into the outbox. Missing if release 0.1.0 did that. */
  since?: number | undefined;
  /** Such as "session review" or "schedule nightly". Missing for a notice of Holdfast's or of the host's. */
  source?: string | undefined;
}

export interface WaitingMessage extends OutboxMessage {
  /** Why its latest try failed. */
  error?: string | undefined;
  retryAt?: number | undefined;
}

export interface OutboxStatus {
  /** Messages that wait for delivery. */
  pending: number;
  /** Messages that were given up. */
  failed: number;
  /** Messages that were sent again without knowing whether the first try arrived. */
  uncertain: number;
  /** The latest that were given up, newest first. */
  failures: (OutboxMessage & { at: number; error: string })[];
  /** The first that wait: those whose sending fails, then the oldest. */
  waiting: WaitingMessage[];
}

export interface RefusedSender {
  id: string;
  name?: string | undefined;
  chat: string;
  at: number;
}

export interface PlatformView {
  name: string;
  /** `custom` for a host's own adapter. */
  type: string;
  state: "connecting" | "connected" | "backoff" | "parked" | "closed";
  since: number;
  bot?: string | undefined;
  /** Why the latest attempt failed, until one succeeds. */
  error?: string | undefined;
  retryAt?: number | undefined;
  restarts: number;
  outbox: OutboxStatus;
  /** The latest senders who wrote to the bot and are not allowed, newest first. A restart of the platform forgets them. */
  refused?: RefusedSender[] | undefined;
}

export interface PlatformStatus extends PlatformView {
  explanation: string;
}

/** Whether messages cannot get in or out. */
export const isInTrouble = ({ state, outbox }: PlatformView): boolean =>
  state === "backoff" || state === "parked" || outbox.waiting.some(({ error }) => error);

export const describeRetry = ({ retryAt }: WaitingMessage, now: number): string =>
  retryAt === undefined
    ? "it is being tried again"
    : `the next try is in ${formatDuration(Math.max(0, retryAt - now))}`;

export function explainPlatform({ name, state, bot, error, retryAt, outbox }: PlatformView, now: number): string {
  const restart = `\`holdfast restart --platform ${name}\``;
  const failing = outbox.waiting.find((message) => message.error);
  const ending = failing ? `, but sending fails, and ${describeRetry(failing, now)}: ${failing.error}` : ".";
  const sentence = {
    connecting: `${name} is connecting${error ? `, after a failure: ${error}` : "."}`,
    connected: `${name} is connected${bot ? ` as ${bot}` : ""}${ending}`,
    backoff: `${name} reconnects in ${formatDuration((retryAt ?? now) - now)}: ${error}`,
    parked: `${name} is parked until a reload or ${restart}: ${error}`,
    closed: `${name} has ended; ${restart} starts it again.`,
  }[state];
  const counts = [outbox.pending && `${outbox.pending} waiting`, outbox.failed && `${outbox.failed} given up`];
  const backlog = counts.filter(Boolean).join(", ");
  return backlog ? `${sentence} (Outbox: ${backlog}.)` : sentence;
}

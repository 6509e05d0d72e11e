import { HoldfastError } from "../errors.js";
import { Origin, type SessionRecord } from "./records.js";

interface Policy {
  /** A session of one turn closes when that turn ends, and never runs again after its actor has gone. */
  lifetime: "open-ended" | "one-turn";
  /** Whether the host's `onPermission` answers for it. A handler for attended work must not widen a worker. */
  isAttended: boolean;
}

const POLICIES: Record<Origin, Policy> = {
  interactive: { lifetime: "open-ended", isAttended: true },
  declared: { lifetime: "open-ended", isAttended: true },
  chat: { lifetime: "open-ended", isAttended: true },
  // Its root's policy says whether it is attended.
  delegated: { lifetime: "open-ended", isAttended: false },
  workflow: { lifetime: "open-ended", isAttended: false },
  scheduled: { lifetime: "one-turn", isAttended: false },
};

/** A record, a summary or a status. One that is damaged has no origin, and counts as open-ended. */
type Described = { origin?: Origin | undefined } | undefined;

const policyOf = (session: Described) => POLICIES[session?.origin ?? "interactive"];

export const lastsOneTurn = (session: Described) => policyOf(session).lifetime === "one-turn";
export const isAttended = (session: Described) => policyOf(session).isAttended;

/** A worker that has delegated outlasts a turn that completed, to read its children's results. Its run closes it. */
export const endsWithTurn = (record: SessionRecord) => lastsOneTurn(record) && !record.hasDelegated;

/** For queries. */
export const ONE_TURN_ORIGINS = Origin.options.filter((origin) => lastsOneTurn({ origin }));

export const closedError = (session: { name: string } & Described) =>
  lastsOneTurn(session)
    ? new HoldfastError(
        "worker_finished",
        `${session.name} was a scheduled run, and has ended. To continue its conversation, use \`holdfast adopt --conversation\`.`,
      )
    : new HoldfastError("session_closed", `The session ${session.name} is closed.`);

import fc from "fast-check";
import type { AgentFault } from "../../../machines/agent/port.js";
import type { SendMode } from "../../../machines/session/records.js";

/** The sessions of a history. `ops` is declared in the configuration. */
export const NAMES = ["a", "b", "ops"] as const;
export type SessionName = (typeof NAMES)[number];

const ROOT_CHILDREN = ["store", "pool", "listeners", "sessions", "chat", "retention", "pollers", "schedules"] as const;

/** `quick` answers at once. The others wait for an `end`, and `stubborn` does so even after a cancel. */
export type Temper = "quick" | "polite" | "stubborn";
export type Gate = "commit" | "connect" | "check" | "steer" | "end";
export type Control = "cancel" | "pause" | "play" | "restart" | "reset" | "close";

/** `turn` counts back from the session's latest prompt. */
type UserStep =
  | { do: "send"; mode: SendMode; temper: Temper }
  | { do: "resend" | "cancelTurn" | "edit"; turn: number }
  | { do: Control | "reopen" | "approve" | "deny" | "set" | "narrow" | "redeclare" };

type AgentStep =
  | { do: "say" | "sayLate" | "flood" | "startTool" | "endTool" | "ask" | "die" | "recall" | "forget" | "retitle" }
  | { do: "end"; as: "reply" | "empty" | AgentFault }
  | { do: "refuseConnections"; fault: AgentFault; times?: number }
  | { do: "acceptConnections" };

type HostStep =
  | { do: "wait" | "sleep"; ms: number }
  /** After `hold`, calls wait at the gate. `pass` lets the oldest through, or fails it. `open` ends the hold. */
  | { do: "hold" | "open"; gate: Gate }
  | { do: "pass"; gate: Gate; fails?: boolean }
  /** `shutdown` only begins one, so that later steps race with it. */
  | { do: "crash" | "reboot" | "shutdown" }
  /** A child of the root fails, and is restarted with those that need it. */
  | { do: "fail"; child: (typeof ROOT_CHILDREN)[number] }
  /** Strikes the `nth` commit, read or action from now. */
  | { do: "crashBeforeCommit" | "crashAfterCommit" | "failCommit" | "failRead" | "throw"; nth: number };

/** One thing that happens. With `hurry`, the next follows after that many promise ticks, before this has settled. */
export type Step = (UserStep | AgentStep | HostStep) & { on?: SessionName; hurry?: number };

export interface History {
  /** Whether the agent takes steers. */
  steers: boolean;
  /** Every step settles and only the agent fails, so the reference model predicts it exactly. */
  calm: boolean;
  steps: Step[];
}

const one = fc.constantFrom;
const step = (weight: number, fields: Record<string, fc.Arbitrary<unknown>>) => ({
  weight,
  arbitrary: fc.record(fields, { noNullPrototype: true }) as fc.Arbitrary<Step>,
});

const gate = one("commit", "connect", "check", "steer", "end");
const on = one("a", "a", "a", "a", "b", "ops");

const calmSteps = () => [
  step(24, {
    do: one("send"),
    on,
    mode: one("queue", "queue", "queue", "steer", "interrupt"),
    temper: one("polite", "stubborn", "quick"),
  }),
  step(10, { do: one("end"), on, as: one("reply") }),
  step(4, { do: one("end"), on, as: one("empty", "agent_error", "agent_exited", "login_required") }),
  step(8, { do: one("cancel"), on }),
  step(5, { do: one("cancelTurn", "cancelTurn", "resend"), on, turn: fc.nat(3) }),
  step(10, { do: one("play", "play", "pause", "pause", "restart", "reset"), on }),
  step(2, { do: one("close", "reopen", "reopen"), on }),
  step(7, { do: one("say", "ask", "ask", "approve", "deny", "die", "recall"), on }),
  step(1, { do: one("refuseConnections"), fault: one("login_required", "agent_unavailable") }),
  step(2, { do: one("acceptConnections") }),
  step(8, { do: one("wait"), ms: one(1000, 5000, 5000, 360_000) }),
  step(1, { do: one("sleep"), ms: one(7_200_000) }),
  step(2, { do: one("crash", "reboot") }),
];

const stormySteps = () => [
  ...calmSteps(),
  step(5, { do: one("sayLate", "flood", "startTool", "endTool", "forget", "retitle", "set"), on }),
  step(1, { do: one("redeclare"), on: one("ops") }),
  step(1, { do: one("end"), on, as: one("quota_exhausted") }),
  step(2, {
    do: one("refuseConnections"),
    fault: one("start_timeout", "agent_exited", "quota_exhausted"),
    times: one(1, 2, 5),
  }),
  step(2, { do: one("wait"), ms: one(100, 250, 2000, 30_000, 3_600_000) }),
  step(5, { do: one("hold"), gate }),
  step(5, { do: one("pass"), gate, fails: one(false, false, true) }),
  step(7, { do: one("open"), gate }),
  step(1, { do: one("shutdown") }),
  step(3, {
    do: one("crashBeforeCommit", "crashAfterCommit", "failCommit", "failRead"),
    nth: fc.integer({ min: 1, max: 4 }),
  }),
  step(3, { do: one("fail"), child: one(...ROOT_CHILDREN) }),
  step(2, { do: one("throw"), nth: fc.integer({ min: 1, max: 30 }) }),
];

const send = fc.record({
  do: one("send"),
  mode: one("queue", "steer", "interrupt"),
  temper: one("polite", "stubborn"),
});
const call = fc.oneof(
  { weight: 2, arbitrary: send },
  { weight: 1, arbitrary: fc.constant({ do: "end", as: "reply" }) },
  { weight: 4, arbitrary: fc.record({ do: one("cancel", "cancel", "cancel", "pause", "play", "restart", "close") }) },
);

/** A prompt, and a few things that crowd in on it. Independent steps would seldom meet like this. */
const flurry = (pace: fc.Arbitrary<object>) =>
  fc
    .tuple(on, send, fc.array(fc.tuple(call, pace), { minLength: 2, maxLength: 4 }))
    .map(([on, first, rest]) =>
      [{ do: "reopen" }, first, ...rest.map(([step, pace]) => ({ ...step, ...pace }))].map((step) => ({ ...step, on })),
    );

/** Generated histories over three sessions, of about `longest` steps at most. One in three is calm. */
export function histories(longest = 60): fc.Arbitrary<History> {
  function history(calm: boolean) {
    const pace = calm ? one({}) : one({}, {}, {}, ...[0, 0, 1, 3, 8, 20].map((hurry) => ({ hurry })));
    const single = fc.tuple(fc.oneof(...(calm ? calmSteps() : stormySteps())), pace);
    const group = fc.oneof(
      { weight: 11, arbitrary: single.map(([step, pace]) => [{ ...step, ...pace }]) },
      flurry(pace),
    );
    const groups = fc.array<object[]>(group, { maxLength: Math.ceil(longest * 0.75), size: "max" });
    return fc.tuple(fc.boolean(), groups).map(([steers, groups]) => ({ calm, steers, steps: groups.flat() as Step[] }));
  }
  return fc.oneof(history(true), { weight: 2, arbitrary: history(false) });
}

/** Every pair of calls in the same tick, on a session with one turn running and one queued, and then a new prompt. */
export function collisions(): History[] {
  return (["polite", "stubborn"] as const).flatMap((temper) => {
    const send = (mode: SendMode = "queue"): Step => ({ do: "send", mode, temper });
    const calls: Step[] = [
      ...(["cancel", "pause", "play", "restart", "reset", "close"] as const).map((control) => ({ do: control })),
      { do: "end", as: "reply" },
      send("steer"),
      send("interrupt"),
    ];
    const startAfresh: Step[] = [{ do: "wait", ms: 5000 }, { do: "close" }, { do: "reopen" }];
    return calls.map((first) => ({
      calm: false,
      steers: true,
      steps: calls.flatMap((second) => [send(), send(), { ...first, hurry: 0 }, second, send(), ...startAfresh]),
    }));
  });
}

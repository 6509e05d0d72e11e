import { describe, expect, test } from "vitest";
import { isContended, isSurplus, overlaps, place, wantsSpare } from "../../machines/agent/placement.js";

describe("the pool", () => {
  const caps = { maxProcesses: 3, maxStarting: 2, spare: true };
  const free = { kind: "a", shared: true, phase: "running", turns: 0, turnLimit: 1, loanCount: 0, lastUsed: 0 };
  const host = (traits = {}) => ({ ...free, isKept: false, unreleased: new Set(), ...traits });
  const busy = { turns: 1, loanCount: 1 };
  const starting = { ...busy, phase: "starting" };
  const ending = { phase: "ending" };
  const other = (traits = {}) => ({ kind: "b", ...traits });

  test.each([
    ["joins a free process", [busy, {}], "join 1"],
    ["joins one that takes another turn", [{ ...busy, turnLimit: 2 }], "join 0"],
    ["joins one that is starting", [{ phase: "starting" }], "join 0"],
    ["prefers a warm one", [{ phase: "starting", loanCount: 5 }, {}, { phase: "starting", loanCount: 5 }], "join 1"],
    ["prefers the fullest", [{ loanCount: 1 }, { loanCount: 3 }, { loanCount: 2 }], "join 1"],
    ["avoids one that could not close it", [{ unreleased: new Set(["c"]) }, { unreleased: new Set(["d"]) }], "join 1"],
    ["joins no other agent's process, nor another session's own", [other(), { shared: false }], "start"],
    ["joins none that is on its way out", [{ phase: "draining" }, ending], "start"],
    ["starts one beside another start", [starting, busy], "start"],
    ["waits at the cap on starts", [starting, starting], "wait starts"],
    ["waits for one that is ending, and evicts no other", [ending, other(), busy], "wait ending"],
    ["waits while all are busy", [busy, busy, busy], "wait processes"],
    ["evicts the one that has been idle longest", [5, 2, 9].map((lastUsed) => other({ lastUsed })), "evict 1"],
    ["evicts one without sessions first", [other({ loanCount: 1 }), other({ lastUsed: 9 }), busy], "evict 1"],
    [
      "evicts that of a keepAlive session last",
      [
        other({ loanCount: 1, isKept: true }),
        other({ loanCount: 4, lastUsed: 5 }),
        other({ loanCount: 1, lastUsed: 9 }),
      ],
      "evict 1",
    ],
    ["counts on no room that is promised to another", [ending, other({ lastUsed: 9 }), busy], "evict 1", 1],
  ])("for a session, %s", (_, traits, expected, promised = undefined) => {
    const hosts = traits.map(host);
    const { step, reason, process: chosen } = place({ kind: "a", conversation: "c" }, hosts, caps, promised);
    expect([step, reason ?? (chosen && hosts.indexOf(chosen))].join(" ").trim()).toBe(expected);
  });

  test.each([
    ["beside a busy process", [busy], {}, true],
    ["if spares are off", [busy], { spare: false }, false],
    ["for an agent that is not shared", [{ ...busy, shared: false }], {}, false],
    ["while one is free", [busy, {}], {}, false],
    ["in place of another agent's process", [busy, other(), other()], {}, false],
  ])("decides whether to warm a spare %s", (_, traits, options, isWanted) => {
    const hosts = traits.map(host);
    expect(wantsSpare(hosts[0], hosts, { ...caps, ...options })).toBe(isWanted);
  });

  test.each([
    ["that no session uses", [{}, other(busy), { ...ending, loanCount: 1 }], true],
    ["that is the only free one of a kind in use", [{}, busy, other()], false],
    ["beside a fuller free one", [{ loanCount: 1 }, { loanCount: 2 }], true],
    ["of a keepAlive session", [{ loanCount: 1, isKept: true }, { loanCount: 2 }], false],
  ])("decides whether to retire a process %s", (_, traits, retires) => {
    const hosts = traits.map(host);
    expect(isSurplus(hosts[0], hosts)).toBe(retires);
  });

  test.each([
    ["in two processes", [busy, {}, busy], true],
    ["in one process", [{ turns: 2 }], true],
    ["not with another agent's", [busy, {}, other(busy)], false],
  ])("sees turns overlap %s", (_, traits, doOverlap) => {
    expect(overlaps(traits.map(host), "a")).toBe(doOverlap);
  });

  test("expects turns to overlap again for ten minutes after they last did", () => {
    const TEN_MINUTES = 600_000;
    expect([0, TEN_MINUTES - 1, TEN_MINUTES].map((later) => isContended(5000, 5000 + later))).toEqual([
      true,
      true,
      false,
    ]);
    expect(isContended(undefined, 0)).toBe(false);
  });
});

import { describe, expect, test } from "vitest";
import { isSurplus, place, wantsSpare } from "../../machines/agent/placement.js";

describe("the pool", () => {
  const MB = 1_000_000;
  const caps = { maxProcesses: 3, maxStarting: 2, spare: true, memory: 100_000 * MB, smallestSeen: new Map() };
  const free = {
    agent: "a",
    kind: "a",
    shared: true,
    phase: "running",
    turns: 0,
    turnLimit: 1,
    lastUsed: 0,
    canClose: true,
  };
  /** Each has been measured at 100 MB, unless its traits say otherwise. */
  function host({ loans = [], size = 100, ...traits } = {}) {
    const measured = { bytes: size * MB, conversations: loans.length };
    return { ...free, measured, unreleased: new Set(), ...traits, loans: new Set(loans.map((loan) => ({ ...loan }))) };
  }
  const resting = { activity: "resting", lastUsed: 0 };
  const overlapped = { ...resting, hasOverlapped: true };
  const contender = { ...overlapped, hasReturned: true };
  const holding = (count: number) => ({ loans: Array(count).fill(resting) });
  const kept = { loans: [{ ...resting, keepAlive: true }] };
  const claimed = { loans: [contender] };
  const busy = { turns: 1, loans: [{ activity: "turn", hasOverlapped: true }] };
  const starting = { turns: 1, loans: [{ activity: "opening" }], phase: "starting", measured: undefined };
  const ending = { phase: "ending" };
  const other = (traits = {}) => ({ agent: "b", kind: "b", ...traits });

  function decide(traits, options = {}, promised = 0) {
    const hosts = traits.map(host);
    const next = place({ agent: "a", kind: "a", conversation: "c" }, hosts, { ...caps, ...options }, promised);
    const chosen = hosts.findIndex((one) => one === next.process || one.loans.has(next.loan));
    return [next.step, next.reason ?? (chosen < 0 ? "" : chosen)].join(" ").trim();
  }

  test.each([
    ["joins a free process", [busy, {}], "join 1"],
    ["joins one that takes another turn", [{ ...busy, turnLimit: 2 }], "join 0"],
    ["joins one that is starting", [{ phase: "starting" }], "join 0"],
    ["prefers a warm one", [{ phase: "starting", ...holding(5) }, {}, { phase: "starting", ...holding(5) }], "join 1"],
    ["prefers the fullest", [holding(1), holding(3), holding(2)], "join 1"],
    ["avoids one that could not close it", [{ unreleased: new Set(["c"]) }, { unreleased: new Set(["d"]) }], "join 1"],
    ["joins no other agent's process, nor another session's own", [other(), { shared: false }], "start"],
    ["joins none that is on its way out", [{ phase: "draining" }, ending], "start"],
    ["leaves a contending session its process", [claimed], "start"],
    ["joins that process if no other can start", [busy, claimed, busy], "join 1"],
    ["starts one beside another start", [starting, busy], "start"],
    ["waits at the cap on starts", [starting, starting], "wait starts"],
    ["waits for one that is ending, and evicts no other", [ending, other(), busy], "wait ending"],
    ["waits while all are busy", [busy, busy, busy], "wait processes"],
    ["evicts the one that has been idle longest", [5, 2, 9].map((lastUsed) => other({ lastUsed })), "evict 1"],
    ["evicts one without sessions first", [other(holding(1)), other({ lastUsed: 9 }), busy], "evict 1"],
    [
      "evicts that of a keepAlive session last",
      [other(kept), other({ ...holding(4), lastUsed: 5 }), other({ ...holding(1), lastUsed: 9 })],
      "evict 1",
    ],
    ["counts on no room that is promised to another", [ending, other({ lastUsed: 9 }), busy], "evict 1", 1],
  ])("for a session, %s", (_, traits, expected, promised = 0) => {
    expect(decide(traits, {}, promised)).toBe(expected);
  });

  test.each([
    ["evicts an idle agent first", [busy, other(holding(1))], "evict 1"],
    ["then shares the least busy process", [{ ...busy, turns: 3 }, busy], "share 1"],
    ["shares before it takes another agent's process from a contending session", [busy, other(claimed)], "share 0"],
    ["takes that process if it cannot share", [{ ...busy, shared: false, size: 150 }, other(claimed)], "evict 1"],
    ["closes an idle conversation for its own", [{ turns: 1, loans: [...busy.loans, resting], size: 300 }], "close 0"],
    ["waits if running turns hold it all", [{ ...busy, size: 300 }], "wait memory"],
    ["ends and shares nothing on a guess", [starting, other()], "wait measuring"],
    ["starts the only process whatever its size", [], "start"],
  ])("for a session, with too little memory, %s", (_, traits, expected) => {
    expect(decide(traits, { memory: 300 * MB, maxProcesses: 32 })).toBe(expected);
  });

  test.each([
    ["beside a busy process", [busy], {}, true],
    ["if spares are off", [busy], { spare: false }, false],
    ["if no turns have overlapped", [{ turns: 1, ...holding(2) }], {}, false],
    ["if every session has its own process", [{ turns: 1, ...claimed }, claimed], {}, false],
    ["for an agent that is not shared", [{ ...busy, shared: false }], {}, false],
    ["while one is free", [busy, {}], {}, false],
    ["in place of another agent's process", [busy, other(), other()], {}, false],
    ["near the budget", [busy], { memory: 250 * MB }, false],
  ])("decides whether to warm a spare %s", (_, traits, options, isWanted) => {
    const hosts = traits.map(host);
    expect(wantsSpare(hosts[0], hosts, { ...caps, ...options })).toBe(isWanted);
  });

  test.each([
    ["that no session uses", [{}, other(busy), { ...ending, ...holding(1) }], true],
    ["that is the only free one of a kind in use", [{}, busy, other()], false],
    ["beside those that every session has to itself", [{}, claimed], true],
    ["beside a fuller free one", [holding(1), holding(2)], true],
    ["of a session whose turn has overlapped", [{ loans: [overlapped] }, holding(2)], false],
    ["of a keepAlive session", [kept, holding(2)], false],
  ])("decides whether to retire a process %s", (_, traits, retires) => {
    const hosts = traits.map(host);
    expect(isSurplus(hosts[0], hosts)).toBe(retires);
  });
});

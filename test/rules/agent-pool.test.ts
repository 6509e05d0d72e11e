import { describe, expect, test } from "vitest";
import { loanMachine } from "../../machines/agent/loan.js";
import { describeWait, isContended, isSurplus, overlaps, place, wantsSpare } from "../../machines/agent/placement.js";
import { processMachine } from "../../machines/agent/process.js";
import { rig } from "./core-rig.js";

const START = 20_000;
const RETIRE = 30_000;

/**
 * Plays a script to a chart. A number passes time, `done`, `fail`, `true` and `false` settle the latest task, and
 * anything else is an event. `log` has each effect and task with the time at which it began.
 */
async function play(machine, input, script) {
  const chart = rig(machine, input);
  const notes = chart.did();
  for (const step of script.split(" ")) {
    const task = notes.findLast(([, name]) => name in machine.implementations.actors)?.[1];
    if (/^\d+$/.test(step)) chart.wait(Number(step));
    else if (step === "fail") await chart.reject(task, new Error("It failed."));
    else if (["done", "true", "false"].includes(step)) await chart.resolve(task, step === "true");
    else if (step.startsWith("rest")) chart.send("rest", { usedTools: step === "restAfterTools" });
    else chart.send(step);
    notes.push(...chart.did());
  }
  const log = notes.map(([at, name, signal]) => `${signal ?? name}@${at}`);
  const snapshot = machine.resolveState({ value: chart.state, context: chart.context });
  return { log: chart.ended ? [...log, "closed"] : log, snapshot };
}

describe("an agent's process", () => {
  async function run(script) {
    const { log, snapshot } = await play(processMachine, { startDeadline: START, retireAfter: RETIRE }, script);
    return [log.filter((entry) => !/^(spawn|handshake)@/.test(entry)).join(" "), snapshot.context.ending];
  }

  test.each([
    ["cannot be spawned", "fail", 0, "refused"],
    ["refuses the handshake", "done fail", 0, "refused"],
    ["is not spawned in time", "20000", START, "overdue"],
    ["does not greet in time, which counts afresh", "5000 done 20000", 5000 + START, "overdue"],
    ["exits while it starts", "done exited", 0, "crashed"],
    ...["drain", "stop", "terminate"].map((event) => [`gets ${event} while it starts`, event, 0, "dismissed"]),
    ["exits while it runs", "done done exited", 0, "crashed"],
    ["is stopped by force", "done done terminate", 0, "dismissed"],
  ])("has its tree ended when it %s", async (_, script, at, ending) => {
    expect(await run(`${script} done`)).toEqual([`closeInput@${at} SIGTERM@${at} closed`, ending]);
  });

  test.each([
    ["stop 3000 1000 done", "SIGTERM@3000 SIGKILL@4000 closed"],
    ["stop 1000 exited done", "SIGTERM@1000 closed"],
    ["stop 1000 terminate done", "SIGTERM@1000 closed"],
    ["stop exited fail fail", "SIGTERM@0 SIGKILL@0 logSurvivors@0 closed"],
    ["stop 9000", "SIGTERM@3000 SIGKILL@4000 logSurvivors@9000 closed"],
    ["stop 1000 stop drain lent freed 2000 exited terminate 1000 stop terminate", "SIGTERM@3000 SIGKILL@4000"],
  ])("is asked, then terminated, then killed: %s", async (script, log) => {
    expect(await run(`done done ${script}`)).toEqual([`closeInput@0 ${log}`, "dismissed"]);
  });

  test.each([
    ["asks once for a spare after a second of work", "lent 5000", "askForSpare@1000"],
    ["asks again when a further turn joins the first", "5000 lent 5000", "askForSpare@1000 askForSpare@6000"],
    ["asks again in its next turn", "freed 5000 lent 1000", "askForSpare@6000"],
    ["keeps offering to retire while it is free", "freed 10000 freed 50000", "offerToRetire@30000 offerToRetire@60000"],
    ["finishes its turn when it is drained", "drain lent drain 60000", ""],
  ])("%s", async (_, script, log) => {
    expect(await run(`done done ${script}`)).toEqual([log, undefined]);
  });

  test.each(["freed drain", "drain freed"])("stops once it is both drained and free: %s", async (script) => {
    expect(await run(`done done ${script}`)).toEqual(["closeInput@0", "dismissed"]);
  });
});

describe("a loan", () => {
  const run = (script) => play(loanMachine, { startDeadline: START, poolDeadline: 600_000 }, script);
  const HELD = "placed done done done";

  test("waits for its process, then opens the conversation, then applies the settings", async () => {
    const { log } = await run("60000 placed 60000 done 1000 done done 60000");
    expect(log).toEqual(["awaitProcess@60000", "openConversation@120000", "applySettings@121000"]);
  });

  test.each([
    ["release", "closed"],
    ["discard", "closed"],
    ["placed fail done", "endProcess@0 closed"],
    ["placed release done", "closeConversation@0 closed"],
    ["placed discard fail", "endProcess@0 closed"],
    ["placed done fail done", "closeConversation@0 closed"],
    ["placed done release", "endProcess@0"],
    ["placed done done fail", "closeConversation@0"],
    [`${HELD} release done`, "closeConversation@0 closed"],
    [`${HELD} release fail`, "closeConversation@0 endProcess@0"],
    [`${HELD} release 1000 release 4000`, "closeConversation@0 endProcess@5000"],
    [`${HELD} release discard`, "closeConversation@0 endProcess@0"],
    [`${HELD} discard release discard`, "endProcess@0"],
  ])("costs its process only if it cannot be handed back cleanly: %s", async (script, ending) => {
    const { log } = await run(script);
    expect(log.filter((entry) => !/^(await|open|apply)/.test(entry)).join(" ")).toBe(ending);
  });

  test.each([
    ["loading", "placed done 20000", START],
    ["configuring", "placed done 5000 done 20000", 5000 + START],
  ])("ends a process that takes too long in %s", async (overdue, script, at) => {
    const { log, snapshot } = await run(script);
    expect([log.at(-1), snapshot.context.overdue]).toEqual([`endProcess@${at}`, overdue]);
  });

  test.each([
    ["claim", false],
    ["placed rest", true],
    [HELD, true],
    [`${HELD} rest`, false],
    [`${HELD} rest claim`, true],
    [`${HELD} restAfterTools`, true],
    [`${HELD} restAfterTools false`, false],
    [`${HELD} restAfterTools true rest`, true],
    [`${HELD} restAfterTools true 5000 false`, false],
    [`${HELD} release`, false],
  ])("after %s, occupies its process: %s", async (script, isOccupying) => {
    expect((await run(script)).snapshot.hasTag("occupying")).toBe(isOccupying);
  });

  test.each([
    ["finds some", "true 5000", 5000],
    ["fails", "fail 5000", 5000],
    ["hangs", "10000", 10_000],
  ])("looks for background work again after a look that %s", async (_, script, at) => {
    const { log } = await run(`${HELD} restAfterTools ${script}`);
    expect(log.slice(3)).toEqual(["findBackgroundWork@0", `findBackgroundWork@${at}`]);
  });
});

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
    const { step, cause, host: chosen } = place({ kind: "a", conversation: "c" }, hosts, caps, promised);
    expect([step, cause ?? (chosen && hosts.indexOf(chosen))].join(" ").trim()).toBe(expected);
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

  test("says what a session waits for, and names the cap", () => {
    expect(["ending", "starts", "processes"].map((cause) => describeWait(cause, caps))).toEqual([
      "an idle agent process to make room",
      "other agents to start (pool.maxStarting is 2)",
      "a free agent process (all are busy, and pool.maxProcesses is 3)",
    ]);
  });
});

import { expect, onTestFinished, test, vi } from "vitest";
import { sweepSessions } from "../../actors/session/retention.js";
import {
  chatReads,
  chatWrites,
  cursorReads,
  cursorWrites,
  inboxReads,
  inboxWrites,
  pauseReads,
  pauseWrites,
  routeReads,
  routeWrites,
} from "../../actors/store/chat.js";
import { editWrites, pendingEdits } from "../../actors/store/chat-edits.js";
import { outboxReads, outboxWrites } from "../../actors/store/chat-outbox.js";
import { CHAT_SWEEPS } from "../../actors/store/chat-retention.js";
import { write } from "../../actors/store/driver.js";
import { storeLastTurn } from "../../actors/store/last-turn.js";
import { tablesOf } from "../../actors/store/migrations.js";
import { markSent, unwatchedReads, unwatchedWrites, wasSent } from "../../actors/store/notices.js";
import { offersOf, storeOffers } from "../../actors/store/offers.js";
import { outputReads } from "../../actors/store/output.js";
import { overviewReads } from "../../actors/store/overview.js";
import { migratePostgres, openExclusively } from "../../actors/store/postgres.js";
import { retention } from "../../actors/store/retention.js";
import { scheduleReads, scheduleWrites } from "../../actors/store/schedules.js";
import { sessionReads, sessionWrites } from "../../actors/store/sessions.js";
import { openMemory } from "../../actors/store/sqlite.js";
import { openStore } from "../../actors/store/store.js";
import { TURN_SWEEPS } from "../../actors/store/sweeper.js";
import { turnReads, turnWrites } from "../../actors/store/turns.js";
import { workflowReads, workflowWrites } from "../../actors/store/workflows.js";
import { ScheduleOptions } from "../../machines/schedule/options.js";
import { newRun } from "../../machines/workflow/changes.js";
import { usePostgres } from "./systems.js";

const postgres = usePostgres();
const NOW = Date.parse("2030-01-01T00:00Z");
const YEAR = 365 * 86_400_000;

function sessions() {
  const record = (id, more = {}) => ({
    id,
    name: id,
    agent: "a",
    cwd: "/",
    origin: "interactive",
    overrides: {},
    chosen: {},
    ...more,
  });
  const turn = (seq) => ({ id: `t${seq}`, seq, prompt: "é?", mode: "queue", rank: 1 });
  return [
    sessionWrites.create(record("s"), NOW),
    sessionWrites.create(record("Worker_1", { origin: "scheduled" }), NOW),
    sessionWrites.create(record("ops", { origin: "declared" }), NOW),
    sessionReads.hasUnknownConversation("a", "/"),
    sessionWrites.dropUnknownClaim("Worker_1"),
    sessionWrites.update(record("s", { conversation: "c" })),
    sessionWrites.setQueue("ops", "blocked", undefined, NOW),
    [1, 2, 3].map((seq) => turnWrites.accept("s", turn(seq), NOW)),
    [turnWrites.dispatch("s", 1, "c"), turnWrites.stop("s", 1, "cancel"), turnWrites.requeue("s", turn(2))],
    turnWrites.replacePrompt("s", "t2", "edited"),
    ["a", "b"].map((agent) => storeOffers("s", { agent, options: [], commands: [] })),
    offersOf("s"),
    ["a", "b"].map((text) => turnWrites.append("s", 1, [{ type: "text", text }])),
    turnWrites.end("s", 1, { kind: "completed", text: "ab", answer: "ab" }, NOW),
    turnWrites.end("s", 3, { kind: "completed", text: "", answer: "" }, NOW + 1),
    ...[sessionReads.byId("s"), sessionReads.byName("ops"), sessionReads.declared(), sessionReads.unsettled()],
    ...[sessionReads.page({}), sessionReads.page({ all: true, after: "ops", limit: 1 }), sessionReads.claim("c")],
    ...[overviewReads.counts(), overviewReads.matching("worker_", 5), overviewReads.countMatching("")],
    storeLastTurn("s", { id: "t1", outcome: "failed", at: NOW }),
    ...[
      overviewReads.mayNeedPerson(),
      overviewReads.names("b"),
      overviewReads.backlogs(),
      turnReads.idsEndingIn("s", "1a2b3c4d"),
      turnReads.promptOf("s", "t1"),
    ],
    ...[
      turnReads.byId("s", "t1"),
      turnReads.unfinished("s"),
      turnReads.lastSeq("s"),
      turnReads.prompt("s", 1),
      turnReads.history("s", "c"),
    ],
    ...[turnReads.page("s", { after: "t1" }), turnReads.page("s", { before: "t3", activity: true })],
    ...[turnReads.outline("s", 0), turnReads.outlineOf("s", "t1")],
    ...[outputReads.size("s", 1), outputReads.pageAfter("s", 1, 1)],
    sessionWrites.setQueue("Worker_1", "closed", undefined, NOW),
    sessionReads.byName("Worker_1"),
    ...[retention.prune(["s", 3], NOW), retention.forget(["s", 3]), sessionWrites.remove("ops")],
  ];
}

function chat() {
  const payload = { kind: "text", text: "it's ? \\" };
  const message = { type: "message", chat: "c", id: "1", sender: { id: "u" }, text: "hi", direct: true };
  const received = { bot: "b", seq: 1, message, sessionId: "s", reruns: 1, retires: "" };
  const [first, second] = [0, 1].map((part) => ({ key: "k", part }));
  return [
    cursorWrites.move("p", "b", { one: "1", two: "2" }),
    cursorWrites.move("p", "b", { one: "3", two: null }),
    cursorReads.of("p", "b"),
    [pauseWrites.set("p", "", NOW), pauseWrites.set("p", "c", NOW), pauseWrites.set("p", "c", NOW + 1.5)],
    pauseWrites.removeEnded("p", NOW + 0.5),
    pauseReads.of("p"),
    ["s", undefined].map((own) => routeWrites.set("p", { chat: "c" }, "own", own)),
    routeWrites.set("p", { chat: "c", thread: "t" }, "botTurns", 2),
    ...[routeReads.of("p", { chat: "c", thread: "t" }), routeReads.addresses("p", "c"), routeReads.addresses("p")],
    routeWrites.set("p", { chat: "c", thread: "t" }, "held", "s"),
    routeReads.held("p"),
    routeWrites.remove("p", { chat: "c", thread: "t" }),
    [1, 2].map((seq) => inboxWrites.add("p", "b", seq, message)),
    [NOW + 0.5, NOW - 1].map((editedAt) =>
      editWrites.add("p", "b", { ...message, type: "edit", text: `at ${editedAt}`, editedAt }),
    ),
    pendingEdits("p"),
    inboxWrites.update("p", received),
    ...[inboxReads.open("p", 0), inboxReads.sessionOf("p", "c", "1"), chatReads.highestSeq()],
    inboxWrites.finish("p", received, NOW),
    inboxReads.senders("p", "c"),
    [1, 2].map((seq) => outboxWrites.add("p", seq, { key: "k", chat: "c", payload, sessionId: "s" }, NOW)),
    ["r1", "r2"].map((key, at) =>
      outboxWrites.add("p", 3 + at, { key, chat: "c", payload, replaces: "k", reserved: true }, NOW),
    ),
    [outboxWrites.rewrite("p", first, payload), outboxWrites.addPart("p", second, payload)],
    [outboxWrites.release("p", "r1", payload), outboxWrites.begin("p", first, true)],
    outboxWrites.postpone("p", first, { inFlight: true, error: "later" }),
    outboxReads.head("p", "c"),
    [outboxWrites.deliver("p", first, "m1", NOW), outboxWrites.retire("p", second, "refused", NOW)],
    ...[outboxReads.head("p", "c"), outboxReads.waitingChats("p"), outboxReads.messageOf("p", "k")],
    ...[
      outboxReads.posted("p", "c", "m1"),
      outboxReads.parts("p", "r1"),
      outboxReads.counts("p"),
      outboxReads.deliveredAt("p", "k"),
      outboxReads.failures("p"),
    ],
    [outboxWrites.repeat("p", "k"), outboxWrites.stopReplacing("p", { key: "r1", part: 0 })],
    chatWrites.moveChat("p", "c", "d"),
  ];
}

function notices() {
  const [key, known] = ["new", "t1"].map((turn) => ({ sessionId: "s", turn }));
  return [
    ...[unwatchedWrites.turnOn(NOW), unwatchedReads.isOn()],
    [key, key, known].map((each) => unwatchedWrites.mark(each, NOW + 0.5)),
    [unwatchedWrites.away("s"), unwatchedWrites.passOn(key, "next"), unwatchedWrites.remove(key, { unlessAway: true })],
    ...[unwatchedReads.one(key), unwatchedReads.all(), unwatchedWrites.remove(key), unwatchedWrites.turnOff()],
    ...[[markSent("k", NOW), markSent("k", NOW + 1)], wasSent("k")],
  ];
}

function schedules() {
  const definition = ScheduleOptions.parse({ every: "1h", prompt: "go", cwd: "/" });
  const standing = { timezone: "UTC", since: NOW, cursor: NOW, failures: 0 };
  const run = (seq, more = {}) => ({ schedule: "n", id: `r${seq}`, seq, state: "pending", dueAt: NOW, ...more });
  return [
    [true, false].map((declared) => scheduleWrites.put({ name: "n", declared, definition, standing })),
    scheduleWrites.standing("n", { ...standing, failures: 1 }),
    [run(1), run(2), run(1, { state: "ended", endedAt: NOW })].map(scheduleWrites.run),
    ...[scheduleReads.all(), scheduleReads.byName("n"), scheduleReads.unfinishedRuns(), scheduleReads.run("n", "r1")],
    scheduleReads.runs("n", { afterSeq: 0, beforeSeq: 9, newest: true, limit: 1 }),
    scheduleWrites.spareRun(run(1), NOW + 1),
    scheduleReads.expiredRuns(NOW + 2),
    [scheduleWrites.forgetRun(run(1)), scheduleWrites.remove("n")],
  ];
}

function workflows() {
  const [first, second] = ["a", "b"].map((id, at) => newRun({ id, workflow: "w", cwd: "/" }, NOW + at));
  const step = (serial) => ({ serial, id: "s", src: "prompt", kind: "prompt", input: "é\0", startedAt: NOW });
  return [
    ...[first, second].map((run) => [workflowWrites.create(run, "digest"), workflowWrites.update(run)]),
    [2, 1, 2, 3].map((serial) => workflowWrites.putStep("a", step(serial))),
    workflowWrites.dropStep("a", step(3)),
    [1, 2, 1001].flatMap((seq) => workflowWrites.addEntry("a", { seq, at: NOW, state: "running", value: "x" })),
    ...[workflowReads.run("a"), workflowReads.unfinished(""), workflowReads.history("a", 0)],
    ...[{}, { workflow: "w", state: "running", after: "b" }].map((page) => workflowReads.page({ ...page, limit: 5 })),
    workflowWrites.setEnd({ ...first, endedAt: NOW }),
    workflowReads.expired(NOW + 1),
    ["a", "b"].flatMap(workflowWrites.forget),
  ];
}

/** Every function that makes a statement for both databases, as `[name, spy]`. */
function spyOnStatements() {
  const files = import.meta.glob(["../../actors/store/*.ts", "!**/cluster.ts"], { eager: true });
  const groups = Object.values(files).flatMap((file) =>
    Object.entries(file).filter(([name]) => /Reads$|Writes$/.test(name)),
  );
  return [...groups, ["retention", retention]].flatMap(([group, makers]) =>
    Object.keys(makers).map((name) => [`${group}.${name}`, vi.spyOn(makers, name)]),
  );
}

test("every statement runs on PostgreSQL, and each step does there what it does on SQLite", async () => {
  const spies = spyOnStatements();
  const url = await postgres.createDatabase();
  await migratePostgres(url);
  const drivers = [await openExclusively(url), openMemory()];
  const stores = await Promise.all(drivers.map(openStore));
  onTestFinished(() => Promise.all(stores.map((store) => store.close())));

  async function expectSameTables(after: string) {
    for (const table of tablesOf()) {
      const dump = async (driver) =>
        (await driver.rows(write(`SELECT * FROM ${table}`))).map((row) => JSON.stringify(row)).sort();
      const [got, expected] = await Promise.all(drivers.map(dump));
      expect(got, `${table} after ${after}`).toEqual(expected);
    }
  }

  for (const step of [...sessions(), ...chat(), ...notices(), ...schedules(), ...workflows()]) {
    const [got, expected] = await Promise.all(
      stores.map((store) => (step.read ? store.read(step) : store.commit(...[step].flat()))),
    );
    if (step.read) expect(got, step.sql).toEqual(expected);
    else await expectSameTables([step].flat()[0].sql);
  }
  for (const now of [NOW + YEAR, NOW + 2 * YEAR]) {
    for (const store of stores)
      for (const sweep of [sweepSessions(() => undefined), ...TURN_SWEEPS, ...CHAT_SWEEPS])
        await sweep(store, { now, before: now });
    await expectSameTables("a sweep");
  }
  // A statement without a step above is at least planned, which checks its syntax, names and types.
  for (const [name, make] of spies.filter(([, spy]) => spy.mock.calls.length === 0)) {
    const statements = [make(...Array(6).fill("1"))].flat();
    for (const { sql } of statements)
      await expect(drivers[0].rows(write(`EXPLAIN ${sql}`)), name).resolves.toBeDefined();
  }
});

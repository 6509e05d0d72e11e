import { isDeepStrictEqual } from "node:util";
import { HoldfastError } from "../../machines/errors.js";
import type { Definition } from "../../machines/schedule/options.js";
import type { RunRecord } from "../../machines/schedule/records.js";
import { canonical } from "../paths.js";
import { Sequences } from "../sequence.js";
import { type ScheduleRow, type StoredSchedule, scheduleReads, scheduleWrites } from "../store/schedules.js";
import { type Child, Failure } from "../supervisor/child.js";
import type { Scope } from "../supervisor/scope.js";
import { Supervisor } from "../supervisor/supervisor.js";
import { DeferredStarts } from "./deferred-starts.js";
import { checkTarget, standingFor, storedForm } from "./definition.js";
import { recent } from "./recent.js";
import { LiveSchedule } from "./schedule.js";
import type { ScheduleServices, SchedulesOptions } from "./services.js";

export interface Entry {
  declared: boolean;
  /** In its stored form. Missing when the record is damaged. */
  definition: Definition | undefined;
  /** Missing while its start is deferred. */
  child?: Child<LiveSchedule>;
}

/** A declaration that differs from what is stored, with the session that it is bound to. */
interface Change {
  name: string;
  definition: Definition;
  sessionId: string | undefined;
}

/** Keeps a supervised actor for each stored schedule that needs one, and the store in step with the configuration. */
export class ScheduleRegistry {
  readonly entries = new Map<string, Entry>();
  /** By name: whatever changes a schedule, in order. */
  readonly changes = new Sequences();
  readonly supervisor: Supervisor;
  readonly deferred: DeferredStarts;

  constructor(
    private readonly scope: Scope,
    private readonly services: ScheduleServices,
  ) {
    this.supervisor = new Supervisor(scope, "together");
    this.deferred = new DeferredStarts(scope, (name) => this.supervisor.isRunning && this.childOf(name));
    scope.clock.onWake(() => {
      for (const { child } of this.entries.values()) child?.value?.send({ type: "wake", now: scope.clock.now() });
    });
  }

  /** A mistake in a new declaration is the user's to fix now. A stored schedule's trouble stays its own. */
  async open(): Promise<void> {
    const { store, options } = this.services;
    const before = new Map((await store.read(scheduleReads.all())).map((row) => [row.name, row]));
    const changes = await this.review(options(), before, this.services.isTakeover);
    await store.commit(...changes.map((change) => this.#write(change, true, before.get(change.name))));
    const rows = changes.length > 0 ? await store.read(scheduleReads.all()) : before.values();

    const unfinished = new Map<string, RunRecord[]>();
    for (const run of await store.read(scheduleReads.unfinishedRuns()))
      unfinished.set(run.schedule, [...(unfinished.get(run.schedule) ?? []), run]);
    const idle: StoredSchedule[] = [];
    for (const row of rows) {
      this.entries.set(row.name, { declared: row.declared, definition: row.definition });
      if (row.damage || unfinished.has(row.name)) this.#supervise(row, unfinished.get(row.name) ?? []);
      else idle.push(row);
    }
    this.deferred.hold(idle);
    await Promise.all([...this.entries.values()].flatMap(({ child }) => (child ? hasTriedToStart(child) : [])));
    // Not awaited: a run that is being cancelled may take its time.
    this.#removeUndeclared().catch(() => {});
  }

  /** Starts the schedule's actor, if that was deferred. */
  childOf(name: string): Child<LiveSchedule> | undefined {
    const row = this.deferred.get(name);
    if (!row) return this.entries.get(name)?.child;
    const child = this.#supervise(row, []);
    this.deferred.release(name);
    return child;
  }

  /** The declarations of these options that are new or changed. Rejects if one of them cannot be used. */
  async review(
    options: SchedulesOptions,
    known: ReadonlyMap<string, Omit<Entry, "child"> | ScheduleRow> = this.entries,
    isLenient = false,
  ) {
    const changes: Change[] = [];
    // Many schedules share a directory.
    const resolve = recent(canonical);
    for (const [name, given] of Object.entries(options.schedules)) {
      const definition = storedForm(given, true, resolve);
      const before = known.get(name);
      if (before?.declared && isDeepStrictEqual(before.definition, definition)) continue;
      const how = { declared: options.sessions, prefix: `schedules.${name}.`, code: "invalid_options" } as const;
      const sessionId = await checkTarget(this.services, definition, how).catch((error) => {
        if (!isLenient || error.code !== "invalid_options") throw error;
        this.scope.log.error({ schedule: name }, error.message);
        return undefined;
      });
      changes.push({ name, definition, sessionId });
    }
    return changes;
  }

  /** Stores the changes that `review` found. Call it once the reviewed options are in force. */
  async apply(changes: Change[]): Promise<void> {
    const defined = changes.map((change) => this.changes.run(change.name, () => this.define(change, true)));
    await Promise.all([...defined, this.#removeUndeclared()]);
  }

  /** Replaces the actor. The new one takes up a run that is under way, as it would after a restart. */
  async define(change: Change, declared: boolean): Promise<void> {
    const { store } = this.services;
    const { name } = change;
    const before = this.entries.get(name);
    await this.childOf(name)?.stop();
    try {
      await store.commit(this.#write(change, declared, await store.read(scheduleReads.byName(name))));
    } catch (error) {
      if (before) this.#supervise({ ...before, name });
      throw error;
    }
    await hasTriedToStart(this.#supervise({ name, declared, definition: change.definition }));
  }

  async remove(name: string): Promise<void> {
    const { store } = this.services;
    const entry = this.entries.get(name);
    const child = this.childOf(name);
    if (!entry || !child) return;
    if (child.value) {
      child.value.send({ type: "remove" });
      await child.until((snapshot) => !snapshot.matches("running"));
    }
    await child.stop();
    this.supervisor.assertRunning();
    try {
      // A schedule whose actor was down has not ended its unfinished runs.
      const ending = {
        state: "ended",
        outcome: "cancelled",
        reason: "removed",
        endedAt: this.scope.clock.now(),
      } as const;
      const left = (await this.#unfinished(name)).map((run) => ({ ...run, ...ending }));
      await store.commit(scheduleWrites.remove(name), ...left.map(scheduleWrites.run));
      this.entries.delete(name);
      for (const run of left) this.services.stored.next(run);
    } catch (error) {
      this.#supervise({ ...entry, name });
      throw error;
    }
  }

  async #removeUndeclared() {
    const isLeftOver = (name: string) =>
      this.entries.get(name)?.declared && !Object.hasOwn(this.services.options().schedules, name);
    const names = [...this.entries.keys()].filter(isLeftOver);
    await Promise.all(names.map((name) => this.changes.run(name, async () => isLeftOver(name) && this.remove(name))));
  }

  #write({ name, definition, sessionId }: Change, declared: boolean, row: ScheduleRow | undefined) {
    const { log, clock } = this.scope;
    if (row?.damage) log.error({ schedule: name }, "Its stored record was damaged, so the schedule starts afresh");
    else if (row && declared && !row.declared)
      log.warn({ schedule: name }, "The configuration replaces a schedule that was added by hand");
    const standing = { ...standingFor(definition, row?.damage ? undefined : row, clock.now()), sessionId };
    return scheduleWrites.put({ name, declared, definition, standing });
  }

  async #unfinished(name: string) {
    return (await this.services.store.read(scheduleReads.unfinishedRuns())).filter((run) => run.schedule === name);
  }

  /** With `unfinished`, `known` is a row that has just been read, and the first attempt need not read it again. */
  #supervise(known: Pick<ScheduleRow, "name" | "declared" | "definition">, unfinished?: RunRecord[]) {
    const { name, declared, definition } = known;
    const { store, options } = this.services;
    const unread = unfinished ? [{ row: known as ScheduleRow, unfinished }] : [];
    const read = async () => ({
      row: await store.read(scheduleReads.byName(name)),
      unfinished: await this.#unfinished(name),
    });
    const child = this.supervisor.add({
      id: name,
      restart: "transient",
      backoff: options().supervision,
      start: async (scope) => {
        const { row, unfinished } = unread.pop() ?? (await read());
        if (!row || row.damage) {
          const cause = row?.damage ?? new HoldfastError("not_found", `The schedule ${name} is no longer stored.`);
          throw new Failure(cause.message, { final: true }, { cause });
        }
        return LiveSchedule.start(scope, this.services, row, unfinished);
      },
    });
    this.entries.set(name, { declared, definition, child });
    return child;
  }
}

const hasTriedToStart = (child: Child<LiveSchedule>) =>
  child.until((snapshot) => !snapshot.matches("starting") && !snapshot.matches("releasing"));

import { isDeepStrictEqual } from "node:util";
import { combineLatest, filter, lastValueFrom, map, NEVER, Subject, startWith, takeUntil, takeWhile } from "rxjs";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import {
  CancelArguments,
  ListArguments,
  RunArguments,
  RunsArguments,
  ScheduleOptions,
  WaitArguments,
} from "../../machines/schedule/options.js";
import type { RunRecord } from "../../machines/schedule/records.js";
import { objectionTo } from "../../machines/schedule/rules.js";
import { assertStorable } from "../../machines/session/arguments.js";
import { type Caller, isLimited, LIBRARY } from "../../machines/session/caller.js";
import { Name, parse } from "../../machines/values.js";
import { scheduleReads } from "../store/schedules.js";
import type { Scope } from "../supervisor/scope.js";
import type { RunsOptions, ScheduledRun, ScheduleStatus, Schedules } from "./api.js";
import { checkSchedule, checkTarget, resumed, standingFor, storedForm } from "./definition.js";
import { type Entry, ScheduleRegistry } from "./registry.js";
import { authorizeSchedule } from "./rights.js";
import type { LiveSchedule } from "./schedule.js";
import type { ScheduleServices, SchedulesDependencies, SchedulesOptions } from "./services.js";
import { factsOfActor, factsOfRow, parkedStatus, statusOf } from "./status.js";
import { withDelivery } from "./view.js";

const nameOf = (input: string) => parse(Name, input, "schedule name");

const unknown = (name: string) =>
  new HoldfastError("not_found", `There is no schedule named ${name}. \`holdfast schedule list\` shows them.`);

/** The public face of the schedules. */
export class Scheduler implements Schedules {
  readonly #services: ScheduleServices;
  readonly #registry: ScheduleRegistry;

  static async start(scope: Scope, dependencies: SchedulesDependencies): Promise<Scheduler> {
    const scheduler = new Scheduler(scope, dependencies);
    await scheduler.#registry.open();
    return scheduler;
  }

  private constructor(
    private readonly scope: Scope,
    dependencies: SchedulesDependencies,
  ) {
    const stored = new Subject<RunRecord>();
    scope.defer(() => stored.complete());
    this.#services = { ...dependencies, stored };
    this.#registry = new ScheduleRegistry(scope, this.#services);
  }

  /** Rejects if the schedules of these options cannot be used. Else it resolves to the way to take them up. */
  async review(options: SchedulesOptions): Promise<() => Promise<void>> {
    const changes = await this.#registry.review(options);
    return () => this.#registry.apply(changes);
  }

  stop(): Promise<void> {
    return this.#registry.supervisor.stop();
  }

  add(input: string, options: ScheduleOptions, { replace }: { replace?: boolean | undefined } = {}, caller = LIBRARY) {
    return this.#change(input, async (name) => {
      const configured = this.#services.options();
      const schema = ScheduleOptions.superRefine((given, check) => checkSchedule(given, configured, check));
      const definition = storedForm(parse(schema, options, `schedule ${name}`), false);
      assertStorable(definition);
      await authorizeSchedule(this.#services, caller, `add the schedule ${name}`, definition);
      const before = this.#registry.entries.get(name);
      if (before?.declared) throw isDeclared(name, "replaced");
      if (isDeepStrictEqual(before?.definition, definition)) return this.status(name);
      if (before && !replace)
        throw new HoldfastError(
          "name_taken",
          `There is already a schedule named ${name}. Replace it, or choose another name.`,
        );

      const prefix = `Invalid schedule ${name}: `;
      const now = this.scope.clock.now();
      const standing = standingFor(definition, undefined, now);
      const { nextAt } = standing;
      if (nextAt === undefined || objectionTo(nextAt, definition, standing, now)) {
        const field = definition.at ? `at: ${definition.at}` : `cron: every time of "${definition.cron}"`;
        throw new HoldfastError("invalid_argument", `${prefix}${field} has passed.`);
      }
      const how = { declared: configured.sessions, prefix, code: "invalid_argument" } as const;
      await this.#registry.define(
        { name, definition, sessionId: await checkTarget(this.#services, definition, how) },
        false,
      );
      return this.status(name);
    });
  }

  remove(input: string): Promise<void> {
    return this.#change(input, async (name) => {
      if (this.#entry(name).declared) throw isDeclared(name, "removed");
      await this.#registry.remove(name);
    });
  }

  async list(options = {}): Promise<ScheduleStatus[]> {
    const { after = "", limit } = parse(ListArguments, options, "list options");
    const names = [...this.#registry.entries.keys()].filter((name) => name > after).sort();
    return names.slice(0, limit).map((name) => this.#statusOf(name, 1));
  }

  async status(name: string): Promise<ScheduleStatus> {
    return this.#statusOf(nameOf(name), 5);
  }

  pause(name: string): Promise<void> {
    return this.#control(name, (live) => live.send({ type: "pause" }));
  }

  cancel(name: string, options = {}): Promise<void> {
    return this.#control(name, (live) => {
      const { run } = parse(CancelArguments, options, "cancel options");
      if (run === undefined || run === live.snapshot.context.current?.id) live.send({ type: "cancel" });
    });
  }

  play(name: string, caller = LIBRARY): Promise<void> {
    return this.#control(name, async (live) => {
      await this.#authorize(caller, "play", nameOf(name));
      const sessionId = await this.#sessionToBind(live);
      const { definition, standing } = live.snapshot.context;
      const times = standing.paused && resumed(definition, standing, live.now);
      live.send({
        type: "play",
        now: live.now,
        change: { ...times, paused: undefined, failures: 0, restUntil: undefined, sessionId },
      });
    });
  }

  run(input: string, options = {}, caller = LIBRARY): Promise<ScheduledRun> {
    return this.#change(input, async (name) => {
      const { id } = parse(RunArguments, options, "run options");
      await this.#authorize(caller, "run", name);
      const known = id && (await this.#services.store.read(scheduleReads.run(name, id)));
      const run = known || (await this.#read(name, await (await this.#live(name)).runNow(id)));
      return withDelivery(this.#services.chat, run);
    });
  }

  async wait(input: string, id: string, options = {}): Promise<ScheduledRun> {
    const name = nameOf(input);
    const { timeout } = parse(WaitArguments, options, "wait options");
    const changes = this.#services.stored.pipe(
      filter((run) => run.schedule === name && run.id === id),
      takeUntil(timeout === undefined ? NEVER : this.scope.after(timeout)),
      startWith(undefined),
    );
    const untilEnded = combineLatest([changes, this.#read(name, parse(Name, id, "run id"))]).pipe(
      map(([changed, read]) => changed ?? read),
      takeWhile(({ state }) => state !== "ended", true),
    );
    return withDelivery(this.#services.chat, await lastValueFrom(untilEnded));
  }

  async runs(input: string, options: RunsOptions = {}): Promise<ScheduledRun[]> {
    const name = nameOf(input);
    const { after, before, newest = !!before, ...page } = parse(RunsArguments, options, "runs options");
    const afterSeq = after ? (await this.#read(name, after)).seq : 0;
    const beforeSeq = before ? (await this.#read(name, before)).seq : Number.MAX_SAFE_INTEGER;
    const runs = await this.#services.store.read(scheduleReads.runs(name, { ...page, newest, afterSeq, beforeSeq }));
    if (runs.length === 0 && !after) this.#entry(name);
    return Promise.all(runs.map((run) => withDelivery(this.#services.chat, run)));
  }

  async #change<Result>(input: string, change: (name: string) => Promise<Result>): Promise<Result> {
    const name = nameOf(input);
    return this.#registry.changes.run(name, async () => {
      this.#registry.supervisor.assertRunning();
      return change(name);
    });
  }

  #control(input: string, signal: (live: LiveSchedule) => unknown) {
    return this.#change(input, async (name) => {
      const live = await this.#live(name);
      await signal(live);
      await live.store();
    });
  }

  async #authorize(caller: Caller, verb: string, name: string) {
    if (!isLimited(caller)) return;
    const { definition, standing } = (await this.#live(name)).snapshot.context;
    // A declaration's MCP servers are not stored.
    const whole = this.#services.options().schedules[name] ?? definition;
    await authorizeSchedule(this.#services, caller, `${verb} the schedule ${name}`, whole, standing.sessionId);
  }

  #entry(name: string): Entry {
    const entry = this.#registry.entries.get(name);
    if (!entry) throw unknown(name);
    return entry;
  }

  /** An actor that is down gets another try at once. */
  async #live(name: string): Promise<LiveSchedule> {
    const child = this.#registry.childOf(name);
    if (!child) throw unknown(name);
    await child.until((snapshot) => !snapshot.matches("releasing"));
    this.#registry.supervisor.assertRunning();
    if (!child.value) child.revive();
    return child.started().catch((error) => {
      const cause = error.cause instanceof HoldfastError ? error.cause : error;
      if (cause instanceof HoldfastError) throw cause;
      throw new HoldfastError("session_unavailable", `The schedule ${name} is down: ${messageOf(cause)}`);
    });
  }

  #statusOf(name: string, count: number): ScheduleStatus {
    const { child, declared } = this.#entry(name);
    if (child?.value) return statusOf(factsOfActor(child.value), declared, count);
    const row = this.#registry.deferred.get(name);
    if (row) return statusOf(factsOfRow(row, this.scope.clock.now()), declared, count);
    const cause = child?.actor.getSnapshot().context.fault?.message ?? "it is being started or stopped.";
    return parkedStatus(name, declared, this.#services.secrets.mask(cause));
  }

  async #read(name: string, id: string): Promise<RunRecord> {
    const run = await this.#services.store.read(scheduleReads.run(name, id));
    if (run) return run;
    this.#entry(name);
    throw new HoldfastError("not_found", `The schedule ${name} has no run ${id}.`);
  }

  /** The session that it is bound to; or, once that is closed, the one that has its name now. */
  async #sessionToBind({ snapshot }: LiveSchedule): Promise<string | undefined> {
    const { definition, standing } = snapshot.context;
    if (!standing.sessionId) return undefined;
    for (const key of [standing.sessionId, definition.session]) {
      const status = key ? await (await this.#services.sessions.get(key))?.status() : undefined;
      if (status && status.state !== "closed") return status.id;
    }
    return standing.sessionId;
  }
}

const isDeclared = (name: string, verb: string) =>
  new HoldfastError(
    "name_taken",
    `${name} is declared in the configuration, so it cannot be ${verb}. Change schedules.${name} there instead.`,
  );

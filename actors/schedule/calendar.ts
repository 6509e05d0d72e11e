import { createRequire } from "node:module";
import type { Cron } from "croner";
import { messageOf } from "../../machines/errors.js";
import type { Definition } from "../../machines/schedule/options.js";
import type { Standing } from "../../machines/schedule/records.js";
import { formatDuration } from "../../machines/values.js";
import { recent } from "./recent.js";

const HEARTBEAT_INTERVAL = 15 * 60_000;
const MINUTE = 60_000;
const DAY = 86_400_000;

/** Above the number of different expressions that one system has. */
const MOST_EXPRESSIONS = 100_000;

/** Not `import()`, because options are validated without waiting. */
const croner = recent((): typeof import("croner") => createRequire(import.meta.url)("croner"));

/** A parsed expression weighs 80 kB, so schedules do not hold their own. An offset is much quicker than a zone. */
const cronOf = recent(
  (pattern, timezone): Cron => new (croner().Cron)(pattern, timezone === "UTC" ? { utcOffset: 0 } : { timezone }),
  8,
);

/** Throws if it is no expression. */
const matchesADate = recent((pattern) => cronOf(pattern, "UTC").nextRun(new Date(0)) !== null, MOST_EXPRESSIONS);

/** Small enough to keep, so a second listing parses nothing. */
const wordsFor = recent(
  (pattern) =>
    cronOf(pattern, "UTC")
      .describe()
      ?.replace(/^At (?=every)|\.$/g, "")
      .replace(/^At/, "at"),
  MOST_EXPRESSIONS,
);

/** By this rule, `30 2,14 * * *` names fixed times too. */
const namesFixedTimes = recent(
  (pattern) => new (croner().CronPattern)(pattern, undefined, { fixedTimeRule: "no-wildcard" }).isFixedTime,
  MOST_EXPRESSIONS,
);

/** With its date fields left open, since many expressions share the rest. */
const timeOfDayIn = (pattern: string) => pattern.replace(/(\s+\S+){3}$/, " * * *");

const formatOf = recent(
  (timeZone) =>
    new Intl.DateTimeFormat("en-GB", {
      ...{ timeZone, weekday: "long", day: "numeric", month: "long", year: "numeric" },
      ...{ hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" },
    }),
);

const zoneNamed = recent((name) => new Intl.DateTimeFormat("en", name ? { timeZone: name } : {}).resolvedOptions());

export const hostZone = () => zoneNamed("", process.env.TZ ?? "").timeZone ?? "UTC";

const instantOf = recent((time, timezone) =>
  /(Z|[+-]\d\d:\d\d)$/.test(time) ? Date.parse(time) : new (croner().CronDate)(time, timezone).getTime(),
);

/** The times of one trigger. */
export interface Calendar {
  /** The first time after `time`. */
  after(time: number): number | undefined;
  /** The latest times up to and including `time`, newest first. */
  upTo(time: number, count: number): number[];
  describe(): string;
}

type Times = Omit<Calendar, "describe">;

const matchesOf = (cron: string, timezone: string): Times => ({
  after: (time) => cronOf(cron, timezone).nextRun(new Date(time))?.getTime(),
  upTo: (time, count) =>
    cronOf(cron, timezone)
      .previousRuns(count, new Date(time + 1))
      .map(Number),
});

const clockFace = recent((timezone, seconds) => {
  const { year, month, day, hour, minute, second } = new (croner().CronDate)(
    new Date(Number(seconds) * 1000),
    timezone,
  );
  return Date.UTC(year, month, day, hour, minute, second);
});

/**
 * Each falls at the first moment when the zone's clocks have reached it. They are matched on the clock face,
 * written as a time in UTC, because croner drops one whose gap lasts until midnight.
 */
function fixedTimesOf(cron: string, timezone: string): Times {
  const faces = matchesOf(cron, "UTC");
  const faceAt = (time: number) => clockFace(timezone, String(Math.floor(time / 1000)));
  const whenReached = (face: number) => {
    let time = instantOf(new Date(face).toISOString().slice(0, 19), timezone);
    if (faceAt(time) === face) return time;
    time -= time % MINUTE;
    while (faceAt(time - MINUTE) > face) time -= MINUTE;
    return time;
  };
  /** Clocks that were put back have shown a later time than they do now. */
  const latestFace = (time: number) => Math.max(faceAt(time), faceAt(time - DAY) + DAY);
  return {
    after(time) {
      for (let face = faces.after(faceAt(time)); face !== undefined; face = faces.after(face)) {
        const reached = whenReached(face);
        if (reached > time) return reached;
      }
      return undefined;
    },
    upTo(time, count) {
      const times = new Set<number>();
      for (
        let [face] = faces.upTo(latestFace(time), 1);
        face && times.size < count;
        [face] = faces.upTo(face - 1000, 1)
      ) {
        const reached = whenReached(face);
        if (reached <= time) times.add(reached);
      }
      return [...times];
    },
  };
}

export function calendarOf(
  definition: Definition,
  { timezone, since }: Pick<Standing, "timezone" | "since">,
): Calendar {
  const { cron, at, anchor, every = HEARTBEAT_INTERVAL } = definition;
  if (cron) {
    const times = () => (namesFixedTimes(timeOfDayIn(cron)) ? fixedTimesOf : matchesOf)(cron, timezone);
    return {
      after: (time) => times().after(time),
      upTo: (time, count) => times().upTo(time, count),
      describe: () => `${wordsFor(cron)} (${timezone})`,
    };
  }
  if (at) {
    const once = instantOf(at, timezone);
    return {
      after: (time) => (once > time ? once : undefined),
      upTo: (time) => (once <= time ? [once] : []),
      describe: () => `once, on ${dayAndTime(once, timezone).join(" at ")} (${timezone})`,
    };
  }
  const first = anchor ? instantOf(anchor, timezone) : since + every;
  const indexAt = (time: number) => Math.max(-1, Math.floor((time - first) / every));
  return {
    after: (time) => first + (indexAt(time) + 1) * every,
    upTo: (time, count) =>
      Array.from({ length: Math.min(count, indexAt(time) + 1) }, (_, back) => first + (indexAt(time) - back) * every),
    describe: () => `every ${formatDuration(every)}`,
  };
}

function dayAndTime(time: number, timezone: string): [day: string, time: string] {
  const parts = formatOf(timezone).formatToParts(time);
  const { weekday, day, month, year, hour, minute, second } = Object.fromEntries(
    parts.map(({ type, value }) => [type, value]),
  );
  return [`${weekday} ${day} ${month} ${year}`, `${hour}:${minute}${second === "00" ? "" : `:${second}`}`];
}

const todayAndTomorrow = recent((timezone, minute) => {
  const now = Number(minute) * MINUTE;
  const [today, clock] = dayAndTime(now, timezone);
  // From about noon, because a day can be an hour longer or shorter.
  return [today, dayAndTime(now + DAY + (12 - Number.parseInt(clock, 10)) * 3_600_000, timezone)[0]];
});

/** "today at 15:00 (in 2h 5m)", "on Monday 7 January 2030 at 03:00 (in 5d 14h)". */
export function inWords(time: number, timezone: string, now: number): string {
  const [day, clock] = dayAndTime(time, timezone);
  const [today, tomorrow] = todayAndTomorrow(timezone, String(Math.floor(now / MINUTE)));
  const when = day === today ? "today" : day === tomorrow ? "tomorrow" : `on ${day}`;
  return `${when} at ${clock} (in ${formatDuration(time - now)})`;
}

/** Expressions that are all valid just if this one is. Many share them, so a start parses few. */
function partsOf(cron: string): string[] {
  const [minute, hour, ...date] = cron.split(/\s+/);
  return date.length === 3 ? [`${minute} * * * *`, `* ${hour} * * *`, `* * ${date.join(" ")}`] : [cron];
}

/** The field of a trigger that cannot be used, and why. */
export function faultOfTrigger({ cron, timezone }: Definition): [field: string, message: string] | undefined {
  if (timezone && !isZone(timezone))
    return ["timezone", `there is no time zone "${timezone}"; expected a name such as "Europe/Berlin" or "UTC"`];
  if (!cron) return undefined;
  const refuse = (cause: string): [string, string] => ["cron", `"${cron}" ${cause}`];
  if (cron.includes(":")) return refuse("is not a cron expression; for a single time, use `at`");
  try {
    if (!partsOf(cron).every((part) => matchesADate(part))) return refuse("matches no date");
  } catch (error) {
    return refuse(`is not a cron expression (${messageOf(error).replace(/^Cron\w+: /, "")})`);
  }
  return undefined;
}

function isZone(name: string) {
  // The runtime knows abbreviations too, but takes BST for Bangladesh and IST for India.
  if (!name.includes("/") && !/^(UTC|GMT)$/i.test(name)) return false;
  try {
    return Boolean(zoneNamed(name));
  } catch {
    return false;
  }
}

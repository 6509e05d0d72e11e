import { chosenAgents, install, type RealAgent } from "../agents/packages.js";
import type { Day } from "./busy-day.js";
import { against, apart, QUICK, type Section, type Table } from "./section.js";

const DAY: Day = { sessions: 6, historyKb: 50, turn: [1, 3], rest: [2, 8], settling: 20, measured: 35 };
const VARIANTS: [label: string, agent: RealAgent, change: Partial<Day>][] = [
  ["300 KB histories", "claude", { historyKb: 300 }],
  ["rests of 1 to 2 minutes", "codex", { turn: [10, 40], rest: [60, 120], settling: 120, measured: 120 }],
  ["30 sessions", "copilot", { sessions: 30, rest: [10, 40], settling: 60, measured: 35 }],
];
const SLOWEST = 1.25;
/** Of acpx's memory. Claude needs a process for each conversation. */
const shareOf = (name: RealAgent) => (name === "claude" ? 0.6 : 0.5);

const run = (name: string, ...args: unknown[]) =>
  apart(import.meta.resolve("./busy-day.js"), name, args, { isolated: true });

const HEADING = ["Sessions", "Memory, MB", "acpx", "p90, ms", "acpx", "Worst before settling, ms", "acpx", "Target"];

function row(label: string, ours, theirs, mostMemory = theirs.memory) {
  const figures = ["memory", "p90", "worstEarly"].flatMap((field) => [ours[field], theirs[field]]);
  const verdicts = [against("memory", ours.memory <= mostMemory), against("p90", ours.p90 <= theirs.p90 * SLOWEST)];
  return [label, ...figures, verdicts.join("; ")];
}

function compare(label: string, name: RealAgent, change: Partial<Day>, { withBudget = false } = {}): Table {
  const day = {
    ...DAY,
    ...change,
    ...(QUICK && { sessions: 3, turn: [1, 2], rest: [1, 2], settling: 4, measured: 6 }),
  };
  const [theirs, ours] = ["acpx", "holdfast"].map((contender) => run("busyDay", contender, name, day));
  if (!withBudget) return [row(label, ours, theirs)];
  const budget = Math.round(theirs.memory * shareOf(name));
  return [
    row(label, ours, theirs),
    row(`${label}, within ${budget} MB`, run("busyDay", "holdfast", name, day, budget), theirs, budget),
  ];
}

export const busySections: Section[] = [
  {
    name: "busy",
    title: "A busy day",
    run() {
      install(chosenAgents());
      return [HEADING, ...chosenAgents().flatMap((name) => compare(name, name, {}, { withBudget: true }))];
    },
  },
  {
    name: "variants",
    title: "Other busy days",
    run() {
      const variants = VARIANTS.filter(([, name]) => chosenAgents().includes(name));
      install(variants.map(([, name]) => name));
      return [HEADING, ...variants.flatMap(([label, name, change]) => compare(`${name}, ${label}`, name, change))];
    },
  },
  {
    name: "crowd",
    title: "Many sessions on a small machine",
    run() {
      install(["copilot"]);
      const [sessions, width] = QUICK ? [10, 4] : [100, 20];
      const { peak, seconds, mostStreaming } = run("crowd", "copilot", sessions, width, "1GB");
      return [
        [`${sessions} Copilot sessions, ${width} at a time`, "Measured", "Target"],
        ["Most memory, MB", peak, against("1 GB", peak * 2 ** 20 <= 1e9)],
        ["Most turns that streamed at once", mostStreaming, against(String(width), mostStreaming >= width)],
        [`Time for ${sessions * 3} turns, s`, seconds, ""],
      ];
    },
  },
];

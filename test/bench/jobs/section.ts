// `BENCH_JOBS=diff,log` narrows it to the labels that have one of those words.
import { childrenCpu, medians, ownCpu, repeat, timed } from "../measure.js";
import { apart, figure, QUICK, type Section } from "../section.js";
import { INTERFACES, type Job } from "./job.js";

const SCALES = [1, QUICK ? 2 : 10];
const SIZE = /\{(\d+)\}/g;

async function jobs(): Promise<Job[]> {
  const all = [
    ...(await import("./conversation.js")).CONVERSATION,
    ...(await import("./workspace.js")).WORKSPACE,
    ...(await import("./oversight.js")).OVERSIGHT,
  ];
  const words = process.env.BENCH_JOBS?.split(",") ?? [""];
  return all.filter(({ label }) => words.some((word) => label.includes(word)));
}

/** The desk stays the prototype, since a restart replaces its system. */
const joined = (place, more) => Object.assign(Object.create(place), more);

/** CPU time is that of the host, the command, git and `holdfast acp`. */
async function timeOnce(job: Job, place) {
  const at = joined(place, await job.before?.(place));
  const others = () => childrenCpu() + ownCpu(place.editor.pid);
  const before = others();
  const { wall, cpu } = await timed(() => job[place.via](at));
  const result = { wall, cpu: cpu + others() - before };
  await job.after?.(at);
  return result;
}

/** The median of three, or a single run where that takes over a second. */
async function time(job: Job, place) {
  const first = await timeOnce(job, place);
  return QUICK || first.wall > 1000 ? first : medians([first, ...(await repeat(2, () => timeOnce(job, place)))]);
}

export async function measure(scale: number) {
  const desk = await (await import("./desk.js")).openDesk(scale);
  const rows = [];
  for (const job of await jobs()) {
    const sized = joined(desk, { size: Number(/\{(\d+)\}/.exec(job.label)[1]) * scale });
    const place = joined(sized, await job.first?.(sized));
    const row = [job.label.replace(SIZE, (_, size) => figure(size * scale))];
    for (const via of INTERFACES) {
      const times = job[via] && (await time(job, joined(place, { via })));
      row.push(times ? `${figure(times.wall)} (${figure(times.cpu)})` : "");
    }
    await job.last?.(place);
    rows.push(row);
  }
  await desk.close();
  return rows;
}

export const jobsSection: Section = {
  name: "jobs",
  title: "Jobs through each interface",
  isDetail: true,
  run() {
    const [usual, tenfold] = SCALES.map((scale) => apart(import.meta.url, "measure", [scale]));
    const heading = ["Time (CPU), ms", "Library", "HTTP", "Command", "Chat", "Editor"];
    return [heading, ...usual.flatMap((row, index) => [row, tenfold[index]])];
  },
};

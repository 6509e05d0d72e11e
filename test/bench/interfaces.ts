import { finished } from "node:stream/promises";
import { fileURLToPath } from "node:url";
import { findSocket } from "#dist/src/server/socket.js";
import { httpClient } from "../server/http.js";
import { ECHO } from "./contenders.js";
import { configure, HOLDFAST, runIn } from "./daemon.js";
import { CALLS, COMMANDS, ENDLESS, ROUTES } from "./interface-list.js";
import { median, repeat, timed } from "./measure.js";
import { apart, figure, QUICK, type Section, scratch } from "./section.js";
import { seed, seedRuns } from "./seed.js";

const [SMALL, LARGE] = [20, QUICK ? 10_000 : 100_000];

const OPTIONS = {
  defaultAgent: "echo",
  agents: { echo: ECHO, demo: { preset: "demo" } },
  schedules: { yearly: { cron: "0 0 1 7 *", prompt: "hello", cwd: "/" } },
  workflows: { approval: { file: fileURLToPath(new URL("approval.mjs", import.meta.url)) } },
};

/** `prepare` is not timed. */
async function time(count: number, work: (index: number) => unknown, prepare?: (index: number) => unknown) {
  const once = async (index: number) => {
    await prepare?.(index);
    return (await timed(() => work(index))).wall;
  };
  return median(await repeat(count, once));
}

async function timeLibrary(stateDir: string) {
  const { createSystem } = await import("#dist/src/index.js");
  const options = { ...OPTIONS, stateDir };
  const system = await createSystem(options);
  const subjects = { system, options, session: await system.get("s0") };
  const times = {};
  for (const [label, call, prepare] of CALLS) {
    times[label] = await time(
      5,
      (index) => call(subjects, index),
      (index) => prepare?.(subjects, index),
    );
  }
  await system.close();
  return times;
}

async function timeDaemon(home: string) {
  const holdfast = (line: string) => runIn(home, HOLDFAST, ...line.split(" "));
  const http = httpClient(() => findSocket(home));
  const times = { "holdfast send, starting the daemon": await time(1, () => holdfast("send s0 hello")) };

  /** Times a line, with its `#` and its `ID` filled in. */
  async function timeLine(count: number, line: string, prepare, perform: (line: string, index: number) => unknown) {
    let id: string;
    const work = (index) => perform(line.replaceAll("#", index).replace("ID", id), index);
    return time(count, work, async (index) => {
      id = await prepare?.(http, index);
    });
  }

  try {
    for (const [line, body, prepare] of ROUTES) {
      times[line.replace("#", "N")] = await timeLine(9, line, prepare, async (filled, index) => {
        const response = await http.open(...filled.split(" "), JSON.stringify(body)?.replace("#", index));
        if (response.statusCode >= 400) throw new Error(`${line} answered ${response.statusCode}.`);
        await (ENDLESS.test(line) ? response.destroy() : finished(response.resume()));
      });
    }
    for (const [line, prepare] of COMMANDS) {
      times[`holdfast ${line.replaceAll("#", "N")}`] = await timeLine(3, line, prepare, holdfast);
    }
  } finally {
    times["holdfast shutdown"] = await time(1, () => holdfast("shutdown"));
  }
  return times;
}

export async function measure(size: number) {
  const home = scratch();
  await seed(home, size, size);
  await seedRuns(home, "yearly", size);
  configure(home, OPTIONS);
  return { ...(await timeLibrary(home)), ...(await timeDaemon(home)) };
}

export const interfaces: Section = {
  name: "interfaces",
  title: "Calls, routes and commands",
  isDetail: true,
  run() {
    const [small, large] = [SMALL, LARGE].map((size) => apart(import.meta.url, "measure", [size]));
    const heading = ["Call", ...[SMALL, LARGE].map((size) => `${figure(size)} sessions, ms`)];
    return [heading, ...Object.keys(small).map((label) => [`\`${label}\``, small[label], large[label]])];
  },
};

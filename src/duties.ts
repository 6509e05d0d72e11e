import type { Platforms } from "../actors/chat/api.js";
import { ChatPlatforms } from "../actors/chat/chat.js";
import type { Leader } from "../actors/cluster/index.js";
import type { Core } from "../actors/core.js";
import { deferred } from "../actors/deferred.js";
import { sweepFiles } from "../actors/files/retention.js";
import type { Notices } from "../actors/notify/api.js";
import { Notifier } from "../actors/notify/notifier.js";
import type { Schedules } from "../actors/schedule/api.js";
import { forwardedSchedules, SCHEDULE_METHODS } from "../actors/schedule/forwarded.js";
import { sweepRuns } from "../actors/schedule/retention.js";
import { Scheduler } from "../actors/schedule/schedules.js";
import type { SchedulesHost } from "../actors/schedule/services.js";
import { sweepSessions } from "../actors/session/retention.js";
import { sweepWorktrees } from "../actors/session/worktree-retention.js";
import { CHAT_SWEEPS } from "../actors/store/chat-retention.js";
import { type Sweep, startSweeper, TURN_SWEEPS } from "../actors/store/sweeper.js";
import type { Child, ChildSpec } from "../actors/supervisor/child.js";
import type { Scope } from "../actors/supervisor/scope.js";
import type { Supervisor } from "../actors/supervisor/supervisor.js";
import type { HostedWorkflows } from "../actors/workflow/api.js";
import { forwardedWorkflows, WORKFLOW_METHODS } from "../actors/workflow/forwarded.js";
import { sweepWorkflows } from "../actors/workflow/retention.js";
import type { WorkflowsDependencies } from "../actors/workflow/services.js";
import { WorkflowRuns } from "../actors/workflow/workflows.js";
import { hasEnded } from "../machines/workflow/records.js";
import type { Options } from "./config/options.js";

/** What runs exactly once for a store: on the one machine, or on the node that leads a cluster. */
export type Duties = {
  chat: Child<{ platforms: ChatPlatforms }>;
  notifier: Child<Notifier>;
  scheduler: Child<Scheduler>;
  platforms: Platforms;
  schedules: Schedules;
  runs: Child<WorkflowRuns>;
  workflows: HostedWorkflows;
};

/** The duties, wherever they run. */
export interface DutyAccess {
  platforms: Platforms;
  schedules: Schedules;
  workflows: HostedWorkflows;
  /** Those that run in this process. */
  here(): Duties | undefined;
}

type Supervision = Pick<ChildSpec<object>, "needs" | "backoff">;

const PLATFORM_METHODS = ["list", "restart", "notify", "delivery"] as const;

/** `core` is asked at each start of a duty, since a restart replaces the store and the sessions. */
export async function startDuties(
  supervisor: Supervisor,
  supervision: Supervision,
  core: () => Core<Options> & Omit<SchedulesHost, "isTakeover"> & Pick<WorkflowsDependencies, "standIns">,
  isCluster: boolean,
): Promise<Duties> {
  const laterWorkflows = deferred<HostedWorkflows>();
  const chat = await supervisor.start({
    ...supervision,
    id: "chat",
    stopDeadline: 10_000,
    async start(scope) {
      const platforms = new ChatPlatforms(scope);
      return {
        platforms,
        pollers: await platforms.open({ ...core(), workflows: laterWorkflows.promise }),
        stop: () => platforms.stop(),
      };
    },
  });
  const sweepAllFiles: Sweep = (store, { before }) =>
    core().sessions.homes.sweepFiles(before, () => sweepFiles(store, core().stateDir, before));
  const sweeps = [
    sweepSessions(() => core().sessions),
    ...TURN_SWEEPS,
    sweepAllFiles,
    ...CHAT_SWEEPS,
    sweepWorktrees(() => core().sessions),
    sweepRuns,
    sweepWorkflows,
    () => core().store.shrink(),
  ];
  await supervisor.start({
    ...supervision,
    id: "retention",
    start: (scope) => startSweeper(scope, core().store, sweeps, () => core().options().retention),
  });
  await supervisor.start({ ...supervision, id: "pollers", needs: [chat], start: () => chat.latest.pollers });
  const notifier = await supervisor.start({
    ...supervision,
    id: "notify",
    needs: [chat],
    start: (scope) => new Notifier(scope, { ...core(), chat: chat.latest.platforms }),
  });
  const notices = forward(notifier, (it: Notifier): Notices => it, ["send"]);
  const chats = forward(chat, (it: Duties["chat"]["latest"]) => it.platforms, ["tell", "ask"]);
  const runs = await supervisor.start({
    ...supervision,
    id: "workflows",
    stopDeadline: 10_000,
    start: (scope) => WorkflowRuns.start(scope, { ...core(), notices, chat: chats }),
  });
  const workflows: HostedWorkflows = {
    ...forward(runs, (it: WorkflowRuns): HostedWorkflows => it, WORKFLOW_METHODS),
    wait: (...args) => acrossRestarts(runs, (it) => it.wait(...args), hasEnded),
  };
  laterWorkflows.resolve(workflows);
  let isTakeover = isCluster;
  const scheduler = await supervisor.start({
    ...supervision,
    id: "schedules",
    needs: [chat],
    start: (scope) => Scheduler.start(scope, { ...core(), isTakeover, workflows, chat: chat.latest.platforms }),
  });
  // From now on, nobody is there to be told of a mistake in a schedule.
  isTakeover = true;

  const schedules = forward(scheduler, (it: Scheduler): Schedules => it, SCHEDULE_METHODS);
  const wait: Schedules["wait"] = (...args) =>
    acrossRestarts(
      scheduler,
      (it) => it.wait(...args),
      (run) => run.state === "ended",
    );
  const platforms = forward(chat, (it: Duties["chat"]["latest"]): Platforms => it.platforms, PLATFORM_METHODS);
  return { chat, notifier, scheduler, runs, workflows, platforms, schedules: { ...schedules, wait } };
}

/** A child that ends lets its waiters go. They wait again, on its next attempt. */
async function acrossRestarts<Value extends object, Result>(
  child: Child<Value>,
  wait: (value: Value) => Promise<Result>,
  isOver: (result: Result) => boolean,
): Promise<Result> {
  for (;;) {
    const [waitedOn, result] = await child.use(async (it) => [it, await wait(it)] as const);
    if (isOver(result) || (waitedOn === child.latest && !child.isDown)) return result;
  }
}

export const ownDuties = (duties: Duties): DutyAccess => ({ ...duties, here: () => duties });

export async function leadersDuties(
  root: Supervisor,
  supervision: Supervision,
  lead: (scope: Scope) => Leader<Duties>,
): Promise<DutyAccess> {
  const leader = await root.start({
    ...supervision,
    id: "leader",
    stopDeadline: 35_000,
    start(scope) {
      const leadership = lead(scope);
      const platforms = leadership.forward("platforms", PLATFORM_METHODS);
      const schedules = forwardedSchedules((methods) => leadership.forward("schedules", methods));
      const workflows = forwardedWorkflows(leadership.forward("workflows", WORKFLOW_METHODS));
      return { leadership, workflows, platforms, schedules, stop: () => leadership.stop() };
    },
  });
  return {
    platforms: forward(leader, (it) => it.platforms, PLATFORM_METHODS),
    schedules: forward(leader, (it) => it.schedules, SCHEDULE_METHODS),
    workflows: forward(leader, (it) => it.workflows, WORKFLOW_METHODS),
    here: () => leader.value?.leadership.duties,
  };
}

/** The named methods of a part of a child, on whichever attempt runs when they are called. */
function forward<Value extends object, Part, Name extends keyof Part>(
  child: Child<Value>,
  partOf: (value: Value) => Part,
  names: readonly Name[],
): Pick<Part, Name> {
  const call = (name: Name, args: unknown[]) =>
    child.use((value) => (partOf(value)[name] as (...args: unknown[]) => unknown).apply(partOf(value), args));
  return Object.fromEntries(names.map((name) => [name, (...args: unknown[]) => call(name, args)])) as Pick<Part, Name>;
}

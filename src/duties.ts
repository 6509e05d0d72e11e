import type { Platforms } from "../actors/chat/api.js";
import { ChatPlatforms } from "../actors/chat/chat.js";
import type { Leadership } from "../actors/cluster/index.js";
import type { Core } from "../actors/core.js";
import type { Schedules } from "../actors/schedule/api.js";
import { forwardedSchedules } from "../actors/schedule/forwarded.js";
import { sweepRuns } from "../actors/schedule/retention.js";
import { Scheduler } from "../actors/schedule/schedules.js";
import type { Site } from "../actors/schedule/services.js";
import { CHAT_SWEEPS } from "../actors/store/chat-retention.js";
import { SESSION_SWEEPS, startSweeper } from "../actors/store/sweeper.js";
import type { Supervisor } from "../actors/supervisor/supervisor.js";
import type { Options } from "./config/options.js";

/** What runs exactly once for a store: on the one machine, or on the node that leads a cluster. */
export type Duties = { platforms: ChatPlatforms; schedules: Scheduler };

/** The duties, wherever they run. */
export interface DutyAccess {
  platforms: Platforms;
  schedules: Schedules;
  /** Those that run in this process. */
  here(): Duties | undefined;
}

export const startChat = (supervisor: Supervisor) =>
  supervisor.start({ id: "chat", stopDeadline: 10_000, start: (scope) => new ChatPlatforms(scope) });

export async function startDuties(
  supervisor: Supervisor,
  core: Core<Options> & Site,
  chat: ChatPlatforms,
): Promise<Duties> {
  const sweeps = [...SESSION_SWEEPS, ...CHAT_SWEEPS, sweepRuns, () => core.store.shrink()];
  supervisor.add({
    id: "retention",
    start: (scope) => startSweeper(scope, core.store, sweeps, () => core.options().retention),
  });
  await supervisor.start({ id: "pollers", start: () => chat.open(core) });
  const schedules = await supervisor.start({
    id: "schedules",
    start: (scope) => Scheduler.start(scope, { ...core, chat }),
  });
  return { platforms: chat, schedules };
}

export const ownDuties = (duties: Duties): DutyAccess => ({ ...duties, here: () => duties });

export const leadersDuties = (leadership: Leadership<Duties>): DutyAccess => ({
  platforms: leadership.forward("platforms", ["list", "restart", "notify", "delivery"]),
  schedules: forwardedSchedules((methods) => leadership.forward("schedules", methods)),
  here: () => leadership.duties,
});

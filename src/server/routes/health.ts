import { isInTrouble } from "../../../machines/chat/status.js";
import { HoldfastError, restarting } from "../../../machines/errors.js";
import type { Routes, System } from "../host.js";

export const healthRoutes: Routes = (app, { system }) => {
  // A session in trouble is no reason to restart the daemon, so it is not an error. A failure of the store, or of another child of the root, is.
  app.get("/health", async (c) => {
    const { attention, storeError, restarting: down } = await system.actors.tree({ open: [] });
    if (down) throw restarting(down.join(", "));
    if (storeError) throw new HoldfastError("store_failed", storeError);
    const status = attention > 0 || (await platformsOf(system)).some(isInTrouble) ? "degraded" : "ok";
    return c.json({ status, attention });
  });

  app.get("/metrics", async (c) =>
    c.body(await metricsOf(system), 200, { "content-type": "text/plain; version=0.0.4; charset=utf-8" }),
  );
};

/** In a cluster, the platforms are the leader's to report. */
async function platformsOf(system: System) {
  const runsPlatforms = (await system.nodes()).every(({ here, leader }) => leader || !here);
  return runsPlatforms ? system.platforms.list() : [];
}

async function metricsOf(system: System): Promise<string> {
  const { sessions, needs, queued, questions, turns, actors, restarts, down, attention } = await system.actors.census();
  const platforms = await platformsOf(system);
  const byPlatform = (read: (platform: (typeof platforms)[number]) => number) =>
    Object.fromEntries(platforms.map((platform) => [platform.name, read(platform)]));
  const { user, system: kernel } = process.cpuUsage();
  const connected = byPlatform(({ state }) => Number(state === "connected"));
  const [pending, failed] = [byPlatform(({ outbox }) => outbox.pending), byPlatform(({ outbox }) => outbox.failed)];
  return [
    metric("holdfast_sessions", "Open sessions.", sessions, "state"),
    metric("holdfast_sessions_needing", "Sessions that need a person.", needs, "needs"),
    metric("holdfast_turns_queued", "Turns that wait in the queues of awake sessions.", queued),
    metric("holdfast_turns_total", "Turns that have ended.", turns, "outcome"),
    metric("holdfast_questions_open", "Permission questions that wait for an answer.", questions),
    metric("holdfast_attention", "Sessions and supervised children that need attention.", attention),
    metric("holdfast_actors", "Living actors.", actors, "machine"),
    metric("holdfast_children_down", "Supervised children that are not running.", down, "state"),
    metric("holdfast_restarts_total", "Restarts by supervisors.", restarts, "branch"),
    metric("holdfast_platform_connected", "1 while a platform is connected.", connected, "platform"),
    metric("holdfast_outbox_pending", "Messages that wait for delivery.", pending, "platform"),
    metric("holdfast_outbox_failed", "Stored messages whose delivery was given up.", failed, "platform"),
    metric("process_cpu_seconds_total", "CPU time of this process, without its agents.", (user + kernel) / 1e6),
    metric("process_resident_memory_bytes", "Memory of this process, without its agents.", process.memoryUsage.rss()),
  ].join("");
}

/** Prometheus's text format, whose label values are quoted and escaped as JSON's names are. */
function metric(name: string, help: string, value: number | Record<string, number>, label?: string) {
  const samples =
    typeof value === "number"
      ? [`${name} ${value}\n`]
      : Object.entries(value).map(([key, count]) => `${name}{${label}=${JSON.stringify(key)}} ${count}\n`);
  return `# HELP ${name} ${help}\n# TYPE ${name} ${name.endsWith("_total") ? "counter" : "gauge"}\n${samples.join("")}`;
}

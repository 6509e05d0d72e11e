import { once } from "node:events";
import { isatty } from "node:tty";
import { destination, type Logger, levels, pino, stdTimeFunctions } from "pino";
import { stateDirectory } from "../../../actors/state-directories.js";
import { HoldfastError, messageOf, shuttingDown } from "../../../machines/errors.js";
import type { ListenOptions } from "../../api.js";
import { blame, isTable, loadConfiguration } from "../../config/file.js";
import { parseOptions, type SystemOptions } from "../../config/options.js";
import { withWorkflowFiles } from "../../config/workflow-files.js";
import { createSystem, type System } from "../../system.js";
import { codeOf, EXIT } from "../failure.js";
import { note } from "../output.js";
import type { StartReport } from "./autostart.js";
import { readableLog, welcome } from "./console.js";
import { boundedLog } from "./log-file.js";
import { Succession, type Successor } from "./successor.js";

const BROKEN = "failure";
/** Unlike a program that embeds the library, a daemon is expected back. */
const HANDOVER = "5m";
/** A service manager sends it for a restart, and starts the next daemon itself. */
const HAND_OVER = "SIGUSR2";

/** Runs the daemon until a signal or a client stops it. */
export async function serve(): Promise<void> {
  const stateDir = stateDirectory();
  const succession = new Succession();
  const stopping = new AbortController();
  const stopAsked = once(stopping.signal, "abort");
  let successor: Successor | undefined;
  let isPreparing = false;
  for (const signal of ["SIGINT", "SIGTERM", HAND_OVER] as const)
    process.on(signal, () => (successor ? successor.signal(signal) : stopping.abort(signal)));

  async function restart(command: string[] | undefined) {
    if (isPreparing) throw new HoldfastError("restart_failed", "The daemon is being restarted already.");
    isPreparing = true;
    const next = await succession.prepare(command).catch((error) => {
      isPreparing = false;
      throw error;
    });
    if (stopping.signal.aborted) {
      next.signal("SIGKILL");
      throw shuttingDown();
    }
    successor = next;
    stopping.abort("restart");
    return next;
  }

  const shutdown = () => (successor ? successor.signal("SIGTERM") : stopping.abort("shutdown"));
  const turn = succession.isSuccessor ? succession.awaitTurn(() => check(stateDir)) : Promise.resolve();
  const starting = turn.then(() => start(stateDir, { shutdown, restart }));
  process.on("SIGHUP", () => {
    if (successor) return successor.signal("SIGHUP");
    // The same signal says that its terminal has gone, and then nobody could stop it or read it.
    if (process.stderr.isTTY && !isatty(2)) return stopping.abort("hangup");
    // A failure has been logged by then, and there is nobody else to tell.
    starting.then(({ reload }) => reload()).catch(() => {});
  });
  const { system, logger } = await starting.catch(async (error) => {
    await report(failureOf(error));
    throw error;
  });
  await report({});

  // The system has logged why.
  void system.closed.then((failure) => failure && stopping.abort(BROKEN));
  await stopAsked;
  const cause = stopping.signal.reason;
  const handOver = successor !== undefined || cause === HAND_OVER;
  logger.info({ cause }, handOver ? "Handing over" : "Shutting down");
  await system.close({ handOver });
  logger.info("Stopped");
  if (successor) process.exit(await successor.takeOver());
  succession.dismiss();
  process.exit((await system.closed) ? EXIT.failure : EXIT.ok);
}

const failureOf = (error: unknown): StartReport => ({
  code: codeOf(error) ?? "start_failed",
  message: messageOf(error),
});

/** What a successor can find out, and load, while its predecessor still serves. */
async function check(stateDir: string): Promise<StartReport> {
  try {
    const { file, options } = loadConfiguration(stateDir);
    await import("../../server/listen.js").then(() => withWorkflowFiles(parseOptions(options))).catch(blame(file));
    return {};
  } catch (error) {
    return failureOf(error);
  }
}

async function start(stateDir: string, handlers: ListenOptions) {
  const logger = createLogger(stateDir);
  const forDaemon = ({ timeouts = {}, ...options }: Record<string, unknown>) =>
    ({
      ...options,
      timeouts: isTable(timeouts) ? { handover: HANDOVER, ...timeouts } : timeouts,
      logger,
    }) as SystemOptions;
  let { file, options } = loadConfiguration(stateDir);
  const system: System = await createSystem(forDaemon(options)).catch(blame(file));

  async function reload() {
    try {
      const next = loadConfiguration(stateDir);
      // Editors remove a file for a moment when they save it.
      if (file && !next.file) throw new HoldfastError("invalid_options", `${file} is gone, so nothing was changed.`);
      await system.configure(forDaemon(next.options), { replace: true }).catch(blame(next.file));
      file = next.file;
      logger.info({ file }, "Reloaded the configuration");
    } catch (error) {
      logger.error({ cause: messageOf(error) }, "The configuration was not reloaded");
      throw error;
    }
  }

  const { socket } = await system.listen({ ...handlers, reload }).catch(async (error) => {
    await system.close();
    throw error;
  });
  logger.info({ pid: process.pid, stateDir, socket, file }, "Serving");
  if (!file && !process.send) note(welcome());
  return { system, logger, reload };
}

function createLogger(stateDir: string): Logger {
  const level = process.env.HOLDFAST_LOG?.toLowerCase() || "info";
  if (!(level in levels.values) && level !== "silent") {
    throw new HoldfastError("invalid_options", "HOLDFAST_LOG: expected debug, info, warn, error or silent.");
  }
  // A full disk under the log must not end the sessions.
  const sink = process.stderr.isTTY
    ? readableLog
    : (boundedLog(stateDir) ?? destination({ fd: 2, sync: true }).on("error", () => {}));
  const formatters = { level: (label: string) => ({ level: label }) };
  return pino({ level, base: null, timestamp: stdTimeFunctions.isoTime, formatters }, sink);
}

/** Tells the `send` that started this daemon, if one did, how the start went. */
function report(outcome: StartReport) {
  return new Promise<unknown>((resolve) => (process.connected ? process.send?.(outcome, resolve) : resolve(undefined)));
}

import { once } from "node:events";
import { isatty } from "node:tty";
import { destination, type Logger, levels, pino, stdTimeFunctions } from "pino";
import { HoldfastError, messageOf } from "../../../machines/errors.js";
import { loadConfiguration } from "../../config/file.js";
import type { SystemOptions } from "../../config/options.js";
import { stateDirectory } from "../../config/state-dir.js";
import { createSystem, type System } from "../../system.js";
import { codeOf, EXIT } from "../failure.js";
import { note } from "../output.js";
import type { StartReport } from "./autostart.js";
import { readableLog, welcome } from "./console.js";
import { boundedLog } from "./log-file.js";

const BROKEN = "failure";

/** Runs the daemon until a signal or a client stops it. */
export async function serve(): Promise<void> {
  const stateDir = stateDirectory();
  const stopping = new AbortController();
  const stopAsked = once(stopping.signal, "abort");
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => stopping.abort(signal));

  const starting = start(stateDir, () => stopping.abort("shutdown"));
  process.on("SIGHUP", () => {
    // The same signal says that its terminal has gone, and then nobody could stop it or read it.
    if (process.stderr.isTTY && !isatty(2)) return stopping.abort("hangup");
    // A failure has been logged by then, and there is nobody else to tell.
    starting.then(({ reload }) => reload()).catch(() => {});
  });
  const { system, logger } = await starting.catch(async (error) => {
    await report({ code: codeOf(error) ?? "start_failed", message: messageOf(error) });
    throw error;
  });
  await report({});

  // The system has logged why.
  void system.closed.then((failure) => failure && stopping.abort(BROKEN));
  await stopAsked;
  logger.info({ cause: stopping.signal.reason }, "Shutting down");
  await system.close();
  logger.info("Stopped");
  process.exit((await system.closed) ? EXIT.failure : EXIT.ok);
}

async function start(stateDir: string, shutdown: () => void) {
  const logger = createLogger(stateDir);
  const withLogger = (options: object) => ({ ...options, logger }) as SystemOptions;
  let { file, options } = loadConfiguration(stateDir);
  const system: System = await createSystem(withLogger(options)).catch(blame(file));

  async function reload() {
    try {
      const next = loadConfiguration(stateDir);
      // Editors remove a file for a moment when they save it.
      if (file && !next.file) throw new HoldfastError("invalid_options", `${file} is gone, so nothing was changed.`);
      await system.configure(withLogger(next.options), { replace: true }).catch(blame(next.file));
      file = next.file;
      logger.info({ file }, "Reloaded the configuration");
    } catch (error) {
      logger.error({ cause: messageOf(error) }, "The configuration was not reloaded");
      throw error;
    }
  }

  const { socket } = await system.listen({ reload, shutdown }).catch(async (error) => {
    await system.close();
    throw error;
  });
  logger.info({ pid: process.pid, stateDir, socket, file }, "Serving");
  if (!file && !process.send) note(welcome());
  return { system, logger, reload };
}

/** Says in which file a wrong option is. */
const blame = (file: string | undefined) => (error: unknown) => {
  if (!file || codeOf(error) !== "invalid_options") throw error;
  throw new HoldfastError("invalid_options", `${file}: ${messageOf(error)}`);
};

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
  return new Promise<unknown>((resolve) => (process.send ? process.send(outcome, resolve) : resolve(undefined)));
}

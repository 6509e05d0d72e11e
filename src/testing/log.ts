import type { Logger } from "../../actors/observe/log.js";

export interface LogEntry extends Record<string, unknown> {
  level: keyof Logger;
  message: string;
}

/** A logger that adds to `entries`, until `crashed` aborts. */
export function loggerInto(entries: LogEntry[], crashed?: AbortSignal): Logger {
  const at = (level: keyof Logger) => (fields: Record<string, unknown>, message: string) => {
    if (!crashed?.aborted) entries.push({ ...fields, level, message });
  };
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}

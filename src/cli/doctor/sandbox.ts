import { findBubblewrap } from "../../../actors/workspace/sandbox-bubblewrap.js";
import { messageOf } from "../../../machines/errors.js";
import type { Check } from "./check.js";

/** Only a sandbox that the configuration asks for has to work, but `--sandbox` needs the same fix. */
export const checkSandbox: Check = async ({ options: { agents, sessions, schedules, workflows } }) => {
  const subject = "sandbox";
  const isAskedFor = [agents, sessions, schedules, workflows].some((table) =>
    Object.values(table).some(({ sandbox }) => sandbox),
  );
  try {
    return [{ subject, ok: true, message: await findBubblewrap() }];
  } catch (error) {
    return [{ subject, ok: !isAskedFor, message: `${isAskedFor ? "" : "not configured; "}${messageOf(error)}` }];
  }
};

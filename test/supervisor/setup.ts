import { SimulatedClock } from "holdfast/testing";
import { onTestFinished } from "vitest";
import { Scope } from "../../actors/supervisor/scope.js";
import { loggerInto } from "../../src/testing/log.js";

export function startScope(random = () => 0) {
  const clock = new SimulatedClock();
  const logs = [];
  const log = loggerInto(logs);
  const scope = new Scope({ clock, random, log }, "root", (error) => logs.push({ level: "fatal", ...error }));
  onTestFinished(() => void scope.close());
  return { scope, clock, logs };
}

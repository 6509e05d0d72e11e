export default {
  testRunner: "vitest",
  vitest: { configFile: "test/mutation/vitest.config.ts" },
  testFiles: ["test/rules/**/*.test.ts"],
  allowConsoleColors: false,
  mutate: ["machines/**/*.ts"],
  // TypeScript 7 lacks the interface through which Stryker would rewrite that file.
  tsconfigFile: "none",
  disableTypeChecks: false,
  concurrency: 2,
  dryRunTimeoutMinutes: 30,
  timeoutMS: 30_000,
  warnings: { slow: false },
  reporters: ["clear-text", "progress-append-only", "json"],
  clearTextReporter: { reportTests: false, logTests: false, allowColor: false },
};
